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

Reference buffer(Builder& builder, const std::vector<std::int32_t>& words, std::uint64_t outside) {
  builder.ForceVectorAlignment(4 * words.size(), 1, 16);
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(words.data());
  return table(builder, {{0, builder.CreateVector(bytes, 4 * words.size()).Union()}}, {},
               {{1, outside}});
}

Reference write_operator(Builder& builder, const OperatorSketch& op,
                         std::vector<Reference>& kinds) {
  const std::map<int, std::uint32_t> option_types = {
      {opcode::svdf, 6}, {opcode::if_else, 92}, {opcode::while_loop, 93}, {opcode::call_once, 103}};
  kinds.push_back(table(builder, {{1, string(builder, op.custom_name)}}, {{3, op.code}}));
  std::map<int, std::uint32_t> options;
  for (const std::int32_t value : op.options) options.emplace(options.size(), value);
  return table(builder,
               {{1, list(builder, op.inputs)},
                {2, list(builder, op.outputs)},
                {4, table(builder, {}, options)},
                {5, list(builder, op.custom_options)}},
               {{0, kinds.size() - 1}, {3, options.empty() ? 0 : option_types.at(op.code)}});
}

Reference write_subgraph(Builder& builder, const SubgraphSketch& subgraph,
                         std::vector<Reference>& kinds) {
  std::vector<Reference> tensors;
  tensors.reserve(subgraph.tensors.size());
  for (const TensorSketch& tensor : subgraph.tensors) {
    tensors.push_back(table(builder,
                            {{0, list(builder, tensor.shape)}, {3, string(builder, tensor.name)}},
                            {{1, tensor.type}, {2, tensor.buffer}, {5, tensor.variable}}));
  }
  std::vector<Reference> operators;
  operators.reserve(subgraph.operators.size());
  for (const OperatorSketch& op : subgraph.operators) {
    operators.push_back(write_operator(builder, op, kinds));
  }
  return table(builder, {{0, list(builder, tensors)},
                         {1, list(builder, subgraph.inputs)},
                         {2, list(builder, subgraph.outputs)},
                         {3, list(builder, operators)}});
}

}  // namespace

std::string build(const ModelSketch& sketch) {
  Builder builder;
  std::vector<Reference> buffers = {table(builder, {}),
                                    buffer(builder, {1, 2, 3, 4}, sketch.outside_offset)};
  std::map<int, Reference> root;
  if (sketch.offsets) {
    std::vector<std::int32_t> words = {0, 1, static_cast<std::int32_t>(sketch.offsets->size())};
    for (const std::int32_t offset : *sketch.offsets) words.push_back(offset);
    buffers.push_back(buffer(builder, words, 0));
    const Reference name = string(builder, "OfflineMemoryAllocation");
    root[6] = list(builder, std::vector{table(builder, {{0, name}}, {{1, 2}})});
  }
  buffers.resize(buffers.size() + sketch.spare_buffers, buffers[0]);

  std::vector<Reference> kinds;
  std::vector<Reference> subgraphs;
  subgraphs.reserve(sketch.subgraphs.size());
  for (const SubgraphSketch& subgraph : sketch.subgraphs) {
    subgraphs.push_back(write_subgraph(builder, subgraph, kinds));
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
