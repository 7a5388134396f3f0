#include "engines/tflite_micro/target_record.h"

#include <algorithm>
#include <array>

#include "engines/tflite_micro/front.h"

namespace arenaplan::tflite_micro {
namespace {

constexpr int record_version = 1;
/// By their number in a record.
constexpr std::array libraries = {Kernels::any, Kernels::cmsis_nn, Kernels::reference};

}  // namespace

std::string encode_target(const Target& target) {
  const auto library = std::ranges::find(libraries, target.kernels) - libraries.begin();
  return encode_words({record_version, library, target.bits, target.preserve_inputs ? 1 : 0});
}

std::optional<Target> decode_target(std::string_view record) {
  for (const Kernels kernels : libraries) {
    for (const int bits : {32, 64}) {
      for (const bool preserve_inputs : {false, true}) {
        const Target target = {kernels, bits, preserve_inputs};
        if (encode_target(target) == record) return target;
      }
    }
  }
  return std::nullopt;
}

}  // namespace arenaplan::tflite_micro
