#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "core/text.h"
#include "model/rules.h"

namespace arenaplan::rules {
namespace {

/// The ops, then the tensors. Having both keeps the edges of a long chain of views linear.
using Node = std::uint32_t;
using Waits = std::vector<std::vector<Node>>;

Waits find_waits(const Method& method, const std::vector<OpId>& producers) {
  const auto first_tensor = static_cast<Node>(method.ops.size());
  Waits waits(method.ops.size() + method.tensors.size());
  std::unordered_map<std::string_view, OpId> last_on_stream;
  for (OpId id = 0; id < method.ops.size(); ++id) {
    const Op& op = method.ops[id];
    for_each_read(op, [&](TensorId tensor) { waits[id].push_back(first_tensor + tensor); });
    waits[id].insert(waits[id].end(), op.after.begin(), op.after.end());
    const auto [last, is_first] = last_on_stream.try_emplace(op.stream, id);
    if (!is_first) waits[id].push_back(std::exchange(last->second, id));
  }
  for (TensorId id = 0; id < method.tensors.size(); ++id) {
    if (producers[id] != no_producer) waits[first_tensor + id].push_back(producers[id]);
    const std::optional<Alias>& alias = method.tensors[id].alias;
    if (!alias) continue;
    if (alias->kind == Alias::Kind::view) {
      waits[first_tensor + id].push_back(first_tensor + alias->base);
    } else if (alias->kind == Alias::Kind::part &&
               is_assembled(method.tensors[alias->base], producers[alias->base])) {
      waits[first_tensor + alias->base].push_back(first_tensor + id);
    }
  }
  return waits;
}

/// Nodes of which each waits for the next, and the last for the first. Empty if there are none.
std::vector<Node> find_cycle(const Waits& waits) {
  std::vector<std::uint32_t> followed(waits.size(), 0);
  std::vector<bool> on_path(waits.size(), false);
  std::vector<Node> path;
  for (Node start = 0; start < waits.size(); ++start) {
    path.push_back(start);
    while (!path.empty()) {
      const Node node = path.back();
      on_path[node] = followed[node] < waits[node].size();
      if (!on_path[node]) {
        path.pop_back();
        continue;
      }
      const Node next = waits[node][followed[node]++];
      if (on_path[next]) return {std::find(path.begin(), path.end(), next), path.end()};
      path.push_back(next);
    }
  }
  return {};
}

}  // namespace

std::string describe_cycle(const std::vector<std::string>& steps) {
  constexpr std::size_t shown_at_each_end = 8;
  std::string result;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (i < shown_at_each_end || i + shown_at_each_end >= steps.size()) {
      result += steps[i] + " → ";
    } else if (i == shown_at_each_end) {
      result += text("({} more) → ", steps.size() - 2 * shown_at_each_end);
    }
  }
  return result + steps.front();
}

Result<void> validate_no_cycle(const Method& method, const std::vector<OpId>& producers) {
  std::vector<std::string> steps;
  for (const Node node : find_cycle(find_waits(method, producers))) {
    steps.push_back(node < method.ops.size()
                        ? "op " + quoted_name(method.ops[node].name)
                        : "tensor " + quoted_name(method.tensors[node - method.ops.size()].name));
  }
  if (steps.empty()) return {};
  return invalid(
      "the order has a cycle, in which each waits for the next: {}\n"
      "  an op waits for what it reads, for its 'after', and for the op listed before it on its "
      "stream",
      describe_cycle(steps));
}

}  // namespace arenaplan::rules
