#include "engines/tflite_micro/adapter/model_advice.h"

#include <algorithm>
#include <map>

#include "core/try.h"
#include "engines/tflite_micro/adapter/channels.h"
#include "engines/tflite_micro/adapter/settings.h"
#include "engines/tflite_micro/adapter/what_if_model.h"
#include "engines/tflite_micro/kernels/kernel_set.h"
#include "engines/tflite_micro/simplify/integer_io.h"

namespace arenaplan::tflite_micro {
namespace {

using report::Advice;

/// In percent. They are tried in turn, and the later ones only for a model that does not yet fit.
constexpr std::array more_macs = {30.0, 100.0};

constexpr std::string_view if_that_chip =
    "if that is your chip; `arenaplan targets` lists the others";

/// The chip that may be advised in place of `given`, or null.
const KernelSet* advisable_for(Kernels given) {
  const std::optional<Kernels> chip = kernel_set(given).advised;
  return chip ? &kernel_set(*chip) : nullptr;
}

Result<Solution> plan_what_if(Result<std::string> changed, const Settings& settings,
                              const PlanOptions& options) {
  ARENAPLAN_ASSIGN(std::string content, std::move(changed));
  ARENAPLAN_ASSIGN(const auto file, read_model_file(std::move(content)));
  // Its weights mean nothing, and so neither do the channels that they leave dead.
  return plan_file(file, settings.with(option::keep_channels, ""), options);
}

/// The name of the tensor that a rewrite cut this band from, or padded.
std::string_view source_of(std::string_view name) {
  return name.ends_with(".padded") ? name.substr(0, name.rfind('.'))
                                   : name.substr(0, name.rfind('['));
}

/// Each change is made in a file or in the settings, and planned as any other is.
class ModelAdviser {
 public:
  ModelAdviser(advice::Trials& trials, const std::shared_ptr<const ModelFile>& file,
               const Settings& settings)
      : trials_(trials),
        file_(file),
        model_(file->model),
        given_{settings, trials.before()},
        chip_(advisable_for(given_.options().target.kernels)) {}

  /// A rewrite takes a hundred times as long as any other trial, so those come last.
  void run(const report::ArenaMap& map) {
    try_dropping_flags();
    const Tried on_chip =
        chip_ != nullptr ? offer(plan(with_chip(given_), given_), given_) : given_;
    const Tried quantized = with_int8_io(given_);
    try_narrower_layers(map);

    Tried best = with_rewrite(given_);
    if (chip_ != nullptr && !is_enough(on_chip)) best = with_both(best, on_chip);
    if (adds_int8_io(quantized) && !trials_.fits(quantized.summary)) {
      // A float input can hide all that a rewrite gains, so that is tried again.
      Tried both = with_rewrite(with_int8_io(best));
      if (total(both) < total(quantized)) best = std::move(both);
    }
    try_more_flash();
    best = with_loops(best);
    for (const double percent : more_macs) {
      if (!trials_.before().fits() || given_.rewrites()) best = with_macs(percent, best);
      if (trials_.before().fits()) break;
    }
  }

  std::string hint() {
    std::vector<std::string> savings;
    std::vector<std::string> untried;
    const auto try_out = [&](const Tried& wanted, const std::string& flag,
                             const std::string& caveat) {
      const std::optional<Solution> after = trials_.run(change_to(wanted));
      if (!after) return untried.push_back(flag);
      const Bytes percent =
          100 * (total(given_) - after->summary.arenas[0].total_bytes()) / total(given_);
      if (percent >= 2) savings.push_back(text("save {}% with {}{}", percent, flag, caveat));
    };
    if (chip_ != nullptr)
      try_out(with_chip(given_), text("--target {}", chip_->name), text(" ({})", if_that_chip));
    if (may_add_int8_io()) {
      try_out(given_.with(option::int8_io), "--int8-io", " (the firmware then quantises)");
    }
    if (!given_.rewrites()) try_out(given_.with(option::rewrite), "--rewrite", "");
    if (may_add_loops(given_)) try_out(given_.with(option::loops), "--loops", "");

    // What is safe on any library comes first.
    std::ranges::reverse(savings);
    std::ranges::reverse(untried);
    if (!untried.empty())
      savings.push_back(text("--explain says what {} would save", advice::in_words(untried)));
    std::string line;
    for (const std::string& phrase : savings) line += (line.empty() ? "" : "; ") + phrase;
    return line;
  }

 private:
  /// A way to plan the model, and what came of it.
  struct Tried {
    Settings settings;
    Summary summary;

    ModelOptions options() const { return *model_options(settings); }
    bool rewrites() const { return asks_for_rewrite(settings); }
    Tried with(std::string_view name, std::optional<std::string> value = "") const {
      return {settings.with(name, std::move(value)), summary};
    }
  };

  static Bytes total(const Tried& tried) { return tried.summary.arenas[0].total_bytes(); }

  bool is_enough(const Tried& tried) const {
    return !trials_.before().fits() && trials_.fits(tried.summary);
  }

  Change change_to(const Tried& wanted, Advice advice = {}) const {
    const auto plan = [this, settings = wanted.settings](const PlanOptions& options) {
      return plan_file(file_, settings, options);
    };
    return {std::move(advice), plan, wanted.rewrites()};
  }

  /// Plans `wanted`. If that gains nothing on `plainer`, or there is no need to, that comes back.
  Tried plan(Tried wanted, const Tried& plainer) {
    if (is_enough(plainer)) return plainer;
    std::optional<Solution> after = trials_.run(change_to(wanted));
    if (!after) return plainer;
    wanted.summary = std::move(after->summary);
    return total(wanted) < total(plainer) ? wanted : plainer;
  }

  Tried offer(Tried tried, const Tried& plainer) {
    if (total(tried) < total(plainer)) trials_.offer(describe(tried), tried.summary);
    return tried;
  }

  Tried with_chip(const Tried& plainer) const {
    return plainer.with(option::kernels, std::nullopt)
        .with(option::target, std::string(chip_->name));
  }

  Tried with_rewrite(const Tried& plainer) {
    return plainer.rewrites() ? plainer
                              : offer(plan(plainer.with(option::rewrite), plainer), plainer);
  }

  /// The two together can gain where neither does alone, so they are tried whatever came of each.
  Tried with_both(const Tried& rewritten, const Tried& on_chip) {
    const Tried& plainer = total(on_chip) < total(rewritten) ? on_chip : rewritten;
    if (given_.rewrites()) return plainer;
    return offer(plan(with_chip(rewritten).with(option::rewrite), plainer), plainer);
  }

  /// Loops gain on the layers that bands gain on, so they are tried only where those did.
  static bool may_add_loops(const Tried& tried) {
    return tried.summary.rewrite && !tried.settings.has(option::loops);
  }

  Tried with_loops(const Tried& plainer) {
    return may_add_loops(plainer) ? offer(plan(plainer.with(option::loops), plainer), plainer)
                                  : plainer;
  }

  Tried with_macs(double percent, const Tried& plainer) {
    if (percent <= plainer.options().max_extra_macs_percent) return plainer;
    const Tried wanted =
        plainer.with(option::rewrite).with(option::max_extra_macs, text("{}", percent));
    return offer(plan(wanted, plainer), plainer);
  }

  bool may_add_int8_io() const {
    return !given_.settings.has(option::int8_io) && !find_integer_io(model_).ports.empty();
  }
  bool adds_int8_io(const Tried& tried) const {
    return tried.settings.has(option::int8_io) && !given_.settings.has(option::int8_io);
  }

  Tried with_int8_io(const Tried& plainer) {
    return may_add_int8_io() ? offer(plan(plainer.with(option::int8_io), plainer), plainer)
                             : plainer;
  }

  void try_dropping_flags() {
    if (trials_.options().keep_order) {
      Change change = change_to(
          given_, {.change = "drop --keep-order", .new_flags = flags_of(given_.settings)});
      change.plan = [plan = change.plan](PlanOptions options) {
        options.keep_order = false;
        return plan(std::move(options));
      };
      trials_.attempt(change);
    }
    if (given_.settings.has(option::preserve_inputs)) {
      const Tried wanted = given_.with(option::preserve_inputs, std::nullopt);
      trials_.attempt(
          change_to(wanted, {.change = "drop --preserve-inputs",
                             .caveat = "an input can then not be read after a run",
                             .new_flags = flags_of(wanted.settings, trials_.options())}));
    }
  }

  /// A limit on flash holds a rewrite back.
  void try_more_flash() {
    if (!given_.rewrites() || !given_.settings.has(option::flash)) return;
    const Tried free = plan(given_.with(option::flash, std::nullopt), given_);
    if (total(free) >= total(given_)) return;
    trials_.offer({.change = "drop --flash",
                   .caveat = text("the model then takes {} bytes of flash",
                                  with_commas(free.summary.file->bytes)),
                   .new_flags = flags_of(free.settings, trials_.options())},
                  free.summary);
  }

  Advice describe(const Tried& tried) const {
    Advice advice;
    const auto add = [](std::string& all, const char* between, const std::string& more) {
      all += (all.empty() ? "" : between) + more;
    };
    if (adds_int8_io(tried)) {
      advice.kind = Advice::Kind::int8_input;
      const Subgraph& graph = model_.subgraphs[0];
      for (const PortSummary& port : tried.summary.changed_ports) {
        const TensorId id = (port.is_output ? graph.outputs : graph.inputs)[port.index];
        advice.tensors.push_back(port.name);
        advice.tensor_bytes.push_back(model_.tensors[id].elements * (port.type == "int16" ? 2 : 1));
      }
      advice.caveat = "the firmware then converts inputs and outputs, with the header's functions";
    }

    const Settings& before = given_.settings;
    Settings added;
    bool replaces = false;
    for (const std::string_view name : {option::target, option::rewrite, option::loops,
                                        option::max_extra_macs, option::int8_io}) {
      if (tried.settings.value(name) == before.value(name)) continue;
      added = added.with(name, tried.settings.value(name));
      replaces |= before.has(name == option::target ? option::kernels : name);
    }
    if (added.has(option::target)) add(advice.caveat, "; ", std::string(if_that_chip));
    if (added.has(option::loops)) {
      add(advice.caveat, "; ", "the runtime must be from November 2025 or later");
    }
    std::string words;
    for (const std::string& word : flags_of(added)) add(words, " ", word);
    if (!words.empty()) {
      advice.change = (replaces ? "change to " : "add ") + words;
      advice.new_flags = flags_of(tried.settings, trials_.options());
    }
    if (const std::optional<RewriteSummary>& rewrite = tried.summary.rewrite) {
      const double share = static_cast<double>(rewrite->extra_macs) /
                           static_cast<double>(std::max<std::int64_t>(rewrite->macs, 1));
      if (share > 0) add(advice.caveat, "; ", text("{:.1f}% more multiplies", 100 * share));
      if (!rewrite->resolver_calls.empty()) {
        add(advice.caveat, "; ",
            "the op resolver needs " + advice::in_words(rewrite->resolver_calls));
      }
    }
    return advice;
  }

  /// One for each width, in their order. A block follows the width of its owner.
  std::vector<advice::Dial> dials_of(const std::vector<Width>& widths,
                                     const report::ArenaMap& map) const {
    std::vector<advice::Dial> dials;
    std::map<std::string_view, std::size_t> dial_by_name;
    for (const Width& width : widths) {
      for (const TensorId id : width.activations)
        dial_by_name[model_.tensors[id].name] = dials.size();
      // Kernels are fastest on multiples of four.
      dials.push_back({.extent = width.channels, .grain = width.channels % 8 == 0 ? 4 : 1});
    }
    for (BufferId id = 0; id < map.blocks.size(); ++id) {
      const std::string name =
          map.members.empty() ? map.problem->name(id) : map.members[id][0].name;
      auto found = dial_by_name.find(name);
      if (found == dial_by_name.end() && given_.summary.rewrite) {
        found = dial_by_name.find(source_of(name));
      }
      if (found != dial_by_name.end()) dials[found->second].blocks.push_back(id);
    }
    return dials;
  }

  void try_narrower_layers(const report::ArenaMap& map) {
    const std::optional<report::Explanation>& explanation = trials_.before().arenas[0].explanation;
    if (!explanation) return;
    const std::vector<Width> widths = find_widths(model_);
    const auto make_change = [&](const advice::Forecast& /*forecast*/, advice::Cuts cuts) {
      Change change{{.kind = Advice::Kind::smaller_tensor,
                     .caveat = "a new model to train, in which no other width changes"},
                    {},
                    given_.rewrites()};
      std::ranges::stable_sort(cuts, {},
                               [&](const advice::Cut& cut) { return widths[cut.dial].layers; });
      Model narrowed = model_;
      std::vector<std::string> pieces;
      for (const auto& [dial, channels] : cuts) {
        narrow(narrowed, widths[dial], channels);
        for (const std::size_t layer : widths[dial].layers) {
          pieces.push_back(text("{} from {} to {} channels",
                                model_.subgraphs[0].operators[layer].name, widths[dial].channels,
                                channels));
        }
        for (const TensorId id : widths[dial].activations) {
          change.advice.tensors.push_back(narrowed.tensors[id].name);
          change.advice.tensor_bytes.push_back(narrowed.tensors[id].bytes());
        }
      }
      change.advice.change = "narrow the output of " + advice::in_words(pieces);
      change.plan = [this, narrowed = std::move(narrowed)](const PlanOptions& options) {
        return plan_what_if(write_narrowed(file_->content, narrowed), given_.settings, options);
      };
      return change;
    };
    advice::try_cuts(trials_, 0, {map, *explanation, dials_of(widths, map)}, /*can_learn=*/false,
                     make_change);
  }

  advice::Trials& trials_;
  std::shared_ptr<const ModelFile> file_;
  const Model& model_;
  Tried given_;
  const KernelSet* chip_;
};

}  // namespace

void advise_on_model(advice::Trials& trials, const std::shared_ptr<const ModelFile>& file,
                     const Settings& settings, const report::MemoryMap& map) {
  ModelAdviser(trials, file, settings).run(map.arenas[0]);
}

std::string hint_on_model(advice::Trials& trials, const std::shared_ptr<const ModelFile>& file,
                          const Settings& settings) {
  return ModelAdviser(trials, file, settings).hint();
}

}  // namespace arenaplan::tflite_micro
