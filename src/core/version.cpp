#include "arenaplan/core/version.h"

namespace arenaplan {

const char* version() { return ARENAPLAN_VERSION; }

}  // namespace arenaplan
