#include <utility>
#include <vector>

#include "arenaplan/check/check.h"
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

}  // namespace
}  // namespace checker

Result<Verdict<CheckedPlan>> check(Graph graph, Plan plan) {
  ARENAPLAN_TRY(validate(graph));
  ARENAPLAN_TRY(validate(plan, graph));
  Verdict<CheckedPlan> verdict{.violations = checker::find_violations(graph, plan)};
  if (verdict.violations.empty()) verdict.checked = CheckedPlan(std::move(graph), std::move(plan));
  return verdict;
}

}  // namespace arenaplan
