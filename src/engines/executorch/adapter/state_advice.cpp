#include "engines/executorch/adapter/state_advice.h"

#include <algorithm>

#include "core/text.h"
#include "engines/executorch/liveness/constants.h"
#include "report/text/words.h"

namespace arenaplan::executorch {
namespace {

/// State that goes through one `index_put` or several, whose last result is copied over it.
struct CopiedUpdate {
  const Owner* state = nullptr;
  std::vector<const Owner*> copies;
  StepId write_back = 0;
};

/// Null for a view, which the exporter's pass sees as a tensor of its own.
const Owner* whole_owner(const Ownership& found, ValueId value) {
  const std::optional<OwnerId> id = found.owner_of[value];
  return id && found.owners[*id].values[0] == value ? &found.owners[*id] : nullptr;
}

std::optional<CopiedUpdate> update_written_back_at(const Ownership& found, const Jumps& jumps,
                                                   StepId write_back) {
  const Step& copy = found.steps[write_back];
  if (copy.callee != "aten::copy_" || copy.uses.size() != 2) return std::nullopt;
  CopiedUpdate update{.state = whole_owner(found, copy.uses[1].value), .write_back = write_back};
  if (update.state == nullptr || !update.state->is_state) return std::nullopt;
  const Owner* result = whole_owner(found, copy.uses[0].value);
  for (StepId later = write_back; result != nullptr && !result->is_state;) {
    const StepId put = result->touches[0].step;
    const Step& step = found.steps[put];
    if (put >= later || step.callee != "aten::index_put" || jumps.is_in_subgraph(put)) break;
    const Owner* const before = whole_owner(found, step.uses[0].value);
    // The pass leaves a call whose argument is needed afterwards.
    const auto is_later = [&](const Touch& touch) {
      return touch.step > put && touch.step != write_back;
    };
    if (before == nullptr || before->extent.bytes != result->extent.bytes ||
        std::ranges::any_of(before->touches, is_later)) {
      break;
    }
    update.copies.push_back(result);
    if (before == update.state) return update;
    result = before;
    later = put;
  }
  return std::nullopt;
}

std::vector<CopiedUpdate> find_copied_updates(const Ownership& found) {
  const Jumps jumps(found.steps);
  std::vector<CopiedUpdate> updates;
  for (StepId step = 0; step < found.steps.size(); ++step) {
    if (auto update = update_written_back_at(found, jumps, step)) {
      updates.push_back(*std::move(update));
    }
  }
  return updates;
}

/// Each copy becomes a name of its state, and the write-back goes.
Method with_state_in_place(const std::vector<CopiedUpdate>& updates, Method method) {
  std::vector<Instruction*> instructions{nullptr};  // By step.
  for (Chain& chain : method.chains) {
    for (Instruction& each : chain.instructions) instructions.push_back(&each);
  }
  const auto put_in_place = static_cast<std::uint32_t>(method.operators.size());
  method.operators.push_back({"aten::index_put_", ""});
  std::vector<StepId> write_backs;
  for (const CopiedUpdate& update : updates) {
    write_backs.push_back(update.write_back);
    for (const Owner* copy : update.copies) {
      std::get<KernelCall>(*instructions[copy->touches[0].step]).op = put_in_place;
      for (const ValueId value : copy->values) {
        method.tensor(value)->location = update.state->extent.location;
        method.recorded_alternatives.erase(value);
      }
    }
  }
  return without_steps(write_backs, std::move(method));
}

}  // namespace

std::optional<TriedExport> try_state_in_place(advice::Trials& trials, const JudgedProgram& judged,
                                              InPlaceResults in_place) {
  const std::vector<Method>& methods = judged.program.methods;
  report::Advice advice{.kind = report::Advice::Kind::state_in_place};
  std::vector<std::vector<CopiedUpdate>> updates;
  for (std::size_t m = 0; m < methods.size(); ++m) {
    updates.push_back(find_copied_updates(judged.proofs[m].lifetimes.ownership));
    for (const CopiedUpdate& update : updates[m]) {
      advice.tensors.push_back(update.state->name);
      advice.tensor_methods.push_back(methods[m].name);
    }
  }
  if (advice.tensors.empty()) return std::nullopt;

  Program changed;
  for (std::size_t m = 0; m < methods.size(); ++m) {
    changed.methods.push_back(with_state_in_place(updates[m], methods[m]));
  }
  std::optional<Summary> after = try_export(trials, changed, in_place);
  if (!after) return std::nullopt;
  const std::size_t more = advice.tensors.size() - 1;
  advice.change = text(
      "{}{} is state that is copied whole for each update: update it{} in place, by adding the "
      "exporter's own `run_reinplace_pass=True` to your export",
      advice.tensors[0], methods.size() > 1 ? " in " + quoted_name(advice.tensor_methods[0]) : "",
      more == 0 ? "" : " and " + report::counted(more, "more state tensor"));
  advice.caveat = "for this order of ops; `backend_config()` may then find a better one";
  return TriedExport{std::move(advice), *std::move(after)};
}

}  // namespace arenaplan::executorch
