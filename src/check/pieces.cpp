#include "check/pieces.h"

namespace arenaplan::checker {

std::vector<Piece> cut_into_pieces(const Method& method, const Owners& owners,
                                   std::span<const Touch> touches) {
  const auto range = [&](std::size_t index) {
    const TensorId id = touches[index].tensor;
    return Range{owners.offset(id), owners.offset(id) + method.tensors[id].bytes};
  };
  ByteMap first;
  ByteMap last;
  for (std::size_t i = touches.size(); i-- > 0;) first.replace(range(i), i);
  for (std::size_t i = 0; i < touches.size(); ++i) last.replace(range(i), i);

  std::vector<Piece> pieces;
  for (const ByteMap::Span& born : first.replace({0, max_bytes}, 0)) {
    for (const ByteMap::Span& dead : last.replace(born.range, 0)) {
      pieces.push_back({dead.range, {touches[born.value], touches[dead.value]}});
    }
  }
  return pieces;
}

}  // namespace arenaplan::checker
