#pragma once

namespace arenaplan {

/// The library's version, as "major.minor.patch".
const char* version();

}  // namespace arenaplan
