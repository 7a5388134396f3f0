// Last in its library, so the linker takes it only while rewrite/ defines neither function.

#include "engines/tflite_micro/rewrite/rewrite.h"

namespace arenaplan::tflite_micro {

Result<std::optional<Rewritten>> rewrite(std::string_view, const Program&, const Placed&, double,
                                         const PlanOptions&) {
  return std::optional<Rewritten>();
}

Bytes estimate_rewrite(std::string_view, const Program&, double) { return max_bytes; }

}  // namespace arenaplan::tflite_micro
