#include <flatbuffers/flexbuffers.h>

#include "core/text.h"
#include "core/try.h"
#include "engines/tflite_micro/wire.h"

namespace arenaplan::tflite_micro {
namespace {

// Values of Operator.options_type.
constexpr std::uint8_t pool_options = 5;
constexpr std::uint8_t svdf_options = 6;
constexpr std::uint8_t space_to_depth_options = 19;
constexpr std::uint8_t gather_options = 23;
constexpr std::uint8_t if_options = 92;
constexpr std::uint8_t while_options = 93;
constexpr std::uint8_t depth_to_space_options = 94;
constexpr std::uint8_t call_once_options = 103;
constexpr std::uint8_t var_handle_options = 111;

constexpr std::size_t max_custom_option_bytes = 4096;

Error unreadable() { return invalid("its options are missing or damaged"); }

Result<OperatorOptions> read_call(const VerifiedFile& file, const wire::Operator& source,
                                  std::uint8_t type) {
  const auto* const options = file.options<wire::CallOptions>(source, type);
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
  if (const auto* const gather = file.options<wire::GatherOptions>(source, gather_options)) {
    result.axis = gather->axis();
    result.batch_axes = gather->batch_axes();
  }
  for (const std::uint8_t type : {depth_to_space_options, space_to_depth_options}) {
    if (const auto* const block = file.options<wire::BlockOptions>(source, type)) {
      result.block_size = block->size();
    }
  }
  if (const auto* const pool = file.options<wire::PoolOptions>(source, pool_options)) {
    if (std::min({pool->height(), pool->width(), pool->stride_y(), pool->stride_x()}) > 0) {
      result.window = {.size = {pool->height(), pool->width()},
                       .stride = {pool->stride_y(), pool->stride_x()},
                       .is_padded = !pool->unpadded()};
    }
  }
  return result;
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
  return result;
}

}  // namespace

Result<OperatorOptions> read_options(const VerifiedFile& file, const wire::Operator& source,
                                     const Operator& op) {
  switch (op.code) {
    case Opcode::if_else:
      return read_call(file, source, if_options);
    case Opcode::while_loop:
      return read_call(file, source, while_options);
    case Opcode::call_once:
      return read_call(file, source, call_once_options);
    case Opcode::svdf: {
      const auto* const options = file.options<wire::SvdfOptions>(source, svdf_options);
      if (options == nullptr || options->rank() < 1) return unreadable();
      return OperatorOptions{.svdf_rank = options->rank()};
    }
    case Opcode::var_handle: {
      // The container is left out: taking two variables for one only keeps more of the order.
      const auto* const options = file.options<wire::HandleOptions>(source, var_handle_options);
      if (options == nullptr) return unreadable();
      const std::string_view name = view(options->name());
      return OperatorOptions{.resource = printable(name.substr(0, name.find('\0')))};
    }
    default:
      if (op.custom_name == detection_postprocess || op.custom_name == signal_rfft) {
        return read_custom(source);
      }
      return read_geometry(file, source);
  }
}

}  // namespace arenaplan::tflite_micro
