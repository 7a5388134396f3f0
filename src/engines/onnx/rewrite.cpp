#include "engines/onnx/rewrite.h"

#include <array>
#include <filesystem>

#include "advice/trials.h"
#include "core/try.h"
#include "engines/graph/graph_format.h"
#include "engines/interface/sizes.h"
#include "engines/onnx/exchange.h"
#include "engines/onnx/onnx_format.h"
#include "platform/files.h"
#include "report/text/words.h"
#include "tiling/last_trip.h"

namespace arenaplan::onnx {
namespace {

constexpr double usual_extra_work_percent = 40;
/// What a process takes before it has loaded a model.
constexpr Bytes process_bytes = 48 << 20;
/// A smaller gain, as a share of the whole process, does not repay more work.
constexpr Bytes least_gain_in = 25;
constexpr int tries_to_fit = 4;
constexpr std::array more_work_percents = {40.0, 100.0, 300.0, 1000.0};

/// A limit on extra work that has been tried, and what came of it.
struct MoreWork {
  report::Advice advice;
  Summary summary;
};

class RewrittenModel final : public ProvedPlan {
 public:
  RewrittenModel(ImporterCall ask, std::vector<std::string> request, std::size_t items,
                 std::optional<MoreWork> more_work)
      : ask_(std::move(ask)),
        request_(std::move(request)),
        items_(items),
        more_work_(std::move(more_work)) {}

  Outputs outputs() const override {
    return {".onnx", "ONNX Runtime places the tensors of a rewritten model itself"};
  }

  Result<std::string> render(OutputKind /*kind*/, std::string_view /*stem*/,
                             const Summary& /*summary*/) const override {
    return Error{ErrorCode::unsupported, "a rewritten ONNX model can only be saved as files"};
  }

  std::optional<Result<std::vector<OutputFile>>> render_as_files(
      const std::string& path) const override {
    std::vector<std::string> request = request_;
    request.push_back("output=" + path);
    const Result<std::vector<std::string>> answer = ask_(request);
    return answer ? assemble_files(*answer) : answer.error();
  }

  Result<CheckedPlan> graph_plan() const override {
    return Error{ErrorCode::unsupported,
                 "a rewritten ONNX model has no offsets, since ONNX Runtime places its tensors"};
  }
  std::size_t count_items() const override { return items_; }

  void advise(advice::Trials& trials, const report::MemoryMap& /*map*/) const override {
    if (more_work_) trials.offer(more_work_->advice, more_work_->summary);
  }

 private:
  ImporterCall ask_;
  std::vector<std::string> request_;
  std::size_t items_;
  std::optional<MoreWork> more_work_;
};

std::string describe_loop(const tiling::Dataflow& flow, const tiling::Loop& loop) {
  const tiling::Region& region = loop.region;
  const auto first = std::ranges::find(region.parts, tiling::Part::tiled) - region.parts.begin();
  const tiling::TiledValue& last = region.tiled.back();
  const std::int64_t halo = std::max(region.halo_before, region.halo_after) * last.rows;
  return text("{} to {}: axis {} in tiles of {}{}",
              quoted_name(flow.operators[region.begin + static_cast<std::size_t>(first)].name),
              quoted_name(flow.operators[region.end - 1].name), last.axis,
              with_commas(loop.tile_units * last.rows),
              halo == 0 ? "" : ", with a halo of " + with_commas(halo));
}

class RewriteDocument final : public Document {
 public:
  RewriteDocument(Source source, Analysis analysis, double extra_work_percent)
      : source_(std::move(source)),
        analysis_(std::move(analysis)),
        extra_work_percent_(extra_work_percent) {}

  Result<Solution> check(const Source* /*plan_file*/) && override { return only_for_planning(); }
  Result<RehearsalInput> rehearsal_input(const Source* /*plan_file*/) && override {
    return only_for_planning();
  }

 private:
  struct Rewritten {
    tiling::LoopSchedule schedule;
    Solution solution;
  };

  static Error only_for_planning() { return invalid("only `plan` rewrites a model"); }

  Result<Solution> search(const PlanOptions& options) override {
    if (options.reorder || options.separate_state || options.max_allocation.of(Device())) {
      return invalid(
          "ONNX Runtime orders and places the tensors of a rewritten model itself, so it has no "
          "use "
          "for --reorder, --separate-state or --max-allocation");
    }
    const tiling::LoopSearch loops(analysis_.flows, [&] { return should_stop(options.effort); });
    ARENAPLAN_ASSIGN(const Solution before, plan_loops({}, options));
    ARENAPLAN_ASSIGN(Rewritten found, choose_loops(loops, extra_work_percent_, options));
    const std::optional<Bytes> capacity = options.capacity.of(Device());
    std::optional<MoreWork> more_work;
    if (capacity && bytes_of(found.solution) > *capacity) more_work = try_more_work(loops, options);
    return conclude(std::move(found.solution), before, found.schedule, loops, capacity,
                    std::move(more_work));
  }

  /// The first limit with which it fits, or else the first that gives the least.
  std::optional<MoreWork> try_more_work(const tiling::LoopSearch& loops,
                                        const PlanOptions& options) const {
    std::optional<MoreWork> best;
    for (const double percent : more_work_percents) {
      if (percent <= extra_work_percent_) continue;
      const Result<Rewritten> tried = choose_loops(loops, percent, options);
      if (!tried || tried->solution.summary.safe() != true || should_stop(options.effort)) break;
      const Bytes bytes = bytes_of(tried->solution);
      if (best && best->summary.arenas[0].bytes <= bytes) continue;
      const double share = static_cast<double>(tried->schedule.cost.work()) /
                           static_cast<double>(std::max<std::int64_t>(loops.plain_work(), 1));
      best = {{.change = text("allow --max-extra-work {}", percent),
               .caveat = text("about {:.0f}% more work", 100 * share),
               .new_flags = source_.settings.with("max-extra-work", text("{}", percent))
                                .as_flags(onnx_format().options)},
              tried->solution.summary};
      if (bytes <= options.capacity.of(Device())) break;
    }
    return best;
  }

  Result<Rewritten> choose_loops(const tiling::LoopSearch& loops, double percent,
                                 const PlanOptions& options) const {
    const double work = static_cast<double>(loops.plain_work()) * percent / 100;
    const Bytes least = loops.least_peak(static_cast<std::int64_t>(std::min(work, 0x1p60)));
    const std::optional<Bytes> capacity = options.capacity.of(Device());
    const Bytes rest = analysis_.weight_bytes + std::min(process_bytes, loops.plain_peak() - least);
    Bytes peak = capacity.value_or(least + (least + rest) / least_gain_in);

    for (int tries = 1;; ++tries) {
      const tiling::LoopSchedule schedule = loops.cheapest_within(std::max(peak, least));
      ARENAPLAN_ASSIGN(Solution after, plan_loops(schedule, options));
      // Gaps between tensors can take the arena past the peak.
      const Bytes excess = capacity ? bytes_of(after) - *capacity : 0;
      if (excess <= 0 || peak <= least || tries == tries_to_fit) {
        return Rewritten{schedule, std::move(after)};
      }
      peak = tries + 1 == tries_to_fit ? least : schedule.cost.peak - excess;
    }
  }

  bool should_stop(const Effort& effort) const {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - opened_;
    return (effort.should_stop && effort.should_stop()) ||
           (effort.time_limit && spent.count() > *effort.time_limit);
  }

  /// With the least effort, since the engine's own placement is no better.
  Result<Solution> plan_loops(const tiling::LoopSchedule& schedule,
                              const PlanOptions& given) const {
    PlanOptions options{.keep_order = true};
    options.effort.threads = given.effort.threads;
    options.capacity.each = max_bytes;
    return plan_graph(source_.path,
                      tiling::graph_of_last_trips(analysis_.flows[schedule.flow], schedule.loops),
                      options);
  }

  static Bytes bytes_of(const Solution& solution) {
    return solution.summary.arenas.empty() ? 0 : solution.summary.arenas[0].bytes;
  }

  std::string why_unchanged(const tiling::LoopSearch& loops, std::optional<Bytes> capacity) const {
    if (capacity && loops.plain_peak() <= *capacity) return "it fits already";
    if (loops.plain_peak() * least_gain_in <= analysis_.weight_bytes + loops.plain_peak()) {
      return "its weights take nearly all of its memory";
    }
    if (loops.least_peak(max_bytes) < loops.plain_peak() - loops.plain_peak() / least_gain_in) {
      return text("tiles would gain too little within {}% more work; see --max-extra-work",
                  extra_work_percent_);
    }
    return describe_obstacle();
  }

  std::string describe_obstacle() const {
    const tiling::Liveness liveness(analysis_.flows[0]);
    const std::vector<Bytes>& during = liveness.during;
    const auto peak = static_cast<std::size_t>(std::ranges::max_element(during) - during.begin());
    const auto distance = [&](std::size_t at) { return std::max(at, peak) - std::min(at, peak); };
    std::optional<std::size_t> nearest;
    for (std::size_t at = 0; at < during.size(); ++at) {
      if (analysis_.obstacles[at].empty()) continue;
      if (!nearest || distance(at) < distance(*nearest)) nearest = at;
    }
    return text("its peak is at {}, and {}", quoted_name(analysis_.flows[0].operators[peak].name),
                nearest ? printable(analysis_.obstacles[*nearest])
                        : "joining tiles would take as much as they save");
  }

  Solution conclude(Solution after, const Solution& before, const tiling::LoopSchedule& schedule,
                    const tiling::LoopSearch& loops, std::optional<Bytes> capacity,
                    std::optional<MoreWork> more_work) const {
    const tiling::Dataflow& flow = analysis_.flows[schedule.flow];
    const std::vector<tiling::Operator>& original = analysis_.flows[0].operators;
    Summary& summary = after.summary;
    summary.title =
        text("{}: {}, in {}", printable(source_.path), report::counted(original.size(), "op"),
             report::counted(schedule.loops.size(), "loop"));
    summary.notes = source_.notes;
    if (schedule.loops.empty()) {
      summary.title =
          text("{}: {}", printable(source_.path), report::counted(original.size(), "op"));
      summary.notes.insert(summary.notes.begin(),
                           "the model stays as it was: " + why_unchanged(loops, capacity));
    }
    if (!schedule.loops.empty() && !capacity && 4 * bytes_of(after) > 3 * bytes_of(before)) {
      summary.notes.push_back("the gain is small: " + describe_obstacle());
    }
    if (!schedule.loops.empty() && analysis_.raises_opset) {
      summary.notes.emplace_back("the opset rises to 13, which needs ONNX Runtime 1.6 or later");
    }
    summary.assumed = {
        text("the engine holds each tensor only while it is needed{}, as ONNX Runtime roughly does",
             analysis_.shape.empty() ? "" : ", at " + printable(analysis_.shape))};
    for (ArenaSummary& arena : summary.arenas) arena.baseline_bytes = bytes_of(before);

    RewriteSummary& rewrite = summary.rewrite.emplace();
    for (const tiling::Operator& op : original) {
      rewrite.macs = std::min(rewrite.macs + op.macs, max_bytes);
    }
    rewrite.extra_macs = schedule.cost.macs;
    LoopSummary& tiles = rewrite.loops.emplace();
    tiles = {analysis_.weight_bytes, loops.plain_work(), schedule.cost.work()};
    for (const tiling::Loop& loop : schedule.loops) {
      tiles.regions.push_back(describe_loop(flow, loop));
      for (const tiling::TiledValue& value : loop.region.tiled) {
        const Bytes copied = value.is_sliced || value.is_joined ? flow.values[value.id].bytes : 0;
        rewrite.extra_copied_bytes = std::min(rewrite.extra_copied_bytes + copied, max_bytes);
      }
    }
    if (!schedule.loops.empty()) after.draw_before = before.draw;
    if (!after.proved) return after;

    // It may be saved from another working directory.
    std::error_code no_directory;
    std::vector<std::string> request = importer_request(source_);
    request[0] = platform::from_path(
        std::filesystem::absolute(platform::to_path(source_.path), no_directory));
    request.push_back("fingerprint=" + analysis_.fingerprint);
    request.push_back(text("recomputed={}", schedule.flow));
    request.push_back("loops=" + write_loops(schedule.loops));
    after.proved =
        std::make_shared<RewrittenModel>(source_.ask_importer, std::move(request),
                                         after.proved->count_items(), std::move(more_work));
    return after;
  }

  Source source_;
  Analysis analysis_;
  double extra_work_percent_;
  std::chrono::steady_clock::time_point opened_ = std::chrono::steady_clock::now();
};

}  // namespace

Result<std::unique_ptr<Document>> open_for_rewrite(Source source) {
  double percent = usual_extra_work_percent;
  if (const auto typed = source.settings.value("max-extra-work")) {
    ARENAPLAN_ASSIGN(percent, parse_percent("max-extra-work", *typed));
  }
  ARENAPLAN_ASSIGN(Analysis analysis, source.blame(read_analysis(source.content)));
  return std::make_unique<RewriteDocument>(std::move(source), std::move(analysis), percent);
}

}  // namespace arenaplan::onnx
