#pragma once

// Watches and breaks this thread's `operator new`. Link allocation_faults.

#include <cstddef>

namespace arenaplan::test {

/// How many times this thread has called `operator new`.
std::size_t allocations_so_far();

/// How many blocks `operator new` has given, on any thread, that have not been deleted.
std::ptrdiff_t live_allocations();

#if defined(__cpp_exceptions)
/// While it lives, this thread's allocation number `index`, counted from 0, throws std::bad_alloc.
class FailingAllocation {
 public:
  explicit FailingAllocation(std::size_t index);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  bool happened() const { return allocations_so_far() > failing_; }

 private:
  std::size_t failing_;
};
#endif

}  // namespace arenaplan::test
