#include "jobs/rehearse.h"

#include <algorithm>

#include "arenaplan/formats/graph_json.h"
#include "arenaplan/formats/table.h"
#include "arenaplan/planner/planner.h"
#include "core/try.h"
#include "engines/tflite_micro/graph.h"
#include "formats/table_plan.h"
#include "formats/table_reader.h"
#include "jobs/check.h"

namespace arenaplan::jobs {
namespace {

constexpr const char* planned_here = "no plan was given, so this is the one that `plan` makes";

Result<Candidate> from_graph(const Input& input, const std::optional<Input>& plan_file) {
  ARENAPLAN_ASSIGN(Graph graph, input.blame(read_graph_json(input.content)));
  Candidate candidate{title(input.path, graph), std::move(graph)};
  if (plan_file) {
    ARENAPLAN_ASSIGN(candidate.plan, read_plan(*plan_file, candidate.graph));
    ARENAPLAN_TRY(plan_file->blame(validate(candidate.plan, candidate.graph)));
    return candidate;
  }
  ARENAPLAN_ASSIGN(Planned planned, input.blame(plan(candidate.graph)));
  candidate.plan = std::move(planned.plan);
  candidate.notes.emplace_back(planned_here);
  return candidate;
}

/// The addresses that the runtime will use.
Result<Plan> plan_in_model(const tflite_micro::Program& program) {
  const tflite_micro::Layout layout = lay_out(program, plan_in_file(program));
  ARENAPLAN_TRY(require_addressable(layout));
  MethodPlan method{.order = layout.order};
  method.scratch.resize(layout.order.size());
  method.tensors.resize(layout.offsets.size());
  for (TensorId id = 0; id < layout.offsets.size(); ++id) {
    if (layout.offsets[id] && !program.schedule.doubted[id]) {
      method.tensors[id] = Placement{0, *layout.offsets[id]};
    }
  }
  return Plan{{Arena{Device{}, layout.head_bytes, tflite_micro::arena_alignment}}, {method}};
}

Result<Candidate> from_tflite(const Input& input, const std::optional<Input>& plan_file) {
  ARENAPLAN_ASSIGN(const auto program, input.blame(tflite_micro::read_program(input.content)));
  Graph graph = to_graph(program);
  ARENAPLAN_ASSIGN(Plan plan,
                   plan_file ? read_plan(*plan_file, graph) : input.blame(plan_in_model(program)));
  ARENAPLAN_TRY((plan_file ? *plan_file : input).blame(validate(plan, graph)));
  Candidate candidate{title(input.path, graph), {}, {}, program.schedule.unproved};
  if (!plan_file && !program.model.has_plan) {
    candidate.notes.emplace_back("the model holds no plan, so this is the runtime's own");
  }

  // As for the checker: a copy on its input is a view, and a variable with a place is in the arena.
  const std::vector<std::optional<Placement>>& places = plan.methods[0].tensors;
  for (const tflite_micro::Copy copy : find_copies(program)) {
    if (places[copy.input] && places[copy.input] == places[copy.output]) make_view(graph, copy);
  }
  for (TensorId id = 0; id < program.model.tensors.size(); ++id) {
    if (program.model.tensors[id].storage == tflite_micro::Storage::variable && places[id]) {
      graph.methods[0].tensors[id].external = false;
    }
  }
  candidate.graph = std::move(graph);
  candidate.plan = std::move(plan);
  return candidate;
}

/// check_table() has read `plan` already, so each of its ids is known and comes once.
Result<TablePlan> read_offsets(const Input& plan, const Problem& problem) {
  const NameIndex ids(problem.ids);
  if (plan.kind != FileKind::table) return read_table_plan_json(plan.content, ids);
  TableFile file;
  ARENAPLAN_TRY(file.open(plan.content, {Column::id, Column::offset}));
  TablePlan places;
  places.offsets.resize(problem.buffers.size());
  while (true) {
    ARENAPLAN_ASSIGN(const bool found, file.next_row());
    if (!found) return places;
    if (const auto id = ids.find(file.cell(Column::id))) {
      ARENAPLAN_ASSIGN(places.offsets[*id], read_offset(file));
    }
  }
}

/// The buffers, with any offsets in the file as their pins.
Result<Problem> read_buffers_and_offsets(const Input& input) {
  TableFile file;
  ARENAPLAN_TRY(file.open(input.content, {Column::id, Column::lower, Column::upper, Column::size}));
  return read_buffers(file, true);
}

Result<Candidate> from_table(const Input& input, const std::optional<Input>& plan_file) {
  ARENAPLAN_ASSIGN(const Problem problem, input.blame(read_buffers_and_offsets(input)));
  const bool has_plan =
      plan_file || std::any_of(problem.buffers.begin(), problem.buffers.end(),
                               [](const Buffer& buffer) { return buffer.pinned_offset; });
  TablePlan places;
  if (has_plan) {
    ARENAPLAN_TRY(check_input(input, plan_file));  // For its errors; its verdict is not used.
    const Input& source = plan_file ? *plan_file : input;
    ARENAPLAN_ASSIGN(places, source.blame(read_offsets(source, problem)));
  } else {
    ARENAPLAN_ASSIGN(const Packing packing, input.blame(pack(problem, {})));
    places.offsets.assign(packing.offsets.begin(), packing.offsets.end());
  }

  std::vector<Bytes> offsets;
  Arena arena;
  for (BufferId id = 0; id < places.offsets.size(); ++id) {
    if (!places.offsets[id]) {
      return make_error(ErrorCode::unsafe, "the plan cannot run: {} has no offset",
                        quoted_name(problem.name(id)));
    }
    offsets.push_back(*places.offsets[id]);
    arena.bytes = std::max(arena.bytes, offsets.back() + problem.buffers[id].size);
  }
  Candidate candidate = table_as_graph(problem, offsets, places.arena.value_or(arena));
  candidate.title = title(input.path, problem);
  if (!has_plan) candidate.notes.emplace_back(planned_here);
  return candidate;
}

}  // namespace

Result<Candidate> read_candidate(const Input& input, const std::optional<Input>& plan) {
  switch (input.kind) {
    case FileKind::graph:
      return from_graph(input, plan);
    case FileKind::table:
      return from_table(input, plan);
    case FileKind::tflite:
      return from_tflite(input, plan);
    default:
      return unusable(input);
  }
}

}  // namespace arenaplan::jobs
