// The map of an ExecuTorch program. Its methods lie one after another in time.

#include <algorithm>
#include <array>

#include "core/try.h"
#include "engines/executorch/reserved.h"
#include "jobs/pte.h"

namespace arenaplan::jobs {
namespace {

using executorch::Lifetimes;
using executorch::Owner;
using executorch::ValueId;
using report::BlockKind;
using report::StepId;

std::string type_of(const executorch::TensorValue& tensor) {
  // By PyTorch's ScalarType. The later ones are rare, and show only their shape.
  static constexpr std::array names{
      "uint8",     "int8",      "int16",      "int32", "int64", "float16", "float32", "float64",
      "complex32", "complex64", "complex128", "bool",  "qint8", "quint8",  "qint32",  "bfloat16"};
  const auto code = static_cast<std::uint8_t>(tensor.scalar_type);
  const std::vector<std::int64_t> shape(tensor.sizes.begin(), tensor.sizes.end());
  return report::type_text(code < names.size() ? names.at(code) : "", shape);
}

/// Adds one method to a map.
class MethodMapper {
 public:
  MethodMapper(const executorch::Method& method, const Lifetimes& lifetimes, report::MemoryMap& map)
      : method_(method),
        lifetimes_(lifetimes),
        index_(static_cast<std::uint32_t>(map.methods.size())),
        start_(static_cast<StepId>(map.steps.size())) {
    map.methods.push_back(method.name);
    const std::vector<executorch::Step>& steps = lifetimes.ownership.steps;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      map.steps.resize(step_at(step + 1), {steps[step].name, 0, index_});
    }
    for (const auto& [value, pointer] : lifetimes.ownership.pointers) {
      for (const executorch::OwnerId target : pointer.targets) pointers_.emplace(target, value);
      if (pointer.targets.empty()) map.unplaced.push_back(text("value {}", value));
    }
  }

  void add_table(const executorch::Table& table, Bytes alignment, report::ArenaMap& arena,
                 Problem& problem) const {
    const auto base = static_cast<BufferId>(problem.buffers.size());
    for (BufferId id = 0; id < table.owners.size(); ++id) {
      const Owner& owner = lifetimes_.ownership.owners[table.owners[id]];
      const report::Block block{owner.extent.location.offset,
                                static_cast<StepId>(start_ + table.problem.lowers[id]),
                                static_cast<StepId>(start_ + table.problem.uppers[id]),
                                index_,
                                0,
                                kind_of(table.owners[id])};
      problem.add(block.first, block.end, {owner.extent.bytes, alignment});
      problem.ids.push_back(owner.name);
      arena.blocks.push_back(block);
      arena.members.push_back(members_of(table.owners[id], block));
    }
    for (const Gap& gap : table.problem.gaps) {
      problem.gaps.push_back({base + gap.buffer, start_ + gap.lower, start_ + gap.upper});
    }
    for (const Permit& permit : table.problem.permits) {
      problem.permits.push_back({base + permit.input, base + permit.output});
    }
  }

 private:
  StepId step_at(executorch::StepId step) const {
    return static_cast<StepId>(start_ + lifetimes_.starts[step]);
  }

  BlockKind kind_of(executorch::OwnerId id) const {
    const Owner& owner = lifetimes_.ownership.owners[id];
    if (owner.is_state) return BlockKind::state;
    if (owner.values.empty()) return BlockKind::scratch;
    const auto is_touched_at = [&](executorch::StepId step) {
      return std::ranges::count(owner.touches, step, &executorch::Touch::step) > 0;
    };
    if (is_touched_at(0)) return BlockKind::input;
    return is_touched_at(lifetimes_.ownership.steps.size() - 1) ? BlockKind::output
                                                                : BlockKind::temporary;
  }

  /// The owner, its static views, and the values that are pointed at it while the method runs.
  std::vector<report::Member> members_of(executorch::OwnerId id, const report::Block& block) const {
    const Owner& owner = lifetimes_.ownership.owners[id];
    std::vector<report::Member> members{
        {owner.name, {}, 0, owner.extent.bytes, "", block.first, block.end}};
    if (owner.values.empty()) return members;
    members[0].type = type_of(*method_.tensor(owner.values[0]));
    std::map<ValueId, std::size_t> ranks{{owner.values[0], 0}};
    const auto member = [&](ValueId value) -> report::Member& {
      const auto [found, is_new] = ranks.try_emplace(value, members.size());
      if (is_new) {
        const executorch::TensorValue* const tensor = method_.tensor(value);
        members.push_back({text("value {}", value), Alias::Kind::view, 0, owner.extent.bytes,
                           tensor != nullptr ? type_of(*tensor) : "", block.first, block.end});
      }
      return members[found->second];
    };
    const auto add_touches = [&](const std::vector<executorch::Touch>& touches) {
      for (const executorch::Touch& touch : touches) {
        report::Member& touched = member(touch.value);
        const StepId step = step_at(touch.step);
        if (touch.writes) {
          touched.writer = touched.writer.value_or(step);
        } else if (touched.readers.empty() || touched.readers.back() != step) {
          touched.readers.push_back(step);
        }
      }
    };
    for (const ValueId value : owner.values) member(value);
    add_touches(owner.touches);
    for (auto [at, end] = pointers_.equal_range(id); at != end; ++at) {
      add_touches(lifetimes_.ownership.pointers.at(at->second).touches);
    }
    return members;
  }

  const executorch::Method& method_;
  const Lifetimes& lifetimes_;
  std::uint32_t index_;
  StepId start_;
  std::multimap<executorch::OwnerId, ValueId> pointers_;
};

}  // namespace

Result<report::MemoryMap> map_of_pte(std::string_view file) {
  ARENAPLAN_ASSIGN(const executorch::Program program, executorch::read_program(file));
  ARENAPLAN_ASSIGN(const std::vector<executorch::MethodProof> proofs, prove(program));
  report::MemoryMap map{.streams = {""}};
  std::map<std::pair<std::uint32_t, Device>, std::size_t> arenas;
  for (const executorch::ProgramArena& arena : to_verdict(program, proofs).arenas) {
    arenas[{arena.memory_id, arena.device}] = map.arenas.size();
    map.arenas.push_back({arena.device, arena.bytes});
  }

  const Bytes alignment = find_alignment(program);
  std::vector<Problem> problems(arenas.size());
  for (std::size_t m = 0; m < proofs.size(); ++m) {
    const executorch::Method& method = program.methods[m];
    const MethodMapper mapper(method, proofs[m].lifetimes, map);
    for (std::uint32_t id = 1; id < method.buffers.size(); ++id) {
      const std::size_t arena = arenas.at({id, method.buffers[id].device});
      mapper.add_table(proofs[m].lifetimes.tables[id], alignment, map.arenas[arena],
                       problems[arena]);
    }
  }
  for (std::size_t arena = 0; arena < problems.size(); ++arena) {
    map.arenas[arena].problem = std::make_shared<const Problem>(std::move(problems[arena]));
    add_pieces_and_overwrites(map.arenas[arena],
                              [](Time time) { return static_cast<StepId>(time); });
  }
  return map;
}

}  // namespace arenaplan::jobs
