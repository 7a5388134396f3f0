#include "engines/tflite_micro/place.h"

#include <algorithm>
#include <utility>

#include "core/try.h"
#include "engines/tflite_micro/graph.h"
#include "planner/budget.h"

namespace arenaplan::tflite_micro {
namespace {

/// One way of putting the model to the planner.
struct Recipe {
  bool reorder = false;
  bool views = false;
  /// Reserves each operator's scratch in one piece. The runtime ignores where we put scratch, and
  /// is sure to find room for all of it only then.
  bool joined_scratch = false;
};

struct Candidate {
  OfflinePlan offline;
  Layout layout;
};

/// A recipe that was put to the planner, and what is known of it.
struct Attempt {
  Recipe recipe;
  std::vector<OpId> start;
  std::vector<OpId> order;  ///< What the planner made of `start`; the bound is for this order.
  Bytes lower_bound = 0;
  bool was_cut_short = false;  ///< With more time it may find another order, and another bound.
  bool is_settled = false;     ///< More time would not lower the planner's result.
};

void permute_ops(Method& method, const std::vector<OpId>& order) {
  std::vector<OpId> new_id(order.size());
  std::vector<Op> ops;
  ops.reserve(order.size());
  for (const OpId id : order) {
    new_id[id] = ops.size();
    ops.push_back(std::move(method.ops[id]));
  }
  for (Op& op : ops) {
    for (OpId& earlier : op.after) earlier = new_id[earlier];
  }
  method.ops = std::move(ops);
}

/// A tensor that must be left to the runtime will not be at the address that its views have.
std::vector<Copy> plannable_copies(const Program& program) {
  const std::vector<std::optional<Bytes>> anywhere(program.tensor_count(), 0);
  const std::vector<Bytes> written = to_offline_plan(program, {}, anywhere).offsets;
  std::vector<Copy> copies = find_copies(program);
  std::erase_if(copies, [&](Copy copy) {
    return written[copy.input] == online || written[copy.output] == online;
  });
  return copies;
}

/// Returns whether any operator asks more than once.
bool join_scratch(const Program& program, Graph& graph) {
  const std::vector<Scratch>& scratch = program.schedule.scratch;
  TensorSpec* const specs = graph.methods[0].tensors.data() + program.model.tensors.size();
  bool joined = false;
  for (std::size_t index = 1; index < scratch.size(); ++index) {
    if (scratch[index].step != scratch[index - 1].step) continue;
    specs[index].bytes += std::exchange(specs[index - 1].bytes, 0);
    joined = true;
  }
  return joined;
}

/// Looks for the smallest head that the runtime will really report. Of equal ones it takes the one
/// that changes and assumes least.
class Search {
 public:
  Search(const Program& program, const PlanOptions& options)
      : program_(program),
        options_(options),
        budget_(options.effort),
        copies_(plannable_copies(program)) {}

  Result<Candidate> run() {
    std::vector<OpId> start = plan_in_file(program_).order;
    ARENAPLAN_ASSIGN(Candidate best, search_from(start));
    // A new order is a new starting point, and what it leads to should not take a second run.
    while (best.offline.order != start && best.layout.head_bytes > lower_bound() &&
           !must_stop(best)) {
      start = best.offline.order;
      ARENAPLAN_ASSIGN(Candidate next, search_from(start));
      if (next.layout.head_bytes < best.layout.head_bytes) best = std::move(next);
    }
    if (budget_.is_timed()) ARENAPLAN_TRY(spend_the_rest(best));
    return best;
  }

  Bytes lower_bound() const {
    Bytes bound = max_bytes;
    for (const Attempt& tried : attempts_) bound = std::min(bound, tried.lower_bound);
    return bound;
  }

 private:
  /// Gives the time that is left to the attempts that may still gain, most to the lowest bound.
  Result<void> spend_the_rest(Candidate& best) {
    const auto may_gain = [&](const Attempt& tried) {
      return !tried.is_settled &&
             (tried.was_cut_short || tried.lower_bound < best.layout.head_bytes);
    };
    std::stable_sort(attempts_.begin(), attempts_.end(), [](const Attempt& a, const Attempt& b) {
      return a.lower_bound < b.lower_bound;
    });
    while (!must_stop(best) && std::any_of(attempts_.begin(), attempts_.end(), may_gain)) {
      for (auto tried = attempts_.begin(); tried != attempts_.end(); ++tried) {
        if (!may_gain(*tried) || must_stop(best)) continue;
        const double fraction = std::any_of(tried + 1, attempts_.end(), may_gain) ? 0.5 : 1;
        const planner::Budget part(budget_.share(fraction));
        ARENAPLAN_ASSIGN(Candidate found, carry_out(*tried, part.share(1)));
        // The planner gives time back only when more of it is of no use.
        tried->is_settled = !part.is_spent();
        if (found.layout.head_bytes < best.layout.head_bytes) best = std::move(found);
      }
    }
    return {};
  }

  Result<Candidate> search_from(const std::vector<OpId>& start) {
    const Recipe freest = {.reorder = !options_.keep_order, .views = !copies_.empty()};
    ARENAPLAN_ASSIGN(const Candidate freest_result, attempt(freest, start));
    Candidate best = stock_placement(start);
    for (const Recipe& recipe : other_recipes(freest, freest_result.offline.order != start)) {
      const bool is_optimal = best.layout.head_bytes <= lower_bound();
      if (is_optimal || must_stop(freest_result) || must_stop(best)) break;
      ARENAPLAN_ASSIGN(Candidate candidate, attempt(recipe, start));
      if (candidate.layout.head_bytes < best.layout.head_bytes) best = std::move(candidate);
    }
    return freest_result.layout.head_bytes < best.layout.head_bytes ? freest_result : best;
  }

  Candidate evaluate(std::vector<OpId> order,
                     const std::vector<std::optional<Bytes>>& offsets) const {
    OfflinePlan offline = to_offline_plan(program_, std::move(order), offsets);
    Layout layout = lay_out(program_, offline);
    return {std::move(offline), std::move(layout)};
  }

  /// The stock planner's own addresses, so that no result is worse than having no plan.
  Candidate stock_placement(const std::vector<OpId>& order) const {
    const OfflinePlan open = {order, std::vector<Bytes>(program_.model.tensors.size(), online)};
    return evaluate(open.order, lay_out(program_, open).offsets);
  }

  /// Plainest first, leaving out those that cannot differ from another.
  std::vector<Recipe> other_recipes(const Recipe& freest, bool order_matters) const {
    Graph graph = to_graph(program_);
    const bool joining_matters = join_scratch(program_, graph);
    std::vector<Recipe> recipes;
    for (const bool reorder : {false, true}) {
      for (const bool views : {false, true}) {
        if ((reorder && !order_matters) || (views && !freest.views)) continue;
        if (reorder != order_matters || views != freest.views) recipes.push_back({reorder, views});
        if (joining_matters) recipes.push_back({reorder, views, /*joined_scratch=*/true});
      }
    }
    return recipes;
  }

  Result<Candidate> attempt(const Recipe& recipe, const std::vector<OpId>& start) {
    // Half, so that the recipes after this one get their turn.
    const Effort trial = budget_.trial(0.5);
    Attempt& tried = attempts_.emplace_back(Attempt{recipe, start});
    Result<Candidate> found = carry_out(tried, trial);
    tried.was_cut_short = trial.should_stop && trial.should_stop();
    return found;
  }

  Result<Candidate> carry_out(Attempt& tried, Effort effort) const {
    const Recipe& recipe = tried.recipe;
    Graph graph = to_graph(program_);
    permute_ops(graph.methods[0], tried.start);
    if (recipe.views) {
      for (const Copy copy : copies_) make_view(graph, copy);
    }
    if (recipe.joined_scratch) join_scratch(program_, graph);
    ARENAPLAN_ASSIGN(const Planned planned,
                     plan(graph, {!recipe.reorder, options_.capacity, std::move(effort)}));

    std::vector<OpId> order = planned.plan.methods[0].order;
    for (OpId& id : order) id = tried.start[id];
    const Bytes bound = planned.lower_bounds.empty() ? 0 : planned.lower_bounds[0];
    tried.lower_bound = order == tried.order ? std::max(tried.lower_bound, bound) : bound;
    tried.order = order;
    return evaluate(std::move(order), offsets_of(planned.plan));
  }

  bool must_stop(const Candidate& found) const {
    const std::optional<Bytes> capacity = options_.capacity.of(Device{});
    return (capacity && found.layout.head_bytes <= *capacity) || budget_.is_spent();
  }

  const Program& program_;
  const PlanOptions& options_;
  planner::Budget budget_;
  std::vector<Copy> copies_;
  std::vector<Attempt> attempts_;
};

}  // namespace

Result<Placed> place(const Program& program, const PlanOptions& options,
                     const std::set<TensorId>& /*apart*/) {
  Search search(program, options);
  ARENAPLAN_ASSIGN(Candidate best, search.run());
  const Bytes bound = std::min(search.lower_bound(), best.layout.head_bytes);
  return Placed{std::move(best.offline), std::move(best.layout), bound};
}

}  // namespace arenaplan::tflite_micro
