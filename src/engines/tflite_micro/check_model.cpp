#include "arenaplan/engines/tflite_micro/check_model.h"

#include "core/try.h"
#include "engines/tflite_micro/graph.h"
#include "engines/tflite_micro/layout.h"
#include "engines/tflite_micro/schedule.h"

namespace arenaplan::tflite_micro {

Result<Graph> read_graph(std::string_view file) {
  ARENAPLAN_ASSIGN(const Program program, read_program(file));
  return to_graph(program);
}

Result<ModelVerdict> check_model(std::string_view file) {
  ARENAPLAN_ASSIGN(const Program program, read_program(file));
  const OfflinePlan offline = plan_in_file(program);
  const Layout layout = lay_out(program, offline);
  ARENAPLAN_ASSIGN(Verdict<CheckedPlan> verdict, prove(program, offline, layout));
  return ModelVerdict{std::move(verdict), program.schedule.unproved, layout.head_bytes,
                      program.model.has_plan};
}

Result<ModelVerdict> check_model(std::string_view file, Plan plan) {
  ARENAPLAN_ASSIGN(const Program program, read_program(file));
  const Bytes head_bytes = plan.arenas.empty() ? 0 : plan.arenas[0].bytes;
  ARENAPLAN_ASSIGN(Verdict<CheckedPlan> verdict, prove(program, std::move(plan)));
  return ModelVerdict{std::move(verdict), program.schedule.unproved, head_bytes,
                      program.model.has_plan};
}

}  // namespace arenaplan::tflite_micro
