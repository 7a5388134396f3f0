#include <vector>

#include "check/rules.h"
#include "core/text.h"

namespace arenaplan::checker {
namespace {

const char* why_kept(Role role) {
  if (role == Role::input) return "an input";
  if (role == Role::output) return "an output";
  return role == Role::state ? "state" : "a constant";
}

class ReleaseRules {
 public:
  ReleaseRules(const Subject& subject, const Groups<Touch>& touches)
      : s_(subject),
        touches_(touches),
        first_(subject.method.tensors.size()),
        reads_(subject.method.ops.size()),
        listed_(subject.method.ops.size()) {}

  void check(const Release& release) {
    const TensorId owner = s_.owners.owner(release.owner);
    if (!s_.owners.is_released(owner)) {
      const TensorId keeper = s_.owners.keeper(owner);
      s_.report(Kind::early_release, {release.owner, keeper}, {},
                text("{} must never be released, since {} is {}", s_.tensor(release.owner),
                     s_.tensor(keeper), why_kept(s_.method.tensors[keeper].role)));
    } else if (first_[owner] != nullptr) {
      s_.report(Kind::double_release, {owner, first_[owner]->owner, release.owner}, {},
                text("{} is released twice, as {} and as {}", s_.tensor(owner),
                     s_.tensor(first_[owner]->owner), s_.tensor(release.owner)));
    } else {
      first_[owner] = &release;
      if (release.owner == owner) check_consumers(release);
    }
  }

  void check_is_released(TensorId owner) const {
    if (first_[owner] == nullptr) {
      s_.report(Kind::missing_release, {owner}, {}, text("{} is never released", s_.tensor(owner)));
    } else if (const TensorId alias = first_[owner]->owner; alias != owner) {
      s_.report(Kind::missing_release, {owner, alias}, {},
                text("{} is not released by its own name\n  the plan releases its alias {}",
                     s_.tensor(owner), s_.alias_path(alias)));
    }
  }

 private:
  void check_consumers(const Release& release) {
    const TensorId owner = release.owner;
    for (const Touch& touch : touches_[owner]) {
      if (touch.consumes()) reads_[touch.op] = &release;
    }
    for (const OpId op : release.consumers) {
      if (s_.full()) return;
      if (reads_[op] != &release || listed_[op] == &release) {
        s_.report(Kind::wrong_consumer, {owner}, {op},
                  text("the release of {} lists {}{}", s_.tensor(owner), s_.op_on_stream(op),
                       reads_[op] == &release ? " twice" : ", which does not read it"));
      }
      listed_[op] = &release;
    }
    for (const Touch& touch : touches_[owner]) {
      if (s_.full()) return;
      if (!touch.consumes() || listed_[touch.op] == &release) continue;
      listed_[touch.op] = &release;
      s_.report_touches(Kind::early_release, {touch},
                        text("{} can be released while it is still read{}\n"
                             "  its consumers leave out {}",
                             s_.tensor(owner), s_.line(touch), s_.op(touch.op)));
    }
  }

  const Subject& s_;
  const Groups<Touch>& touches_;
  std::vector<const Release*> first_;   ///< By owner.
  std::vector<const Release*> reads_;   ///< By op: the latest release whose owner it reads.
  std::vector<const Release*> listed_;  ///< By op: the latest release that lists it.
};

}  // namespace

void check_releases(const Subject& s, const Groups<Touch>& touches) {
  if (!s.plan.releases) return;
  ReleaseRules rules(s, touches);
  for (const Release& release : *s.plan.releases) {
    if (!s.full()) rules.check(release);
  }
  for (TensorId id = 0; id < s.method.tensors.size() && !s.full(); ++id) {
    if (s.owners.owner(id) == id && s.owners.is_released(id)) rules.check_is_released(id);
  }
}

}  // namespace arenaplan::checker
