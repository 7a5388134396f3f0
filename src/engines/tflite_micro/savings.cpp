#include "engines/tflite_micro/savings.h"

#include <algorithm>

#include "engines/tflite_micro/rewrite/rewrite.h"
#include "engines/tflite_micro/tail.h"

namespace arenaplan::tflite_micro {
namespace {

/// Past this, one step that cannot be cut short may take all the time.
constexpr std::size_t max_steps = 1000;
/// How often a placing may ask whether to stop. On one thread that is the same on every run.
constexpr int max_polls = 150;

std::optional<Bytes> quick_total(const Program& program) {
  int polls = 0;
  const auto is_late = [&] { return ++polls > max_polls; };
  const Result<Placed> placed = place(program, {.effort = {.threads = 1, .should_stop = is_late}});
  if (!placed) return std::nullopt;
  return arena_total(program, placed->layout.head_bytes);
}

}  // namespace

std::vector<Saving> estimate_savings(std::string_view file, const ModelOptions& given) {
  std::vector<Saving> wanted;
  if (given.target.kernels != Kernels::any) {
    if (!given.rewrite) wanted = {{given.target.kernels, true}};
  } else if (given.rewrite) {
    wanted = {{Kernels::cmsis_nn, true}, {Kernels::reference, true}};
  } else {
    wanted = {{Kernels::cmsis_nn, false}, {Kernels::reference, false}, {Kernels::cmsis_nn, true}};
  }

  std::vector<Saving> savings;
  for (Saving saving : wanted) {
    Target target = given.target;
    target.kernels = saving.kernels;
    const Result<Program> program = read_program(file, target);
    if (!program || !program->schedule.unproved.empty()) break;
    if (program->schedule.steps.size() > max_steps) break;
    const std::optional<Bytes> total =
        saving.rewrite ? estimate_rewrite(*program, given.max_extra_macs_percent)
                       : quick_total(*program);
    if (!total) continue;
    saving.total_bytes = std::max(*total, arena_total(*program, 0));
    savings.push_back(saving);
  }
  return savings;
}

}  // namespace arenaplan::tflite_micro
