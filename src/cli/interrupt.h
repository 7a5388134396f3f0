#pragma once

// Ctrl-C and SIGTERM: the first asks the search to stop, and the second ends the program.

namespace arenaplan::cli {

/// For the rest of the process. A signal that the parent chose to ignore stays ignored.
void catch_interrupts();

bool is_interrupted();

/// While one lives, a second signal only makes blocked calls fail. The program ends when it goes.
class DeferredExit {
 public:
  DeferredExit();
  DeferredExit(const DeferredExit&) = delete;
  DeferredExit& operator=(const DeferredExit&) = delete;
  ~DeferredExit();
};

}  // namespace arenaplan::cli
