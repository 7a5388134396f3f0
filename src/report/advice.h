#pragma once

// What to change. Every figure is that of a new plan, made and proved with the change.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "arenaplan/core/bytes.h"

namespace arenaplan::report {

struct Advice {
  enum class Kind : std::uint8_t { flag, smaller_tensor, int8_input, after_edge };

  Kind kind = Kind::flag;
  std::string change;  ///< For a person, as an order, with printable names.
  std::vector<std::string> flags;
  std::string method;
  std::vector<std::string> tensors;
  std::vector<Bytes> tensor_bytes;  ///< The new size of each.
  std::vector<std::string> ops;     ///< The second is to run after the first.
  std::size_t arena = 0;
  Bytes total_bytes = 0;  ///< Of that arena afterwards.
  Bytes saved_bytes = 0;
  std::optional<bool> fits;  ///< Empty without a capacity.
};

}  // namespace arenaplan::report
