#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/check/check.h"
#include "support/method_builder.h"
#include "support/results.h"

namespace arenaplan::test {

using Kind = Violation::Kind;
using Violations = std::vector<Violation>;
using Names = std::vector<std::string>;
using Offsets = std::map<std::string, Bytes>;

/// The file's order, with the named owners at these offsets of arena 0. Aliases follow their
/// bases, which must be declared first.
inline MethodPlan place(const MethodBuilder& m, const Offsets& offsets) {
  MethodPlan plan;
  plan.order.resize(m.method.ops.size());
  std::iota(plan.order.begin(), plan.order.end(), 0);
  plan.scratch.resize(m.method.ops.size());
  plan.tensors.resize(m.method.tensors.size());
  for (const auto& [name, offset] : offsets) plan.tensors[m.id(name)] = Placement{0, offset};
  for (TensorId id = 0; id < plan.tensors.size(); ++id) {
    const std::optional<Alias>& alias = m.method.tensors[id].alias;
    if (!alias || !plan.tensors[alias->base]) continue;
    plan.tensors[id] = Placement{0, plan.tensors[alias->base]->offset + alias->offset};
  }
  return plan;
}

inline Violations judge(const Graph& graph, const Plan& plan) {
  const Verdict<CheckedPlan> verdict = must(check(graph, plan));
  EXPECT_EQ(verdict.checked.has_value(), verdict.violations.empty());
  return verdict.violations;
}

inline Arena roomy_arena() { return {.bytes = Bytes{1} << 40}; }

inline Violations judge(const MethodBuilder& m, const MethodPlan& plan) {
  return judge(m.graph(), Plan{{roomy_arena()}, {plan}});
}

inline Violations judge_at(const MethodBuilder& m, const Offsets& offsets) {
  return judge(m, place(m, offsets));
}

inline std::string messages(const Violations& violations) {
  std::string result;
  for (const Violation& violation : violations) {
    result += "\n" + std::string(to_string(violation.kind)) + ": " + violation.message;
  }
  return result;
}

inline ::testing::AssertionResult accepted(const Violations& violations) {
  if (violations.empty()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << messages(violations);
}

/// There is exactly one violation, of this kind and with these words.
inline ::testing::AssertionResult refused(const Violations& violations, Kind kind,
                                          std::initializer_list<std::string_view> words) {
  if (violations.size() == 1 && violations[0].kind == kind) {
    return mentions(violations[0].message, words);
  }
  return ::testing::AssertionFailure()
         << violations.size() << " violations" << messages(violations);
}

}  // namespace arenaplan::test
