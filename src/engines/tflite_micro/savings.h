#pragma once

#include <string_view>
#include <vector>

#include "arenaplan/engines/tflite_micro/plan_model.h"

namespace arenaplan::tflite_micro {

struct Saving {
  Kernels kernels{};
  bool rewrite = false;
  Bytes total_bytes = 0;
};

/// Roughly what the model would take with a kernel library or a rewrite that `given` does not ask
/// for. It is a small, fixed amount of work, and leaves out a model that is too large for that.
std::vector<Saving> estimate_savings(std::string_view file, const ModelOptions& given);

}  // namespace arenaplan::tflite_micro
