#include "engines/tflite_micro/adapter/two_memory_solution.h"

#include <algorithm>

#include "core/try.h"
#include "engines/graph/graph_format.h"
#include "engines/tflite_micro/adapter/labels.h"
#include "engines/tflite_micro/adapter/model_summary.h"
#include "engines/tflite_micro/adapter/settings.h"
#include "engines/tflite_micro/adapter/target_summary.h"
#include "engines/tflite_micro/kernels/kernel_set.h"
#include "engines/tflite_micro/memories/planner_class.h"
#include "engines/tflite_micro/memories/scratch_rooms.h"
#include "engines/tflite_micro/memories/traffic.h"
#include "engines/tflite_micro/memories/two_memories.h"
#include "engines/tflite_micro/runtime_model/graph.h"
#include "planner/budget.h"

namespace arenaplan::tflite_micro {
namespace {

Result<MemorySizes> two_capacities(const Capacity& capacity) {
  const auto fast = capacity.by_device.find(fast_device());
  const auto slow = capacity.by_device.find(slow_device());
  const auto none = capacity.by_device.end();
  if (fast == none || slow == none || capacity.by_device.size() > 2 || capacity.each) {
    return invalid(
        "two memories need a capacity each, and no other: give --capacity fast=SIZE --capacity "
        "slow=SIZE. The slow one holds the runtime's own data too");
  }
  return MemorySizes{fast->second, slow->second};
}

TrafficSummary summarise_traffic(const Program& program, const Plan& plan) {
  const std::vector<TensorTraffic> traffic = count_traffic(program, plan);
  TrafficSummary sum;
  for (TensorId id = 0; id < traffic.size(); ++id) {
    sum.bytes += traffic[id].moved;
    sum.operand_bytes += traffic[id].as_operand;
    const std::optional<Placement>& place = plan.methods[0].tensors[id];
    if (!place || place->arena != fast_arena) continue;
    sum.fast_bytes += traffic[id].moved;
    sum.fast_operand_bytes += traffic[id].as_operand;
  }
  return sum;
}

/// `summary` is of the same program in one arena.
void describe_two_memories(const Program& program, const Plan& plan, Summary& summary) {
  const ArenaSize slow = slow_arena_size(program, plan.arenas[slow_arena].bytes);
  summary.arenas = {{.device = slow_device(),
                     .bytes = slow.head,
                     .whole = WholeArena{.tail_bytes = slow.tail, .total_bytes = slow.total}}};
  if (slow.tail == tail_bytes(program.model, program.target))
    describe_tail_of(program, plan, summary);
  summary.arenas.insert(summary.arenas.begin(), {fast_device(), plan.arenas[fast_arena].bytes});
  summary.traffic = summarise_traffic(program, plan);

  TargetSummary& target = *summary.target;
  target.families.clear();
  target.estimated.emplace_back("the slow arena, which leaves room for the stock planner's data");
  if (!kernel_set(program.target.kernels).has_unknown_scratch()) return;
  target.description = "any kernels that `arenaplan targets` lists";
  summary.notes.emplace_back(
      "with no --target, each operator has room for the most scratch of any chip; name yours to "
      "need less, and have more of it in fast memory");
}

/// One arena is simpler, and has the tail in fast memory too.
std::optional<std::string> note_on_one_arena(const Summary& one, Bytes fast_capacity) {
  const Bytes total = one.arenas[0].total_bytes();
  if (total > fast_capacity) return std::nullopt;
  const bool suits_all = std::ranges::all_of(
      one.target->families,
      [&](const FamilySummary& family) { return family.total_bytes <= fast_capacity; });
  return text(
      "one arena is enough{}: with its tail the model takes {} bytes, which fit in fast memory, so "
      "plan with just --capacity {}",
      suits_all ? "" : " on some chips", with_commas(total), fast_capacity);
}

bool has_loop_in_slow_memory(const Program& program, const CheckedPlan& proof) {
  // The working memories of the loops come last.
  const std::vector<TensorSpec>& tensors = proof.graph().methods[0].tensors;
  return std::any_of(
      tensors.end() - std::ssize(program.schedule.loops), tensors.end(),
      [](const TensorSpec& spec) { return !spec.external && spec.device == slow_device(); });
}

/// No two arenas are together smaller than one can be, and a tensor lies whole in one of them.
void bound_slow_arena(const Program& program, const ArenaSummary& one, Bytes fast_capacity,
                      ArenaSummary& slow) {
  Bytes bound = std::max<Bytes>(one.lower_bound.value_or(0) - fast_capacity, 0);
  for (TensorId id = 0; id < program.model.tensors.size(); ++id) {
    const Bytes bytes = arena_bytes(program, id);
    if (program.model.tensors[id].storage == Storage::head && bytes > fast_capacity)
      bound = std::max(bound, bytes);
  }
  slow.lower_bound = std::min(bound, slow.bytes);
  slow.bound_scope = one.bound_scope;
  slow.whole->total_lower_bound = slow_arena_size(program, *slow.lower_bound).total;
}

/// `summary` is of the same program in one arena.
Result<TwoMemorySolution> prove_two_memories(const Program& program, const Plan& plan,
                                             Summary summary) {
  const Program roomy = with_scratch_rooms(program);
  ARENAPLAN_ASSIGN(Verdict<CheckedPlan> verdict, prove_in_two_memories(roomy, plan));
  describe_two_memories(program, plan, summary);
  summary.violations = std::move(verdict.violations);
  if (verdict.checked) {
    return TwoMemorySolution{{std::move(summary), labelled(drawing_of(*verdict.checked), roomy)},
                             std::move(verdict.checked)};
  }
  ARENAPLAN_ASSIGN(Graph refused, graph_in_two_memories(roomy, plan));
  return TwoMemorySolution{
      {std::move(summary), labelled(drawing_of(std::move(refused), plan), roomy)}};
}

Result<TwoMemorySolution> spread_over_memories(Solution one, const Target& target,
                                               MemorySizes capacity, const Effort& effort) {
  ARENAPLAN_ASSIGN(const std::string file, one.proved->render_input(0, one.summary));
  ARENAPLAN_ASSIGN(const Program program, read_program(file, target));
  ARENAPLAN_TRY(require_two_memories_possible(program));
  ARENAPLAN_ASSIGN(const Plan plan, place_in_two_memories(program, capacity, effort));
  ARENAPLAN_ASSIGN(TwoMemorySolution both, prove_two_memories(program, plan, one.summary));
  Summary& summary = both.solution.summary;
  if (!both.proof) return make_error(ErrorCode::unsafe, "{}", summary.violations[0].message);
  both.solution.proved = std::move(one.proved);
  bound_slow_arena(program, one.summary.arenas[0], capacity.fast, summary.arenas[slow_arena]);
  if (has_loop_in_slow_memory(program, *both.proof)) {
    summary.notes.emplace_back(
        "a loop is in slow memory, since it lies whole in one memory with its input and output");
  }
  if (auto note = note_on_one_arena(one.summary, capacity.fast))
    summary.notes.insert(summary.notes.begin(), *std::move(note));
  return both;
}

Bytes moved_in_slow_memory(const Summary& summary) {
  return summary.traffic->bytes - summary.traffic->fast_bytes;
}

/// Less is better: first by what does not fit, and then by the traffic in slow memory, where a run
/// also reads the tail.
std::pair<Bytes, Bytes> rank_in_memories(const TwoMemorySolution& found, MemorySizes capacity) {
  const Summary& summary = found.solution.summary;
  const WholeArena& slow = *summary.arenas[slow_arena].whole;
  return {std::max<Bytes>(slow.total_bytes - capacity.slow, 0),
          moved_in_slow_memory(summary) + slow.tail_bytes};
}

/// For a model and what planning has made of it without a rewrite.
bool have_same_operands(const Model& a, const Model& b) {
  const auto is_same = [](const Operator& x, const Operator& y) {
    return x.code == y.code && x.inputs == y.inputs && x.outputs == y.outputs;
  };
  return std::ranges::equal(a.tensors, b.tensors, {}, &ModelTensor::bytes, &ModelTensor::bytes) &&
         std::ranges::equal(a.subgraphs, b.subgraphs, [&](const Subgraph& x, const Subgraph& y) {
           return std::ranges::equal(x.operators, y.operators, is_same);
         });
}

}  // namespace

bool asks_for_two_memories(const Capacity& capacity) {
  return capacity.by_device.contains(fast_device()) || capacity.by_device.contains(slow_device());
}

Result<void> fit_two_memories_to_outputs(std::span<const NamedOutput> outputs) {
  const auto is_model = [](const NamedOutput& output) { return output.kind == OutputKind::input; };
  if (outputs.empty() || !std::ranges::all_of(outputs, is_model)) return {};
  return invalid(
      "{}: a model holds a plan for only one arena, and that for two memories is in the C header: "
      "name one too, as in -o model.h",
      printable(outputs[0].path));
}

Result<TwoMemorySolution> plan_in_two_memories(const Settings& settings, const PlanOptions& options,
                                               const OneArenaPlanner& plan_one_arena) {
  ARENAPLAN_ASSIGN(const MemorySizes capacity, two_capacities(options.capacity));
  ARENAPLAN_ASSIGN(const ModelOptions wanted, model_options(settings));
  const planner::Budget budget(options.effort);
  bool one_arena_does = false;
  std::optional<Bytes> enough = capacity.fast;  // For one arena.
  const auto plan_with = [&](const Settings& these, std::optional<Bytes> fast_bytes,
                             double share) -> Result<TwoMemorySolution> {
    PlanOptions one_arena = options;
    one_arena.capacity = {.each = fast_bytes ? std::nullopt : enough};
    one_arena.effort = budget.share(share);
    ARENAPLAN_ASSIGN(Solution one, plan_one_arena(these, one_arena, fast_bytes));
    one_arena_does = one.summary.arenas[0].total_bytes() <= capacity.fast;
    return spread_over_memories(std::move(one), wanted.target, capacity, budget.fixed_work(0.5));
  };
  ARENAPLAN_ASSIGN(TwoMemorySolution best, plan_with(settings, {}, wanted.rewrite ? 0.4 : 0.8));

  // The cheapest rewrite that fits in fast memory may have more tail than the slow one holds.
  const bool lacks_slow_memory = rank_in_memories(best, capacity).first > 0;
  if (wanted.rewrite && one_arena_does && lacks_slow_memory) {
    enough.reset();
    Result<TwoMemorySolution> least = plan_with(settings, {}, 0.4);
    if (least && rank_in_memories(*least, capacity) < rank_in_memories(best, capacity))
      best = *std::move(least);
  }

  // The smallest graph need not have the least traffic in slow memory.
  if (wanted.rewrite && (!one_arena_does || lacks_slow_memory)) {
    if (wanted.loops) {
      const Settings bands = settings.with(option::loops, std::nullopt).with(option::rewrite, "");
      Result<TwoMemorySolution> unlooped = plan_with(bands, {}, 0.4);
      if (unlooped && rank_in_memories(*unlooped, capacity) <= rank_in_memories(best, capacity)) {
        best = *std::move(unlooped);
        best.solution.summary.notes.emplace_back("no loops were found that spare slow memory");
      }
    }
    if (best.solution.summary.rewrite) {
      const Bytes rewritten_file = best.solution.summary.file->bytes;
      Result<TwoMemorySolution> plain = plan_with(without_rewrite(settings), {}, 0.25);
      const Bytes plain_file = plain ? plain->solution.summary.file->bytes : rewritten_file;
      if (plain && rank_in_memories(*plain, capacity) <= rank_in_memories(best, capacity)) {
        best = *std::move(plain);
        best.solution.summary.notes.emplace_back("no rewrite was found that spares slow memory");
      }
      // Between those two lie rewrites with fewer operators, and so with less tail.
      for (const Bytes part : {2, 8}) {
        if (rank_in_memories(best, capacity).first == 0 || rewritten_file <= plain_file) break;
        const Bytes limit = plain_file + (rewritten_file - plain_file) / part;
        Result<TwoMemorySolution> lighter =
            plan_with(settings.with(option::flash, text("{}", limit)), {}, 0.25);
        if (lighter && rank_in_memories(*lighter, capacity) < rank_in_memories(best, capacity))
          best = *std::move(lighter);
      }
    }
    if (moved_in_slow_memory(best.solution.summary) > 0) {
      Result<TwoMemorySolution> banded = plan_with(settings, capacity.fast, 0.7);
      if (banded && rank_in_memories(*banded, capacity) < rank_in_memories(best, capacity))
        best = *std::move(banded);
    }
  }
  if (rank_in_memories(best, capacity).first > 0) {
    best.solution.summary.hint =
        wanted.rewrite ? "the slow memory must hold the tail, and all that the fast one does not"
                       : "try --rewrite";
  }
  return best;
}

std::optional<Plan> read_two_memory_plan(const Program& program, const Source& plan_file) {
  Result<Plan> plan = read_plan(plan_file, to_graph(with_scratch_rooms(program)));
  if (!plan || !is_in_two_memories(*plan)) return std::nullopt;
  return *std::move(plan);
}

Result<TwoMemorySolution> check_in_two_memories(const std::string& path, const Program& program,
                                                const Plan& plan) {
  ARENAPLAN_TRY(require_two_memories_possible(program));
  const OfflinePlan in_file = plan_in_file(program);
  if (plan.methods[0].order != in_file.order)
    return invalid("a plan in two memories must keep the model's order of operators");
  for (const Arena& arena : plan.arenas)
    ARENAPLAN_TRY(require_addressable({.head_bytes = arena.bytes}));
  Summary summary{.title = title(path, to_graph(program))};
  describe_target(program, in_file, summary);
  return prove_two_memories(program, plan, std::move(summary));
}

Result<std::string> planner_class_for(std::string_view file, std::string_view input,
                                      const Target& target, const CheckedPlan& proof,
                                      const Summary& summary) {
  ARENAPLAN_ASSIGN(const Program program, read_program(file, target));
  ARENAPLAN_ASSIGN(const Model original, read_model(input));
  std::vector<std::string_view> files = {file};
  // The input serves as well if planning has changed only its offsets, which the class ignores.
  if (input != file && !summary.rewrite && have_same_operands(original, program.model))
    files.push_back(input);
  return write_planner_class(program, proof, files);
}

}  // namespace arenaplan::tflite_micro
