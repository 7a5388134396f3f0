#include "engines/tflite_micro/savings.h"

#include <algorithm>
#include <ctime>

#include "engines/tflite_micro/rewrite/rewrite.h"
#include "engines/tflite_micro/tail.h"

namespace arenaplan::tflite_micro {
namespace {

/// Past this, one step that cannot be cut short may take all the time.
constexpr std::size_t max_steps = 1000;
/// No estimate starts after this much time on the processor, which a busy machine does not change.
constexpr std::clock_t last_start = CLOCKS_PER_SEC / 4;
constexpr std::clock_t time_to_place = CLOCKS_PER_SEC / 10;

std::optional<Bytes> quick_total(const Program& program) {
  const auto is_late = [end = std::clock() + time_to_place] { return std::clock() > end; };
  const Result<Placed> placed = place(program, {.effort = {.threads = 1, .should_stop = is_late}});
  if (!placed) return std::nullopt;
  return arena_total(program, placed->layout.head_bytes);
}

}  // namespace

std::vector<Saving> estimate_savings(std::string_view file, const ModelOptions& given) {
  const std::clock_t start = std::clock();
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
    if (std::clock() - start > last_start) break;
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
