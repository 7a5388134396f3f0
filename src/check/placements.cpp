#include <map>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "check/rules.h"
#include "core/text.h"

namespace arenaplan::checker {
namespace {

/// An owner, or an op's scratch, as a touch that names it.
struct Need {
  Touch touch;
  Bytes bytes;
  Bytes alignment;
  const Device& device;
};

Touch naming(TensorId id) { return {.op = start_op, .tensor = id}; }

Range range_at(const Placement& placement, Bytes bytes) {
  return {placement.offset, placement.offset + bytes};
}

std::string place_of(const Subject& s, TensorId id) {
  const Placement& placement = *s.plan.tensors[id];
  return s.place(placement.arena, range_at(placement, s.method.tensors[id].bytes));
}

void check_need(const Subject& s, const Need& need, const std::optional<Placement>& placement) {
  if (!placement) {
    s.report_touches(Kind::missing_tensor, {need.touch},
                     text("{} has no place in the plan", s.holder(need.touch)));
    return;
  }
  const Arena& arena = s.arenas[placement->arena];
  const Range range = range_at(*placement, need.bytes);
  const auto refuse = [&](Kind kind, const std::string& cause) {
    s.report_touches(
        kind, {need.touch},
        text("{} ({}) {}", s.holder(need.touch), s.place(placement->arena, range), cause));
  };
  if (arena.device != need.device) {
    refuse(Kind::wrong_device, text("must be on {}", printable(to_string(need.device))));
  }
  if (range.first < 0 || range.end > arena.bytes) {
    refuse(Kind::outside_arena, text("lies outside its arena of {} bytes", arena.bytes));
  }
  if (range.first % need.alignment != 0) {
    refuse(Kind::misaligned, text("is not aligned to {} bytes", need.alignment));
  } else if (arena.alignment % need.alignment != 0) {
    refuse(Kind::misaligned, text("must be aligned to {} bytes, but its arena is only to {}",
                                  need.alignment, arena.alignment));
  }
}

void check_alias(const Subject& s, TensorId id) {
  const TensorId owner = s.owners.owner(id);
  if (!s.plan.tensors[id]) {
    s.report(Kind::missing_tensor, {id}, {}, text("{} has no place in the plan", s.tensor(id)));
    return;
  }
  if (!s.plan.tensors[owner]) return;
  Placement expected = *s.plan.tensors[owner];
  expected.offset += s.owners.offset(id);
  if (*s.plan.tensors[id] == expected) return;
  s.report(Kind::alias_off_owner, {id, owner}, {},
           text("{} ({}) is not where its owner {} puts it ({})\n  through {}", s.tensor(id),
                place_of(s, id), s.tensor(owner),
                s.place(expected.arena, range_at(expected, s.method.tensors[id].bytes)),
                s.alias_path(id)));
}

/// The state of a whole graph: where each name is, and which bytes that takes.
class StateMap {
 public:
  void declare(const Subject& s, TensorId id) {
    const auto [entry, is_new] = first_.try_emplace(s.method.tensors[id].name, Declared{&s, id});
    const auto [other, other_id] = entry->second;
    if (!is_new && *other->plan.tensors[other_id] != *s.plan.tensors[id]) {
      s.report(Kind::moved_state, {id}, {},
               text("state {} ({}) is elsewhere in method {} ({})", s.tensor(id), place_of(s, id),
                    quoted_name(other->method.name), place_of(*other, other_id)));
    }
    if (s.method.tensors[id].alias) return;
    if (!reserved_.insert(s.method.tensors[id].name).second) return;
    const Placement& placement = *s.plan.tensors[id];
    keep_clear(s, naming(id), placement, s.method.tensors[id].bytes);
    by_arena_[placement.arena].replace(range_at(placement, s.method.tensors[id].bytes),
                                       holders_.size());
    holders_.push_back({&s, id});
  }

  void keep_clear(const Subject& s, const Touch& touch, const Placement& placement,
                  Bytes bytes) const {
    const auto arena = by_arena_.find(placement.arena);
    if (arena == by_arena_.end()) return;
    const Range range = range_at(placement, bytes);
    const ByteMap::Span* const taken = arena->second.find(range);
    if (taken == nullptr) return;
    const auto [other, id] = holders_[taken->value];
    s.report_touches(Kind::overlap, {touch},
                     text("{} ({}) shares bytes with state {} ({})\n"
                          "  state of method {} is live always, in every method",
                          s.holder(touch), s.place(placement.arena, range), other->tensor(id),
                          place_of(*other, id), quoted_name(other->method.name)),
                     &other->method.tensors[id].name);
  }

 private:
  struct Declared {
    const Subject* subject;
    TensorId id;
  };

  std::unordered_map<std::string_view, Declared> first_;
  std::unordered_set<std::string_view> reserved_;
  std::vector<Declared> holders_;
  std::map<std::uint32_t, ByteMap> by_arena_;
};

}  // namespace

void check_placements(const Subject& s) {
  for (TensorId id = 0; id < s.method.tensors.size() && !s.full(); ++id) {
    if (!s.owners.is_placed(id)) continue;
    const TensorSpec& tensor = s.method.tensors[id];
    const std::optional<Placement>& placement = s.plan.tensors[id];
    if (tensor.alias) {
      check_alias(s, id);
    } else {
      check_need(s, {naming(id), tensor.bytes, tensor.alignment, tensor.device}, placement);
    }
    if (placement && tensor.pinned_offset && placement->offset != *tensor.pinned_offset) {
      s.report(Kind::moved_pin, {id}, {},
               text("{} ({}) is pinned at offset {}", s.tensor(id), place_of(s, id),
                    *tensor.pinned_offset));
    }
  }
  for (OpId id = 0; id < s.method.ops.size() && !s.full(); ++id) {
    const Op& op = s.method.ops[id];
    if (op.scratch_bytes == 0) continue;
    const Touch touch{.op = id, .use = Use::scratch};
    check_need(s, {touch, op.scratch_bytes, op.scratch_alignment, op.scratch_device},
               s.plan.scratch[id]);
  }
}

void check_state(std::span<const Subject> subjects) {
  StateMap state;
  for (const Subject& s : subjects) {
    for (TensorId id = 0; id < s.method.tensors.size() && !s.full(); ++id) {
      if (s.method.tensors[id].role != Role::state) continue;
      if (s.owners.is_placed(id) && s.plan.tensors[id]) state.declare(s, id);
    }
  }
  for (const Subject& s : subjects) {
    for (TensorId id = 0; id < s.method.tensors.size() && !s.full(); ++id) {
      const TensorSpec& tensor = s.method.tensors[id];
      if (tensor.alias || tensor.role == Role::state || !s.owners.is_placed(id)) continue;
      if (s.plan.tensors[id]) state.keep_clear(s, naming(id), *s.plan.tensors[id], tensor.bytes);
    }
    for (OpId id = 0; id < s.method.ops.size() && !s.full(); ++id) {
      if (!s.plan.scratch[id]) continue;
      state.keep_clear(s, {.op = id, .use = Use::scratch}, *s.plan.scratch[id],
                       s.method.ops[id].scratch_bytes);
    }
  }
}

}  // namespace arenaplan::checker
