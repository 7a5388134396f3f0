#include "engines/onnxruntime/abi.h"

#include "core/text.h"

namespace arenaplan::onnxruntime::abi {

Result<void> to_result(const OrtApi& api, OrtStatus* status, std::string_view attempt) {
  if (status == nullptr) return {};
  Error error = make_error(ErrorCode::unavailable, "ONNX Runtime could not {}: {}", attempt,
                           get_error_message(api, status));
  release_status(api, status);
  return error;
}

}  // namespace arenaplan::onnxruntime::abi
