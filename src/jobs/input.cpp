#include "jobs/input.h"

#include "core/try.h"

namespace arenaplan::jobs {

namespace {

/// One of the flags that are set, in words that suit the command, Python and C alike.
const char* any_set(const ModelFlags& flags) {
  constexpr auto any = tflite_micro::Kernels::any;
  if (flags.rewrite) return "a rewrite";
  if (flags.kernels.value_or(any) != any) return "a kernel library";
  if (flags.target_bits) return "the target's bits";
  if (flags.preserve_inputs) return "preserving the inputs";
  return flags.embed_model ? "embedding the model" : nullptr;
}

}  // namespace

Result<Input> with_flags(Result<Input> input, const ModelFlags& flags) {
  if (flags.max_extra_macs && !flags.rewrite) {
    return invalid("a limit on extra multiplies is given, but no rewrite is asked for");
  }
  if (flags.target_bits && flags.target_bits != 32 && flags.target_bits != 64) {
    return invalid("a target has 32 or 64 bits, not {}", *flags.target_bits);
  }
  if (!input) return input;
  if (const char* const flag = any_set(flags); flag != nullptr && input->kind != FileKind::tflite) {
    return invalid("{}: this is {}, and only a .tflite model has use for {}",
                   printable(input->path), describe(input->kind), flag);
  }
  input->flags = flags;
  return input;
}

Result<Input> open_input(const std::string& path) {
  const auto opened = std::chrono::steady_clock::now();
  ARENAPLAN_ASSIGN(std::string content, read_file(path));
  const FileKind kind = kind_of(content);
  return Input{path, std::move(content), kind, opened};
}

Error unusable(const Input& input) {
  const bool is_model = input.kind == FileKind::onnx;
  return make_error(
      is_model ? ErrorCode::unsupported : ErrorCode::invalid_argument,
      "{}: this is {}; the input must be a graph (JSON), a buffer table (CSV), a "
      "TensorFlow Lite model (\"TFL3\" at byte 4) or an ExecuTorch program (\"ET12\")",
      printable(input.path), describe(input.kind));
}

}  // namespace arenaplan::jobs
