#include "jobs/plan.h"

#include "capi/handles.h"
#include "jobs/check.h"
#include "jobs/save.h"

using namespace arenaplan;

namespace {

Result<PlanOptions> read_options(const arenaplan_plan_options* given) {
  PlanOptions options;
  if (given == nullptr) return options;
  if (given->capacity < 0) return invalid("the capacity is negative ({})", given->capacity);
  if (!(given->time_limit >= 0)) return invalid("the time limit is {}", given->time_limit);
  options.keep_order = given->keep_order != 0;
  options.effort.threads = given->threads;
  if (given->capacity > 0) options.capacity.each = given->capacity;
  if (given->time_limit > 0) options.effort.time_limit = given->time_limit;
  return options;
}

Result<jobs::ModelFlags> read_flags(const arenaplan_tflite_options* given) {
  jobs::ModelFlags flags;
  if (given == nullptr) return flags;
  if (given->struct_size != sizeof *given) {
    return invalid("struct_size is {}, and this library's arenaplan_tflite_options has {} bytes",
                   given->struct_size, sizeof *given);
  }
  if (given->kernels != nullptr) {
    ARENAPLAN_ASSIGN(flags.kernels, tflite_micro::parse_kernels(given->kernels));
  }
  if (given->max_extra_macs != nullptr) flags.max_extra_macs = *given->max_extra_macs;
  if (given->target_bits != 0) flags.target_bits = given->target_bits;
  flags.preserve_inputs = given->preserve_inputs != 0;
  flags.rewrite = given->rewrite != 0;
  flags.embed_model = given->embed_model != 0;
  return flags;
}

Result<arenaplan_plan> accept(Result<jobs::Outcome> outcome) {
  ARENAPLAN_ASSIGN(jobs::Outcome accepted, jobs::require_accepted(std::move(outcome)));
  arenaplan_plan plan{std::move(accepted), {}, {}};
  plan.summary = to_json(plan.outcome.summary);
  for (const ArenaSummary& arena : plan.outcome.summary.arenas) {
    plan.devices.push_back(to_string(arena.device));
  }
  return plan;
}

Result<const MethodPlan*> method_plan(const arenaplan_plan& plan, std::size_t method) {
  ARENAPLAN_ASSIGN(const CheckedPlan checked, capi::checked_plan(plan));
  if (method < checked.plan().methods.size()) return &checked.plan().methods[method];
  return make_error(ErrorCode::not_found, "there is no method {}", method);
}

}  // namespace

arenaplan_status arenaplan_plan_graph(const arenaplan_graph* graph,
                                      const arenaplan_plan_options* options, arenaplan_plan** out) {
  return capi::create(out, [&]() -> Result<arenaplan_plan> {
    ARENAPLAN_REQUIRE(graph);
    ARENAPLAN_ASSIGN(const PlanOptions read, read_options(options));
    return accept(jobs::plan_graph("graph", graph->graph, read));
  });
}

arenaplan_status arenaplan_plan_file(const char* path, const arenaplan_plan_options* options,
                                     arenaplan_plan** out) {
  return arenaplan_plan_tflite(path, options, nullptr, out);
}

arenaplan_status arenaplan_plan_tflite(const char* path, const arenaplan_plan_options* options,
                                       const arenaplan_tflite_options* tflite,
                                       arenaplan_plan** out) {
  return capi::create(out, [&]() -> Result<arenaplan_plan> {
    ARENAPLAN_REQUIRE(path);
    ARENAPLAN_ASSIGN(const jobs::ModelFlags flags, read_flags(tflite));
    ARENAPLAN_ASSIGN(const PlanOptions read, read_options(options));
    ARENAPLAN_ASSIGN(jobs::Input input, with_flags(jobs::open_input(path), flags));
    return accept(jobs::plan_input(std::move(input), read));
  });
}

arenaplan_status arenaplan_plan_check(const arenaplan_graph* graph, const char* json, size_t length,
                                      arenaplan_plan** out) {
  return capi::create(out, [&]() -> Result<arenaplan_plan> {
    ARENAPLAN_REQUIRE(graph, json);
    return accept(
        jobs::check_graph("graph", graph->graph, {"plan", {json, length}, FileKind::plan}));
  });
}

arenaplan_status arenaplan_plan_check_file(const char* input_path, const char* plan_path,
                                           arenaplan_plan** out) {
  return arenaplan_plan_check_tflite(input_path, plan_path, nullptr, out);
}

arenaplan_status arenaplan_plan_check_tflite(const char* input_path, const char* plan_path,
                                             const arenaplan_tflite_options* tflite,
                                             arenaplan_plan** out) {
  return capi::create(out, [&]() -> Result<arenaplan_plan> {
    ARENAPLAN_REQUIRE(input_path);
    ARENAPLAN_ASSIGN(const jobs::ModelFlags flags, read_flags(tflite));
    if (flags.rewrite || flags.embed_model)
      return invalid("checking neither rewrites nor embeds a model");
    ARENAPLAN_ASSIGN(const jobs::Input input, with_flags(jobs::open_input(input_path), flags));
    std::optional<jobs::Input> plan;
    if (plan_path != nullptr) {
      ARENAPLAN_ASSIGN(plan, jobs::open_input(plan_path));
    }
    return accept(jobs::check_input(input, plan));
  });
}

void arenaplan_plan_destroy(arenaplan_plan* plan) { delete plan; }

int arenaplan_plan_is_proved(const arenaplan_plan* plan) {
  return plan != nullptr && plan->outcome.summary.safe().value_or(false);
}

const char* arenaplan_plan_summary(const arenaplan_plan* plan) {
  return plan != nullptr ? plan->summary.c_str() : "";
}

size_t arenaplan_plan_arena_count(const arenaplan_plan* plan) {
  return plan != nullptr ? plan->devices.size() : 0;
}

arenaplan_status arenaplan_plan_arena(const arenaplan_plan* plan, size_t index,
                                      arenaplan_arena_info* out) {
  return capi::run([&]() -> Result<void> {
    ARENAPLAN_REQUIRE(plan, out);
    if (index >= plan->devices.size()) {
      return make_error(ErrorCode::not_found, "there is no arena {}", index);
    }
    const ArenaSummary& arena = plan->outcome.summary.arenas[index];
    *out = {plan->devices[index].c_str(), arena.bytes, arena.lower_bound.value_or(-1),
            arena.baseline_bytes.value_or(-1)};
    return {};
  });
}

int64_t arenaplan_plan_total_bytes(const arenaplan_plan* plan, size_t index) {
  if (index >= arenaplan_plan_arena_count(plan)) return -1;
  return plan->outcome.summary.arenas[index].total_bytes();
}

arenaplan_status arenaplan_plan_order(const arenaplan_plan* plan, size_t method,
                                      arenaplan_ids* out) {
  return capi::run([&]() -> Result<void> {
    ARENAPLAN_REQUIRE(plan, out);
    ARENAPLAN_ASSIGN(const MethodPlan* const planned, method_plan(*plan, method));
    *out = {planned->order.data(), planned->order.size()};
    return {};
  });
}

arenaplan_status arenaplan_plan_place(const arenaplan_plan* plan, size_t method, uint32_t tensor,
                                      size_t* arena, int64_t* offset) {
  return capi::run([&]() -> Result<void> {
    ARENAPLAN_REQUIRE(plan, arena, offset);
    ARENAPLAN_ASSIGN(const MethodPlan* const planned, method_plan(*plan, method));
    if (tensor >= planned->tensors.size() || !planned->tensors[tensor]) {
      return make_error(ErrorCode::not_found, "no tensor {} lies in an arena", tensor);
    }
    *arena = planned->tensors[tensor]->arena;
    *offset = planned->tensors[tensor]->offset;
    return {};
  });
}

arenaplan_status arenaplan_plan_save(const arenaplan_plan* plan, const char* path) {
  return capi::run([&]() -> Result<void> {
    ARENAPLAN_REQUIRE(plan, path);
    const std::string name = path;
    return jobs::save(plan->outcome, {&name, 1});
  });
}
