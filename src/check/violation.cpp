#include "arenaplan/check/violation.h"

namespace arenaplan {

std::string_view to_string(Violation::Kind kind) {
  switch (kind) {
    case Violation::Kind::overlap:
      return "overlap";
    case Violation::Kind::misaligned:
      return "misaligned";
    case Violation::Kind::outside_arena:
      return "outside_arena";
    case Violation::Kind::wrong_device:
      return "wrong_device";
    case Violation::Kind::alias_off_owner:
      return "alias_off_owner";
    case Violation::Kind::moved_pin:
      return "moved_pin";
    case Violation::Kind::moved_state:
      return "moved_state";
    case Violation::Kind::unsafe_reuse:
      return "unsafe_reuse";
    case Violation::Kind::unordered_write:
      return "unordered_write";
    case Violation::Kind::broken_order:
      return "broken_order";
    case Violation::Kind::missing_tensor:
      return "missing_tensor";
    case Violation::Kind::early_release:
      return "early_release";
    case Violation::Kind::missing_release:
      return "missing_release";
    case Violation::Kind::double_release:
      return "double_release";
    case Violation::Kind::wrong_consumer:
      return "wrong_consumer";
  }
  return "unknown";
}

}  // namespace arenaplan
