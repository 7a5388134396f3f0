#pragma once

// Letting go of the GIL and taking it, in ways that are safe while the interpreter ends.

#include <memory>

#include "bindings/common.h"

namespace arenaplan::python {

/// Like nb::gil_scoped_release, which aborts the process if a daemon thread leaves it during exit.
class GilReleased {
 public:
  GilReleased() : thread_(PyEval_SaveThread()) {}
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased();

 private:
  PyThreadState* thread_;
};

/// Runs `work`, which gives a Result, without the GIL, and unwraps that.
template <class Work>
auto blocking(const Work& work) {
  return unwrap([&] {
    const GilReleased released;
    return work();
  }());
}

/// Owns `object`, whose destructor may run Python code. The last copy may go on any thread: it
/// takes the GIL and sets a pending exception aside, or leaks once the interpreter is ending.
std::shared_ptr<const void> destroyed_under_gil(std::shared_ptr<const void> object);

/// Call once, on import.
void watch_for_interpreter_exit();

}  // namespace arenaplan::python
