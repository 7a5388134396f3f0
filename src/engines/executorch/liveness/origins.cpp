#include "engines/executorch/liveness/origins.h"

#include "core/text.h"

namespace arenaplan::executorch {
namespace {

std::string without_stock_namespace(const std::string& callee) {
  for (const std::string_view stock : {"aten::", "dim_order_ops::", "executorch_prim::"}) {
    if (callee.starts_with(stock)) return callee.substr(stock.size());
  }
  return callee;
}

/// By step. The callers' steps have none.
std::vector<std::string> list_source_lines(const Method& method) {
  std::vector<std::string> lines(1);
  for (const Chain& chain : method.chains) {
    const std::size_t start = lines.size();
    for (const std::string& line : chain.source_lines) lines.push_back(printable(line));
    lines.resize(start + chain.instructions.size());
  }
  lines.emplace_back();
  return lines;
}

/// Of several weights it names the largest, which tells a layer's matrix from its bias.
ValueOrigin origin_of_results(const Method& method, const Step& step,
                              const std::vector<ValueOrigin>& origins) {
  ValueOrigin origin{.op = without_stock_namespace(step.callee), .is_of_constants = true};
  Bytes largest = -1;
  for (const Use& use : step.uses) {
    if (use.access == Access::write) continue;
    const TensorValue& tensor = *method.tensor(use.value);
    const bool is_stored = tensor.has_data && !tensor.location;
    if (!is_stored && !origins[use.value].is_of_constants) {
      origin.is_of_constants = false;
      continue;
    }
    std::string name = is_stored ? printable(tensor.name) : origins[use.value].weight;
    if (name.empty() || tensor.bytes <= largest) continue;
    largest = tensor.bytes;
    origin.weight = std::move(name);
  }
  return origin;
}

}  // namespace

std::string ValueOrigin::to_text() const {
  const std::string what = is_state ? "state" : op;
  std::string words = port + (port.empty() || what.empty() ? "" : ", ") + what;
  if (!weight.empty()) words += text(" {} '{}'", is_of_constants ? "of" : "with", weight);
  return line.empty() ? words : text("{} at {}", words, line);
}

std::vector<ValueOrigin> find_origins(const Method& method, const Ownership& found) {
  std::vector<ValueOrigin> origins(method.values.size());
  const auto owned_by = [&](ValueId value) {
    const std::optional<OwnerId> owner = found.owner_of[value];
    return owner ? found.owners[*owner].values[0] : value;
  };
  std::vector<std::vector<const Owner*>> written_at(found.steps.size());
  for (const Owner& owner : found.owners) {
    if (owner.is_state) {
      for (const ValueId value : owner.values) origins[value].is_state = true;
    } else if (!owner.values.empty()) {
      written_at[owner.touches[0].step].push_back(&owner);
    }
  }
  const std::vector<std::string> lines = list_source_lines(method);
  for (StepId step = 0; step < found.steps.size(); ++step) {
    if (found.steps[step].callee.empty()) continue;
    ValueOrigin origin = origin_of_results(method, found.steps[step], origins);
    origin.line = lines[step];
    for (const Owner* owner : written_at[step]) {
      for (const ValueId value : owner->values) origins[value] = origin;
    }
    for (const Move& move : found.steps[step].moves) origins[move.to] = origin;
  }
  for (const auto& [side, ports] :
       {std::pair("output", &method.outputs), {"input", &method.inputs}}) {
    for (std::size_t index = ports->size(); index-- > 0;) {
      origins[owned_by((*ports)[index])].port = text("{} {}", side, index);
    }
  }
  return origins;
}

}  // namespace arenaplan::executorch
