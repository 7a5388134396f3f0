#pragma once

// Small .tflite files, written by field number and so without the schema under test.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace arenaplan::test {

namespace opcode {
inline constexpr int add = 0, relu = 19, reshape = 22, svdf = 27, custom = 32, mean = 40;
inline constexpr int conv_2d = 3, depthwise_conv_2d = 4, max_pool_2d = 17, pad = 34, padv2 = 60;
inline constexpr int concatenation = 2, strided_slice = 45, split = 49;
inline constexpr int if_else = 118, while_loop = 119, call_once = 129;
}  // namespace opcode

struct TensorSketch {
  std::vector<std::int32_t> shape;
  std::string name;
  std::uint8_t type = 9;  // int8
  std::uint32_t buffer = 0;
  bool variable = false;
  std::string data;                       ///< If there is any, it gets a buffer of its own.
  std::vector<std::int64_t> zero_points;  ///< Each comes with `scale`.
  float scale = 0.5;
  bool is_sparse = false;
  bool has_newer_field = false;
};

struct OperatorSketch {
  int code = opcode::add;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  std::vector<std::int32_t> options;  ///< The int fields of its options, in order.
  std::string custom_name;
  std::vector<std::uint8_t> custom_options;
  bool has_newer_field = false;
};

struct SubgraphSketch {
  std::vector<TensorSketch> tensors;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  std::vector<OperatorSketch> operators;
  bool has_newer_field = false;
};

/// Buffer 0 is empty, buffer 1 holds 16 bytes, and buffer 2 holds the plan if there is one.
struct ModelSketch {
  std::vector<SubgraphSketch> subgraphs;
  std::optional<std::vector<std::int32_t>> offsets;
  std::uint32_t version = 3;
  std::uint64_t outside_offset = 0;  ///< Of buffer 1.
  /// Gives the root a string, a 64-bit number and a 32-bit number as fields 20, 21 and 22.
  bool newer_fields = false;
  std::size_t spare_buffers = 0;
  std::vector<std::pair<std::string, std::string>> metadata;  ///< Names and data.
};

inline constexpr const char* newer_string = "from the future";
inline constexpr std::uint64_t newer_long = 0x0102030405060708;
inline constexpr std::uint32_t newer_int = 64;
/// Where a tensor, an operator or a subgraph with a newer field has `newer_int`.
inline constexpr int newer_field = 22;

std::string build(const ModelSketch& sketch);

/// t0 → t1 → … with these sizes, through one operator each.
ModelSketch chain(const std::vector<std::int32_t>& sizes, int code = opcode::relu);

}  // namespace arenaplan::test
