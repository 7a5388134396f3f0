#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace arenaplan::tflite_micro {

/// The built-in operators that some rule here singles out. Others occur too.
enum class Opcode : std::int32_t {
  add = 0,
  conv_2d = 3,
  depthwise_conv_2d = 4,
  depth_to_space = 5,
  fully_connected = 9,
  l2_pool_2d = 12,
  reshape = 22,
  space_to_depth = 26,
  svdf = 27,
  custom = 32,
  gather = 36,
  mean = 40,
  squeeze = 43,
  sequence_lstm = 44,
  transpose_conv = 67,
  expand_dims = 70,
  sum = 74,
  reduce_max = 82,
  reduce_min = 89,
  mirror_pad = 100,
  add_n = 106,
  gather_nd = 107,
  if_else = 118,
  while_loop = 119,
  call_once = 129,
  hashtable = 136,
  hashtable_size = 139,
  reduce_all = 140,
  var_handle = 142,
  read_variable = 143,
  assign_variable = 144,
  random_standard_normal = 146,
  random_uniform = 148,
  multinomial = 149,
  first_unnamed = 162,
};

inline constexpr std::string_view detection_postprocess = "TFLite_Detection_PostProcess";
inline constexpr std::string_view signal_rfft = "SignalRfft";

/// The name that TensorFlow Lite's own tools print, or OP and the number for a newer operator.
std::string opcode_name(Opcode code);

}  // namespace arenaplan::tflite_micro
