#include <cmath>
#include <iostream>

#include "cli/capacity.h"
#include "cli/commands.h"
#include "core/try.h"
#include "jobs/check.h"
#include "jobs/plan.h"
#include "jobs/save.h"

namespace arenaplan::cli {
namespace {

bool is_accepted(const Summary& summary) { return summary.violations.empty() && summary.fits(); }

Exit print(const Summary& summary, const Arguments& arguments) {
  std::cout << (arguments.json ? to_json(summary) : to_text(summary)) << std::flush;
  std::cerr << errors_to_text(summary);
  return is_accepted(summary) ? Exit::done : Exit::refused;
}

Result<PlanOptions> plan_options(const Arguments& arguments) {
  if (arguments.time_limit &&
      !(std::isfinite(*arguments.time_limit) && *arguments.time_limit >= 0)) {
    return invalid("--time-limit {}: give a number of seconds, 0 or more", *arguments.time_limit);
  }
  ARENAPLAN_ASSIGN(Capacity capacity, parse_capacity(arguments.capacities));
  return PlanOptions{arguments.keep_order, std::move(capacity),
                     Effort{arguments.time_limit, arguments.threads}};
}

}  // namespace

Result<Exit> run_plan(const Arguments& arguments) {
  ARENAPLAN_ASSIGN(const PlanOptions options, plan_options(arguments));
  ARENAPLAN_ASSIGN(jobs::Input input, jobs::open_input(arguments.input));
  ARENAPLAN_TRY(jobs::validate_outputs(input, arguments.outputs));
  ARENAPLAN_ASSIGN(jobs::Outcome outcome, jobs::plan_input(std::move(input), options));
  if (is_accepted(outcome.summary)) {
    ARENAPLAN_TRY(jobs::save(outcome, arguments.outputs));
    outcome.summary.written = arguments.outputs;
  } else if (!arguments.outputs.empty()) {
    outcome.summary.notes.emplace_back("no file was written");
  }
  return print(outcome.summary, arguments);
}

Result<Exit> run_check(const Arguments& arguments) {
  ARENAPLAN_ASSIGN(const jobs::Input input, jobs::open_input(arguments.input));
  std::optional<jobs::Input> plan;
  if (arguments.plan) {
    ARENAPLAN_ASSIGN(plan, jobs::open_input(*arguments.plan));
  }
  ARENAPLAN_ASSIGN(const jobs::Outcome outcome, jobs::check_input(input, plan));
  return print(outcome.summary, arguments);
}

}  // namespace arenaplan::cli
