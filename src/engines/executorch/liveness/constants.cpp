#include "engines/executorch/liveness/constants.h"

#include <algorithm>
#include <array>

namespace arenaplan::executorch {
namespace {

bool can_be_folded(std::string_view name) {
  static constexpr auto random = std::to_array<std::string_view>(
      {"rand", "bernoulli", "binomial", "cauchy", "dropout", "exponential", "geometric",
       "multinomial", "normal.", "poisson", "rrelu", "uniform", "_gamma", "dirichlet"});
  if (name == "executorch_prim::et_view") return true;
  if (!name.starts_with("aten::") && !name.starts_with("dim_order_ops::")) return false;
  // The exporter keeps a fill, which would only make the file larger.
  if (name == "aten::full" || name.ends_with('_')) return false;
  if (name.find("empty") != std::string_view::npos) return false;
  const std::string whole = std::string(name) + '.';
  return std::ranges::none_of(
      random, [&](std::string_view word) { return whole.find(word) != std::string::npos; });
}

class ConstantFinder {
 public:
  ConstantFinder(const Method& method, const Ownership& found)
      : method_(method),
        found_(found),
        changes_(method.values.size()),
        is_constant_(method.values.size()),
        work_{.is_computed = std::vector<bool>(method.values.size())} {
    instructions_.push_back(nullptr);  // The caller's step.
    for (const Chain& chain : method.chains) {
      for (const Instruction& each : chain.instructions) instructions_.push_back(&each);
    }
    instructions_.push_back(nullptr);
  }

  ConstantWork run(const std::set<StepId>& left) && {
    count_changes();
    for (ValueId id = 0; id < method_.values.size(); ++id) {
      const TensorValue* const tensor = method_.tensor(id);
      is_constant_[id] = changes_[id] == 0 && (tensor == nullptr || !tensor->location);
    }
    const Jumps jumps(found_.steps);
    std::vector<bool> is_folded(found_.steps.size());
    for (StepId step = 0; step < found_.steps.size(); ++step) {
      is_folded[step] =
          !left.contains(step) && is_constant_work(step) && !jumps.is_in_subgraph(step);
      if (is_folded[step]) fold(step);
    }
    list_constants(is_folded);
    return std::move(work_);
  }

 private:
  const KernelCall* kernel_at(StepId step) const {
    return std::get_if<KernelCall>(instructions_[step]);
  }

  /// The value and its static views.
  std::vector<ValueId> names_of(ValueId value) const {
    const std::optional<OwnerId> owner = found_.owner_of[value];
    return owner ? found_.owners[*owner].values : std::vector{value};
  }

  /// A static view counts as its owner.
  ValueId first_name(ValueId value) const {
    const std::optional<OwnerId> owner = found_.owner_of[value];
    return owner ? found_.owners[*owner].values[0] : value;
  }

  /// What the step reads, or with `results` what it writes or points elsewhere.
  std::vector<ValueId> tensors_at(StepId step, bool results) const {
    std::vector<ValueId> tensors;
    for (const Use& use : found_.steps[step].uses) {
      if ((use.access == Access::write) == results) tensors.push_back(use.value);
    }
    for (const Move& move : found_.steps[step].moves) {
      if (results) tensors.push_back(move.to);
    }
    return tensors;
  }

  /// A result that is changed only once, by its own step, can be stored. Two rule that out.
  void count_changes() {
    const auto rule_out = [&](ValueId value) {
      changes_[first_name(value)] += 2;
      const auto pointer = found_.pointers.find(value);
      if (pointer == found_.pointers.end()) return;
      for (const OwnerId id : pointer->second.targets) changes_[found_.owners[id].values[0]] += 2;
    };
    for (const ValueId input : method_.inputs) rule_out(input);
    for (const ValueId output : tensors_at(found_.steps.size() - 1, false)) rule_out(output);
    for (const Owner& owner : found_.owners) {
      if (owner.is_state) rule_out(owner.values[0]);
    }
    for (StepId step = 0; step < found_.steps.size(); ++step) {
      for (const ValueId result : tensors_at(step, true)) ++changes_[first_name(result)];
      for (const Use& use : found_.steps[step].uses) {
        const bool may_write = use.access == Access::append || use.access == Access::read_or_write;
        if (may_write && !method_.tensor(use.value)->has_data) rule_out(use.value);
      }
      for (const ValueId value : changed_unmarked(step)) rule_out(value);
    }
  }

  /// The steps tell only of tensors, and not of one that is changed in place.
  std::vector<ValueId> changed_unmarked(StepId step) const {
    std::vector<ValueId> changed;
    const auto add_scalar = [&](ValueId id) {
      const bool is_list = std::holds_alternative<TensorList>(method_.values[id]);
      if (method_.tensor(id) == nullptr && !is_list) changed.push_back(id);
    };
    if (const KernelCall* const call = kernel_at(step); call != nullptr && !call->args.empty()) {
      add_scalar(call->args.back());
      if (method_.operators[call->op].name.ends_with('_')) changed.push_back(call->args.front());
    } else if (const auto* const move = std::get_if<Move>(instructions_[step])) {
      add_scalar(move->to);
    } else if (const auto* const hand_off = std::get_if<DelegateCall>(instructions_[step])) {
      for (const ValueId arg : hand_off->args) add_scalar(arg);
    }
    return changed;
  }

  bool is_constant_work(StepId step) {
    const KernelCall* const call = kernel_at(step);
    if (call == nullptr || !can_be_folded(method_.operators[call->op].name)) return false;
    const std::vector<ValueId> results = tensors_at(step, true);
    const auto is_constant = [&](ValueId value) -> bool { return is_constant_[value]; };
    const auto can_be_stored = [&](ValueId value) {
      return first_name(value) == value && changes_[value] == 1 &&
             method_.tensor(value)->dynamism == Dynamism::fixed;
    };
    const auto is_known = [&](ValueId arg) {
      if (const auto* const list = std::get_if<IntList>(&method_.values[arg])) {
        // Many calls may share a long list, so it is gone through once.
        const auto [known, is_new] = constant_lists_.try_emplace(arg);
        if (is_new) known->second = std::ranges::all_of(list->items, is_constant);
        if (!known->second) return false;
      }
      return method_.tensor(arg) != nullptr || is_constant(arg);
    };
    return !results.empty() && std::ranges::all_of(results, can_be_stored) &&
           std::ranges::all_of(tensors_at(step, false), is_constant) &&
           std::ranges::all_of(call->args, is_known);
  }

  void fold(StepId step) {
    work_.steps.push_back(step);
    for (const ValueId result : tensors_at(step, true)) {
      for (const ValueId name : names_of(result)) {
        is_constant_[name] = work_.is_computed[name] = true;
      }
    }
  }

  void list_constants(const std::vector<bool>& is_folded) {
    std::set<OwnerId> stored;
    for (StepId step = 0; step < found_.steps.size(); ++step) {
      for (const ValueId value : tensors_at(step, false)) {
        if (!is_constant_[value]) continue;
        if (!work_.is_computed[value]) {
          (is_folded[step] ? work_.dropped : work_.kept).push_back(value);
        } else if (is_folded[step]) {
          continue;
        } else if (const auto at = found_.pointers.find(value); at != found_.pointers.end()) {
          stored.insert(at->second.targets.begin(), at->second.targets.end());
        } else if (const std::optional<OwnerId> owner = found_.owner_of[value]) {
          stored.insert(*owner);
        }
      }
    }
    work_.stored.assign(stored.begin(), stored.end());
  }

  const Method& method_;
  const Ownership& found_;
  std::vector<const Instruction*> instructions_;  ///< By step.
  std::vector<std::size_t> changes_;              ///< By value.
  std::vector<bool> is_constant_;                 ///< By value.
  std::map<ValueId, bool> constant_lists_;
  ConstantWork work_;
};

}  // namespace

ConstantWork find_constant_work(const Method& method, const Ownership& found,
                                const std::set<StepId>& left) {
  return ConstantFinder(method, found).run(left);
}

Method without(const ConstantWork& work, Method method) {
  for (ValueId id = 0; id < method.values.size(); ++id) {
    if (!work.is_computed[id]) continue;
    method.tensor(id)->location.reset();
    method.tensor(id)->has_data = true;
    method.recorded_alternatives.erase(id);
  }
  return without_steps(work.steps, std::move(method));
}

Method without_steps(const std::vector<StepId>& steps, Method method) {
  StepId step = 1;
  for (Chain& chain : method.chains) {
    Chain rest;
    std::vector<std::uint32_t> new_index{0};
    for (Instruction& instruction : chain.instructions) {
      if (!std::ranges::binary_search(steps, step++)) {
        rest.instructions.push_back(std::move(instruction));
      }
      new_index.push_back(static_cast<std::uint32_t>(rest.instructions.size()));
    }
    for (Instruction& instruction : rest.instructions) {
      auto* const jump = std::get_if<JumpIfFalse>(&instruction);
      if (jump != nullptr) jump->destination = new_index[jump->destination];
    }
    chain = std::move(rest);
  }
  return method;
}

}  // namespace arenaplan::executorch
