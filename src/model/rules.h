#pragma once

// The stages of validate(Graph), in the order that they run. Each relies on those before it.

#include <limits>
#include <string>
#include <vector>

#include "arenaplan/model/graph.h"

namespace arenaplan::rules {

inline constexpr OpId no_producer = std::numeric_limits<OpId>::max();

/// Names, numbers and ids, each by itself. Adds what the method could take at most to `total`.
Result<void> validate_fields(const Method& method, Bytes& total);

/// By TensorId, the op that yields it or no_producer.
Result<std::vector<OpId>> find_producers(const Method& method);

/// A tensor that has the role of state, and where it lies in its owner.
struct StateDeclaration {
  const Method* method = nullptr;
  const TensorSpec* tensor = nullptr;
  const TensorSpec* owner = nullptr;
  Bytes offset = 0;
};

/// Aliases, roles and pins, and that all that is read has been written. Adds to `states`.
Result<void> validate_chains(const Method& method, const std::vector<OpId>& producers,
                             std::vector<StateDeclaration>& states);

Result<void> validate_no_cycle(const Method& method, const std::vector<OpId>& producers);

/// Whether its producers are those of its parts.
inline bool is_assembled(const TensorSpec& tensor, OpId producer) {
  const bool is_view = tensor.alias && tensor.alias->kind == Alias::Kind::view;
  return producer == no_producer && !is_view && tensor.role != Role::input &&
         tensor.role != Role::state;
}

template <class Visit>
void for_each_read(const Op& op, const Visit& visit) {
  for (const auto* list : {&op.inputs, &op.implicit_inputs, &op.mutates}) {
    for (const TensorId tensor : *list) visit(tensor);
  }
}

/// "a → b → c → a", with the middle of a long one left out.
std::string describe_cycle(const std::vector<std::string>& steps);

}  // namespace arenaplan::rules
