#include "engines/tflite_micro/loops/turn_control.h"

#include <algorithm>

namespace arenaplan::tflite_micro {
namespace {

TensorId add_vector(Draft& draft, std::vector<std::int64_t> values) {
  const auto length = static_cast<std::int32_t>(values.size());
  return draft.add_integers(std::move(values), {length});
}

/// Longer lists of indices get a table of their own, which costs an operator and saves flash.
constexpr Bytes max_listed_indices = 12;

/// A table in which each turn's indices lie somewhere, and where.
struct SharedIndices {
  std::vector<std::int64_t> table;
  TurnIndices starts;
};

/// Most turns repeat the indices of the one before, or carry on from them.
SharedIndices overlapped(const TurnIndices& indices, Bytes size) {
  SharedIndices shared;
  std::vector<std::int64_t>& table = shared.table;
  for (auto turn = indices.begin(); turn != indices.end(); turn += size) {
    Bytes common = std::min<Bytes>(size, std::ssize(table));
    while (!std::equal(table.end() - common, table.end(), turn)) --common;
    shared.starts.push_back(std::ssize(table) - common);
    table.insert(table.end(), turn + common, turn + size);
  }
  return shared;
}

Operator slice_of(Draft& draft, TensorId table, TensorId start, TensorId result) {
  const TensorId size = add_vector(draft, {draft.model.tensors[result].elements});
  return {.code = Opcode::slice, .inputs = {table, start, size}, .outputs = {result}};
}

}  // namespace

TensorId TurnControl::add_indices(TurnIndices indices) {
  const Bytes size = std::ssize(indices) / turns_;
  if (std::equal(indices.begin() + size, indices.end(), indices.begin())) {
    indices.resize(size);
    return add_vector(draft_, std::move(indices));
  }
  if (size > max_listed_indices) {
    SharedIndices shared = overlapped(indices, size);
    const TensorId table = add_vector(draft_, std::move(shared.table));
    const TensorId start = add_indices(std::move(shared.starts));
    const TensorId id = draft_.add_plain(ElementType::int32, size);
    long_lookups_.push_back(slice_of(draft_, table, start, id));
    return id;
  }
  for (const auto& [id, known] : indices_) {
    if (known == indices) return id;
  }
  const TensorId id = draft_.add_plain(ElementType::int32, size);
  indices_.emplace_back(id, std::move(indices));
  return id;
}

TensorId TurnControl::add_condition(tiling::Turns turns) {
  for (const auto& [id, known] : conditions_) {
    if (known == turns) return id;
  }
  return conditions_.emplace_back(draft_.add_plain(ElementType::boolean, 1), turns).first;
}

// Every operator and tensor costs tail, so one table has all the indices, a turn after another. The
// counter is the place of a turn in it, and the first entry there is the next turn's.
void TurnControl::finish(Loop& loop) && {
  loop.counter = {draft_.add_plain(ElementType::int32, 1), draft_.add_plain(ElementType::int32, 1)};
  loop.aliases[loop.counter.after] = {Alias::Kind::view, loop.counter.before};
  std::vector<TensorId> pieces = {loop.counter.after};
  std::vector<std::int64_t> sizes = {1};
  Bytes width = 1;
  for (const auto& [id, indices] : indices_) {
    pieces.push_back(id);
    width += sizes.emplace_back(std::ssize(indices) / turns_);
  }
  std::vector<std::int64_t> table;
  for (Bytes turn = 0; turn < turns_; ++turn) {
    table.push_back((turn + 1) * width);
    for (const auto& [id, indices] : indices_) {
      const Bytes size = std::ssize(indices) / turns_;
      table.insert(table.end(), indices.begin() + turn * size, indices.begin() + (turn + 1) * size);
    }
  }

  std::vector<Operator> lookups;
  const auto look_up = [&](TensorId from, TensorId result) {
    lookups.push_back(slice_of(draft_, from, loop.counter.before, result));
  };
  for (const auto& [id, turns] : conditions_) {
    std::vector<std::int64_t> truths(table.size());
    for (Bytes turn = 0; turn < turns_; ++turn) truths[turn * width] = turns.has(turn) ? 1 : 0;
    look_up(draft_.add_plain(ElementType::boolean, std::ssize(table), std::move(truths)), id);
  }
  const TensorId entries = draft_.add_plain(ElementType::int32, width);
  look_up(add_vector(draft_, std::move(table)), entries);
  loop.start = add_vector(draft_, {0});
  const TensorId first_axis = loop.start;
  lookups.push_back({.code = Opcode::split_v,
                     .inputs = {entries, add_vector(draft_, std::move(sizes)), first_axis},
                     .outputs = std::move(pieces)});
  lookups.insert(lookups.end(), long_lookups_.begin(), long_lookups_.end());

  loop.body.insert(loop.body.begin(), lookups.begin(), lookups.end());
  for (Loop::Guard& guard : loop.guards) {
    guard.operators = {guard.operators.begin + lookups.size(),
                       guard.operators.end + lookups.size()};
  }
  loop.condition = {.code = Opcode::less,
                    .inputs = {loop.counter.before, add_vector(draft_, {turns_ * width})},
                    .outputs = {draft_.add_plain(ElementType::boolean, 1)}};
}

}  // namespace arenaplan::tflite_micro
