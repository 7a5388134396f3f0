#include "support/allocation_faults.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <new>

namespace arenaplan::test {
namespace {

constexpr std::size_t never = std::numeric_limits<std::size_t>::max();
thread_local std::size_t calls = 0;
thread_local std::size_t failing_call = never;
std::atomic<std::ptrdiff_t> live{0};

void* try_allocate(std::size_t bytes) {
  if (calls++ == failing_call) return nullptr;
  void* const block = std::malloc(std::max<std::size_t>(bytes, 1));
  if (block != nullptr) live.fetch_add(1, std::memory_order_relaxed);
  return block;
}

void release(void* block) {
  if (block != nullptr) live.fetch_sub(1, std::memory_order_relaxed);
  std::free(block);
}

}  // namespace

std::size_t allocations_so_far() { return calls; }
std::ptrdiff_t live_allocations() { return live.load(std::memory_order_relaxed); }

#if defined(__cpp_exceptions)
FailingAllocation::FailingAllocation(std::size_t index) : failing_(calls + index) {
  failing_call = failing_;
}
FailingAllocation::~FailingAllocation() { failing_call = never; }
#endif

}  // namespace arenaplan::test

void* operator new(std::size_t bytes) {
  if (void* const block = arenaplan::test::try_allocate(bytes)) return block;
#if defined(__cpp_exceptions)
  throw std::bad_alloc();
#else
  std::abort();
#endif
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return arenaplan::test::try_allocate(bytes);
}

void operator delete(void* block) noexcept { arenaplan::test::release(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  arenaplan::test::release(block);
}
