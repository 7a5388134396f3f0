#include "engines/tflite_micro/scratch.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <utility>

#include "core/text.h"
#include "engines/tflite_micro/cmsis_nn_paths.h"
#include "engines/tflite_micro/kernels.h"

namespace arenaplan::tflite_micro {
namespace {

using Sizes = std::vector<Bytes>;

/// On every target: the few bytes too many keep one head for the reference kernels.
constexpr Bytes pointer_bytes = 8;

/// Stops growing once it is too large for any arena.
Bytes product(std::initializer_list<Bytes> factors) {
  Bytes result = 1;
  for (const Bytes factor : factors) result = std::min(result * factor, max_arena_bytes + 1);
  return result;
}

/// Lets a rule read an operator's tensors as if all were there, and remembers if one was not.
class Operands {
 public:
  Operands(const Model& model, const Operator& op) : model_(model), op_(op) {}

  bool has_input(std::size_t place) const { return find_input(model_, op_, place) != nullptr; }
  const ModelTensor& input(std::size_t place) {
    return has_input(place) ? model_.tensors[op_.inputs[place]] : miss(text("input {}", place));
  }
  const ModelTensor& output() {
    return op_.outputs.empty() ? miss("output") : model_.tensors[op_.outputs[0]];
  }
  Bytes rank(std::size_t place) { return std::ssize(input(place).shape); }
  Bytes extent(std::size_t place, std::size_t axis) {
    const std::vector<std::int32_t>& shape = input(place).shape;
    if (axis < shape.size()) return shape[axis];
    return miss(text("dimension {} in input {}", axis, place)).elements;
  }
  const std::string& missing() const { return missing_; }

 private:
  const ModelTensor& miss(std::string what) {
    if (missing_.empty()) missing_ = std::move(what);
    return nothing_;
  }

  const Model& model_;
  const Operator& op_;
  ModelTensor nothing_;
  std::string missing_;
};

Sizes unpacked_filter(Operands& operands) {
  const ModelTensor& filter = operands.input(1);
  return filter.type == ElementType::int4 ? Sizes{filter.elements} : Sizes{};
}

Sizes reduction(Operands& operands, bool accumulates) {
  Sizes sizes = {4 * operands.rank(0), 4 * operands.input(1).elements};
  if (accumulates && is_quantized(operands.input(0))) {
    sizes.insert(sizes.begin(), 4 * operands.output().elements);
  }
  return sizes;
}

Sizes svdf(Operands& operands, Bytes rank) {
  const Bytes batches = operands.extent(0, 0);
  const Bytes filters = operands.extent(1, 0);
  Sizes sizes = {product({batches, filters, 4})};
  if (operands.input(0).type == ElementType::int8) {
    sizes.push_back(product({batches, filters / rank, 4}));
  }
  return sizes;
}

Sizes lstm(Operands& operands) {
  // A buffer for each gate, of the size of the cell state.
  const Bytes gate = operands.input(19).bytes();
  return {gate, gate, gate, gate};
}

Sizes transposed_convolution(Operands& operands) {
  const ModelTensor& input = operands.input(2);
  if (!is_quantized(input)) return {};
  if (input.type == ElementType::int8) return {4 * operands.output().elements};
  Sizes sizes = {8 * operands.output().elements};
  if (operands.has_input(3) && operands.input(3).type == ElementType::int16) {
    sizes.push_back(8 * operands.input(3).elements);
  }
  return sizes;
}

Sizes detection(Operands& operands, const OperatorOptions& options) {
  const Bytes boxes = operands.extent(0, 1);
  const Bytes kept = options.max_detections;
  const auto words_per_box = [&](Bytes words) { return product({words, boxes, 4}); };
  return {boxes,
          words_per_box(4),
          product({operands.extent(1, 1), operands.extent(1, 2), 4}),
          words_per_box(1),
          words_per_box(1),
          words_per_box(kept),
          words_per_box(kept),
          words_per_box(1),
          words_per_box(kept),
          words_per_box(std::max(options.classes, kept)),
          words_per_box(std::min(boxes, kept))};
}

Sizes reference_scratch(Operands& operands, const Operator& op) {
  switch (op.code) {
    case Opcode::add_n:
      return {pointer_bytes * std::ssize(op.inputs)};
    case Opcode::conv_2d:
    case Opcode::depthwise_conv_2d:
    case Opcode::fully_connected:
      return unpacked_filter(operands);
    case Opcode::mean:
    case Opcode::sum:
      return reduction(operands, /*accumulates=*/true);
    case Opcode::reduce_all:
    case Opcode::reduce_max:
    case Opcode::reduce_min:
      return reduction(operands, /*accumulates=*/false);
    case Opcode::mirror_pad:
      return {4 * operands.rank(0), 4 * operands.rank(0)};
    case Opcode::sequence_lstm:
      return lstm(operands);
    case Opcode::svdf:
      return svdf(operands, op.options.svdf_rank);
    case Opcode::transpose_conv:
      return transposed_convolution(operands);
    default:
      if (op.custom_name == detection_postprocess) return detection(operands, op.options);
      if (op.custom_name == signal_rfft) {
        return {op.options.fft_length * operands.input(0).element_bytes};
      }
      return {};
  }
}

/// Scratch that differs between CMSIS-NN's paths.
struct ByPath {
  Bytes plain = 0;
  Bytes dsp = 0;
  Bytes helium = 0;

  Bytes on(int bits) const { return bits == 64 ? plain : std::max({plain, dsp, helium}); }
};

/// Two windows widened to 16 bits, or on Helium four as they are.
ByPath gathered_windows(Bytes window) {
  return {4 * align_up(window, 4), 4 * align_up(window, 4), 4 * align_up(window, 16)};
}

ByPath cmsis_convolution(const Sweep& sweep) {
  const Bytes window = product({sweep.window.size[0], sweep.window.size[1], sweep.input.channels});
  if (sweep.element_bytes == 2) return {4 * window, 4 * window, 8 * align_up(window, 8)};
  switch (cmsis_nn_path(sweep)) {
    case ConvolutionPath::pointwise:
      return {.dsp = 4 * window};  // Only with Arm's own compiler.
    case ConvolutionPath::strided_pointwise:
      return {};
    default:  // Helium's path for one row needs less, but may fall back on the general one.
      return gathered_windows(window);
  }
}

ByPath cmsis_depthwise(const Sweep& sweep, const ModelTensor& filter) {
  if (sweep.element_bytes == 2) return {};
  const bool is_packed = filter.type == ElementType::int4;
  if (helium_makes_convolution(sweep) && !is_packed) {
    return {.helium = cmsis_convolution(sweep).helium + filter.elements};
  }
  if (!has_optimised_depthwise(sweep)) return {};
  const Window& window = sweep.window;
  const Bytes widened = 2 * filter.elements;
  const bool is_direct = !is_packed && window.size == std::array<Bytes, 2>{3, 3};
  return {is_packed ? widened : 0, is_direct ? 0 : widened,
          product({4, helium_channel_block, window.size[0], window.size[1]})};
}

/// As the runtime builds it by default, for speed, which keeps sums of constant weights in the
/// tail.
Sizes cmsis_fully_connected(Operands& operands, int bits) {
  const ModelTensor& filter = operands.input(1);
  const ModelTensor& output = operands.output();
  if (operands.input(0).type != ElementType::int8 || filter.type == ElementType::int4 ||
      filter.shape.empty() || output.shape.empty()) {
    return {};
  }
  const Bytes depth = filter.shape.back();
  const Bytes results = output.shape.back();
  if (output.shape.size() > 2 && depth % 4 == 0) {
    return {filter.quantization.channels > 1 ? 0 : 8 * results, ByPath{.dsp = 4 * depth}.on(bits)};
  }
  const bool is_constant =
      filter.storage == Storage::constant &&
      (!operands.has_input(2) || operands.input(2).storage == Storage::constant);
  return {ByPath{.helium = is_constant ? 0 : 4 * results}.on(bits)};
}

Sizes transposed_with_strides(Operands& operands, Bytes down, Bytes across, int bits) {
  const Bytes channels = operands.extent(2, 3);
  if (down <= 2 && across <= 2 && channels > 16) {
    const Bytes window = product({operands.extent(1, 1), operands.extent(1, 2), channels});
    return {gathered_windows(window).on(bits), operands.input(1).elements};
  }
  const Bytes width =
      product({operands.extent(2, 2) - 1, across}) + std::max(operands.extent(1, 2), down);
  return {product({width, operands.extent(1, 0), std::max(operands.extent(1, 1), down), 4})};
}

/// The strides follow from the shapes. Where those suit SAME and VALID alike, the larger counts.
Sizes cmsis_transposed_convolution(Operands& operands, int bits) {
  const std::vector<std::int32_t>& output = operands.output().shape;
  const ModelTensor& input = operands.input(2);
  if (input.type != ElementType::int8 || input.elements == 0 || output.size() != 4) {
    return transposed_convolution(operands);
  }
  std::array<Bytes, 2> same{};
  std::array<Bytes, 2> valid{};
  bool suits_same = true;
  bool suits_valid = true;
  for (const std::size_t axis : {0, 1}) {
    const Bytes inputs = std::max<Bytes>(operands.extent(2, 1 + axis), 1);
    const Bytes spread = output[1 + axis] - operands.extent(1, 1 + axis);
    same[axis] = (output[1 + axis] + inputs - 1) / inputs;
    valid[axis] = std::max<Bytes>(spread / std::max<Bytes>(inputs - 1, 1), 1);
    suits_same = suits_same && same[axis] * inputs == output[1 + axis];
    suits_valid = suits_valid && valid[axis] * (inputs - 1) == spread;
  }
  Sizes if_same = transposed_with_strides(operands, same[0], same[1], bits);
  Sizes if_valid = transposed_with_strides(operands, valid[0], valid[1], bits);
  if (suits_same != suits_valid) return suits_same ? if_same : if_valid;
  const auto total = [](const Sizes& sizes) { return std::reduce(sizes.begin(), sizes.end()); };
  return total(if_same) < total(if_valid) ? if_valid : if_same;
}

/// Empty where the library runs the reference kernel.
std::optional<Sizes> cmsis_scratch(const Model& model, const Operator& op, Operands& operands,
                                   int bits) {
  if (!operands.has_input(0) || op.outputs.empty() || !is_quantized(operands.output())) {
    return std::nullopt;
  }
  switch (op.code) {
    case Opcode::conv_2d:
    case Opcode::depthwise_conv_2d: {
      const std::optional<Sweep> sweep = sweep_of(model, op);
      if (!sweep) return std::nullopt;
      if (op.code == Opcode::conv_2d) return Sizes{cmsis_convolution(*sweep).on(bits)};
      return Sizes{cmsis_depthwise(*sweep, operands.input(1)).on(bits)};
    }
    case Opcode::average_pool_2d:
      return Sizes{ByPath{.dsp = 4 * operands.extent(0, 3)}.on(bits)};
    case Opcode::batch_matmul: {
      const ModelTensor& output = operands.output();
      if (output.type != ElementType::int8 || output.shape.empty()) return Sizes{};
      return Sizes{ByPath{.helium = Bytes{4} * output.shape.back()}.on(bits)};
    }
    case Opcode::fully_connected:
      return cmsis_fully_connected(operands, bits);
    case Opcode::sequence_lstm:
      return Sizes(3, operands.input(19).bytes());
    case Opcode::transpose_conv:
      return cmsis_transposed_convolution(operands, bits);
    default:
      return std::nullopt;
  }
}

}  // namespace

Result<Sizes> scratch_requests(const Model& model, const Operator& op, const Target& target) {
  Operands operands(model, op);
  std::optional<Sizes> own;
  if (target.kernels == Kernels::cmsis_nn) own = cmsis_scratch(model, op, operands, target.bits);
  Sizes sizes = own ? *std::move(own) : reference_scratch(operands, op);
  if (!operands.missing().empty()) return invalid("it has no {}", operands.missing());
  for (const Bytes size : sizes) {
    if (size > max_arena_bytes) {
      return invalid("its scratch overflows the 2 GiB that the runtime can address");
    }
  }
  std::erase(sizes, 0);
  return sizes;
}

Bytes scratch_alignment(const Model& model, const Operator& op, Kernels kernels) {
  if (kernels == Kernels::any || !scratch_is_known(op) || model.has_compressed_weights) {
    return arena_alignment;
  }
  // These two keep pointers or 64-bit sums there.
  if (op.code == Opcode::add_n || op.code == Opcode::transpose_conv) return 8;
  for (const Kernels library : {kernels, Kernels::reference}) {
    const Result<Sizes> sizes = scratch_requests(model, op, {.kernels = library});
    if (sizes && !sizes->empty()) return 4;
  }
  return 1;
}

bool scratch_is_known(const Operator& op) {
  return op.code != Opcode::custom || op.custom_name == detection_postprocess ||
         op.custom_name == circular_buffer || op.custom_name == "TFLM_DECODE" ||
         op.custom_name.starts_with("Signal");
}

}  // namespace arenaplan::tflite_micro
