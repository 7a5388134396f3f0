#include "engines/tflite_micro/kernel_data.h"

#include <algorithm>

#include "engines/tflite_micro/kernel_table.h"
#include "engines/tflite_micro/kernels.h"

namespace arenaplan::tflite_micro {
namespace {

/// Adds up the arrays that one kernel keeps, whose sizes depend on its tensors. A tensor or a
/// dimension that is missing counts as empty: the runtime refuses such a model anyway.
class Arrays {
 public:
  Arrays(const Model& model, const Operator& op, const Target& target, KernelData& data)
      : model_(model), op_(op), target_(target), data_(data) {}

  void add_built_in() {
    switch (op_.code) {
      case Opcode::conv_2d:
        if (!is_cmsis_nn() || is_quantized(input(0))) add_multipliers(extent(input(1), 0));
        return;
      case Opcode::depthwise_conv_2d:
        if (!is_cmsis_nn() || is_quantized(input(0))) add_multipliers(extent(input(1), 3));
        return;
      case Opcode::transpose_conv:
        return add_multipliers(extent(input(1), 0));
      case Opcode::fully_connected:
        return add_fully_connected();
      case Opcode::batch_matmul:
        return add_batch_matmul();
      case Opcode::softmax:
        // Two tables of 513 entries.
        if (input(0).type == ElementType::int16) add(Bytes{2} * 513, 2);
        return;
      case Opcode::svdf:
        if (keeps_sums() && input(0).type == ElementType::int8) add(4 * extent(input(1), 0));
        return;
      case Opcode::sequence_lstm:
        // Two sums of weights for each gate, as wide as the bias.
        if (is_cmsis_nn() && is_quantized(input(0))) {
          add(4 * input(0).element_bytes * extent(output(), -1), 8);
        }
        return;
      case Opcode::add_n:
        if (output().type == ElementType::int8) add(40);
        return;
      case Opcode::cumsum:
        if (output().type == ElementType::int8) add(36);
        return;
      case Opcode::log_softmax:
        if (input(0).type == ElementType::int8) add(StructSize{28, 40}.on(target_));
        return;
      case Opcode::reshape:
        if (op_.options.has_open_shape) add_shape(output());
        return;
      case Opcode::embedding_lookup:
        add(StructSize{8, 16}.on(target_));
        [[fallthrough]];
      case Opcode::depth_to_space:
      case Opcode::space_to_depth:
      case Opcode::gather:
      case Opcode::gather_nd:
      case Opcode::l2_pool_2d:
        return add_shape(output());
      default:
        return;
    }
  }

  void add_custom() {
    const std::string& name = op_.custom_name;
    const Bytes rows = input(0).elements / std::max<Bytes>(extent(input(0), -1), 1);
    if (name == "SignalFilterBank") {
      add(8 * (output().elements + 1));
    } else if (name == "SignalFilterBankSpectralSubtraction") {
      add(4 * input(0).elements);
    } else if (name == "SignalStacker") {
      add(ring_bytes(output().elements));
    } else if (name == "SignalFramer") {
      const Bytes step = extent(input(0), -1) / std::max<Bytes>(extent(output(), -2), 1);
      const Bytes steps = step > 0 ? (extent(output(), -1) + step - 1) / step : 0;
      add_rings(rows, steps * step);
    } else if (name == "SignalDelay") {
      // The delay itself is in options that are not read. One frame stands for it.
      add_rings(rows, 2 * extent(input(0), -1));
      data_.is_exact = false;
    } else if (name == "SignalOverlapAdd") {
      const Bytes sums = rows / std::max<Bytes>(extent(input(0), -2), 1);
      add(pointer_size.on(target_) * sums);
      add(extent(input(0), -1) * input(0).element_bytes, sums);
    } else if (name == signal_rfft) {
      add_fft(op_.options.fft_length);
    } else if (name == "SignalIrfft") {
      add_fft(extent(output(), -1));
    } else if (name == "TFLM_DECODE") {
      // The largest decoder, for each output. Which one it is, and its zero points, are in the
      // data.
      add(pointer_size.on(target_) * std::ssize(op_.outputs));
      add(StructSize{40, 80}.on(target_), std::ssize(op_.outputs));
      data_.is_exact = false;
    }
  }

 private:
  const ModelTensor& input(std::size_t place) const {
    const ModelTensor* const tensor = find_input(model_, op_, place);
    return tensor != nullptr ? *tensor : nothing_;
  }
  const ModelTensor& output() const {
    return op_.outputs.empty() ? nothing_ : model_.tensors[op_.outputs[0]];
  }
  /// A negative axis counts from the end.
  static Bytes extent(const ModelTensor& tensor, Bytes axis) {
    const Bytes rank = std::ssize(tensor.shape);
    if (axis < -rank || axis >= rank) return 0;
    return std::max(tensor.shape[static_cast<std::size_t>(axis < 0 ? axis + rank : axis)], 0);
  }
  bool is_cmsis_nn() const { return target_.kernels == Kernels::cmsis_nn; }
  /// Only Helium keeps sums of weights, and it has 32 bits.
  bool keeps_sums() const { return is_cmsis_nn() && target_.bits == 32; }

  void add(Bytes bytes, Bytes count = 1) {
    const Bytes size = std::min(bytes, max_arena_bytes);
    const Bytes each = align_up(size, arena_alignment);
    if (data_.arrays == 0 && count > 0) data_.arrays = size - each;
    data_.arrays += std::min(each * count, max_arena_bytes + 1);
  }
  /// A multiplier and a shift for each channel.
  void add_multipliers(Bytes channels) { add(4 * channels, 2); }
  void add_shape(const ModelTensor& tensor) { add(int_array_bytes(std::ssize(tensor.shape))); }

  void add_fully_connected() {
    const ModelTensor& weights = input(1);
    if (is_quantized(input(0)) && weights.quantization.channels > 1) {
      add_multipliers(weights.quantization.channels);
    }
    const bool runs_as_convolution = output().shape.size() > 2 && extent(weights, -1) % 4 == 0;
    if (keeps_sums() && input(0).type == ElementType::int8 && weights.type == ElementType::int8 &&
        !runs_as_convolution) {
      add(4 * extent(output(), -1));
    }
  }

  /// It keeps a transposed copy of the left side if that is adjoint, and of the right if that is
  /// not.
  void add_batch_matmul() {
    if (is_quantized(input(0))) add(28);
    add_shape(output());
    for (const std::size_t place : {0, 1}) {
      const ModelTensor& side = input(place);
      if (op_.options.is_adjoint[place] != (place == 0)) continue;
      add(tensor_record_size.on(target_));
      add_shape(side);
      add(side.bytes());
    }
  }

  Bytes ring_bytes(Bytes samples) const { return StructSize{24, 40}.on(target_) + 4 * samples; }
  void add_rings(Bytes count, Bytes samples) {
    add(pointer_size.on(target_) * count, 2);
    add(ring_bytes(samples), count);
  }
  /// A header, and two and a half complex numbers for each pair of samples.
  void add_fft(Bytes length) {
    const Bytes pairs = length / 2;
    add(StructSize{276, 288}.on(target_) + 2 * input(0).element_bytes * (pairs + pairs * 3 / 2));
  }

  const Model& model_;
  const Operator& op_;
  const Target& target_;
  KernelData& data_;
  ModelTensor nothing_;
};

}  // namespace

KernelData kernel_data(const Model& model, const Operator& op, const Target& target) {
  const KernelRow* const row = kernel_row(op);
  if (row == nullptr) return {.is_exact = false};
  const Bytes options = row->options.on(target);
  // Options are flags or numbers, unless their size shows that they hold a pointer.
  const Bytes alignment = row->options.narrow == row->options.wide ? 4 : pointer_size.on(target);
  KernelData data{
      .options = options,
      .options_alignment = options < 4 ? 1 : alignment,
      .state = (target.kernels == Kernels::cmsis_nn ? row->cmsis_nn_state : row->state).on(target)};
  Arrays arrays(model, op, target, data);
  op.code == Opcode::custom ? arrays.add_custom() : arrays.add_built_in();
  return data;
}

std::vector<TensorId> tensors_looked_up(const Operator& op) {
  const KernelRow* const row = kernel_row(op);
  std::vector<TensorId> ids;
  for (const char which : row != nullptr ? row->lookups : KernelRow().lookups) {
    if (which == '*') {
      ids.insert(ids.end(), op.inputs.begin(), op.inputs.end());
    } else if (which == 'o') {
      if (!op.outputs.empty()) ids.push_back(op.outputs[0]);
    } else if (const auto place = static_cast<std::size_t>(which - '0'); place < op.inputs.size()) {
      ids.push_back(op.inputs[place]);
    }
  }
  std::erase(ids, absent);
  return ids;
}

}  // namespace arenaplan::tflite_micro
