#pragma once

// Which of its routines CMSIS-NN picks for a convolution of int8. Read at 99f736a6.

#include <cstdint>

#include "engines/tflite_micro/shifts.h"

namespace arenaplan::tflite_micro {

enum class ConvolutionPath : std::uint8_t { general, pointwise, strided_pointwise, one_row };

inline ConvolutionPath cmsis_nn_path(const Sweep& sweep) {
  constexpr std::array<Bytes, 2> ones = {1, 1};
  const Window& window = sweep.window;
  if (sweep.groups > 1) return ConvolutionPath::general;
  if (window.size == ones && window.dilation == ones) {
    return window.stride == ones ? ConvolutionPath::pointwise : ConvolutionPath::strided_pointwise;
  }
  const bool is_one_row = sweep.input.extent[0] == 1 && window.size[0] == 1 &&
                          window.dilation[1] == 1 &&
                          window.stride[1] * sweep.input.channels % 4 == 0;
  return is_one_row ? ConvolutionPath::one_row : ConvolutionPath::general;
}

/// Whether Helium may run a depthwise convolution as an ordinary one. Arm's own compiler does so
/// only above eight output channels.
inline bool helium_makes_convolution(const Sweep& sweep) {
  return sweep.input.channels == 1 && sweep.output.channels > 1;
}

/// Whether a depthwise convolution gathers its windows into scratch, on some processor.
inline bool has_optimised_depthwise(const Sweep& sweep) {
  return sweep.input.channels == sweep.output.channels && sweep.batches == 1 &&
         sweep.window.dilation == std::array<Bytes, 2>{1, 1};
}

/// How many channels Helium's optimised depthwise convolution takes in one pass.
inline constexpr Bytes helium_channel_block = 124;

}  // namespace arenaplan::tflite_micro
