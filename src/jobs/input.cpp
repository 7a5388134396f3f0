#include "jobs/input.h"

#include "core/try.h"

namespace arenaplan::jobs {

Result<Input> open_input(const std::string& path) {
  const auto opened = std::chrono::steady_clock::now();
  ARENAPLAN_ASSIGN(std::string content, read_file(path));
  const FileKind kind = kind_of(content);
  return Input{path, std::move(content), kind, opened};
}

Error unusable(const Input& input) {
  const bool is_model = input.kind == FileKind::pte || input.kind == FileKind::onnx;
  return make_error(is_model ? ErrorCode::unsupported : ErrorCode::invalid_argument,
                    "{}: this is {}; the input must be a graph (JSON), a buffer table (CSV) or a "
                    "TensorFlow Lite model (\"TFL3\" at byte 4)",
                    printable(input.path), describe(input.kind));
}

}  // namespace arenaplan::jobs
