#include "arenaplan/engines/tflite_micro/target.h"

#include "core/text.h"

namespace arenaplan::tflite_micro {

std::string_view to_string(Kernels kernels) {
  if (kernels == Kernels::cmsis_nn) return "cmsis-nn";
  return kernels == Kernels::reference ? "reference" : "any";
}

Result<Kernels> parse_kernels(std::string_view name) {
  for (const Kernels kernels : {Kernels::any, Kernels::cmsis_nn, Kernels::reference}) {
    if (name == to_string(kernels)) return kernels;
  }
  return invalid("{} is not a kernel library: use any, cmsis-nn or reference", quoted_name(name));
}

}  // namespace arenaplan::tflite_micro
