#include "planner/releases.h"

#include <utility>

namespace arenaplan::planner {

std::vector<Release> find_releases(const Method& method, const Chains& chains,
                                   const std::vector<OpId>& order) {
  std::vector<std::vector<OpId>> consumers(method.tensors.size());
  for (const OpId op : order) {
    for_each_read(method.ops[op], [&](TensorId tensor) {
      std::vector<OpId>& of_owner = consumers[chains.owner[tensor]];
      if (of_owner.empty() || of_owner.back() != op) of_owner.push_back(op);
    });
  }

  std::vector<Release> releases;
  for (TensorId id = 0; id < method.tensors.size(); ++id) {
    if (chains.owner[id] == id && chains.of_owner[id].released) {
      releases.push_back({id, std::move(consumers[id])});
    }
  }
  return releases;
}

}  // namespace arenaplan::planner
