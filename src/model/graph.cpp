#include "arenaplan/model/graph.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "core/text.h"
#include "core/try.h"
#include "model/rules.h"

namespace arenaplan {
namespace {

Result<void> validate_method(const Method& method, Bytes& total,
                             std::vector<rules::StateDeclaration>& states) {
  ARENAPLAN_TRY(rules::validate_fields(method, total));
  ARENAPLAN_ASSIGN(const std::vector<OpId> producers, rules::find_producers(method));
  ARENAPLAN_TRY(rules::validate_chains(method, producers, states));
  return rules::validate_no_cycle(method, producers);
}

Result<void> validate_limits(const Graph& graph) {
  std::uint64_t items = 0;
  std::size_t most_streams = 0;
  for (const Method& method : graph.methods) {
    std::unordered_set<std::string_view> streams;
    for (const Op& op : method.ops) streams.insert(op.stream);
    if (streams.size() > max_streams) {
      return make_error(ErrorCode::unsupported, "method {}: {} streams is past the limit of {}",
                        quoted_name(method.name), streams.size(), max_streams);
    }
    items += method.ops.size() + method.tensors.size();
    most_streams = std::max(most_streams, streams.size());
  }
  if (items * most_streams > max_clock_entries) {
    return make_error(ErrorCode::unsupported,
                      "{} ops and tensors times {} streams is past the limit of {}", items,
                      most_streams, max_clock_entries);
  }
  return {};
}

/// What two declarations of one state differ in, or nothing.
std::string difference(const TensorSpec& a, const TensorSpec& b) {
  if (a.bytes != b.bytes) return text("its size: {} and {} bytes", a.bytes, b.bytes);
  if (a.device != b.device) {
    return text("its device: {} and {}", to_string(a.device), to_string(b.device));
  }
  if (a.external != b.external) return "whether it is external";
  return a.pinned_offset != b.pinned_offset ? "its pin" : "";
}

Result<void> validate_state_agrees(const std::vector<rules::StateDeclaration>& states) {
  std::unordered_map<std::string_view, const rules::StateDeclaration*> first_owner;
  std::unordered_map<std::string_view, const rules::StateDeclaration*> first_placed;
  for (const rules::StateDeclaration& state : states) {
    const std::string& name = state.tensor->name;
    const auto disagree = [&](const rules::StateDeclaration& first, std::string_view what) {
      return invalid("state {}: methods {} and {} disagree on {}", quoted_name(name),
                     quoted_name(first.method->name), quoted_name(state.method->name), what);
    };
    if (!state.tensor->alias) {
      const auto& first = *first_owner.try_emplace(name, &state).first->second;
      const std::string what = difference(*first.tensor, *state.tensor);
      if (!what.empty()) return disagree(first, what);
    }
    if (state.owner->external) continue;
    const auto& first = *first_placed.try_emplace(name, &state).first->second;
    if (first.owner->name == state.owner->name && first.offset == state.offset) continue;
    return disagree(
        first, text("where it lies: at byte {} of {}, and at byte {} of {}", first.offset,
                    quoted_name(first.owner->name), state.offset, quoted_name(state.owner->name)));
  }
  return {};
}

}  // namespace

Result<void> validate(const Graph& graph) {
  ARENAPLAN_TRY(validate_limits(graph));
  std::unordered_set<std::string_view> names;
  Bytes total = 0;
  std::vector<rules::StateDeclaration> states;
  for (const Method& method : graph.methods) {
    if (method.name.empty()) return invalid("method {} has no name", names.size());
    if (!names.insert(method.name).second) {
      return invalid("two methods are named {}", quoted_name(method.name));
    }
    ARENAPLAN_TRY_WITHIN("method " + quoted_name(method.name),
                         validate_method(method, total, states));
  }
  return validate_state_agrees(states);
}

}  // namespace arenaplan
