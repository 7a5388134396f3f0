#include "engines/tflite_micro/kernels.h"

#include <algorithm>
#include <initializer_list>

#include "core/text.h"

namespace arenaplan::tflite_micro {
namespace {

using Sizes = std::vector<Bytes>;

constexpr Bytes pointer_bytes = 8;
constexpr std::string_view ethos_u = "ethos-u";
constexpr std::string_view circular_buffer = "CIRCULAR_BUFFER";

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

  bool has_input(std::size_t place) const {
    return place < op_.inputs.size() && op_.inputs[place] != absent;
  }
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

/// Old converters gave these outputs no shape, and the kernel fills them all the same.
bool overruns_its_outputs(const Model& model, const Operator& op) {
  const Bytes slots =
      product({op.options.max_detections, std::max<Bytes>(op.options.classes_per_detection, 1)});
  const Sizes written = {16 * slots, 4 * slots, 4 * slots, 4};
  for (std::size_t place = 0; place < std::min(written.size(), op.outputs.size()); ++place) {
    const Bytes room = align_up(model.tensors[op.outputs[place]].bytes(), arena_alignment);
    if (written[place] > room) return true;
  }
  return false;
}

}  // namespace

Result<Sizes> scratch_requests(const Model& model, const Operator& op) {
  Operands operands(model, op);
  Sizes sizes = reference_scratch(operands, op);
  if (!operands.missing().empty()) return invalid("it has no {}", operands.missing());
  for (const Bytes size : sizes) {
    if (size > max_arena_bytes) {
      return invalid("its scratch overflows the 2 GiB that the runtime can address");
    }
  }
  std::erase(sizes, 0);
  return sizes;
}

bool is_quantized(const ModelTensor& tensor) {
  return tensor.type == ElementType::int8 || tensor.type == ElementType::int16;
}

bool scratch_is_known(const Operator& op) {
  return op.code != Opcode::custom || op.custom_name == detection_postprocess ||
         op.custom_name == circular_buffer || op.custom_name == "TFLM_DECODE" ||
         op.custom_name.starts_with("Signal");
}

bool copies_its_input(const Model& model, const Operator& op) {
  if (op.code != Opcode::reshape && op.code != Opcode::squeeze && op.code != Opcode::expand_dims) {
    return false;
  }
  if (op.inputs.empty() || op.inputs[0] == absent || op.outputs.size() != 1) return false;
  const ModelTensor& input = model.tensors[op.inputs[0]];
  const ModelTensor& output = model.tensors[op.outputs[0]];
  return input.storage == Storage::head && output.storage == Storage::head &&
         input.type == output.type && input.elements == output.elements;
}

bool has_hidden_effects(const Operator& op) {
  const bool uses_table = op.code >= Opcode::hashtable && op.code <= Opcode::hashtable_size;
  const bool is_random = op.code == Opcode::random_standard_normal ||
                         op.code == Opcode::random_uniform || op.code == Opcode::multinomial;
  return op.code == Opcode::custom || op.code >= Opcode::first_unnamed ||
         !op.options.callees.empty() || uses_table || is_random;
}

std::optional<std::string> doubt_about(const Model& model, const Operator& op) {
  if (op.custom_name == ethos_u) {
    return "was compiled by Vela, and only its command stream says when it uses which bytes";
  }
  if (op.custom_name == detection_postprocess && overruns_its_outputs(model, op)) {
    return "can write more than the shapes of its outputs declare";
  }
  if (op.custom_name == circular_buffer && !op.outputs.empty() &&
      model.tensors[op.outputs[0]].storage != Storage::variable) {
    return "keeps its output from one run to the next, but that tensor is not a variable";
  }
  if (!op.options.callees.empty() && op.has_only_narrow_code) {
    return "has only the deprecated operator code, so the runtime does not plan its subgraphs";
  }
  return std::nullopt;
}

}  // namespace arenaplan::tflite_micro
