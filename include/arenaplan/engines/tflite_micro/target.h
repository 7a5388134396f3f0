#pragma once

#include <cstdint>
#include <string_view>

#include "arenaplan/core/result.h"

namespace arenaplan::tflite_micro {

/// The kernel library of the firmware, which decides how far an output may lie on its input.
enum class Kernels : std::uint8_t {
  any,  ///< Assumes only that copying bytes onto themselves is harmless.
  cmsis_nn,
  reference,
};

/// "any", "cmsis-nn" or "reference".
std::string_view to_string(Kernels kernels);
Result<Kernels> parse_kernels(std::string_view name);

/// The firmware that a model is planned or proved for.
struct Target {
  Kernels kernels = Kernels::any;
  int bits = 32;                 ///< Of a pointer: 32 or 64.
  bool preserve_inputs = false;  ///< The inputs can still be read after a run.

  friend bool operator==(const Target&, const Target&) = default;
};

}  // namespace arenaplan::tflite_micro
