#include <algorithm>
#include <tuple>

#include "core/text.h"
#include "core/try.h"
#include "model/rules.h"

namespace arenaplan::rules {
namespace {

bool is(const TensorSpec& tensor, Alias::Kind kind) {
  return tensor.alias && tensor.alias->kind == kind;
}

/// Every tensor, each base before its aliases.
Result<std::vector<TensorId>> bases_first(const Method& method) {
  enum class Mark : std::uint8_t { unseen, on_path, listed };
  std::vector<Mark> marks(method.tensors.size(), Mark::unseen);
  std::vector<TensorId> order;
  std::vector<TensorId> path;
  for (TensorId start = 0; start < method.tensors.size(); ++start) {
    TensorId at = start;
    while (marks[at] == Mark::unseen) {
      marks[at] = Mark::on_path;
      path.push_back(at);
      if (!method.tensors[at].alias) break;
      at = method.tensors[at].alias->base;
    }
    if (marks[at] == Mark::on_path && method.tensors[at].alias) {
      std::vector<std::string> names;
      for (auto step = std::find(path.begin(), path.end(), at); step != path.end(); ++step) {
        names.push_back(quoted_name(method.tensors[*step].name));
      }
      return invalid("a cycle of aliases has no owner: {}", describe_cycle(names));
    }
    for (; !path.empty(); path.pop_back()) {
      marks[path.back()] = Mark::listed;
      order.push_back(path.back());
    }
  }
  return order;
}

class ChainRules {
 public:
  ChainRules(const Method& method, const std::vector<OpId>& producers)
      : method_(method), producers_(producers), facts_(method.tensors.size()) {
    for (const TensorSpec& tensor : method.tensors) {
      if (is(tensor, Alias::Kind::part)) facts_[tensor.alias->base].has_parts = true;
    }
  }

  /// Its base must have been added already.
  Result<void> add_tensor(TensorId id) {
    const TensorSpec& tensor = method_.tensors[id];
    Facts& facts = facts_[id];
    facts.owner = id;
    if (tensor.alias) {
      ARENAPLAN_TRY(validate_alias(tensor));
      facts.owner = facts_[tensor.alias->base].owner;
      facts.offset = facts_[tensor.alias->base].offset + tensor.alias->offset;
    }
    if (is(tensor, Alias::Kind::view)) facts.kept_input = facts_[tensor.alias->base].kept_input;
    if (tensor.role == Role::input && !tensor.overwritable) facts.kept_input = id;
    facts.written = is_written(id);
    ARENAPLAN_TRY(validate_producer(id));
    return tensor.pinned_offset ? add_pin(id) : Result<void>();
  }

  Result<void> validate_op(const Op& op) const {
    std::optional<TensorId> unwritten;
    for_each_read(op, [&](TensorId tensor) {
      if (!unwritten && !facts_[tensor].written) unwritten = tensor;
    });
    if (unwritten) {
      return invalid("it reads {}, which no op yields; if that is an input, give it the role",
                     name(*unwritten));
    }
    for (const TensorId tensor : op.mutates) {
      if (owner(tensor).role == Role::constant) {
        return invalid("it mutates the constant {}", name(facts_[tensor].owner));
      }
    }
    return {};
  }

  StateDeclaration declaration(TensorId id) const {
    return {&method_, &method_.tensors[id], &owner(id), facts_[id].offset};
  }

 private:
  struct Facts {
    TensorId owner = 0;
    Bytes offset = 0;                    ///< In the owner.
    std::optional<TensorId> kept_input;  ///< The input, not overwritable, that it is or views.
    std::optional<TensorId> pinned_by;   ///< Of an owner: the first of its chain with a pin.
    bool has_parts = false;
    bool written = false;
  };

  std::string name(TensorId id) const { return quoted_name(method_.tensors[id].name); }
  const TensorSpec& owner(TensorId id) const { return method_.tensors[facts_[id].owner]; }

  Result<void> validate_alias(const TensorSpec& tensor) const {
    const Alias& alias = *tensor.alias;
    const TensorSpec& base = method_.tensors[alias.base];
    if (alias.offset + tensor.bytes > base.bytes) {
      return invalid("bytes {}..{} lie outside {}, which has {}", alias.offset,
                     alias.offset + tensor.bytes, name(alias.base), base.bytes);
    }
    const Role owner_role = owner(alias.base).role;
    const TensorId owner_id = facts_[alias.base].owner;
    if (owner_role == Role::constant && alias.kind != Alias::Kind::view) {
      return invalid("it {} the constant {}",
                     alias.kind == Alias::Kind::reuse ? "reuses" : "is written into",
                     name(owner_id));
    }
    if (const auto input = facts_[alias.base].kept_input; input && is(tensor, Alias::Kind::reuse)) {
      return invalid("it reuses the input {}, which is not overwritable", name(*input));
    }
    if ((tensor.role == Role::constant || tensor.role == Role::state) &&
        tensor.role != owner_role) {
      return invalid("its owner {} must have the same role, {}", name(owner_id),
                     tensor.role == Role::state ? "state" : "constant");
    }
    if (tensor.role == Role::input && alias.kind != Alias::Kind::part &&
        (alias.kind != Alias::Kind::view || base.role != Role::input)) {
      return invalid("an input can only be a part of a tensor, or a view of another input");
    }
    return {};
  }

  bool is_written(TensorId id) const {
    const TensorSpec& tensor = method_.tensors[id];
    if (producers_[id] != no_producer || tensor.bytes == 0) return true;
    if (is(tensor, Alias::Kind::view)) return facts_[tensor.alias->base].written;
    if (tensor.role != Role::temporary && tensor.role != Role::output) return true;
    return facts_[id].has_parts || (!tensor.alias && tensor.external);
  }

  Result<void> validate_producer(TensorId id) const {
    const TensorSpec& tensor = method_.tensors[id];
    const bool is_view = is(tensor, Alias::Kind::view);
    const bool given = tensor.role == Role::input || tensor.role == Role::constant;
    if (given && !is_view && producers_[id] != no_producer) {
      return invalid("it is {}, but op {} yields it",
                     tensor.role == Role::input ? "an input" : "a constant",
                     quoted_name(method_.ops[producers_[id]].name));
    }
    if (facts_[id].written) return {};
    if (tensor.role == Role::output) return invalid("it is an output, but no op yields it");
    if (tensor.alias && !is_view) {
      return invalid("it is to be written in {}, but no op yields it", name(tensor.alias->base));
    }
    return {};
  }

  Bytes owner_pin(TensorId pinned) const {
    return *method_.tensors[pinned].pinned_offset - facts_[pinned].offset;
  }

  Result<void> add_pin(TensorId id) {
    const TensorId owner_id = facts_[id].owner;
    if (owner(id).role == Role::constant || owner(id).external) {
      return invalid("it is pinned, but {} is constant or external, and so in no arena",
                     name(owner_id));
    }
    if (owner_pin(id) < 0) {
      return invalid("its pin puts its owner {} before the arena's start", name(owner_id));
    }
    if (owner_pin(id) % owner(id).alignment != 0) {
      return invalid("its pin puts {} at offset {}, which is not a multiple of its alignment, {}",
                     name(owner_id), owner_pin(id), owner(id).alignment);
    }
    std::optional<TensorId>& first = facts_[owner_id].pinned_by;
    if (first && owner_pin(*first) != owner_pin(id)) {
      return invalid("its pin puts {} at offset {}, but that of {} puts it at {}", name(owner_id),
                     owner_pin(id), name(*first), owner_pin(*first));
    }
    first = id;
    return {};
  }

  const Method& method_;
  const std::vector<OpId>& producers_;
  std::vector<Facts> facts_;
};

Result<void> validate_parts_are_apart(const Method& method) {
  std::vector<const TensorSpec*> parts;
  for (const TensorSpec& tensor : method.tensors) {
    if (is(tensor, Alias::Kind::part) && tensor.bytes > 0) parts.push_back(&tensor);
  }
  std::ranges::stable_sort(parts, [](const TensorSpec* a, const TensorSpec* b) {
    return std::tie(a->alias->base, a->alias->offset, a) <
           std::tie(b->alias->base, b->alias->offset, b);
  });
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Alias& lower = *parts[i - 1]->alias;
    const Alias& upper = *parts[i]->alias;
    if (lower.base == upper.base && lower.offset + parts[i - 1]->bytes > upper.offset) {
      return invalid("{} and {} are overlapping parts of {}", quoted_name(parts[i - 1]->name),
                     quoted_name(parts[i]->name), quoted_name(method.tensors[lower.base].name));
    }
  }
  return {};
}

}  // namespace

Result<void> validate_chains(const Method& method, const std::vector<OpId>& producers,
                             std::vector<StateDeclaration>& states) {
  ARENAPLAN_ASSIGN(const std::vector<TensorId> order, bases_first(method));
  ChainRules rules(method, producers);
  for (const TensorId id : order) {
    ARENAPLAN_TRY_WITHIN("tensor " + quoted_name(method.tensors[id].name), rules.add_tensor(id));
  }
  for (const Op& op : method.ops) {
    ARENAPLAN_TRY_WITHIN("op " + quoted_name(op.name), rules.validate_op(op));
  }
  for (TensorId id = 0; id < method.tensors.size(); ++id) {
    if (method.tensors[id].role == Role::state) states.push_back(rules.declaration(id));
  }
  return validate_parts_are_apart(method);
}

}  // namespace arenaplan::rules
