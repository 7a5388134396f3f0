#pragma once

// What a .tflite file says about memory, as plain values.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/core/bytes.h"
#include "arenaplan/core/result.h"
#include "arenaplan/model/graph.h"
#include "engines/tflite_micro/opcode.h"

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
enum class ElementType : std::uint8_t { float32 = 0, int16 = 7, int8 = 9, int4 = 17 };

enum class Storage : std::uint8_t {
  head,      ///< An activation.
  constant,  ///< In the file.
  variable,  ///< Kept between runs: in the tail, unless an offline plan places it.
  handle,    ///< Names a resource variable, and points into its kernel's own data.
};

struct ModelTensor {
  std::string name;  ///< Printable, and unique in the model.
  ElementType type{};
  Storage storage{};
  std::vector<std::int32_t> shape;
  Bytes elements = 0;
  Bytes element_bytes = 0;

  Bytes bytes() const { return elements * element_bytes; }
};

/// The options that bear on memory. Each is zero for an operator that does not have it.
struct OperatorOptions {
  Bytes svdf_rank = 0;
  Bytes axis = 0;
  Bytes batch_axes = 0;
  Bytes block_size = 0;
  std::array<Bytes, 2> strides{};  ///< Of a pool: down, then across.
  std::array<Bytes, 2>
      unpadded_window{};  ///< A pool's window, or 1 by 1 where padding makes it up.
  Bytes max_detections = 0;
  Bytes classes = 0;
  Bytes classes_per_detection = 0;
  Bytes fft_length = 0;
  std::string resource;  ///< Equal for two VAR_HANDLEs that may name one variable.
  /// The subgraphs that it calls, in the order in which the runtime plans them.
  std::vector<std::size_t> callees;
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
  bool has_compressed_weights = false;
};

Result<Model> read_model(std::string_view file);

}  // namespace arenaplan::tflite_micro
