#include "engines/executorch/owners.h"

#include <algorithm>
#include <tuple>

#include "core/text.h"

namespace arenaplan::executorch {
namespace {

/// What a static view has in common with its base.
using Key = std::tuple<std::uint32_t, Bytes, Bytes, std::int8_t>;

struct Candidate {
  ValueId value = 0;
  StepId written = 0;
};

struct Base {
  Candidate candidate;
  bool has_rival = false;
};

/// How the steps use one value, by its own name.
struct Usage {
  std::optional<StepId> last;
  bool is_written = false;
};

/// For each step, the first later one that a jump can reach without passing through it.
std::vector<StepId> find_scope_ends(const std::vector<Step>& steps) {
  std::vector<StepId> ends;
  std::set<StepId> ahead{steps.size()};
  for (StepId at = 0; at < steps.size(); ++at) {
    ahead.erase(at);
    ends.push_back(*ahead.begin());
    if (const std::optional<StepId> jump = steps[at].jump; jump && *jump > at) ahead.insert(*jump);
  }
  return ends;
}

class OwnerFinder {
 public:
  explicit OwnerFinder(const Method& method)
      : method_(method),
        found_{.steps = list_steps(method)},
        scope_ends_(find_scope_ends(found_.steps)),
        usage_(method.values.size()),
        is_unknown_(method.values.size()) {
    found_.owner_of.resize(method.values.size());
    for (StepId at = 0; at < found_.steps.size(); ++at) {
      const Step& step = found_.steps[at];
      for (const Move& move : step.moves) found_.pointers[move.to];
      for (const Use& use : step.uses) {
        Usage& usage = usage_[use.value];
        usage.last = at;
        usage.is_written |= use.access == Access::write;
      }
      if (step.jump && *step.jump <= at) loops_.emplace_back(*step.jump, at);
    }
  }

  Ownership run() && {
    add_declared_state();
    for (now_ = 0; now_ < found_.steps.size(); ++now_) follow(found_.steps[now_]);
    aim_pointers();
    doubt_unread_results();
    return std::move(found_);
  }

 private:
  const TensorValue& tensor(ValueId value) const { return *method_.tensor(value); }
  Extent extent(ValueId value) const { return extent_of(tensor(value)); }
  Key key(ValueId value) const {
    const Extent place = extent(value);
    return {place.location.buffer, place.location.offset, place.bytes, tensor(value).scalar_type};
  }
  bool is_planned(ValueId value) const {
    const TensorValue* found = method_.tensor(value);
    return found != nullptr && found->location && found->bytes > 0;
  }
  bool can_own(ValueId value) const {
    return is_planned(value) && !found_.pointers.contains(value);
  }
  Doubt about(ValueId value, const std::string& rest) const {
    return {extent(value).location.buffer, text("value {} {}", value, rest)};
  }
  const std::string& here() const { return found_.steps[now_].name; }

  void add_owner(ValueId value, StepId written, bool is_state) {
    const std::string& name = tensor(value).name;
    found_.owner_of[value] = found_.owners.size();
    found_.owners.push_back({text("value {}{}", value, name.empty() ? "" : " " + quoted_name(name)),
                             extent(value),
                             {value},
                             {{written, value, true}},
                             is_state});
    candidates_[key(value)].push_back({value, written});
  }

  void add_view(ValueId view, ValueId base) {
    found_.owner_of[view] = found_.owner_of[base];
    found_.owners[found_.owner_of[base].value_or(0)].values.push_back(view);
  }

  void add_declared_state() {
    const std::set<ValueId> inputs(method_.inputs.begin(), method_.inputs.end());
    for (ValueId value = 0; value < method_.values.size(); ++value) {
      if (!can_own(value) || inputs.contains(value)) continue;
      const bool is_argument =
          !inputs.empty() && value < *inputs.begin() && !usage_[value].is_written;
      if (!is_argument && !tensor(value).has_data && tensor(value).name.empty()) continue;
      // A view of state takes on its data and its name.
      const std::optional<Base> base = is_argument ? std::nullopt : find_base(value);
      if (base && (tensor(value).name.empty() ||
                   tensor(value).name == tensor(base->candidate.value).name)) {
        add_view(value, base->candidate.value);
      } else {
        add_owner(value, 0, true);
      }
    }
  }

  void follow(const Step& step) {
    is_past_inputs_ = false;
    for (const Use& use : step.uses) {
      const bool writes = use.access == Access::write;
      if (const auto pointer = found_.pointers.find(use.value); pointer != found_.pointers.end()) {
        pointer->second.touches.push_back({now_, use.value});
        if (writes) {
          found_.doubts.push_back(
              {0, text("value {} is written by {}, but also points elsewhere", use.value, here())});
        }
        continue;
      }
      if (!is_planned(use.value) || is_unknown_[use.value]) continue;
      if (!found_.owner_of[use.value]) identify(use);
      if (const std::optional<OwnerId> id = found_.owner_of[use.value]) {
        Owner& owner = found_.owners[*id];
        const bool is_new = owner.touches.back().step == now_ && owner.touches.back().writes;
        if (!is_new)
          owner.touches.push_back({now_, use.value, writes && owner.values[0] == use.value});
      }
    }
    for (const Move& move : step.moves) {
      found_.pointers[move.to].touches.push_back({now_, move.to, true});
      if (step.kind != StepKind::dynamic_view && is_planned(move.to)) {
        candidates_[key(move.to)].push_back({move.to, now_});
      }
    }
    for (const Scratch& scratch : step.scratch) {
      found_.owners.push_back({text("scratch {} of {}", &scratch - step.scratch.data(), step.name),
                               {scratch.location, scratch.bytes},
                               {},
                               {{now_, 0, true}}});
    }
  }

  /// Decides what a value is, at the first step that names it.
  void identify(const Use& use) {
    const ValueId value = use.value;
    const bool is_dynamic = tensor(value).dynamism != Dynamism::fixed;
    if (use.access == Access::append) {
      add_owner(value, before_loop(), false);
    } else if (use.access == Access::write && is_placed_by_hand(value)) {
      give_up(value, text("lies on an argument of {}, by rules of its own", here()));
    } else if (const std::optional<ValueId> state = state_under(use)) {
      // Moving the two apart would lose the update, unless a copy also writes it back.
      add_view(value, *state);
      found_.doubts.push_back(
          about(value, text("is written by {} over its argument, value {}, which is state, and the "
                            "file does not say that this is meant",
                            here(), *state)));
    } else if (use.access == Access::write ||
               (use.access == Access::read_or_write && (is_past_inputs_ || is_dynamic))) {
      add_result(use);
    } else {
      identify_unwritten(use);
    }
  }

  void identify_unwritten(const Use& use) {
    const ValueId value = use.value;
    if (const std::optional<Base> base = find_base(value)) {
      identify_on_base(use, *base);
    } else if (use.access == Access::read && !method_.inputs.empty() && is_in_subgraph()) {
      give_up(value, text("is read by {}, but nothing writes it: the exporter gives the wrong "
                          "place to a static view of a subgraph's operand",
                          here()));
    } else if ((use.access != Access::read_or_write || method_.inputs.empty()) && is_alone(value)) {
      // Without inputs, the numbering does not show where the state ends.
      add_owner(value, 0, true);
    } else if (may_be_written(use)) {
      add_result(use);
    } else {
      give_up(value, text("is read by {}, but nothing writes it, and it is neither a whole view "
                          "nor state with bytes of its own",
                          here()));
    }
  }

  void identify_on_base(const Use& use, const Base& base) {
    const ValueId value = use.value;
    const ValueId under = base.candidate.value;
    const bool is_needed_later = usage_[value].last > now_;
    const auto either = [&] {
      return about(value,
                   text("may be a view of value {}, or {} of {}", under,
                        use.access == Access::read_or_write ? "a result" : "scratch", here()));
    };
    if (found_.pointers.contains(under)) {
      give_up(value, text("seems to be a static view of value {}, whose own bytes nothing writes, "
                          "since it is pointed elsewhere",
                          under));
    } else if (may_be_written(use) && is_overwritten(base.candidate, value)) {
      add_result(use);
      if (is_needed_later && is_read(under)) {
        found_.guesses.push_back(either());
      } else {
        found_.doubts.push_back(either());
        found_.doubts.back().sentence += "; as a view it would be overwritten";
      }
    } else {
      // Whichever it is, it may lie on its base, which is then kept until it is done.
      add_view(value, under);
      const bool would_destroy = may_be_written(use) && usage_[under].last >= now_;
      if (would_destroy && is_needed_later && found_.steps[now_].kind == StepKind::delegate) {
        found_.doubts.push_back(either());
        found_.doubts.back().sentence += "; as a result it would overwrite that value";
        found_.doubts.back().pins = false;
      }
      if (would_destroy) found_.guesses.push_back(either());
      if (base.has_rival) {
        found_.guesses.push_back(about(value, "may be a view of any of several values"));
      }
    }
  }

  void add_result(const Use& use) {
    add_owner(use.value, now_, false);
    is_past_inputs_ |= use.access == Access::read_or_write;
  }

  void give_up(ValueId value, const std::string& reason) {
    is_unknown_[value] = true;
    found_.doubts.push_back(about(value, reason));
  }

  /// The latest value in the same place that is written on every path to here. One with a higher
  /// number was made after the view, so it is the base only if no other can be.
  std::optional<Base> find_base(ValueId view) const {
    const auto same_place = candidates_.find(key(view));
    if (same_place == candidates_.end()) return std::nullopt;
    std::optional<Base> base;
    std::optional<Base> younger;
    for (auto it = same_place->second.rbegin(); it != same_place->second.rend(); ++it) {
      const bool is_pointer = found_.pointers.contains(it->value);
      if (!is_pointer && now_ >= scope_ends_[it->written]) continue;
      if (it->value > view) {
        if (!younger) younger = Base{*it, true};
      } else if (base) {
        return Base{base->candidate, true};
      } else {
        base = Base{*it};
      }
    }
    return base ? base : younger;
  }

  bool may_be_written(const Use& use) const {
    return use.access == Access::read_or_write ||
           (use.access == Access::read_or_scratch && usage_[use.value].last == now_);
  }

  bool is_read(ValueId value) const {
    const Owner& owner = found_.owners[found_.owner_of[value].value_or(0)];
    return owner.touches.size() > 1;
  }

  bool is_placed_by_hand(ValueId result) const {
    const Step& step = found_.steps[now_];
    return step.kind == StepKind::placed_by_hand &&
           std::any_of(step.uses.begin(), step.uses.end(), [&](const Use& use) {
             return use.value != result && extent(use.value).overlaps(extent(result));
           });
  }

  /// The argument of this step that is state, if `result` is written exactly over it.
  std::optional<ValueId> state_under(const Use& result) const {
    if (result.access != Access::write) return std::nullopt;
    for (const Use& use : found_.steps[now_].uses) {
      const std::optional<OwnerId> owner = found_.owner_of[use.value];
      if (owner && found_.owners[*owner].is_state && key(use.value) == key(result.value)) {
        return use.value;
      }
    }
    return std::nullopt;
  }

  /// Whether nothing but what could be its views ever uses its bytes.
  bool is_alone(ValueId value) const {
    for (ValueId other = 0; other < usage_.size(); ++other) {
      if (!usage_[other].last || !can_own(other) || !extent(other).overlaps(extent(value)))
        continue;
      if (usage_[other].is_written || key(other) != key(value)) return false;
    }
    return true;
  }

  /// Whether something else uses the bytes of `base` while it would have to be kept for `view`.
  bool is_overwritten(const Candidate& base, ValueId view) const {
    StepId until = now_;
    for (const auto& [head, tail] : loops_) {
      if (base.written < head && head <= now_) until = std::max(until, tail);
    }
    const Extent place = extent(view);
    for (StepId at = base.written + 1; at <= until; ++at) {
      if (until == now_) at = past_other_arm(at);
      for (const Scratch& scratch : found_.steps[at].scratch) {
        if (place.overlaps({scratch.location, scratch.bytes})) return true;
      }
      for (const Use& use : found_.steps[at].uses) {
        if (!can_own(use.value) || !place.overlaps(extent(use.value))) continue;
        const std::optional<OwnerId> owner = found_.owner_of[use.value];
        if (owner ? owner != found_.owner_of[base.value]
                  : usage_[use.value].is_written || key(use.value) != key(view)) {
          return true;
        }
      }
    }
    return false;
  }

  bool is_in_subgraph() const {
    return scope_ends_[now_] < found_.steps.size() || before_loop() != now_;
  }

  /// `at`, or if that is a branch whose second arm holds this step, the start of that arm.
  StepId past_other_arm(StepId at) const {
    while (true) {
      const StepId second = found_.steps[at].jump.value_or(0);
      if (second <= at || second > now_) return at;
      const Step& end_of_first = found_.steps[second - 1];
      if (end_of_first.falls_through || end_of_first.jump <= now_) return at;
      at = second;
    }
  }

  /// The step that leads into the innermost loop round this one, or without one, this step.
  StepId before_loop() const {
    std::optional<StepId> entry;
    for (const auto& [head, tail] : loops_) {
      if (head <= now_ && now_ <= tail) entry = std::max(entry.value_or(0), head - 1);
    }
    return entry.value_or(now_);
  }

  void aim_pointers() {
    for (bool has_grown = true; has_grown;) {
      has_grown = false;
      for (const Step& step : found_.steps) {
        for (const Move& move : step.moves) has_grown |= aim(move, step.kind);
      }
    }
  }

  bool aim(const Move& move, StepKind kind) {
    std::set<OwnerId>& targets = found_.pointers[move.to].targets;
    const std::size_t before = targets.size();
    if (const std::optional<OwnerId> owner = found_.owner_of[move.from]) targets.insert(*owner);
    if (const auto source = found_.pointers.find(move.from); source != found_.pointers.end()) {
      targets.insert(source->second.targets.begin(), source->second.targets.end());
    }
    if (kind == StepKind::move) {
      for (const OwnerId target : targets) found_.owners[target].is_moved = true;
    }
    return targets.size() > before;
  }

  /// The exporter drops a kernel whose result nothing reads. So such a result was most likely meant
  /// to be read through a view, which now finds something else.
  void doubt_unread_results() {
    for (const Owner& owner : found_.owners) {
      const Step& step = found_.steps[owner.touches[0].step];
      const bool is_stock =
          step.kind == StepKind::stock_kernel || step.kind == StepKind::stock_pointwise;
      if (owner.touches.size() > 1 || !is_stock ||
          std::count_if(step.uses.begin(), step.uses.end(),
                        [](const Use& use) { return use.access == Access::write; }) != 1) {
        continue;
      }
      const ValueId result = owner.values[0];
      for (const Owner& other : found_.owners) {
        if (other.values.size() < 2 || other.values.back() < result ||
            other.extent.bytes != owner.extent.bytes) {
          continue;
        }
        (key(other.values[0]) == key(result) ? found_.doubts : found_.guesses)
            .push_back(about(other.values.back(),
                             text("is taken for a view of {}, but may be one of {}, which nothing "
                                  "else reads",
                                  other.name, owner.name)));
        if (key(other.values[0]) == key(result)) break;
      }
    }
  }

  const Method& method_;
  Ownership found_;
  std::vector<StepId> scope_ends_;
  std::vector<Usage> usage_;
  std::vector<bool> is_unknown_;                      ///< By value: it is left out of the proof.
  std::vector<std::pair<StepId, StepId>> loops_;      ///< The first and the last step of each.
  std::map<Key, std::vector<Candidate>> candidates_;  ///< In the order in which they are written.
  StepId now_ = 0;
  bool is_past_inputs_ = false;  ///< This step has had an output, so no input can follow.
};

}  // namespace

Ownership find_owners(const Method& method) { return OwnerFinder(method).run(); }

}  // namespace arenaplan::executorch
