#include "engines/executorch/adapter/fold_advice.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "engines/executorch/adapter/folding_limits.h"
#include "engines/executorch/liveness/origins.h"
#include "report/text/words.h"

namespace arenaplan::executorch {
namespace {

/// A tensor that would no longer be planned.
struct Computed {
  std::size_t method = 0;
  const Owner* owner = nullptr;
};

/// The largest first.
std::vector<Computed> list_computed(const JudgedProgram& judged,
                                    const std::vector<ConstantWork>& works) {
  std::vector<Computed> all;
  for (std::size_t m = 0; m < works.size(); ++m) {
    for (const Owner& owner : judged.proofs[m].lifetimes.ownership.owners) {
      if (!owner.values.empty() && works[m].is_computed[owner.values[0]]) {
        all.push_back({m, &owner});
      }
    }
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const Computed& each) { return each.owner->extent.bytes; });
  return all;
}

/// The constant of which a computed tensor is the transpose, or null.
const TensorValue* transposed_weight(const Method& method, const Ownership& found,
                                     const Owner& owner, const ValueOrigin& origin) {
  if (origin.op != "permute_copy" && origin.op != "transpose_copy" && origin.op != "t_copy") {
    return nullptr;
  }
  const TensorValue* const source = method.tensor(found.steps[owner.touches[0].step].uses[0].value);
  return source->has_data ? source : nullptr;
}

std::string describe_computed(const JudgedProgram& judged, const Computed& computed) {
  const Method& method = judged.program.methods[computed.method];
  const Ownership& found = judged.proofs[computed.method].lifetimes.ownership;
  const Owner& owner = *computed.owner;
  const ValueOrigin origin = find_origins(method, found)[owner.values[0]];
  const std::string subject =
      owner.name + (judged.program.methods.size() > 1 ? " in " + quoted_name(method.name) : "");
  if (transposed_weight(method, found, owner, origin) == nullptr) {
    return text("{} ({}) is computed from constants on every run", subject, origin.to_text());
  }
  return text("{} is a weight{} that is transposed on every run{}", subject,
              origin.weight.empty() ? "" : text(", '{}',", origin.weight),
              origin.line.empty() ? "" : ", at " + origin.line);
}

/// The results that must be stored, less the constants that nothing reads any more. Methods may
/// share a constant, and its views do. A weight that is transposed many times is stored so once.
std::string describe_growth(const Program& program, const std::vector<MethodProof>& proofs,
                            const std::vector<ConstantWork>& works) {
  using Identity = std::pair<std::uint32_t, std::string_view>;
  const auto identity = [](const TensorValue& tensor) {
    return tensor.is_external ? Identity(0, tensor.name) : Identity(tensor.data_index, "");
  };
  std::map<Identity, Bytes> freed;
  for (std::size_t m = 0; m < works.size(); ++m) {
    for (const ValueId value : works[m].dropped) {
      const TensorValue& tensor = *program.methods[m].tensor(value);
      if (tensor.has_data) freed[identity(tensor)] = tensor.bytes;
    }
  }
  Bytes stored = 0;
  std::set<Identity> transposed;
  for (std::size_t m = 0; m < works.size(); ++m) {
    for (const ValueId value : works[m].kept) {
      freed.erase(identity(*program.methods[m].tensor(value)));
    }
    const Ownership& found = proofs[m].lifetimes.ownership;
    const auto origins = find_origins(program.methods[m], found);
    for (const OwnerId id : works[m].stored) {
      const Owner& owner = found.owners[id];
      const TensorValue* const weight =
          transposed_weight(program.methods[m], found, owner, origins[owner.values[0]]);
      if (weight != nullptr && !transposed.insert(identity(*weight)).second) continue;
      stored = std::min(stored + owner.extent.bytes, max_bytes);
    }
  }
  Bytes growth = stored;
  for (const auto& [constant, bytes] : freed) growth = std::max<Bytes>(0, growth - bytes);
  return growth == 0 ? "the stored weights do not grow"
                     : text("the stored weights grow by about {} bytes", with_commas(growth));
}

/// A change to the export, and the work that it removes from each method.
struct FoldRoute {
  std::string how;
  std::vector<ConstantWork> works;
  std::string assumption;
};

bool is_same_work(const std::vector<ConstantWork>& a, const std::vector<ConstantWork>& b) {
  return std::ranges::equal(a, b, {}, &ConstantWork::steps, &ConstantWork::steps);
}

/// The exporter's folding would freeze a buffer in a method that only reads what another writes.
bool may_advise_exporters_folding(const JudgedProgram& judged) {
  const auto has_calls = [](const MethodProof& proof) {
    return proof.lifetimes.ownership.steps.size() > 2;
  };
  const auto has_state = [](const MethodProof& proof) {
    return std::ranges::any_of(proof.lifetimes.ownership.owners, &Owner::is_state);
  };
  return std::ranges::count_if(judged.proofs, has_calls) < 2 ||
         std::ranges::none_of(judged.proofs, has_state);
}

/// A `max_growth` that leaves nothing. It is a fraction of the constants before any folding, which
/// a file that may have been folded in part no longer shows.
std::string sufficient_growth(const std::vector<FoldingLimits>& limits, bool is_unfolded) {
  Bytes factor = 1;
  for (const FoldingLimits& each : limits) {
    if (each.growth == 0) continue;
    if (!is_unfolded || each.constants == 0) return "max_growth=float('inf')";
    factor = std::max(factor, each.growth / each.constants + 1);
  }
  return text("max_growth={}", factor);
}

/// Each removes more than the one before it.
std::vector<FoldRoute> list_routes(const JudgedProgram& judged) {
  FoldRoute plain{"exporting with `arenaplan.executorch.backend_config()`"};
  FoldRoute raised;
  FoldRoute exporters{"adding the exporter's own `do_quant_fusion_and_const_prop=True`"};
  std::vector<FoldingLimits> limits;
  const bool is_shared = shares_state(judged);
  for (std::size_t m = 0; m < judged.proofs.size(); ++m) {
    exporters.works.push_back(
        find_constant_work(judged.program.methods[m], judged.proofs[m].lifetimes.ownership));
    limits.push_back(find_folding_limits(judged, m, exporters.works[m], is_shared));
    plain.works.push_back(limits[m].by_default);
    raised.works.push_back(limits[m].unlimited);
  }
  // Otherwise the file may be what `backend_config()` left, once its allowance was spent.
  const bool is_unfolded = std::ranges::any_of(limits, &FoldingLimits::has_free_fold);
  const std::string growth = sufficient_growth(limits, is_unfolded);
  raised.how = text("exporting with `arenaplan.executorch.backend_config({})`", growth);
  if (is_shared) {
    plain.assumption = raised.assumption =
        "; assumes that none is computed from a buffer, since methods share state";
  }

  std::vector<FoldRoute> routes;
  if (is_same_work(plain.works, raised.works)) {
    if (!is_unfolded) plain.how += text(" (with `{}` if this file came from it)", growth);
    routes.push_back(std::move(plain));
  } else {
    if (is_unfolded) routes.push_back(std::move(plain));
    routes.push_back(std::move(raised));
  }
  if (!may_advise_exporters_folding(judged)) return routes;
  if (is_same_work(routes.back().works, exporters.works)) {
    routes.back().how += " or the exporter's own `do_quant_fusion_and_const_prop=True`";
  } else {
    exporters.how += " to your export";
    routes.push_back(std::move(exporters));
  }
  return routes;
}

std::optional<TriedExport> try_route(advice::Trials& trials, const JudgedProgram& judged,
                                     const FoldRoute& route, InPlaceResults in_place) {
  const Program& program = judged.program;
  const std::vector<Computed> computed = list_computed(judged, route.works);
  if (computed.empty() || !trials.may_start()) return std::nullopt;
  Program folded;
  for (std::size_t m = 0; m < program.methods.size(); ++m) {
    folded.methods.push_back(without(route.works[m], program.methods[m]));
  }
  std::optional<Summary> after = try_export(trials, folded, in_place);
  if (!after) return std::nullopt;

  const std::size_t more = computed.size() - 1;
  report::Advice advice{
      .kind = report::Advice::Kind::fold_constants,
      .change =
          text("{}: fold it{}, by {}", describe_computed(judged, computed[0]),
               more == 0 ? "" : " and " + report::counted(more, "more constant result"), route.how),
      .caveat = describe_growth(program, judged.proofs, route.works) + route.assumption};
  for (const auto& [method, owner] : computed) {
    advice.tensors.push_back(owner->name);
    advice.tensor_methods.push_back(program.methods[method].name);
  }
  return TriedExport{std::move(advice), *std::move(after)};
}

/// Neither kind of folding takes a graph with gradients, which the exporter marks with a method.
bool is_for_training(const Program& program) {
  return std::ranges::any_of(program.methods, [](const Method& method) {
    return method.name.starts_with("__et_training_");
  });
}

}  // namespace

std::vector<TriedExport> try_folding(advice::Trials& trials, const JudgedProgram& judged,
                                     InPlaceResults in_place) {
  if (is_for_training(judged.program)) return {};
  const std::vector<FoldRoute> routes = list_routes(judged);
  std::vector<TriedExport> tried;
  // The one that saves most goes first, since there may be work left for only one trial.
  for (std::size_t i = routes.size(); i-- > 0;) {
    std::optional<TriedExport> milder = try_route(trials, judged, routes[i], in_place);
    if (!milder) continue;
    // Larger weights are not worth a saving of 1%, nor any once the plan fits.
    const Bytes bytes = planned_bytes(milder->after);
    std::erase_if(tried, [&](const TriedExport& fuller) {
      return trials.fits(milder->after) || bytes - planned_bytes(fuller.after) <= bytes / 100;
    });
    tried.insert(tried.begin(), *std::move(milder));
  }
  return tried;
}

}  // namespace arenaplan::executorch
