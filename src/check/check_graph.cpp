#include <utility>
#include <vector>

#include "check/or_leave.h"
#include "check/rules.h"
#include "core/try.h"

namespace arenaplan {
namespace checker {
namespace {

void check_lifetimes(const Subject& subject) {
  const std::optional<Ordering> ordering = check_order(subject);
  if (!ordering) return;
  const Groups<Touch> touches =
      touches_by_owner(subject.method, subject.owners, ordering->sequence());
  check_chains(subject, *ordering, touches);
  check_overlaps(subject, *ordering, touches);
  check_releases(subject, touches);
}

std::vector<Violation> find_violations(const Graph& graph, const Plan& plan) {
  Findings findings;
  std::vector<Subject> subjects;
  subjects.reserve(graph.methods.size());
  for (std::size_t i = 0; i < graph.methods.size(); ++i) {
    subjects.emplace_back(graph, plan, i, findings);
  }
  for (const Subject& subject : subjects) check_placements(subject);
  check_state(subjects);
  for (const Subject& subject : subjects) {
    if (!findings.full()) check_lifetimes(subject);
  }
  return std::move(findings).take();
}

/// A place given to what needs none has not been proved, so it must not reach a file or a runtime.
void drop_needless_places(const Method& method, MethodPlan& plan) {
  const Owners owners(method);
  for (TensorId id = 0; id < method.tensors.size(); ++id) {
    if (!owners.is_placed(id)) plan.tensors[id].reset();
  }
  for (OpId id = 0; id < method.ops.size(); ++id) {
    if (method.ops[id].scratch_bytes == 0) plan.scratch[id].reset();
  }
}

}  // namespace
}  // namespace checker

Result<Verdict<CheckedPlan>> check(Graph graph, Plan plan) { return check_or_leave(graph, plan); }

Result<Verdict<CheckedPlan>> check_or_leave(Graph& graph, Plan& plan) {
  ARENAPLAN_TRY(validate(graph));
  ARENAPLAN_TRY(validate(plan, graph));
  Verdict<CheckedPlan> verdict{.violations = checker::find_violations(graph, plan)};
  if (!verdict.violations.empty()) return verdict;
  for (std::size_t i = 0; i < plan.methods.size(); ++i) {
    checker::drop_needless_places(graph.methods[i], plan.methods[i]);
  }
  verdict.checked = CheckedPlan(std::move(graph), std::move(plan));
  return verdict;
}

}  // namespace arenaplan
