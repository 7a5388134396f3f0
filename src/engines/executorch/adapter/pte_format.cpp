#include "engines/executorch/adapter/pte_format.h"

#include <algorithm>
#include <set>

#include "core/try.h"
#include "engines/executorch/adapter/fold_advice.h"
#include "engines/executorch/adapter/program_map.h"
#include "engines/executorch/adapter/program_summary.h"
#include "engines/executorch/adapter/state_advice.h"
#include "engines/executorch/plan/plan.h"
#include "engines/table/buffer_advice.h"
#include "engines/table/table_format.h"
#include "formats/text_kind.h"
#include "report/text/words.h"

namespace arenaplan::executorch {
namespace {

using Judged = std::shared_ptr<const JudgedProgram>;

constexpr std::string_view no_in_place = "no-in-place";
constexpr Outputs pte_outputs{".pte", "ExecuTorch takes a plan only from inside the program"};

Solution::Drawing drawing_of(const Judged& judged) {
  return [judged](report::MapDetail /*detail*/) { return map_of(*judged); };
}

/// Plans one arena of a program with new sizes. It keeps the padding at its end.
Result<Solution> plan_arena(Summary summary, std::size_t index, const report::ArenaMap& map,
                            Problem problem, PlanOptions options) {
  ArenaSummary& arena = summary.arenas[index];
  Bytes top = 0;
  for (BufferId id = 0; id < problem.buffers.size(); ++id) {
    Buffer& buffer = problem.buffers[id];
    buffer.size = align_up(buffer.size, buffer.alignment);
    const Bytes old_size = align_up(map.problem->buffers[id].size, buffer.alignment);
    top = std::max(top, map.blocks[id].offset.value_or(0) + old_size);
  }
  const Bytes padding = std::max<Bytes>(0, arena.bytes - top);
  options.capacity = {};
  if (arena.capacity) options.capacity.each = std::max<Bytes>(0, *arena.capacity - padding);
  ARENAPLAN_ASSIGN(const Solution packed, plan_problem("", std::move(problem), options));
  arena.bytes = packed.summary.arenas[0].bytes + padding;
  summary.violations = packed.summary.violations;
  return Solution{std::move(summary)};
}

class PteDocument final : public Document {
 public:
  PteDocument(std::string path, Judged input, InPlaceResults in_place = InPlaceResults::by_rule)
      : path_(std::move(path)), input_(std::move(input)), in_place_(in_place) {}

  Result<Solution> check(const Source* plan_file) && override {
    if (plan_file == nullptr) return solution_of(input_, input_->verdict);
    return invalid("{}: the plan of an ExecuTorch program is inside it; name no other",
                   printable(path_));
  }

  Result<Solution> restore(const StoredPlan& stored) && override {
    if (stored.more.empty()) return std::move(*this).check(nullptr);
    ARENAPLAN_ASSIGN(JudgedProgram output, judge_program(stored.more[0]));
    const auto judged = std::make_shared<const JudgedProgram>(std::move(output));
    return solution_of(judged, judged->verdict);
  }

  Result<RehearsalInput> rehearsal_input(const Source* /*plan_file*/) && override {
    return make_error(ErrorCode::unsupported,
                      "{}: an ExecuTorch program cannot be rehearsed; `check` proves its plan",
                      printable(path_));
  }

  std::string_view engine_content() const override { return input_->file; }

 private:
  Result<Solution> search(const PlanOptions& options) override {
    ARENAPLAN_ASSIGN(NewProgram planned, plan_judged(*input_, options, in_place_));
    if (!planned.judged) return solution_of(input_, std::move(planned.verdict));
    Solution solution =
        solution_of(std::make_shared<const JudgedProgram>(*std::move(planned.judged)),
                    std::move(planned.verdict));
    for (std::size_t i = 0; i < planned.lower_bounds.size(); ++i) {
      solution.summary.arenas[i].lower_bound = planned.lower_bounds[i];
      solution.summary.arenas[i].baseline_bytes = planned.baseline_bytes[i];
    }
    return solution;
  }

  Solution solution_of(const Judged& judged, ProgramVerdict verdict) const;

  std::string path_;
  Judged input_;
  InPlaceResults in_place_;
};

class ProvedProgram final : public ProvedPlan {
 public:
  ProvedProgram(const CheckedProgram& checked, Judged input, InPlaceResults in_place)
      : judged_(checked.judged()), input_(std::move(input)), in_place_(in_place) {}

  Outputs outputs() const override { return pte_outputs; }
  Result<std::string> render(OutputKind /*kind*/, std::string_view /*stem*/,
                             const Summary& /*summary*/) const override {
    return judged_->file;
  }

  Result<StoredPlan> store() const override {
    StoredPlan stored{input_->file};
    if (judged_ != input_) stored.more.push_back(judged_->file);
    return stored;
  }

  Result<CheckedPlan> graph_plan() const override {
    return invalid(
        "the plan of an ExecuTorch program is inside it; save it as a .pte and load that");
  }

  std::size_t count_items() const override {
    // An instruction and its result. The file's size would count the weights.
    return std::min<std::size_t>(2 * judged_->verdict.instructions, 10'000);
  }

  std::optional<Change> plan_anew() const override {
    return Change{advice::plan_anew_with({}), [this](const PlanOptions& options) {
                    return PteDocument("", judged_).plan(options);
                  }};
  }

  void advise(advice::Trials& trials, const report::MemoryMap& map) const override {
    std::set<std::pair<std::string, std::string>> folded;
    for (const auto& [tried, after] : try_exports(trials)) {
      trials.offer(tried, after);
      if (tried.kind != report::Advice::Kind::fold_constants) continue;
      for (std::size_t i = 0; i < tried.tensors.size(); ++i) {
        folded.emplace(tried.tensor_methods[i], tried.tensors[i]);
      }
    }
    const auto plan = [&](std::size_t arena, const BufferChanges::Sizes& sizes,
                          const PlanOptions& options) -> Result<Solution> {
      const report::ArenaMap& blocks = map.arenas[arena];
      const auto largest = std::ranges::max_element(
          sizes, {}, [&](const auto& size) { return blocks.problem->buffers[size.first].size; });
      if (largest != sizes.end() &&
          folded.contains({map.methods[blocks.blocks[largest->first].method],
                           blocks.problem->name(largest->first)})) {
        return invalid("a tensor that can be folded need not be made smaller");
      }
      Problem problem = *map.arenas[arena].problem;
      for (const auto& [block, bytes] : sizes) problem.buffers[block].size = bytes;
      return plan_arena(trials.before(), arena, map.arenas[arena], std::move(problem), options);
    };
    advise_on_buffers(trials, map,
                      {plan, /*is_bare=*/false,
                       "assumes a new export in which every other size and lifetime is as it was"});
  }

  std::string hint(advice::Trials& trials) const override {
    return hint_on_exports(trials.before(), try_exports(trials));
  }

 private:
  std::vector<TriedExport> try_exports(advice::Trials& trials) const {
    std::vector<TriedExport> tried = try_folding(trials, exported(), in_place_);
    if (auto state = try_state_in_place(trials, exported(), in_place_)) {
      tried.push_back(*std::move(state));
    }
    return tried;
  }

  /// The nearest safe program to what a new export would be planned from.
  const JudgedProgram& exported() const {
    return input_->verdict.violations.empty() ? *input_ : *judged_;
  }

  Judged judged_;
  Judged input_;
  InPlaceResults in_place_;
};

Solution PteDocument::solution_of(const Judged& judged, ProgramVerdict verdict) const {
  Solution solution{
      {.title =
           text("{}: {}{}", printable(path_), report::counted(verdict.instructions, "instruction"),
                verdict.methods > 1 ? " in " + report::counted(verdict.methods, "method") : ""),
       .violations = std::move(verdict.violations),
       .unproved = std::move(verdict.unproved),
       .assumed = std::move(verdict.assumed),
       .notes = std::move(verdict.notes)},
      drawing_of(judged)};
  solution.summary.method_allocators = list_method_allocators(judged->program);
  add_origins(*judged, solution.summary.violations);
  if (judged != input_) solution.draw_before = drawing_of(input_);
  for (const ProgramArena& arena : verdict.arenas)
    solution.summary.arenas.push_back({arena.device, arena.bytes});
  const std::optional<CheckedProgram> checked = CheckedProgram::of(judged);
  if (checked && solution.summary.violations.empty())
    solution.proved = std::make_shared<ProvedProgram>(*checked, input_, in_place_);
  return solution;
}

Result<std::unique_ptr<Document>> open_program(Source source) {
  ARENAPLAN_ASSIGN(JudgedProgram judged, source.blame(judge_program(std::move(source.content))));
  return std::make_unique<PteDocument>(
      source.path, std::make_shared<const JudgedProgram>(std::move(judged)),
      source.settings.has(no_in_place) ? InPlaceResults::as_before : InPlaceResults::by_rule);
}

}  // namespace

const Format& pte_format() {
  static const Format format{
      .description = "an ExecuTorch program",
      .signature = "\"ET12\" at byte 4",
      .outputs = pte_outputs,
      .options = {{.name = no_in_place,
                   .help = "Move no result onto an argument, for a runtime that replaces the "
                           "stock kernels of PyTorch's operators",
                   .purpose = "--no-in-place"}},
      .stock_engine = "executorch",
      .matches =
          [](std::string_view content) { return !starts_as_text(content) && is_program(content); },
      .open = open_program};
  return format;
}

}  // namespace arenaplan::executorch
