#include "engines/tflite_micro/sketch.h"

#include <flatbuffers/flatbuffers.h>

#include <map>

namespace arenaplan::test {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using Reference = flatbuffers::Offset<void>;

/// Writes a table from its fields by number. Numbers are 32 bits wide, which also serves for the
/// narrower fields, since the format is little-endian.
Reference table(Builder& builder, const std::map<int, Reference>& references,
                const std::map<int, std::uint32_t>& numbers = {},
                const std::map<int, std::uint64_t>& longs = {}) {
  const auto slot = flatbuffers::FieldIndexToOffset;
  const auto start = builder.StartTable();
  for (const auto& [field, value] : longs) builder.AddElement<std::uint64_t>(slot(field), value, 0);
  for (const auto& [field, value] : numbers) builder.AddElement(slot(field), value, 0U);
  for (const auto& [field, value] : references) builder.AddOffset(slot(field), value);
  return {builder.EndTable(start)};
}

template <class T>
Reference list(Builder& builder, const std::vector<T>& items) {
  return builder.CreateVector(items).Union();
}

Reference string(Builder& builder, const std::string& text) {
  return builder.CreateString(text).Union();
}

template <class Items>
Reference buffer(Builder& builder, const Items& items, std::uint64_t outside = 0) {
  const std::size_t size = sizeof(items[0]) * items.size();
  builder.ForceVectorAlignment(size, 1, 16);
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(items.data());
  return table(builder, {{0, builder.CreateVector(bytes, size).Union()}}, {}, {{1, outside}});
}

Reference write_tensor(Builder& builder, const TensorSketch& tensor,
                       std::vector<Reference>& buffers) {
  std::map<int, Reference> references = {{0, list(builder, tensor.shape)},
                                         {3, string(builder, tensor.name)}};
  if (!tensor.zero_points.empty()) {
    const std::vector<float> scales(tensor.zero_points.size(), tensor.scale);
    references[4] =
        table(builder, {{2, list(builder, scales)}, {3, list(builder, tensor.zero_points)}});
  }
  if (tensor.is_sparse) references[6] = table(builder, {});
  if (!tensor.data.empty()) buffers.push_back(buffer(builder, tensor.data));
  return table(builder, references,
               {{1, tensor.type},
                {2, tensor.data.empty() ? tensor.buffer : buffers.size() - 1},
                {5, tensor.variable},
                {newer_field, tensor.has_newer_field ? newer_int : 0}});
}

Reference write_operator(Builder& builder, const OperatorSketch& op,
                         std::vector<Reference>& kinds) {
  const std::map<int, std::uint32_t> option_types = {
      {opcode::conv_2d, 1},        {opcode::depthwise_conv_2d, 2}, {opcode::max_pool_2d, 5},
      {opcode::concatenation, 10}, {opcode::strided_slice, 32},    {opcode::svdf, 6},
      {opcode::if_else, 92},       {opcode::while_loop, 93},       {opcode::call_once, 103}};
  kinds.push_back(table(builder, {{1, string(builder, op.custom_name)}}, {{3, op.code}}));
  std::map<int, std::uint32_t> options;
  for (const std::int32_t value : op.options) options.emplace(options.size(), value);
  return table(builder,
               {{1, list(builder, op.inputs)},
                {2, list(builder, op.outputs)},
                {4, table(builder, {}, options)},
                {5, list(builder, op.custom_options)}},
               {{0, kinds.size() - 1},
                {3, options.empty() ? 0 : option_types.at(op.code)},
                {newer_field, op.has_newer_field ? newer_int : 0}});
}

Reference write_subgraph(Builder& builder, const SubgraphSketch& subgraph,
                         std::vector<Reference>& kinds, std::vector<Reference>& buffers) {
  std::vector<Reference> tensors;
  tensors.reserve(subgraph.tensors.size());
  for (const TensorSketch& tensor : subgraph.tensors) {
    tensors.push_back(write_tensor(builder, tensor, buffers));
  }
  std::vector<Reference> operators;
  operators.reserve(subgraph.operators.size());
  for (const OperatorSketch& op : subgraph.operators) {
    operators.push_back(write_operator(builder, op, kinds));
  }
  return table(builder,
               {{0, list(builder, tensors)},
                {1, list(builder, subgraph.inputs)},
                {2, list(builder, subgraph.outputs)},
                {3, list(builder, operators)}},
               {{newer_field, subgraph.has_newer_field ? newer_int : 0}});
}

}  // namespace

std::string build(const ModelSketch& sketch) {
  Builder builder;
  std::vector<Reference> buffers = {
      table(builder, {}),
      buffer(builder, std::vector<std::int32_t>{1, 2, 3, 4}, sketch.outside_offset)};
  std::map<int, Reference> root;
  std::vector<Reference> metadata;
  if (sketch.offsets) {
    std::vector<std::int32_t> words = {0, 1, static_cast<std::int32_t>(sketch.offsets->size())};
    for (const std::int32_t offset : *sketch.offsets) words.push_back(offset);
    buffers.push_back(buffer(builder, words));
    const Reference name = string(builder, "OfflineMemoryAllocation");
    metadata.push_back(table(builder, {{0, name}}, {{1, 2}}));
  }
  for (const auto& [name, data] : sketch.metadata) {
    buffers.push_back(buffer(builder, data));
    metadata.push_back(table(builder, {{0, string(builder, name)}}, {{1, buffers.size() - 1}}));
  }
  if (!metadata.empty()) root[6] = list(builder, metadata);
  buffers.resize(buffers.size() + sketch.spare_buffers, buffers[0]);

  std::vector<Reference> kinds;
  std::vector<Reference> subgraphs;
  subgraphs.reserve(sketch.subgraphs.size());
  for (const SubgraphSketch& subgraph : sketch.subgraphs) {
    subgraphs.push_back(write_subgraph(builder, subgraph, kinds, buffers));
  }
  root[1] = list(builder, kinds);
  root[2] = list(builder, subgraphs);
  root[4] = list(builder, buffers);
  if (sketch.newer_fields) {
    root[20] = string(builder, newer_string);
    builder.Finish(table(builder, root, {{0, sketch.version}, {22, newer_int}}, {{21, newer_long}}),
                   "TFL3");
  } else {
    builder.Finish(table(builder, root, {{0, sketch.version}}), "TFL3");
  }
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

ModelSketch chain(const std::vector<std::int32_t>& sizes, int code) {
  const auto last = static_cast<std::int32_t>(sizes.size() - 1);
  SubgraphSketch subgraph{.inputs = {0}, .outputs = {last}};
  for (std::int32_t index = 0; index <= last; ++index) {
    subgraph.tensors.push_back({{sizes[index]}, "t" + std::to_string(index)});
    if (index > 0) subgraph.operators.push_back({code, {index - 1}, {index}});
  }
  return {{subgraph}};
}

}  // namespace arenaplan::test
