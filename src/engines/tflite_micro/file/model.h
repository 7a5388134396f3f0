#pragma once

// What a .tflite file says about memory, as plain values.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/core/bytes.h"
#include "arenaplan/core/result.h"
#include "arenaplan/engines/tflite_micro/target.h"
#include "arenaplan/model/graph.h"
#include "engines/tflite_micro/file/opcode.h"

namespace arenaplan::tflite_micro {

/// The runtime aligns everything in its arena to this, and rounds every size up to it.
inline constexpr Bytes arena_alignment = 16;
/// The runtime keeps sizes and offsets in an `int`.
inline constexpr Bytes max_arena_bytes = INT32_MAX;

inline constexpr std::size_t max_tensors = 100'000;
inline constexpr std::size_t max_operators = 100'000;
inline constexpr std::size_t max_operands = 4'000'000;
inline constexpr std::size_t max_rank = 32;
inline constexpr std::size_t max_call_depth = 64;

/// Stands for an optional input that was left out.
inline constexpr TensorId absent = UINT32_MAX;
/// In an offline plan, leaves a tensor for the runtime to place.
inline constexpr Bytes online = -1;

/// The element types that change what a kernel does with memory. Others occur too.
enum class ElementType : std::uint8_t {
  float32 = 0,
  int32 = 2,
  uint8 = 3,
  int64 = 4,
  boolean = 6,
  int16 = 7,
  int8 = 9,
  int4 = 17,
  variant = 14,
};

/// "float32", or the number of a newer one.
std::string type_name(ElementType type);

enum class Storage : std::uint8_t {
  head,      ///< An activation.
  constant,  ///< In the file.
  variable,  ///< Kept between runs: in the tail, unless an offline plan places it.
  handle,    ///< Names a resource variable, and points into its kernel's own data.
};

struct Quantization {
  Bytes channels = 0;  ///< How many scales it has: none, one, or one for each channel.
  float scale = 0;     ///< The first.
  std::int64_t zero_point = 0;

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

inline constexpr Bytes max_kept_values = 16;

struct ModelTensor {
  std::string name;  ///< Printable, and unique in the model.
  ElementType type{};
  Storage storage{};
  std::vector<std::int32_t> shape;
  Bytes elements = 0;
  Bytes element_bytes = 0;
  Quantization quantization;
  /// Of a constant of int32 or int64 with at most max_kept_values elements.
  std::vector<std::int64_t> values;
  bool is_zero = false;    ///< A constant of one element that is its zero point, or +0.0.
  bool is_finite = false;  ///< A float constant of rank 4, known to hold no infinity and no NaN.
  /// The least and the greatest element of a constant of int32, if they were read.
  std::optional<std::array<std::int32_t, 2>> value_range;
  Bytes declared_rank = 0;          ///< In the file, before a kernel gave it its shape.
  Bytes stored_bytes = 0;           ///< How much data the file has for it.
  Bytes zero_points = 0;            ///< How many it has.
  std::int32_t quantized_axis = 0;  ///< Along which its scales run.
  /// A bit for each axis whose extent the converter did not know, and so wrote as 1.
  std::uint32_t unknown_axes = 0;
  /// Every element of an unquantised constant of int32 or bool, if they were read.
  std::vector<std::int32_t> table;

  Bytes bytes() const { return elements * element_bytes; }
};

/// How a convolution or a pool moves over an image: down, then across. All numbers are positive.
struct Window {
  std::array<Bytes, 2> size{1, 1};
  std::array<Bytes, 2> stride{1, 1};
  std::array<Bytes, 2> dilation{1, 1};
  bool is_padded = false;  ///< SAME, not VALID.

  /// How many rows or columns of the input one result spans.
  Bytes reach(std::size_t axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
  Bytes outputs(std::size_t axis, Bytes inputs) const {
    return (inputs + stride[axis] - (is_padded ? 1 : reach(axis))) / stride[axis];
  }
  Bytes padding_before(std::size_t axis, Bytes inputs) const {
    const Bytes spanned = (outputs(axis, inputs) - 1) * stride[axis] + reach(axis);
    return spanned > inputs ? (spanned - inputs) / 2 : 0;
  }

  friend bool operator==(const Window&, const Window&) = default;
};

/// The options that bear on memory. Each is zero for an operator that does not have it.
struct OperatorOptions {
  Bytes svdf_rank = 0;
  Bytes axis = 0;  ///< May count from the end. A split has it from its constant input.
  Bytes batch_axes = 0;
  Bytes block_size = 0;
  /// Of CONV_2D, DEPTHWISE_CONV_2D and the pools, unless the file's numbers make no sense.
  std::optional<Window> window;
  std::array<bool, 2> is_adjoint{};  ///< The sides of a BATCH_MATMUL.
  bool has_open_shape = false;       ///< A RESHAPE whose output is declared with a -1.
  Bytes depth_multiplier = 0;
  bool has_activation = false;  ///< Of a CONCATENATION.
  /// Of a STRIDED_SLICE: a bit for each axis.
  std::uint32_t begin_mask = 0;
  std::uint32_t end_mask = 0;
  std::uint32_t shrink_mask = 0;
  bool is_unusual_slice = false;  ///< It has an ellipsis, a new axis, or ends that are offsets.
  Bytes max_detections = 0;
  Bytes classes = 0;
  Bytes classes_per_detection = 0;
  Bytes fft_length = 0;
  Bytes frame_step = 0;
  double iou_threshold = 0;
  std::string resource;            ///< Equal for two VAR_HANDLEs that may name one variable.
  std::string resource_container;  ///< If this is equal too, they do.
  /// The subgraphs that it calls, in the order in which the runtime plans them.
  std::vector<std::size_t> callees;
  /// Never from a file: the overlaps of an operator that stands for a whole loop.
  std::vector<MayOverwrite> granted_overlaps;
};

/// An operator's fused activation. Others occur too.
enum class Activation : std::int8_t { none, relu, relu_n1_to_1, relu6 };

/// The options that only decide whether a kernel runs. Missing ones are zeros, as to the runtime.
struct KernelOptions {
  Activation activation = Activation::none;
  int weights_format = 0;       ///< Of a FULLY_CONNECTED: 0 is plain.
  bool keeps_axes = false;      ///< Of a reduction.
  bool aligns_corners = false;  ///< Of a RESIZE, like the next.
  bool has_half_pixel_centers = false;
  bool is_time_major = false;      ///< Of an LSTM.
  float beta = 0;                  ///< Of a softmax.
  Bytes count = 0;                 ///< Of the tensors that a PACK or an UNPACK says it has.
  Bytes axis = 0;                  ///< Of the same.
  std::vector<std::int32_t> axes;  ///< Of a SQUEEZE. At most max_rank are kept.
};

struct Operator {
  std::string name;  ///< Its kind and its place in the file, such as CONV_2D_3. Unique.
  Opcode code{};
  std::string custom_name;
  /// It has only the old one-byte code, so the runtime's planner does not see its callees.
  bool has_only_narrow_code = false;
  std::vector<TensorId> inputs;  ///< May hold `absent`.
  std::vector<TensorId> outputs;
  OperatorOptions options;
  std::optional<std::size_t> origin;  ///< Its index in the file's subgraph, unless it is new.
  KernelOptions kernel_options;
};

struct Subgraph {
  TensorId first_tensor = 0;
  TensorId end_tensor = 0;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<Operator> operators;
};

/// It has at least one subgraph, and every index in it is in range. A TensorId counts through the
/// tensors of all subgraphs, as an offline plan does.
struct Model {
  std::vector<ModelTensor> tensors;
  std::vector<Subgraph> subgraphs;
  std::vector<Bytes> offline_offsets;  ///< By TensorId. All `online` if there is no plan.
  bool has_plan = false;
  std::optional<Target> planned_for;  ///< As arenaplan recorded it beside the plan.
  bool has_compressed_weights = false;
};

Result<Model> read_model(std::string_view file);

/// The data of a constant of the first subgraph, unless it is sparse.
std::optional<std::string_view> read_dense_constant(std::string_view file, TensorId id);
/// The data of a constant of the first subgraph, if it is int8, dense, and every zero point is 0.
std::optional<std::string_view> read_symmetric_weights(std::string_view file, TensorId id);

}  // namespace arenaplan::tflite_micro
