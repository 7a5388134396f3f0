#include <cmath>
#include <cstdlib>
#include <iostream>

#include "arenaplan/formats/graph_json.h"
#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/onnx.h"
#include "cli/progress.h"
#include "core/try.h"
#include "jobs/capacity.h"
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
  ARENAPLAN_ASSIGN(Capacity capacity, jobs::parse_capacity(arguments.capacities));
  return PlanOptions{arguments.keep_order, std::move(capacity),
                     Effort{arguments.time_limit, arguments.threads}};
}

Result<double> parse_percent(const std::string& given) {
  const std::string number = given.ends_with('%') ? given.substr(0, given.size() - 1) : given;
  char* end = nullptr;
  const double percent = std::strtod(number.c_str(), &end);
  const bool is_plain = number.find_first_not_of("0123456789.") == std::string::npos;
  if (!number.empty() && is_plain && *end == '\0' && std::isfinite(percent)) return percent;
  return invalid("--max-extra-macs {}: give a percentage, such as 10 or 2.5%", printable(given));
}

struct Finished {
  Summary summary;
  std::vector<OutputFile> files;
};

/// All the long work. The progress line is gone when it returns, before anything is printed.
Result<Finished> plan_and_render(jobs::Input input, PlanOptions options,
                                 const Arguments& arguments) {
  const std::size_t files = arguments.outputs.size() + (arguments.graph_output ? 1 : 0);
  ProgressLine progress(input.opened);
  bool was_cut_short = false;
  options.effort.should_stop = [&] { return was_cut_short = is_interrupted(); };
  options.effort.on_progress = [&](Bytes bytes, Bytes bound) { progress.update(bytes, bound); };
  ARENAPLAN_ASSIGN(jobs::Outcome outcome, jobs::plan_input(std::move(input), options, files));

  Finished finished{outcome.summary};
  std::vector<std::string>& notes = finished.summary.notes;
  if (was_cut_short) notes.emplace_back("the search was interrupted; this is its best plan so far");
  if (is_accepted(finished.summary)) {
    ARENAPLAN_ASSIGN(finished.files, jobs::render_files(outcome, arguments.outputs));
    if (arguments.graph_output) {
      ARENAPLAN_ASSIGN(const CheckedPlan plan, outcome.graph_plan());
      ARENAPLAN_ASSIGN(std::string graph, write_graph_json(plan.graph()));
      finished.files.push_back({*arguments.graph_output, std::move(graph)});
    }
    for (const OutputFile& file : finished.files) finished.summary.written.push_back(file.path);
  } else if (files > 0) {
    notes.emplace_back("no file was written");
  }
  return finished;
}

Result<jobs::Input> open_with_flags(const Arguments& arguments) {
  jobs::ModelFlags flags = arguments.model;
  flags.wants_hint = !arguments.json;
  if (arguments.kernels) {
    ARENAPLAN_ASSIGN(flags.kernels, tflite_micro::parse_kernels(*arguments.kernels));
  }
  if (arguments.max_extra_macs) {
    ARENAPLAN_ASSIGN(flags.max_extra_macs, parse_percent(*arguments.max_extra_macs));
  }
  return with_flags(jobs::open_input(arguments.input), flags);
}

}  // namespace

Result<Inputs> open_inputs(const Arguments& arguments) {
  Inputs inputs;
  ARENAPLAN_ASSIGN(inputs.input, open_with_flags(arguments));
  if (arguments.plan) {
    ARENAPLAN_ASSIGN(inputs.plan, jobs::open_input(*arguments.plan));
  }
  ARENAPLAN_TRY(import_if_onnx(inputs.input));
  return inputs;
}

Result<Exit> run_plan(const Arguments& arguments) {
  ARENAPLAN_ASSIGN(const PlanOptions options, plan_options(arguments));
  ARENAPLAN_ASSIGN(jobs::Input input, open_with_flags(arguments));
  ARENAPLAN_TRY(jobs::validate_outputs(input, arguments.outputs));
  if (arguments.graph_output) {
    ARENAPLAN_TRY(jobs::validate_graph_output(input, *arguments.graph_output));
  }
  ARENAPLAN_TRY(import_if_onnx(input));
  catch_interrupts();
  ARENAPLAN_ASSIGN(const Finished finished, plan_and_render(std::move(input), options, arguments));
  {
    const DeferredExit until_no_temporary_file_is_left;
    ARENAPLAN_TRY(write_files(finished.files));
  }
  return print(finished.summary, arguments);
}

Result<Exit> run_check(const Arguments& arguments) {
  ARENAPLAN_ASSIGN(const Inputs inputs, open_inputs(arguments));
  ARENAPLAN_ASSIGN(const jobs::Outcome outcome, jobs::check_input(inputs.input, inputs.plan));
  return print(outcome.summary, arguments);
}

}  // namespace arenaplan::cli
