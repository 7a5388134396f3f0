#include "engines/tflite_micro/wire.h"

#include "arenaplan/engines/tflite_micro/check_model.h"
#include "core/text.h"

namespace arenaplan::tflite_micro {
namespace {

constexpr std::uint32_t schema_version = 3;
constexpr std::uint32_t max_table_depth = 8;
constexpr std::size_t max_tables = 4'000'000;

}  // namespace

bool is_model(std::string_view file) {
  return file.size() >= 8 && file.substr(4, 4) == wire::RootIdentifier();
}

Result<VerifiedFile> VerifiedFile::open(std::string_view file) {
  if (!is_model(file)) return invalid("not a .tflite model: bytes 4 to 7 are not 'TFL3'");
  if (file.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return make_error(ErrorCode::unsupported, "the model is past the limit of 2 GiB");
  }
  VerifiedFile result;
  result.file_ = file;
  if (reinterpret_cast<std::uintptr_t>(file.data()) % alignof(std::uint64_t) != 0) {
    result.copy_.assign(file.begin(), file.end());
  }
  // A reference takes four bytes, so only lists that are shared over and over can reach this limit.
  const auto tables = static_cast<std::uint32_t>(std::min(file.size() / 4, max_tables));
  flatbuffers::Verifier verifier(result.start(), file.size(), max_table_depth, tables);
  if (!wire::VerifyRootBuffer(verifier)) {
    return invalid("the model is truncated or damaged: its tables do not fit in its {} bytes",
                   with_commas(static_cast<Bytes>(file.size())));
  }
  if (const std::uint32_t version = result.root().version(); version != schema_version) {
    return make_error(ErrorCode::unsupported,
                      "the model has format version {}, and only version {} can be read", version,
                      schema_version);
  }
  return result;
}

Error no_such(std::string_view what, std::int64_t index, std::size_t size) {
  return invalid("{} {} does not exist: there are {}", what, index, size);
}

}  // namespace arenaplan::tflite_micro
