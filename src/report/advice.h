#pragma once

// What to change. Every figure is that of a new plan, made and proved with the change.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/core/bytes.h"

namespace arenaplan::report {

struct Advice {
  /// Those that ask less of the user come first.
  enum class Kind : std::uint8_t {
    flag,
    overwritable_input,
    after_edge,
    int8_input,
    state_in_place,
    fold_constants,
    smaller_tensor,
  };

  Kind kind = Kind::flag;
  std::string change;  ///< For a person, as an order, with printable names.
  std::string caveat;  ///< What it costs, or what was assumed. May be empty.
  /// If the flags change: all that shape the plan afterwards, a word each, but for a given
  /// --capacity.
  std::optional<std::vector<std::string>> new_flags;
  std::string method;  ///< Of the ops.
  std::vector<std::string> tensors;
  std::vector<std::string> tensor_methods;  ///< Of each, if the input has methods.
  std::vector<Bytes> tensor_bytes;          ///< The new size of each, if sizes change.
  std::vector<std::string> ops;             ///< The second is to run after the first.
  std::size_t arena = 0;  ///< In a plan that has Summary::devices, it stands for its device.
  Bytes total_bytes = 0;  ///< Of that arena afterwards.
  Bytes saved_bytes = 0;
  std::optional<bool> fits;  ///< Whether every arena then does. Empty without a capacity.
  bool is_cheapest = false;  ///< Of the changes that make it fit, this one asks least.

  /// A new export of the same model, which is worth making before any tensor is made smaller.
  bool is_new_export() const {
    return kind == Kind::state_in_place || kind == Kind::fold_constants;
  }
};

/// The enumerator's own name.
std::string_view to_string(Advice::Kind kind);

}  // namespace arenaplan::report
