#include "engines/tflite_micro/overlap_rules.h"

#include <algorithm>
#include <span>

#include "engines/tflite_micro/cmsis_nn_paths.h"
#include "engines/tflite_micro/kernels.h"
#include "engines/tflite_micro/shifts.h"

namespace arenaplan::tflite_micro {
namespace {

/// An operator with one output, and one of its inputs. Both are activations.
struct Site {
  const Model& model;
  const Operator& op;
  const ModelTensor& input;
  const ModelTensor& output;
};

struct Permit {
  Bytes shift = 0;                    ///< The input starts at least this far above the output,
  bool is_only_same_address = false;  ///< or there and nowhere else.
};

using Rule = std::optional<Permit> (*)(const Site&);

struct Row {
  Opcode code;
  Rule rule;
  std::size_t inputs = 1;  ///< How many of the first inputs the rule is for.
};

/// One pass in the order of addresses. A vector is loaded before its results are stored.
std::optional<Permit> elementwise(const Site& site) {
  if (site.input.elements != site.output.elements) return std::nullopt;
  // A compiler may take pointers to two different types for distinct, unless one is to bytes.
  const bool has_bytes = std::min(site.input.element_bytes, site.output.element_bytes) == 1;
  if (site.input.type != site.output.type && !has_bytes) return std::nullopt;
  const Bytes widening = std::max<Bytes>(site.output.element_bytes - site.input.element_bytes, 0);
  return Permit{(site.input.elements - 1) * widening};
}

/// The same, for an input that is not broadcast. The other may be.
std::optional<Permit> binary(const Site& site) {
  if (site.op.inputs.size() != 2 || site.input.type != site.output.type) return std::nullopt;
  for (const TensorId id : site.op.inputs) {
    if (id == absent) return std::nullopt;
    const std::vector<std::int32_t>& shape = site.model.tensors[id].shape;
    const auto spreads = [](std::int32_t from, std::int32_t to) { return from == to || from == 1; };
    if (shape.size() > site.output.shape.size() ||
        !std::equal(shape.rbegin(), shape.rend(), site.output.shape.rbegin(), spreads)) {
      return std::nullopt;
    }
  }
  return elementwise(site);
}

std::optional<Permit> windowed(const Site& site) {
  const std::optional<Sweep> sweep = sweep_of(site.model, site.op);
  if (!sweep) return std::nullopt;
  return Permit{shift_by_element(*sweep)};
}

std::optional<Permit> padding(const Site& site) {
  const std::optional<Bytes> last = last_padded_index(site.model, site.op);
  if (!last) return std::nullopt;
  return Permit{(*last - (site.input.elements - 1)) * site.input.element_bytes};
}

// The reference kernels of tflite-micro at 90b983c.
constexpr Row reference_rules[] = {
    {Opcode::conv_2d, windowed},
    {Opcode::depthwise_conv_2d, windowed},
    {Opcode::fully_connected, windowed},
    {Opcode::average_pool_2d, windowed},
    {Opcode::l2_pool_2d, windowed},
    {Opcode::max_pool_2d, windowed},
    {Opcode::pad, padding},
    {Opcode::padv2, padding},
    {Opcode::add, binary, 2},
    {Opcode::div, binary, 2},
    {Opcode::maximum, binary, 2},
    {Opcode::minimum, binary, 2},
    {Opcode::mul, binary, 2},
    {Opcode::prelu, binary},
    {Opcode::squared_difference, binary, 2},
    {Opcode::sub, binary, 2},
    {Opcode::abs, elementwise},
    {Opcode::dequantize, elementwise},
    {Opcode::elu, elementwise},
    {Opcode::hard_swish, elementwise},
    {Opcode::leaky_relu, elementwise},
    {Opcode::logistic, elementwise},
    {Opcode::neg, elementwise},
    {Opcode::quantize, elementwise},
    {Opcode::relu, elementwise},
    {Opcode::relu6, elementwise},
    {Opcode::softmax, elementwise},  // Only its last pass over a row's input stores anything.
    {Opcode::tanh, elementwise},
};

std::optional<Permit> never(const Site& /*site*/) { return std::nullopt; }

/// The general path gathers two or four windows into scratch before it stores their results, so
/// its writes are never further ahead than the reference kernel's.
std::optional<Permit> cmsis_convolution_of(const Site& site, const Sweep& sweep) {
  // Each group is a pass over the whole image.
  if (sweep.groups > 1) return std::nullopt;
  const ConvolutionPath path = cmsis_nn_path(sweep);
  if (path == ConvolutionPath::general || site.input.type == ElementType::int16) {
    return Permit{shift_by_element(sweep)};
  }
  if (site.model.tensors[site.op.inputs[1]].type == ElementType::int4) return std::nullopt;
  // The others multiply straight from the input: Helium four pixels at a time, and C and DSP all
  // that they are given, with the output channels as the outer loop.
  if (path == ConvolutionPath::one_row) return Permit{shift_by_pixels(sweep, 4)};
  if (path == ConvolutionPath::strided_pointwise) return Permit{shift_by_rows(sweep)};
  return std::nullopt;
}

std::optional<Permit> cmsis_convolution(const Site& site) {
  const std::optional<Sweep> sweep = sweep_of(site.model, site.op);
  return sweep ? cmsis_convolution_of(site, *sweep) : std::nullopt;
}

std::optional<Permit> cmsis_depthwise(const Site& site) {
  const std::optional<Sweep> sweep = sweep_of(site.model, site.op);
  if (!sweep) return std::nullopt;
  const Bytes shift = shift_by_element(*sweep);
  if (site.input.type == ElementType::int16) return Permit{shift};
  if (helium_makes_convolution(*sweep)) return cmsis_convolution_of(site, *sweep);
  if (!has_optimised_depthwise(*sweep) || sweep->input.channels <= helium_channel_block) {
    return Permit{shift};
  }
  // Each block of channels is a pass over the whole image. Only at one address does a pass store
  // nothing on the channels of a later one.
  return shift == 0 ? std::optional(Permit{.is_only_same_address = true}) : std::nullopt;
}

/// For int8 it moves a row at a time, or a pixel if it adds channels, with memcpy, whose two sides
/// must not meet.
std::optional<Permit> cmsis_padding(const Site& site) {
  const std::optional<Permit> permit = padding(site);
  if (!permit || site.input.type != ElementType::int8) return permit;
  const std::vector<std::int32_t>& shape = site.input.shape;
  if (shape.empty() || shape.size() > 4) return std::nullopt;
  const bool moves_rows = shape.size() > 1 && shape.back() == site.output.shape.back();
  return Permit{permit->shift + Bytes{shape.back()} * (moves_rows ? shape[shape.size() - 2] : 1)};
}

// CMSIS-NN at 99f736a6, for int8 and int16 activations, on its C, DSP and Helium paths. Every
// other type and operator runs a reference kernel. No row allows more than the reference's does.
constexpr Row cmsis_nn_rules[] = {
    {Opcode::conv_2d, cmsis_convolution},
    {Opcode::depthwise_conv_2d, cmsis_depthwise},
    {Opcode::fully_connected, never},  // It may run as a 1×1 convolution.
    {Opcode::average_pool_2d, never},
    {Opcode::max_pool_2d, never},  // Its header forbids it.
    {Opcode::pad, cmsis_padding},
    {Opcode::padv2, cmsis_padding},
    {Opcode::add, binary, 2},
    {Opcode::maximum, binary, 2},
    {Opcode::minimum, binary, 2},
    {Opcode::mul, binary, 2},
    {Opcode::softmax, elementwise},
};

const Row* find_row(std::span<const Row> table, Opcode code) {
  const auto row = std::ranges::find(table, code, &Row::code);
  return row == table.end() ? nullptr : &*row;
}

const Row* row_for(Opcode code, const ModelTensor& output, Kernels kernels) {
  if (kernels == Kernels::any) return nullptr;
  const bool has_own = kernels == Kernels::cmsis_nn && is_quantized(output);
  const Row* const own = has_own ? find_row(cmsis_nn_rules, code) : nullptr;
  return own != nullptr ? own : find_row(reference_rules, code);
}

}  // namespace

std::vector<MayOverwrite> allowed_overlaps(const Model& model, const Operator& op,
                                           Kernels kernels) {
  if (op.outputs.size() != 1 || model.has_compressed_weights) return {};
  const ModelTensor& output = model.tensors[op.outputs[0]];
  const Row* const row = row_for(op.code, output, kernels);
  if (row == nullptr || !is_plain_activation(output)) return {};

  std::vector<MayOverwrite> overlaps;
  for (std::size_t place = 0; place < std::min(row->inputs, op.inputs.size()); ++place) {
    const TensorId id = op.inputs[place];
    if (id == absent || !is_plain_activation(model.tensors[id])) continue;
    if (std::ranges::count(op.inputs, id) > 1) continue;
    const std::optional<Permit> permit = row->rule({model, op, model.tensors[id], output});
    if (!permit || permit->shift >= output.bytes()) continue;
    overlaps.push_back(
        {id, op.outputs[0],
         permit->is_only_same_address ? std::nullopt : std::optional(permit->shift)});
  }
  return overlaps;
}

}  // namespace arenaplan::tflite_micro
