#include "engines/tflite_micro/adapter/tflite_format.h"

#include <algorithm>

#include "arenaplan/engines/tflite_micro/check_model.h"
#include "arenaplan/formats/plan_json.h"
#include "core/try.h"
#include "engines/graph/graph_format.h"
#include "engines/tflite_micro/adapter/conversions.h"
#include "engines/tflite_micro/adapter/labels.h"
#include "engines/tflite_micro/adapter/model_advice.h"
#include "engines/tflite_micro/adapter/model_summary.h"
#include "engines/tflite_micro/adapter/op_resolver.h"
#include "engines/tflite_micro/adapter/self_test.h"
#include "engines/tflite_micro/adapter/settings.h"
#include "engines/tflite_micro/adapter/shared_arena.h"
#include "engines/tflite_micro/adapter/target_summary.h"
#include "engines/tflite_micro/adapter/two_memory_solution.h"
#include "engines/tflite_micro/kernels/kernel_set.h"
#include "engines/tflite_micro/memories/two_memories.h"
#include "engines/tflite_micro/plan/plan_program.h"
#include "engines/tflite_micro/requirements/requirements.h"
#include "engines/tflite_micro/runtime_model/graph.h"
#include "engines/tflite_micro/runtime_model/overruns.h"
#include "engines/tflite_micro/runtime_model/tail.h"
#include "formats/model_header.h"
#include "formats/text_kind.h"

namespace arenaplan::tflite_micro {
namespace {

using File = std::shared_ptr<const ModelFile>;

constexpr Outputs model_outputs{.input_suffix = ".tflite", .may_be_c_array = true};
constexpr const char* holds_no_plan = "the model holds no plan, so this is the runtime's own";

RewriteSummary summarise(const RewriteCost& cost) {
  RewriteSummary summary{cost.macs, cost.extra_macs, cost.extra_copied_bytes, cost.added_operators};
  summary.channels = cost.channels;
  summary.removed_channels = cost.removed_channels;
  for (const std::string& kind : cost.added_operators) {
    summary.resolver_calls.push_back(resolver_method(kind).value_or(kind) + "()");
  }
  return summary;
}

BoundScope scope_of_bound(const Program& program, bool may_rewrite) {
  if (!head_is_exact(program)) return BoundScope::estimated_sizes;
  return may_rewrite ? BoundScope::this_graph : BoundScope::this_order;
}

/// The checker knows only the scratch that a kernel asks for.
void refute_overruns(const Program& program, const Layout& layout, Verdict<CheckedPlan>& verdict) {
  if (!verdict.checked) return;
  for (const OpId id : harmful_overruns(program, layout)) {
    const std::string& name = program.schedule.steps[id].name;
    verdict.checked.reset();
    verdict.violations.push_back(
        {.ops = {name},
         .message = text("{} writes past its scratch, onto a tensor that is still needed\n  that "
                         "is a fault of {}; a plan for --target {} leaves room for it",
                         name, kernel_set(program.target.kernels).library_name,
                         to_string(program.target.kernels))});
  }
}

/// What the runtime makes of the plan that the program's file holds.
Result<Plan> plan_inside(const Program& program) {
  return to_plan(program, lay_out(program, plan_in_file(program)));
}

Result<report::MemoryMap> draw_file(const ModelFile& file, const Target& target,
                                    report::MapDetail detail) {
  ARENAPLAN_ASSIGN(const Program program, make_program(file.model, target));
  ARENAPLAN_ASSIGN(Plan plan, plan_inside(program));
  ARENAPLAN_ASSIGN(Graph graph, graph_under(program, plan));
  ARENAPLAN_TRY(validate(graph));
  return labelled(drawing_of(std::move(graph), std::move(plan)), program)(detail);
}

/// What planning a model makes, beside the plan.
struct Products {
  std::string self_test;
  std::string rewritten_file;  ///< The model that the plan is of, if that is not the input.
};

class ProvedModel final : public ProvedPlan {
 public:
  /// `output` is the model with this plan in it, or empty if the plan came from another file.
  ProvedModel(CheckedPlan checked, File input, Settings settings, const Target& target,
              std::string output, std::optional<Products> products = {})
      : checked_(std::move(checked)),
        input_(std::move(input)),
        settings_(std::move(settings)),
        target_(target),
        output_(std::move(output)),
        products_(std::move(products)) {}

  Outputs outputs() const override { return output_.empty() ? Outputs{} : model_outputs; }

  Result<std::string> render(OutputKind kind, std::string_view stem,
                             const Summary& summary) const override {
    if (kind == OutputKind::input) return output_;
    if (kind == OutputKind::plan) return write_plan_json(checked_);
    const KernelSet& set = kernel_set(target_.kernels);
    ModelHeader header{.arena_bytes = summary.arenas[0].total_bytes(),
                       .target_bits = target_.bits,
                       .is_rewritten = summary.rewrite || !summary.changed_ports.empty(),
                       .kernels = set.name};
    fit_header_to_target(target_, summary, header);
    if (products_) header.self_test = products_->self_test;
    header.conversions = write_conversions(summary.changed_ports);
    std::vector<std::string> assumed = summary.assumed;
    ARENAPLAN_ASSIGN(const Model model, read_model(output_.empty() ? input_->content : output_));
    add_operators(model, header.resolver);
    header.resource_variables = count_resource_variables(model);
    std::string planner;
    if (is_in_two_memories(checked_.plan())) {
      ARENAPLAN_ASSIGN(planner, planner_class_for(output_.empty() ? input_->content : output_,
                                                  input_->content, target_, checked_, summary));
      header.memories = {summary.arenas[fast_arena].bytes, summary.arenas[slow_arena].total_bytes(),
                         planner};
    }
    if (settings_.has(option::embed_model)) {
      header.model = output_;
    } else if (summary.reordered && !output_.empty()) {
      assumed.emplace_back(
          "the ops run in the plan's order, as in the planned model and not the original");
    }
    return write_c_header(checked_, stem, {assumed, summary.unproved, std::move(header)});
  }

  Result<StoredPlan> store() const override {
    const bool is_inside = !products_ && !output_.empty();
    StoredPlan stored{input_->content, is_inside ? "" : write_plan_json(checked_),
                      products_.has_value()};
    if (products_) stored.more = {output_, products_->self_test, products_->rewritten_file};
    return stored;
  }

  Result<CheckedPlan> graph_plan() const override { return checked_; }
  std::size_t count_items() const override { return arenaplan::count_items(checked_.graph()); }

  std::optional<Change> plan_anew() const override {
    if (output_.empty()) return std::nullopt;
    // `check` takes its target from the model, and `plan` must be told it.
    const Settings settings = settings_for(target_);
    return Change{advice::plan_anew_with(flags_of(settings)),
                  [this, settings](const PlanOptions& options) {
                    return plan_file(input_, settings, options);
                  }};
  }

  void advise(advice::Trials& trials, const report::MemoryMap& map) const override {
    advise_on_model(trials, input_, settings_, map);
  }
  std::string hint(advice::Trials& trials) const override {
    return hint_on_model(trials, input_, settings_);
  }

  /// The same model with its plan for two memories.
  Solution in_two_memories(TwoMemorySolution both) const {
    const auto proved = std::make_shared<ProvedModel>(*this);
    proved->checked_ = *std::move(both.proof);
    both.solution.proved = proved;
    return std::move(both.solution);
  }

 private:
  CheckedPlan checked_;
  File input_;
  Settings settings_;
  Target target_;
  std::string output_;
  std::optional<Products> products_;  ///< Empty if it was only checked.
};

class ModelDocument final : public Document {
 public:
  /// A trial is planned for advice, only to learn its size, so it need not run.
  ModelDocument(Source source, File file, bool is_trial = false)
      : source_(std::move(source)), file_(std::move(file)), is_trial_(is_trial) {}

  Result<Solution> check(const Source* plan_file) && override {
    ARENAPLAN_ASSIGN(const Program program, program_to_judge());
    if (const auto both = plan_file ? read_two_memory_plan(program, *plan_file) : std::nullopt)
      return plan_file->blame(check_two_memories(program, *both));
    const Graph graph = to_graph(program);
    Solution solution{{.title = title(source_.path, graph), .unproved = program.schedule.unproved}};
    OfflinePlan offline = plan_in_file(program);
    Layout layout;
    Plan claimed;
    Verdict<CheckedPlan> verdict;
    if (plan_file != nullptr) {
      ARENAPLAN_ASSIGN(claimed, read_plan(*plan_file, graph));
      ARENAPLAN_ASSIGN(verdict, plan_file->blame(prove(program, claimed)));
      layout.head_bytes = claimed.arenas.empty() ? 0 : claimed.arenas[0].bytes;
      if (verdict.checked) {
        layout.order = claimed.methods[0].order;
        layout.offsets = offsets_of(claimed);
        offline = to_offline_plan(program, layout.order, layout.offsets);
        note_order(graph, claimed, solution.summary);
      }
    } else {
      layout = lay_out(program, offline);
      ARENAPLAN_ASSIGN(verdict, source_.blame(prove(program, offline, layout)));
      ARENAPLAN_ASSIGN(claimed, source_.blame(to_plan(program, layout)));
      if (!program.model.has_plan) solution.summary.notes = {holds_no_plan};
    }

    refute_overruns(program, layout, verdict);
    describe_target(program, offline, solution.summary);
    const ArenaSize size = arena_size(program, layout);
    solution.summary.arenas = {{.bytes = size.head, .whole = WholeArena{size.tail, size.total}}};
    solution.summary.violations = std::move(verdict.violations);
    solution.summary.file = FileSummary{std::ssize(file_->content)};
    describe_vela(file_->content, file_->model, !verdict.checked && plan_file == nullptr,
                  solution.summary);
    if (!verdict.checked) {
      ARENAPLAN_ASSIGN(Graph refused, source_.blame(graph_under(program, claimed)));
      solution.draw = labelled(drawing_of(std::move(refused), std::move(claimed)), program);
      return solution;
    }
    describe_tail_of(program, claimed, solution.summary);
    solution.draw = labelled(drawing_of(*verdict.checked), program);
    solution.proved =
        std::make_shared<ProvedModel>(*verdict.checked, file_, source_.settings, program.target,
                                      plan_file != nullptr ? "" : file_->content);
    return solution;
  }

  Result<Solution> restore(const StoredPlan& stored) && override {
    if (!stored.was_planned) return std::move(*this).Document::restore(stored);
    if (stored.more.size() != 3) return invalid("the stored plan lacks its model");
    const std::string& output = stored.more[0];
    Products products{stored.more[1], stored.more[2]};
    ARENAPLAN_ASSIGN(const ModelOptions wanted, model_options(source_.settings));
    ARENAPLAN_ASSIGN(const Program written, read_program(output, wanted.target));
    const OfflinePlan offline = plan_in_file(written);
    const Layout layout = lay_out(written, offline);
    ARENAPLAN_TRY(require_safe(prove(written, offline, layout)));
    if (const auto both = read_two_memory_plan(written, {"the stored plan", stored.plan_file}))
      return check_two_memories(written, *both, output, std::move(products));

    ARENAPLAN_ASSIGN(
        const Program program,
        read_program(products.rewritten_file.empty() ? file_->content : products.rewritten_file,
                     wanted.target));
    ARENAPLAN_ASSIGN(const Plan claimed, read_plan_json(stored.plan_file, to_graph(program)));
    ARENAPLAN_ASSIGN(const CheckedPlan checked, require_safe(prove(program, claimed)));
    return Solution{
        {.arenas = {{.bytes = layout.head_bytes}}, .unproved = written.schedule.unproved},
        labelled(drawing_of(checked), program),
        drawing_of_input(wanted.target),
        std::make_shared<ProvedModel>(checked, file_, source_.settings, wanted.target, output,
                                      std::move(products))};
  }

  Result<RehearsalInput> rehearsal_input(const Source* plan_file) && override {
    ARENAPLAN_ASSIGN(const Program program, program_to_judge());
    if (plan_file != nullptr && read_two_memory_plan(program, *plan_file)) {
      return invalid("{}: a plan in two memories cannot be rehearsed; `arenaplan check` proves it",
                     printable(plan_file->path));
    }
    ARENAPLAN_ASSIGN(Plan claimed, plan_file != nullptr ? read_plan(*plan_file, to_graph(program))
                                                        : source_.blame(plan_inside(program)));
    ARENAPLAN_ASSIGN(
        Graph graph,
        (plan_file != nullptr ? *plan_file : source_).blame(graph_under(program, claimed)));
    RehearsalInput input{title(source_.path, graph), std::move(graph),
                         std::move(claimed),         program.schedule.unproved,
                         assumptions_on(program),    program.schedule.unproved.empty()};
    if (plan_file == nullptr && !program.model.has_plan) input.notes.emplace_back(holds_no_plan);
    return input;
  }

  std::string_view engine_content() const override { return file_->content; }

 private:
  Result<Solution> search_two_memories(const PlanOptions& options) const {
    const auto plan_one_arena = [&](const Settings& settings, const PlanOptions& one,
                                    std::optional<Bytes> fast_bytes) {
      ModelDocument document(source_, file_, is_trial_);
      document.source_.settings = settings;
      document.fast_bytes_ = fast_bytes;
      return std::move(document).plan(one);
    };
    ARENAPLAN_ASSIGN(TwoMemorySolution both,
                     plan_in_two_memories(source_.settings, options, plan_one_arena));
    const auto one = std::static_pointer_cast<const ProvedModel>(both.solution.proved);
    return one->in_two_memories(std::move(both));
  }

  Result<Solution> check_two_memories(const Program& program, const Plan& plan,
                                      std::string output = {},
                                      std::optional<Products> products = {}) const {
    ARENAPLAN_ASSIGN(TwoMemorySolution both, check_in_two_memories(source_.path, program, plan));
    if (both.proof) {
      both.solution.proved =
          std::make_shared<ProvedModel>(*both.proof, file_, source_.settings, program.target,
                                        std::move(output), std::move(products));
    }
    return std::move(both.solution);
  }

  Result<Solution> search(const PlanOptions& options) override {
    if (asks_for_two_memories(options.capacity)) return search_two_memories(options);
    ARENAPLAN_ASSIGN(ModelOptions wanted, model_options(source_.settings));
    wanted.fast_bytes = fast_bytes_;
    ARENAPLAN_ASSIGN(const Program program, make_program(file_->model, wanted.target));
    if (!is_trial_) ARENAPLAN_TRY(require_runnable(program.model, program.target));
    ARENAPLAN_ASSIGN(PlannedProgram planned,
                     plan_program(file_->content, program, options, wanted));
    PlannedModel& model = planned.model;
    ARENAPLAN_ASSIGN(SelfTest self_test,
                     make_self_test(source_, file_->content, model.changed_ports));
    const Program& written = planned.rewritten ? *planned.rewritten : program;
    const WholeArena whole{model.tail_bytes,           model.total_bytes,
                           model.total_lower_bound,    model.baseline_tail_bytes,
                           model.baseline_total_bytes, model.estimated.empty()};
    Summary summary{.title = title(source_.path, model.plan.graph()),
                    .arenas = {{.bytes = model.head_bytes,
                                .lower_bound = model.lower_bound,
                                .baseline_bytes = model.baseline_bytes,
                                .whole = whole,
                                .bound_scope = scope_of_bound(written, wanted.rewrite)}},
                    .reordered = model.reordered,
                    .unproved = std::move(model.unproved),
                    .notes = std::move(model.notes)};
    describe_target(program, model, summary);
    summary.changed_ports = summarise_ports(model.changed_ports);
    if (model.rewrite) {
      summary.title += " once rewritten";
      summary.rewrite = summarise(*model.rewrite);
    }
    summary.file = FileSummary{std::ssize(model.file), std::ssize(file_->content),
                               source_.settings.has(option::embed_model)};
    describe_tail_of(written, model.plan.plan(), summary);
    describe_vela(file_->content, file_->model, /*was_unsafe=*/false, summary);
    summary.notes.insert(summary.notes.end(), self_test.notes.begin(), self_test.notes.end());
    return Solution{std::move(summary), labelled(drawing_of(model.plan), written),
                    drawing_of_input(wanted.target),
                    std::make_shared<ProvedModel>(
                        model.plan, file_, source_.settings, wanted.target, std::move(model.file),
                        Products{std::move(self_test.code), std::move(planned.rewritten_file)})};
  }

  Solution::Drawing drawing_of_input(const Target& target) const {
    return [file = file_, target](report::MapDetail detail) {
      return draw_file(*file, target, detail);
    };
  }

  /// A plan is judged for the target that the model records, unless the settings name another.
  Result<Program> program_to_judge() const {
    ARENAPLAN_ASSIGN(const ModelOptions wanted,
                     model_options(source_.settings, file_->model.planned_for.value_or(Target{})));
    ARENAPLAN_ASSIGN(Program program, source_.blame(make_program(file_->model, wanted.target)));
    ARENAPLAN_TRY(source_.blame(require_runnable(program.model, program.target)));
    return program;
  }

  Source source_;
  File file_;
  bool is_trial_;
  std::optional<Bytes> fast_bytes_;  ///< As in ModelOptions.
};

Result<std::unique_ptr<Document>> open_model(Source source) {
  ARENAPLAN_TRY(model_options(source.settings));
  ARENAPLAN_ASSIGN(File file, source.blame(read_model_file(std::move(source.content))));
  return std::make_unique<ModelDocument>(std::move(source), std::move(file));
}

Result<void> fit_to_outputs(const Settings& settings, std::span<const NamedOutput> outputs,
                            PlanOptions& options) {
  const auto has = [&](OutputKind kind) {
    return std::ranges::count(outputs, kind, &NamedOutput::kind) > 0;
  };
  const bool embeds = settings.has(option::embed_model);
  for (const std::string_view name : {option::embed_model, option::self_test}) {
    if (!settings.has(name) || has(OutputKind::header)) continue;
    const bool header_is_taken = std::ranges::any_of(
        outputs, [](const NamedOutput& output) { return output.path.ends_with(".h"); });
    return invalid(
        "--{} adds to the plan's C header: name one, as in -o {}", name,
        header_is_taken ? "plan.h after the one that gets the model's array" : "model.h");
  }
  if (asks_for_two_memories(options.capacity)) ARENAPLAN_TRY(fit_two_memories_to_outputs(outputs));
  if (outputs.empty() || has(OutputKind::input) || embeds) return {};
  // Only the offsets are saved, so they must hold for the model as it is.
  options.keep_order |= !options.reorder;
  if (asks_for_rewrite(settings) || settings.has(option::int8_io)) {
    return invalid(
        "{}: the plan holds only for the rewritten model, so save that too: add an "
        "output that ends in .tflite, or --embed-model",
        printable(outputs[0].path));
  }
  return {};
}

}  // namespace

const Format& tflite_format() {
  static const Format format{
      .description = "a TensorFlow Lite model",
      .short_name = "a .tflite model",
      .signature = "\"TFL3\" at byte 4",
      .outputs = model_outputs,
      .options = all_options(),
      .targets = all_targets(),
      .stock_engine = stock_engine,
      .matches =
          [](std::string_view content) { return !starts_as_text(content) && is_model(content); },
      .open = open_model,
      .fit_to_outputs = fit_to_outputs,
      .plan_together = plan_together};
  return format;
}

Result<File> read_model_file(std::string content) {
  ARENAPLAN_ASSIGN(Model model, read_model(content));
  return std::make_shared<const ModelFile>(ModelFile{std::move(content), std::move(model)});
}

Result<Solution> plan_file(const File& file, const Settings& settings, const PlanOptions& options) {
  return ModelDocument({.settings = settings.with(option::self_test, std::nullopt)}, file,
                       /*is_trial=*/true)
      .plan(options);
}

}  // namespace arenaplan::tflite_micro
