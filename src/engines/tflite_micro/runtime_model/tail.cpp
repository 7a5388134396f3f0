#include "engines/tflite_micro/runtime_model/tail.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/text.h"
#include "engines/tflite_micro/kernels/kernel_set.h"
#include "engines/tflite_micro/kernels/kernel_table.h"
#include "engines/tflite_micro/kernels/persistent.h"
#include "engines/tflite_micro/runtime_model/overruns.h"

namespace arenaplan::tflite_micro {
namespace {

// The allocator is the recording one, which PyPI's runtime uses. The plain one is smaller.
// A chip's host build has that, and firmware is left room for either.
constexpr StructSize allocator_size{52 + 44 + 124, 104 + 72 + 272, 72 + 72 + 72};
constexpr StructSize options_allocator_size{8, 16};
constexpr StructSize subgraph_size{8, 24, 16};
constexpr StructSize node_size{32, 64};
constexpr StructSize resource_table_size{12, 16};
constexpr StructSize resource_size{20, 40};
constexpr StructSize description_size{40, 64};
constexpr StructSize quantization_size{12, 24};
// These last only until the head is planned.
constexpr StructSize request_size{12, 16};
constexpr Bytes spare_requests = 12;
constexpr StructSize lifetime_size{24, 32};
constexpr Bytes planner_bytes_per_block = 40;

Bytes scratch_count(const Model& model, const Operator& op, const Target& target) {
  const Result<std::vector<Bytes>> requests = scratch_requests(model, op, target);
  return requests ? std::ssize(*requests) : 0;
}

/// One end of the arena, as a distance from an aligned address.
struct Stack {
  Bytes used = 0;
  TailCauses causes;
  Bytes TailCauses::* cause = &TailCauses::operators;  ///< Of what is taken next.

  Stack& as(Bytes TailCauses::* next) {
    cause = next;
    return *this;
  }
  void take(Bytes bytes, Bytes alignment = arena_alignment) {
    causes.*std::exchange(cause, &TailCauses::operators) += bytes;
    used = align_up(used + bytes, alignment);
  }
};

/// A resource variable's container and name.
using Resource = std::pair<std::string_view, std::string_view>;

Resource resource_of(const Operator& handle) {
  return {handle.options.resource_container, handle.options.resource};
}

/// Goes through the runtime's start-up. Lasting data fills the arena from the top, and meanwhile
/// temporaries lie at the bottom, where the head will be.
class StartUp {
 public:
  /// `offsets` tells which variables are in the head, and may be empty.
  StartUp(const Model& model, const Target& target, const std::vector<const Operator*>& operators,
          const std::vector<std::optional<Bytes>>& offsets = {})
      : model_(model), target_(target), pointer_(pointer_size.on(target)) {
    for (const Operator* const op : operators) {
      kernels_.emplace_back(op, kernel_data(model, *op, target));
      if (op->code == Opcode::var_handle && !op->outputs.empty()) {
        resources_[op->outputs[0]] = resource_of(*op);
      }
    }
    take_tables();
    for (const auto& [op, data] : kernels_) tail_.take(data.options, data.options_alignment);
    for (const auto& [op, data] : kernels_) {
      if (data.state > 0) tail_.take(data.state);
    }
    for (const auto& [op, data] : kernels_) prepare(*op, data);
    plan_head(offsets);
    describe_all(model.subgraphs[0].inputs);
    describe_all(model.subgraphs[0].outputs);
  }

  ArenaSize with_head(Bytes head) const {
    return {head, tail_.used, align_up(std::max(head + tail_.used, peak_), arena_alignment)};
  }

  const TailCauses& causes() const { return tail_.causes; }

 private:
  void take_tables() {
    tail_.as(&TailCauses::allocator).take(allocator_size.on(target_), pointer_);
    std::set<Resource> names;
    for (const auto& [handle, name] : resources_) names.insert(name);
    if (!names.empty()) {
      tail_.as(&TailCauses::variables).take(resource_table_size.on(target_));
      tail_.as(&TailCauses::variables).take(resource_size.on(target_) * std::ssize(names));
    }
    tail_.take(options_allocator_size.on(target_) +
                   subgraph_size.on(target_) * std::ssize(model_.subgraphs) +
                   node_size.on(target_) * std::ssize(kernels_),
               pointer_);
    tail_.as(&TailCauses::tensors)
        .take(tensor_record_size.on(target_) * std::ssize(model_.tensors), pointer_);
  }

  Bytes request_bytes() const { return request_size.on(target_) * (requests_ + spare_requests); }

  void prepare(const Operator& op, const KernelData& data) {
    if (data.arrays > 0) tail_.as(&TailCauses::arrays).take(data.arrays);
    if (op.code == Opcode::assign_variable) take_resource(op);
    Bytes temporaries = request_bytes();
    for (const TensorId id : tensors_looked_up(op, target_)) {
      temporaries = align_up(temporaries, pointer_) + description_size.on(target_);
      if (const Bytes channels = model_.tensors[id].quantization.channels; channels > 0) {
        temporaries += quantization_size.on(target_) + int_array_bytes(channels);
      }
    }
    peak_ = std::max(peak_, temporaries + tail_.used);
    requests_ += scratch_count(model_, op, target_);
  }

  /// The first assignment to a resource variable gives it its size.
  void take_resource(const Operator& op) {
    if (op.inputs.size() < 2 || op.inputs[1] == absent) return;
    const auto resource = resources_.find(op.inputs[0]);
    if (resource == resources_.end() || assigned_.insert(resource->second).second) {
      tail_.as(&TailCauses::variables).take(model_.tensors[op.inputs[1]].bytes());
    }
  }

  void plan_head(const std::vector<std::optional<Bytes>>& offsets) {
    if (requests_ > 0) tail_.take(pointer_ * requests_, pointer_);
    Bytes blocks = requests_;
    for (TensorId id = 0; id < model_.tensors.size(); ++id) {
      const ModelTensor& tensor = model_.tensors[id];
      const bool is_variable = tensor.storage == Storage::variable;
      if (is_variable && !(id < offsets.size() && offsets[id])) {
        tail_.as(&TailCauses::variables).take(tensor.bytes());
      } else if (is_variable || (tensor.storage == Storage::head && tensor.bytes() > 0)) {
        ++blocks;
      }
    }
    const Bytes lists = request_bytes() + pointer_ * std::ssize(model_.subgraphs) +
                        lifetime_size.on(target_) * (std::ssize(model_.tensors) + requests_);
    peak_ = std::max(peak_, align_up(lists, arena_alignment) + planner_bytes_per_block * blocks +
                                align_up(tail_.used, arena_alignment));
  }

  void describe_all(const std::vector<TensorId>& ids) {
    tail_.as(&TailCauses::ports).take(pointer_ * std::ssize(ids));
    for (const TensorId id : ids) {
      tail_.as(&TailCauses::ports).take(description_size.on(target_), pointer_);
      if (const Bytes channels = model_.tensors[id].quantization.channels; channels > 0) {
        tail_.as(&TailCauses::ports)
            .take(quantization_size.on(target_) + int_array_bytes(channels), 4);
      }
    }
  }

  const Model& model_;
  const Target& target_;
  Bytes pointer_;
  std::vector<std::pair<const Operator*, KernelData>> kernels_;
  std::map<TensorId, Resource> resources_;  ///< By handle.
  std::set<Resource> assigned_;
  Stack tail_;
  Bytes requests_ = 0;
  Bytes peak_ = 0;
};

std::vector<const Operator*> in_file_order(const Model& model) {
  std::vector<const Operator*> operators;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Operator& op : subgraph.operators) operators.push_back(&op);
  }
  return operators;
}

/// As a file with that order of steps lists them. The padding in the tail depends on it.
std::vector<const Operator*> in_order(const Program& program, const std::vector<OpId>& order) {
  std::vector<const Operator*> operators = in_file_order(program.model);
  std::vector<std::size_t> next = {0};  // By subgraph.
  for (const Subgraph& subgraph : program.model.subgraphs) {
    next.push_back(next.back() + subgraph.operators.size());
  }
  for (const OpId step : order) {
    if (const std::optional<OperatorPlace>& place = program.schedule.steps[step].place) {
      operators[next[place->subgraph]++] = &program.operator_at(*place);
    }
  }
  return operators;
}

std::string joined(const std::set<std::string>& names) {
  std::string all;
  for (const std::string& name : names) all += (all.empty() ? "" : ", ") + name;
  return all;
}

}  // namespace

Bytes tail_of_operator(const Model& model, const Operator& op, const Target& target) {
  const KernelData data = kernel_data(model, op, target);
  return node_size.on(target) + data.options + align_up(data.state, arena_alignment) +
         align_up(data.arrays, arena_alignment) +
         pointer_size.on(target) * scratch_count(model, op, target);
}

Bytes tail_per_tensor(const Target& target) { return tensor_record_size.on(target); }

Bytes tail_bytes(const Model& model, const Target& target) {
  return StartUp(model, target, in_file_order(model)).with_head(0).tail;
}

Bytes arena_total(const Program& program, Bytes head_bytes) {
  return StartUp(program.model, program.target, in_file_order(program.model))
      .with_head(head_bytes)
      .total;
}

ArenaSize arena_size(const Program& program, const Layout& layout) {
  // Room for an overrun keeps it off the tail.
  ArenaSize size =
      StartUp(program.model, program.target, in_order(program, layout.order), layout.offsets)
          .with_head(written_end(program, layout));
  size.head = layout.head_bytes;
  return size;
}

TailCauses tail_causes(const Program& program, const std::vector<std::optional<Bytes>>& offsets) {
  return StartUp(program.model, program.target, in_file_order(program.model), offsets).causes();
}

std::int64_t count_resource_variables(const Model& model) {
  std::set<Resource> resources;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Operator& op : subgraph.operators) {
      if (op.code == Opcode::var_handle) resources.insert(resource_of(op));
    }
  }
  return std::ssize(resources);
}

Bytes allocator_bytes(const Target& target) { return allocator_size.on(target); }

bool head_is_exact(const Program& program) {
  const Target& target = program.target;
  const KernelSet& set = kernel_set(target.kernels);
  const bool depends_on_core = set.sizes().scratch_varies(target.bits);
  return !program.model.has_compressed_weights &&
         std::ranges::all_of(in_file_order(program.model), [&](const Operator* op) {
           return set.runs(*op) &&
                  !(depends_on_core && scratch_count(program.model, *op, target) > 0);
         });
}

std::vector<std::string> what_is_estimated(const Program& program) {
  const Target& target = program.target;
  std::vector<std::string> sentences;
  const KernelSet& set = kernel_set(target.kernels);
  if (const std::string_view own = set.sizes().estimated(target.bits); !own.empty())
    sentences.emplace_back(own);

  std::set<std::string> left_out;
  std::set<std::string> inexact;
  for (const Operator* const op : in_file_order(program.model)) {
    const bool is_known = set.runs(*op);
    if (is_known && kernel_data(program.model, *op, target).is_exact) continue;
    (is_known ? inexact : left_out)
        .insert(op->code == Opcode::custom ? quoted_name(op->custom_name) : opcode_name(op->code));
  }
  if (!inexact.empty()) {
    sentences.push_back(text("what {} keeps in the tail", joined(inexact)));
  }
  if (program.model.has_compressed_weights) left_out.insert("decompressing the weights");
  if (!left_out.empty()) {
    sentences.push_back(
        text("the sizes leave out any scratch and data that {} asks for", joined(left_out)));
  }
  return sentences;
}

}  // namespace arenaplan::tflite_micro
