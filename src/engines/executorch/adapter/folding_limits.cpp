#include "engines/executorch/adapter/folding_limits.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/text.h"

namespace arenaplan::executorch {
namespace {

constexpr Bytes free_growth = 4096;
constexpr Bytes default_growth_divisor = 2;
/// Leaving out one result at a time is quadratic, so only a group of this many calls is trimmed.
constexpr std::size_t max_trimmed_calls = 512;

/// 0 if it is empty, or its size cannot be told.
Bytes width_of(const TensorValue& tensor) {
  Bytes width = tensor.bytes;
  for (const std::int32_t size : tensor.sizes) width = size > 0 ? width / size : 0;
  return width;
}

/// Contiguous or channels last. A dimension of 1 may stand anywhere.
bool has_plain_layout(const TensorValue& tensor) {
  std::vector<std::size_t> order;
  for (const std::size_t dim : tensor.dim_order) {
    if (dim < tensor.sizes.size() && tensor.sizes[dim] != 1) order.push_back(dim);
  }
  const auto channels_last = [](std::size_t dim) { return dim == 1 ? std::size_t{4} : dim; };
  return std::ranges::is_sorted(order) ||
         (tensor.sizes.size() == 4 && std::ranges::is_sorted(order, {}, channels_last));
}

/// A call that could be folded.
struct ConstantCall {
  StepId step = 0;
  std::vector<ValueId> reads;
  std::vector<ValueId> results;  ///< With their static views.
};

std::vector<ConstantCall> list_calls(const Ownership& found, const ConstantWork& work) {
  std::vector<ConstantCall> calls;
  for (const StepId step : work.steps) {
    ConstantCall& call = calls.emplace_back(ConstantCall{step});
    for (const Use& use : found.steps[step].uses) {
      if (use.access != Access::write) {
        call.reads.push_back(use.value);
      } else if (const std::optional<OwnerId> owner = found.owner_of[use.value]) {
        const std::vector<ValueId>& names = found.owners[*owner].values;
        call.results.insert(call.results.end(), names.begin(), names.end());
      } else {
        call.results.push_back(use.value);
      }
    }
    for (const Move& move : found.steps[step].moves) call.results.push_back(move.to);
  }
  return calls;
}

/// Whether it turns a constant into a wider type, as a hand-written dequantisation does.
bool widens(const Method& method, const ConstantCall& call) {
  Bytes width = 0;
  Bytes elements = 0;
  for (const ValueId result : call.results) {
    const Bytes own = width_of(*method.tensor(result));
    width = std::max(width, own);
    if (own > 0) elements = std::max(elements, method.tensor(result)->bytes / own);
  }
  return std::ranges::any_of(call.reads, [&](ValueId value) {
    const Bytes own = width_of(*method.tensor(value));
    return own > 0 && own < width && method.tensor(value)->bytes / own >= elements;
  });
}

/// The steps that no `max_growth` folds, but for those that follow from them.
std::set<StepId> find_never_folded(const JudgedProgram& judged, std::size_t index,
                                   const ConstantWork& all, bool is_state_shared) {
  const Method& method = judged.program.methods[index];
  const Ownership& found = judged.proofs[index].lifetimes.ownership;
  std::vector<bool> is_operand(method.values.size());
  const Jumps jumps(found.steps);
  for (StepId step = 0; step < found.steps.size(); ++step) {
    if (!found.steps[step].jump && !jumps.is_in_subgraph(step)) continue;
    for (const Use& use : found.steps[step].uses) is_operand[use.value] = true;
  }
  // A buffer that only another method writes is a constant here, and seldom has a name.
  std::set<std::pair<std::int8_t, std::vector<std::int32_t>>> others_state;
  for (std::size_t m = 0; m < judged.proofs.size(); ++m) {
    for (const Owner& owner : judged.proofs[m].lifetimes.ownership.owners) {
      if (m == index || !owner.is_state) continue;
      const TensorValue& state = *judged.program.methods[m].tensor(owner.values[0]);
      others_state.emplace(state.scalar_type, state.sizes);
    }
  }
  // The exporter numbers buffers after parameters, and makes a buffer of each literal number.
  std::size_t first_buffer = method.values.size();
  for (const Owner& owner : found.owners) {
    if (owner.is_state) first_buffer = std::min<std::size_t>(first_buffer, owner.values[0]);
  }
  const auto is_refused_argument = [&](ValueId value) {
    const TensorValue& tensor = *method.tensor(value);
    if (all.is_computed[value]) return false;
    if (is_state_shared && (value > first_buffer || tensor.sizes.empty())) return true;
    return !has_plain_layout(tensor) || others_state.contains({tensor.scalar_type, tensor.sizes});
  };
  const auto is_refused_result = [&](ValueId value) {
    return is_operand[value] || !has_plain_layout(*method.tensor(value));
  };
  // What is made from no weight, such as a mask from `arange`, may be widened.
  std::vector<bool> is_weightless(method.values.size());
  std::set<StepId> never;
  for (ConstantCall& call : list_calls(found, all)) {
    std::erase_if(call.reads, [&](ValueId value) -> bool { return is_weightless[value]; });
    for (const ValueId result : call.results) is_weightless[result] = call.reads.empty();
    if (widens(method, call) || std::ranges::any_of(call.reads, is_refused_argument) ||
        std::ranges::any_of(call.results, is_refused_result)) {
      never.insert(call.step);
    }
  }
  return never;
}

/// The weights, buffers and literals, which the exporter numbers before the inputs.
Bytes count_constants(const Method& method, const Ownership& found) {
  Bytes total = 0;
  const std::size_t end = method.inputs.empty() ? 0 : std::ranges::min(method.inputs);
  for (ValueId id = 0; id < end; ++id) {
    const TensorValue* const tensor = method.tensor(id);
    if (tensor == nullptr || tensor->location || found.pointers.contains(id)) continue;
    if (has_plain_layout(*tensor)) total = std::min(total + tensor->bytes, max_bytes);
  }
  return total;
}

/// What folding some of a method's calls would add to its constants.
class GrowthCounter {
 public:
  /// Calls that share no value with any other group, in order.
  using Group = std::vector<const ConstantCall*>;

  GrowthCounter(const Method& method, const Ownership& found, const ConstantWork& work)
      : method_(method),
        calls_(list_calls(found, work)),
        readers_(method.values.size()),
        expressions_(method.values.size()) {
    for (const Step& step : found.steps) {
      for (const Use& use : step.uses) readers_[use.value] += use.access != Access::write ? 1 : 0;
    }
    number_expressions();
  }

  std::vector<Group> groups() const {
    std::vector<ValueId> links(method_.values.size());
    std::iota(links.begin(), links.end(), ValueId{0});
    const auto root = [&](ValueId value) {
      while (links[value] != value) value = links[value] = links[links[value]];
      return value;
    };
    for (const ConstantCall& call : calls_) {
      const ValueId first = root(call.results[0]);
      for (const ValueId value : call.reads) links[root(value)] = first;
      for (const ValueId value : call.results) links[root(value)] = first;
    }
    std::map<ValueId, std::size_t> places;
    std::vector<Group> all;
    for (const ConstantCall& call : calls_) {
      const auto [place, is_new] = places.try_emplace(root(call.results[0]), all.size());
      if (is_new) all.emplace_back();
      all[place->second].push_back(&call);
    }
    return all;
  }

  /// The results that other calls read, less the constants that none does. It may be negative.
  Bytes growth(const Group& group) const {
    std::map<ValueId, std::size_t> reads = count_reads(group);
    std::set<std::size_t> stored;
    Bytes added = 0;
    for (const ConstantCall* call : group) {
      for (const ValueId result : call->results) {
        if (reads[result] < readers_[result] && stored.insert(expressions_[result]).second) {
          added = std::min(added + method_.tensor(result)->bytes, max_bytes);
        }
      }
    }
    for (const ConstantCall* call : group) {
      for (const ValueId result : call->results) reads.erase(result);
    }
    Bytes freed = 0;
    for (const auto& [value, count] : reads) {
      if (count == readers_[value]) freed += method_.tensor(value)->bytes;
      freed = std::min(freed, max_bytes);
    }
    return added - freed;
  }

  /// Takes out the call with the largest stored result, the latest of equals, and what follows
  /// from it. Returns that call's step.
  StepId trim(Group& group) const {
    std::map<ValueId, std::size_t> reads = count_reads(group);
    std::pair<Bytes, StepId> largest{0, group.back()->step};
    for (const ConstantCall* call : group) {
      for (const ValueId result : call->results) {
        if (reads[result] == readers_[result]) continue;
        largest = std::max(largest, {method_.tensor(result)->bytes, call->step});
      }
    }
    std::set<ValueId> left;
    const auto is_left = [&](ValueId value) { return left.contains(value); };
    for (const ConstantCall* call : std::exchange(group, {})) {
      if (call->step == largest.second || std::ranges::any_of(call->reads, is_left)) {
        left.insert(call->results.begin(), call->results.end());
      } else {
        group.push_back(call);
      }
    }
    return largest.second;
  }

 private:
  static std::map<ValueId, std::size_t> count_reads(const Group& group) {
    std::map<ValueId, std::size_t> reads;
    for (const ConstantCall* call : group) {
      for (const ValueId value : call->reads) ++reads[value];
    }
    return reads;
  }

  /// Results of one expression are stored once, as for a weight that an unrolled loop transposes.
  void number_expressions() {
    std::map<std::string, std::size_t> known;
    const auto number = [&](std::string words) {
      return known.try_emplace(std::move(words), known.size()).first->second;
    };
    for (ValueId id = 0; id < method_.values.size(); ++id) expressions_[id] = number(spell(id));
    std::vector<const Instruction*> instructions{nullptr};  // By step.
    for (const Chain& chain : method_.chains) {
      for (const Instruction& each : chain.instructions) instructions.push_back(&each);
    }
    for (const ConstantCall& call : calls_) {
      const KernelCall& kernel = std::get<KernelCall>(*instructions[call.step]);
      for (const ValueId result : call.results) expressions_[result] = number("out");
      std::string words = text("call {}", kernel.op);
      for (const ValueId arg : kernel.args) words += text(" {}", expressions_[arg]);
      const std::size_t whole = number(std::move(words));
      for (std::size_t i = 0; i < call.results.size(); ++i) {
        expressions_[call.results[i]] = number(text("result {} of {}", i, whole));
      }
    }
  }

  /// A value whose content is not read from the file differs from every other.
  std::string spell(ValueId id) const {
    const Value& value = method_.values[id];
    if (std::holds_alternative<Null>(value)) return "none";
    if (const auto* const flag = std::get_if<Bool>(&value)) return flag->value ? "true" : "false";
    if (const auto* const number = std::get_if<Int>(&value)) return text("{}", number->value);
    const auto* const list = std::get_if<IntList>(&value);
    if (list == nullptr) return text("value {}", id);
    std::string words = "list";
    for (const ValueId item : list->items) {
      const auto* const number = std::get_if<Int>(&method_.values[item]);
      words += number != nullptr ? text(" {}", number->value) : text(" value {}", item);
    }
    return words;
  }

  const Method& method_;
  std::vector<ConstantCall> calls_;
  std::vector<std::size_t> readers_;      ///< By value.
  std::vector<std::size_t> expressions_;  ///< By value: the same for equal ones.
};

}  // namespace

bool shares_state(const JudgedProgram& judged) {
  return std::ranges::any_of(judged.proofs, [](const MethodProof& proof) {
    return std::ranges::any_of(proof.lifetimes.ownership.owners, [](const Owner& owner) {
      return owner.is_state && owner.extent.location.buffer == shared_state_buffer;
    });
  });
}

FoldingLimits find_folding_limits(const JudgedProgram& judged, std::size_t index,
                                  const ConstantWork& all, bool is_state_shared) {
  if (all.steps.empty()) return {.unlimited = all, .by_default = all};
  const Method& method = judged.program.methods[index];
  const Ownership& found = judged.proofs[index].lifetimes.ownership;
  std::set<StepId> left = find_never_folded(judged, index, all, is_state_shared);
  // With shared state, buffers do not count, and the file does not tell them from weights.
  FoldingLimits limits{.unlimited = find_constant_work(method, found, left),
                       .constants = is_state_shared ? 0 : count_constants(method, found)};

  const GrowthCounter counter(method, found, limits.unlimited);
  std::vector<GrowthCounter::Group> groups = counter.groups();
  std::vector<std::pair<Bytes, std::size_t>> by_growth;
  by_growth.reserve(groups.size());
  for (const auto& group : groups) by_growth.emplace_back(counter.growth(group), by_growth.size());
  std::ranges::stable_sort(by_growth);
  Bytes allowance = free_growth + limits.constants / default_growth_divisor;
  for (auto [growth, place] : by_growth) {
    limits.has_free_fold |= growth <= 0;
    limits.growth = std::min(limits.growth + std::max<Bytes>(growth, 0), max_bytes);
    GrowthCounter::Group& group = groups[place];
    if (growth > allowance && group.size() > max_trimmed_calls) {
      for (const ConstantCall* call : group) left.insert(call->step);
      allowance = 0;
      continue;
    }
    for (; growth > allowance; growth = counter.growth(group)) left.insert(counter.trim(group));
    allowance -= std::max<Bytes>(growth, 0);
  }
  limits.by_default = find_constant_work(method, found, left);
  return limits;
}

}  // namespace arenaplan::executorch
