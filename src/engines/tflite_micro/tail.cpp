#include "engines/tflite_micro/tail.h"

namespace arenaplan::tflite_micro {

Bytes tail_of_operator(const Model& model, const Operator& op, const Target& target) {
  const Bytes node = target.bits == 64 ? 64 : 32;
  switch (op.code) {
    case Opcode::conv_2d:
    case Opcode::depthwise_conv_2d: {
      if (op.outputs.empty() || model.tensors[op.outputs[0]].shape.empty()) return node;
      const Bytes channels = model.tensors[op.outputs[0]].shape.back();
      return node + 28 + 80 + 2 * align_up(4 * channels, arena_alignment);
    }
    case Opcode::strided_slice:
      return node + 24 + 96;
    default:
      return node + 8 + 80;
  }
}

Bytes tail_per_tensor(const Target& target) { return target.bits == 64 ? 24 : 12; }

Bytes tail_bytes(const Model& model, const Target& target) {
  Bytes bytes = 640 + tail_per_tensor(target) * std::ssize(model.tensors);
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Operator& op : subgraph.operators) bytes += tail_of_operator(model, op, target);
  }
  return align_up(bytes, arena_alignment);
}

Bytes arena_total(const Program& program, Bytes head_bytes) {
  return head_bytes + tail_bytes(program.model, program.target);
}

ArenaSize arena_size(const Program& program, const Layout& layout) {
  return {layout.head_bytes, tail_bytes(program.model, program.target),
          arena_total(program, layout.head_bytes)};
}

std::vector<std::string> what_is_estimated(const Program&) { return {}; }

}  // namespace arenaplan::tflite_micro
