#pragma once

#include <chrono>

#include "bindings/common.h"
#include "bindings/gil.h"

namespace arenaplan::python {

/// Lets Python's signal handlers run during work that has released the GIL. It is made, polled and
/// destroyed on one thread.
class Interrupt {
 public:
  /// Needs the GIL.
  Interrupt() {
    const nb::module_ threading = nb::module_::import_("threading");
    handles_signals_ =
        threading.attr("main_thread")().attr("ident").equal(threading.attr("get_ident")());
  }

  /// Whether a handler has raised. Called without the GIL, which it takes only now and then: that
  /// can mean a wait of a whole switch interval.
  bool poll() {
    if (raised_ || !handles_signals_ || Clock::now() < next_look_) return raised_;
    const nb::gil_scoped_acquire acquired;
    raised_ = PyErr_CheckSignals() != 0;
    next_look_ = Clock::now() + period;
    return raised_;
  }

  /// Needs the GIL. Passes on what the handler raised, which waits in this thread's state.
  void rethrow() const {
    if (raised_) throw nb::python_error();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds period{50};

  bool handles_signals_ = false;
  bool raised_ = false;
  Clock::time_point next_look_ = Clock::now() + period;
};

/// Runs `work(options)`, which gives a Result, without the GIL. A handler that raises stops it.
template <class Work>
auto interruptibly(PlanOptions options, const Work& work) {
  Interrupt interrupt;
  options.effort.should_stop = [&interrupt] { return interrupt.poll(); };
  auto result = [&] {
    const GilReleased released;
    return work(options);
  }();
  interrupt.rethrow();
  return unwrap(std::move(result));
}

}  // namespace arenaplan::python
