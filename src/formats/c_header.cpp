#include "arenaplan/formats/c_header.h"

#include <algorithm>
#include <unordered_map>

#include "core/text.h"
#include "formats/c_names.h"
#include "formats/c_tokens.h"
#include "formats/encoding.h"
#include "formats/model_header.h"
#include "formats/table_plan.h"

namespace arenaplan {

/// core/plan_table.h, as arenaplan_embed() gives it.
std::string_view plan_table_source();

namespace {

constexpr Bytes model_alignment = 16;
constexpr std::string_view banner = "/* A memory plan, written by arenaplan";
constexpr std::size_t longest_preface = 1 << 16;
constexpr std::size_t longest_c99_string = 4095;

/// ESP-IDF says which chip a build is for only in this file.
constexpr std::string_view name_the_chip =
    "#if defined(ESP_PLATFORM) && defined(__has_include)\n#if __has_include(\"sdkconfig.h\")\n"
    "#include \"sdkconfig.h\"\n#endif\n#endif\n\n";

/// The guarded part of core/plan_table.h, which a written header repeats to need nothing else.
std::string_view plan_table_declarations() {
  const std::string_view guarded = plan_table_source().substr(plan_table_source().find("#ifndef"));
  return guarded.substr(0, guarded.find('\0'));
}

std::uint32_t fnv1a(std::string_view bytes) {
  std::uint32_t hash = 2166136261;
  for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619;
  return hash;
}

std::int64_t arena_or_none(const std::optional<Placement>& placement) {
  return placement ? std::int64_t{placement->arena} : -1;
}

std::string wanted_stem(const Method& method) { return identifier(method.name, "METHOD"); }

std::string wanted_stem(const std::string& method, const TensorSpec& tensor) {
  return text("{}_{}", method, identifier(tensor.name, "TENSOR"));
}

class HeaderWriter {
 public:
  explicit HeaderWriter(std::string_view prefix)
      : macro_prefix_(macro_prefix(prefix)), data_prefix_(lower_case(macro_prefix_)) {}

  std::string write(const Graph& graph, const Plan& plan) {
    const std::string arenas = add_arenas(plan.arenas);
    for (const Method& method : graph.methods) stems_.reserve(wanted_stem(method));
    std::string method_rows;
    for (std::size_t i = 0; i < graph.methods.size(); ++i) {
      method_rows += add_method(i, graph.methods[i], plan.methods[i]);
    }
    const std::string methods = add_array("arenaplan_table_method", "methods", method_rows);
    data_ += "#if defined(__GNUC__)\n__attribute__((unused))\n#endif\n";
    data_ += text("static const arenaplan_table {}_table = {{{}, {}, {}, {}}};\n", data_prefix_,
                  plan.arenas.size(), arenas, graph.methods.size(), methods);
    data_ += planner_;
    data_ += self_test_;

    // With the content in the guard, a second plan under one prefix is an error and not ignored.
    const std::string guard = text("{}_H_{:08X}", macro_prefix_, fnv1a(macros_ + data_));
    return text(
        "{5}{4}. Sizes and offsets are in bytes.\n"
        "   It holds only while each stream runs its ops in the table's order. Do not edit. */\n\n"
        "#ifndef {0}\n#define {0}\n\n{1}\n{2}\n{3}\n#endif\n",
        guard, macros_, plan_table_declarations(), data_, verdict_, banner);
  }

  std::string write(const SharedHeader& shared) {
    macros_ += "/* The one arena to declare. */\n";
    for (const char* const name : {"TENSOR_ARENA_BYTES", "TENSOR_ARENA_ALIGNMENT", "TARGET_BITS"}) {
      macros_ +=
          text("#define {0}_{1} {2}_{1}\n", macro_prefix_, name, macro_prefix(shared.first_prefix));
    }
    macros_ += '\n';
    add_resolver(shared.resolver);
    return text(
        "{0}, for models that share one arena. Do not edit. */\n\n"
        "#ifndef {1}_H_{2:08X}\n#define {1}_H_{2:08X}\n\n{3}{4}#endif\n",
        banner, macro_prefix_, fnv1a(macros_ + shared.headers), macros_, shared.headers);
  }

  /// The sentences hold names from the user's file, so they are strings and not comments.
  void add_verdict(const HeaderExtras& extras) {
    if (!extras.unproved.empty()) {
      verdict_ =
          ". It is NOT proved safe: what UNPROVED below\n   names is left as it was in the input";
    } else if (!extras.assumed.empty()) {
      verdict_ += ", on what is ASSUMED\n   below";
    }
    define_sentences("UNPROVED", extras.unproved);
    define_sentences("ASSUMED", extras.assumed);
  }

  /// Comes before write(), so that these names are the ones that no tensor can take.
  void add_model(const ModelHeader& model) {
    if (model.is_rewritten) {
      macros_ +=
          "/* This is the plan of the rewritten model, and does not hold for the original. */\n\n";
    }
    if (!model.foreign_macros.empty() || !model.chip_arenas.empty()) macros_ += name_the_chip;
    for (const auto& [macro, library] : model.foreign_macros) {
      macros_ += text(
          "#ifdef {0}\n#error \"this model was planned for the {1} kernels, and is unsafe on "
          "{2}; plan it again with the --target of this chip\"\n#endif\n\n",
          macro, model.kernels, library);
    }
    const std::string stem = stems_.take("TENSOR_ARENA");
    if (model.memories) {
      add_memories(*model.memories);
    } else {
      macros_ += "/* The arena to declare. ARENA_0 below is only its head. */\n";
      define(stem, "BYTES", model.arena_bytes);
      add_chip_arenas(stem, model.chip_arenas);
    }
    define(stem, "ALIGNMENT", model_alignment);
    define(stems_.take("TARGET"), "BITS", model.target_bits);
    if (model.resource_variables > 0) {
      macros_ +=
          "/* For tflite::MicroResourceVariables::Create. The arena has room for no more. */\n";
      define(stems_.take("RESOURCE_VARIABLE"), "COUNT", model.resource_variables);
    }
    if (!model.model.empty()) embed(model.model);
    self_test_ = with_prefixes(model.conversions) + with_prefixes(model.self_test);
    macros_ += '\n';
    add_resolver(model.resolver);
  }

 private:
  void add_memories(const MemoriesHeader& memories) {
    macros_ += "/* The two arenas to declare. ARENA_1 below is only the head of the slow one. */\n";
    define(stems_.take("FAST_ARENA"), "BYTES", memories.fast_bytes);
    define(stems_.take("SLOW_ARENA"), "BYTES", memories.slow_bytes);
    planner_ = with_prefixes(memories.planner);
  }

  void add_chip_arenas(const std::string& stem, std::span<const ChipArena> chips) {
    std::string choice;
    for (const ChipArena& chip : chips) {
      const std::string own = stems_.take(text("{}_{}", stem, identifier(chip.name, "CHIP")));
      define(own, "BYTES", chip.bytes);
      choice += text("#{0} {1}\n#undef {2}_{3}_BYTES\n#define {2}_{3}_BYTES {2}_{4}_BYTES\n",
                     choice.empty() ? "if" : "elif", chip.condition, macro_prefix_, stem, own);
    }
    if (!choice.empty()) macros_ += choice + "#endif\n";
  }

  void define_sentences(std::string_view kind, std::span<const std::string> sentences) {
    for (std::size_t i = 0; i < sentences.size(); ++i) {
      macros_ += text("#define {}_{}_TEXT {}\n", macro_prefix_, stems_.take(text("{}_{}", kind, i)),
                      string_literal(sentences[i]));
    }
    if (!sentences.empty()) macros_ += '\n';
  }

  /// A macro, since C has no templates and the header includes none of the runtime's.
  void add_resolver(const ResolverCalls& calls) {
    macros_ += text(
        "/* For C++: tflite::MicroMutableOpResolver<{0}_OP_COUNT> resolver;\n"
        "   {0}_ADD_OPS(resolver) is kTfLiteOk once it has registered the operators. */\n",
        macro_prefix_);
    define("OP", "COUNT", std::ssize(calls.methods) + std::ssize(calls.own_kernels));
    macros_ += text("#define {}_ADD_OPS(resolver) ( \\\n", macro_prefix_);
    for (const std::string& method : calls.methods) {
      macros_ += text("  (resolver).{}() != kTfLiteOk ? kTfLiteError : \\\n", method);
    }
    macros_ += "  kTfLiteOk)\n\n";
    if (calls.own_kernels.empty()) return;
    macros_ += "/* The count leaves room for these, whose kernels you must register. */\n";
    define_sentences("OWN_OP", std::vector(calls.own_kernels.begin(), calls.own_kernels.end()));
  }

  std::string with_prefixes(std::string_view code) const {
    std::string named;
    for (const char c : code) {
      named += c == '@' ? data_prefix_ : c == '$' ? macro_prefix_ : std::string(1, c);
    }
    return named;
  }

  void embed(std::string_view file) {
    define(stems_.take("MODEL"), "BYTES", std::ssize(file));
    data_ += text(
        "#if defined(__GNUC__)\n__attribute__((aligned({0}), unused))\n"
        "#elif defined(__cplusplus)\nalignas({0})\n#else\n_Alignas({0})\n#endif\n",
        model_alignment);
    add_array("unsigned char", "model",
              list_rows(std::vector<unsigned char>(file.begin(), file.end())));
  }

  std::string add_arenas(const std::vector<Arena>& arenas) {
    define("ARENA", "COUNT", std::ssize(arenas));
    std::string rows;
    for (const Arena& arena : arenas) {
      const std::string stem = stems_.take(text("ARENA_{}", &arena - arenas.data()));
      define(stem, "BYTES", arena.bytes);
      define(stem, "ALIGNMENT", arena.alignment);
      if (arena.role != ArenaRole::mixed)
        define(stem, "STATE", arena.role == ArenaRole::state ? 1 : 0);
      rows += text("  {{{}, {}, {}, {}}},\n", literal(arena.device.type), arena.device.index,
                   arena.bytes, arena.alignment);
    }
    return add_array("arenaplan_table_arena", "arenas", rows);
  }

  /// Returns the method's own row.
  std::string add_method(std::size_t index, const Method& method, const MethodPlan& plan) {
    const std::string stem = stems_.take(wanted_stem(method));
    for (const TensorSpec& tensor : method.tensors) stems_.reserve(wanted_stem(stem, tensor));
    macros_ += '\n';
    define(stem, "INDEX", static_cast<std::int64_t>(index));

    std::string tensor_rows;
    for (TensorId id = 0; id < method.tensors.size(); ++id) {
      define_tensor(stem, id, method.tensors[id], plan.tensors[id]);
      tensor_rows += tensor_row(method.tensors[id], plan.tensors[id]);
    }
    std::string op_rows;
    for (OpId id = 0; id < method.ops.size(); ++id) {
      const Op& op = method.ops[id];
      const std::string op_name = literal(op.name);
      op_rows += text("  {{{}, {}, {}, {}, {}}},\n", op_name, literal(op.stream),
                      arena_or_none(plan.scratch[id]),
                      plan.scratch[id].value_or(Placement()).offset, op.scratch_bytes);
    }
    const auto tensors =
        add_array("arenaplan_table_tensor", text("tensors_{}", index), tensor_rows);
    const auto ops = add_array("arenaplan_table_op", text("ops_{}", index), op_rows);
    const auto order = add_array("uint32_t", text("order_{}", index), list_rows(plan.order));
    return text("  {{{}, {}, {}, {}, {}, {}}},\n", literal(method.name), method.tensors.size(),
                tensors, method.ops.size(), ops, order);
  }

  void define_tensor(const std::string& method, TensorId id, const TensorSpec& tensor,
                     const std::optional<Placement>& placement) {
    const std::string stem = stems_.take(wanted_stem(method, tensor));
    define(stem, "INDEX", id);
    define(stem, "BYTES", tensor.bytes);
    if (!placement) return;
    define(stem, "ARENA", placement->arena);
    define(stem, "OFFSET", placement->offset);
  }

  std::string tensor_row(const TensorSpec& tensor, const std::optional<Placement>& placement) {
    const DType dtype = tensor.dtype.value_or(DType{DType::Kind::signed_integer, 0});
    const std::string shape = shared_array("int64_t", "shape", list_rows(tensor.shape));
    return text("  {{{}, {}, {}, {}, {}, {}, {}, {}, {}}},\n", literal(tensor.name),
                arena_or_none(placement), placement.value_or(Placement()).offset, tensor.bytes,
                tensor.role == Role::state ? 1 : 0, static_cast<int>(dtype.kind),
                static_cast<int>(dtype.bits), tensor.shape.size(), shape);
  }

  template <class Value>
  static std::string list_rows(const std::vector<Value>& values) {
    constexpr std::size_t in_a_row = 12;
    std::string rows;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool ends_row = (i + 1) % in_a_row == 0 || i + 1 == values.size();
      rows += text("{}{},{}", i % in_a_row == 0 ? "  " : " ", values[i], ends_row ? "\n" : "");
    }
    return rows;
  }

  std::string literal(std::string_view name) {
    if (name.size() <= longest_c99_string) return string_literal(name);
    std::vector<std::string> characters;
    for (const char c : name) characters.push_back(character_literal(c));
    characters.emplace_back("0");
    return shared_array("char", "name", list_rows(characters));
  }

  /// Returns a pointer to it, which is null if there are no rows: C has no empty arrays.
  std::string add_array(std::string_view type, std::string_view name, const std::string& rows) {
    if (rows.empty()) return "0";
    data_ += text("static const {} {}_{}[] = {{\n{}}};\n\n", type, data_prefix_, name, rows);
    return text("{}_{}", data_prefix_, name);
  }

  /// The same, but equal arrays are written once.
  std::string shared_array(std::string_view type, std::string_view kind, const std::string& rows) {
    std::string& pointer = shared_arrays_[rows];
    if (pointer.empty())
      pointer = add_array(type, text("{}_{}", kind, shared_arrays_.size()), rows);
    return pointer;
  }

  /// Every suffix is one word, so distinct stems give distinct macros.
  void define(std::string_view stem, std::string_view suffix, std::int64_t value) {
    macros_ += text("#define {}_{}_{} {}\n", macro_prefix_, stem, suffix, value);
  }

  std::string macro_prefix_;
  std::string data_prefix_;
  std::string verdict_ = " and proved safe";
  std::string macros_;
  std::string data_;
  std::string planner_;
  std::string self_test_;
  Stems stems_;
  std::unordered_map<std::string, std::string> shared_arrays_;
};

}  // namespace

std::string write_c_header(const CheckedPlan& checked, std::string_view prefix) {
  return HeaderWriter(prefix).write(checked.graph(), checked.plan());
}

std::string write_c_header(const CheckedPlan& checked, std::string_view prefix,
                           const HeaderExtras& extras) {
  HeaderWriter writer(prefix);
  writer.add_verdict(extras);
  if (extras.model) writer.add_model(*extras.model);
  return writer.write(checked.graph(), checked.plan());
}

std::string write_shared_header(std::string_view prefix, const SharedHeader& shared) {
  return HeaderWriter(prefix).write(shared);
}

bool is_plan_header(std::string_view content) {
  const std::size_t start = content.substr(0, longest_preface).find(banner);
  if (start == std::string_view::npos) return false;
  std::string storage;
  const Result<std::string_view> before = decode_text(content.substr(0, start), storage);
  return before && CTokens(*before).next().text.empty();
}

std::string write_c_header(const CheckedPacking& checked, std::string_view prefix) {
  const Problem& problem = checked.problem();
  Graph graph;
  Plan plan{.arenas = arenas_of(checked)};
  auto& tensors = graph.methods.emplace_back().tensors;
  auto& placements = plan.methods.emplace_back().tensors;
  tensors.reserve(problem.buffers.size());
  for (BufferId id = 0; id < problem.buffers.size(); ++id) {
    tensors.push_back({.name = problem.name(id), .bytes = problem.buffers[id].size});
    placements.emplace_back(Placement{checked.arenas()[id], checked.offsets()[id]});
  }
  return HeaderWriter(prefix).write(graph, plan);
}

}  // namespace arenaplan
