#include <flatbuffers/flexbuffers.h>

#include "core/text.h"
#include "core/try.h"
#include "engines/tflite_micro/file/wire.h"

namespace arenaplan::tflite_micro {
namespace {

constexpr std::size_t max_custom_option_bytes = 4096;

Error unreadable() { return invalid("its options are missing or damaged"); }

Result<OperatorOptions> read_call(const VerifiedFile& file, const wire::Operator& source,
                                  std::uint8_t type) {
  const auto* const options = options_as<wire::CallOptions>(file, source, type);
  if (options == nullptr) return unreadable();
  std::vector<std::int32_t> callees = {options->first_subgraph()};
  if (type != call_once_options) callees.push_back(options->second_subgraph());

  OperatorOptions result;
  const std::size_t subgraphs = count(file.root().subgraphs());
  for (const std::int32_t callee : callees) {
    if (static_cast<std::size_t>(callee) >= subgraphs)
      return no_such("subgraph", callee, subgraphs);
    result.callees.push_back(callee);
  }
  return result;
}

/// Those that decide an output's shape. Like the runtime, it takes missing ones as zeros.
OperatorOptions read_geometry(const VerifiedFile& file, const wire::Operator& source) {
  OperatorOptions result;
  if (const auto* const gather = options_as<wire::GatherOptions>(file, source, gather_options)) {
    result.axis = gather->axis();
    result.batch_axes = gather->batch_axes();
  }
  for (const std::uint8_t type : {depth_to_space_options, space_to_depth_options}) {
    if (const auto* const block = options_as<wire::BlockOptions>(file, source, type)) {
      result.block_size = block->size();
    }
  }
  return result;
}

/// The runtime has no padding for a third kind, and takes missing options as strides of zero.
template <class Options>
std::optional<Window> read_window(const Options& options, std::array<Bytes, 2> size,
                                  std::array<Bytes, 2> dilation = {1, 1}) {
  if (options.padding() != same_padding && options.padding() != valid_padding) return std::nullopt;
  const Window window = {
      size, {options.stride_y(), options.stride_x()}, dilation, options.padding() == same_padding};
  for (const std::size_t axis : {0, 1}) {
    if (std::min({size[axis], window.stride[axis], dilation[axis]}) < 1) return std::nullopt;
  }
  return window;
}

OperatorOptions read_pool(const VerifiedFile& file, const wire::Operator& source) {
  const auto* const pool = options_as<wire::PoolOptions>(file, source, pool_options);
  if (pool == nullptr) return {};
  return {.window = read_window(*pool, {pool->height(), pool->width()})};
}

const ModelTensor* input_of(const Operator& op, std::size_t place, const Model& model) {
  if (place >= op.inputs.size() || op.inputs[place] == absent) return nullptr;
  return &model.tensors[op.inputs[place]];
}

template <class Options>
OperatorOptions read_convolution(const Options* options, const ModelTensor* filter) {
  if (options == nullptr || filter == nullptr || filter->shape.size() != 4) return {};
  const std::optional<Window> window = read_window(*options, {filter->shape[1], filter->shape[2]},
                                                   {options->dilation_y(), options->dilation_x()});
  if (!window) return {};
  for (const std::size_t axis : {0, 1}) {
    // The kernels keep a convolution's steps and padding in 16 bits.
    if (std::max({window->stride[axis], window->dilation[axis], window->reach(axis)}) > INT16_MAX) {
      return {};
    }
  }
  return {.window = window};
}

OperatorOptions read_depthwise(const VerifiedFile& file, const wire::Operator& source,
                               const ModelTensor* filter) {
  const auto* const options = options_as<wire::DepthwiseOptions>(file, source, depthwise_options);
  OperatorOptions result = read_convolution(options, filter);
  if (options != nullptr) result.depth_multiplier = options->depth_multiplier();
  return result;
}

/// Missing options are zeros to the runtime, but there is no telling what it makes of damaged ones.
Result<OperatorOptions> without_options(const wire::Operator& source, std::uint8_t type) {
  if (source.options_type() == type && source.options() != nullptr) return unreadable();
  return OperatorOptions{};
}

Result<OperatorOptions> read_concatenation(const VerifiedFile& file, const wire::Operator& source) {
  const auto* const join =
      options_as<wire::ConcatenationOptions>(file, source, concatenation_options);
  if (join == nullptr) return without_options(source, concatenation_options);
  return OperatorOptions{.axis = join->axis(), .has_activation = join->activation() != 0};
}

Result<OperatorOptions> read_slice(const VerifiedFile& file, const wire::Operator& source) {
  const auto* const slice = options_as<wire::SliceOptions>(file, source, slice_options);
  if (slice == nullptr) return without_options(source, slice_options);
  return OperatorOptions{.begin_mask = slice->begin_mask(),
                         .end_mask = slice->end_mask(),
                         .shrink_mask = slice->shrink_mask(),
                         .is_unusual_slice = slice->ellipsis_mask() != 0 ||
                                             slice->new_axis_mask() != 0 ||
                                             slice->ends_are_offsets()};
}

OperatorOptions read_split(const ModelTensor* axis) {
  return {.axis = axis == nullptr || axis->values.empty() ? 0 : axis->values[0]};
}

Result<Bytes> read_count(const flexbuffers::Map& map, const char* key) {
  const flexbuffers::Reference value = map[key];
  if (!value.IsNull() && !value.IsNumeric()) return invalid("its option {} is no number", key);
  const double number = value.AsDouble();
  if (number >= 0 && number <= INT32_MAX) return static_cast<Bytes>(number);
  return invalid("its option {} is out of range: {}", key, number);
}

Result<OperatorOptions> read_custom(const wire::Operator& source) {
  const std::size_t size = count(source.custom_options());
  if (size == 0 || size > max_custom_option_bytes) return unreadable();
  // FlexBuffers aligns its numbers to its own start, which the file aligns only to 4.
  const std::vector<std::uint8_t> bytes(source.custom_options()->begin(),
                                        source.custom_options()->end());
  std::vector<std::uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(bytes.data(), size, &visited)) return unreadable();
  const flexbuffers::Reference root = flexbuffers::GetRoot(bytes);
  if (!root.IsMap()) return unreadable();
  const flexbuffers::Map map = root.AsMap();
  if (map.Keys().size() != map.size()) return unreadable();

  OperatorOptions result;
  ARENAPLAN_ASSIGN(result.max_detections, read_count(map, "max_detections"));
  ARENAPLAN_ASSIGN(result.classes, read_count(map, "num_classes"));
  ARENAPLAN_ASSIGN(result.classes_per_detection, read_count(map, "max_classes_per_detection"));
  ARENAPLAN_ASSIGN(result.fft_length, read_count(map, "fft_length"));
  ARENAPLAN_ASSIGN(result.frame_step, read_count(map, "frame_step"));
  const flexbuffers::Reference threshold = map["nms_iou_threshold"];
  if (threshold.IsNumeric()) result.iou_threshold = threshold.AsDouble();
  return result;
}

}  // namespace

Result<OperatorOptions> read_options(const VerifiedFile& file, const wire::Operator& source,
                                     const Operator& op, const Model& model) {
  switch (op.code) {
    case Opcode::conv_2d:
      return read_convolution(options_as<wire::ConvOptions>(file, source, conv_options),
                              input_of(op, 1, model));
    case Opcode::depthwise_conv_2d:
      return read_depthwise(file, source, input_of(op, 1, model));
    case Opcode::average_pool_2d:
    case Opcode::l2_pool_2d:
    case Opcode::max_pool_2d:
      return read_pool(file, source);
    case Opcode::concatenation:
      return read_concatenation(file, source);
    case Opcode::strided_slice:
      return read_slice(file, source);
    case Opcode::batch_matmul: {
      const auto* const options =
          options_as<wire::MatmulOptions>(file, source, batch_matmul_options);
      if (options == nullptr) return without_options(source, batch_matmul_options);
      return OperatorOptions{
          .is_adjoint = {options->left_is_adjoint(), options->right_is_adjoint()}};
    }
    case Opcode::split:
      return read_split(input_of(op, 0, model));
    case Opcode::split_v:
      return read_split(input_of(op, 2, model));
    case Opcode::if_else:
      return read_call(file, source, if_options);
    case Opcode::while_loop:
      return read_call(file, source, while_options);
    case Opcode::call_once:
      return read_call(file, source, call_once_options);
    case Opcode::svdf: {
      const auto* const options = options_as<wire::SvdfOptions>(file, source, svdf_options);
      if (options == nullptr || options->rank() < 1) return unreadable();
      return OperatorOptions{.svdf_rank = options->rank()};
    }
    case Opcode::var_handle: {
      const auto* const options = options_as<wire::HandleOptions>(file, source, var_handle_options);
      if (options == nullptr) return unreadable();
      const auto as_c_string = [](std::string_view name) {
        return printable(name.substr(0, name.find('\0')));
      };
      return OperatorOptions{.resource = as_c_string(view(options->name())),
                             .resource_container = as_c_string(view(options->container()))};
    }
    default:
      for (const auto name : {detection_postprocess, signal_rfft, signal_irfft, signal_framer}) {
        if (op.custom_name == name) return read_custom(source);
      }
      return read_geometry(file, source);
  }
}

}  // namespace arenaplan::tflite_micro
