#include "engines/tflite_micro/rewrite/network.h"

#include <numeric>
#include <utility>

namespace arenaplan::tflite_micro {

Network::Network(Draft draft, const Target& target)
    : draft_(std::move(draft)),
      target_(target),
      born_(model().tensors.size()),
      dies_(model().tensors.size()),
      bytes_before_(operators().size() + 2) {
  const std::size_t count = operators().size();
  for (std::size_t index = 0; index < count; ++index) {
    const Operator& op = operators()[index];
    layers_.push_back(as_layer(model(), op));
    for (const TensorId id : op.inputs) {
      if (id != absent) dies_[id] = index + 1;
    }
    for (const TensorId id : op.outputs) born_[id] = dies_[id] = index + 1;
  }
  const Subgraph& main = model().subgraphs[0];
  for (const TensorId id : main.outputs) dies_[id] = count + 1;
  if (target.preserve_inputs) {
    for (const TensorId id : main.inputs) dies_[id] = count + 1;
  }

  for (TensorId id = 0; id < born_.size(); ++id) {
    if (model().tensors[id].storage != Storage::head) continue;
    bytes_before_[born_[id]] += model().tensors[id].bytes();
    bytes_before_[dies_[id]] -= model().tensors[id].bytes();
  }
  std::partial_sum(bytes_before_.begin(), bytes_before_.end(), bytes_before_.begin());
}

}  // namespace arenaplan::tflite_micro
