// Measures SharedHeap on memfd: a pooled allocate/free pair against a mapping for each allocation,
// and look-ups on two threads against one. It fails if either misses its target.

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <thread>
#include <vector>

#include "arenaplan/share/heap.h"

namespace arenaplan {
namespace {

constexpr Bytes buffer_bytes = 64 << 10;
constexpr int rounds = 41;
constexpr int look_up_rounds = 200;
constexpr double pair_target = 50;
constexpr double scaling_target = 1.7;

[[noreturn]] void fail(const char* cause) {
  std::fprintf(stderr, "error: %s\n", cause);
  std::_Exit(2);
}

template <class T>
T must(Result<T> result) {
  if (!result) fail(result.error().message.c_str());
  return *std::move(result);
}

/// In nanoseconds.
double now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

std::vector<SharedBuffer> fill(SharedHeap& heap, std::size_t count) {
  std::vector<SharedBuffer> buffers;
  buffers.reserve(count);
  while (buffers.size() < count) buffers.push_back(must(heap.allocate(buffer_bytes)));
  return buffers;
}

double pair_ns(SharedHeap& heap, Backing backing, int pairs) {
  const double start = now(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < pairs; ++i) must(heap.allocate(buffer_bytes, 64, backing));
  return (now(CLOCK_THREAD_CPUTIME_ID) - start) / pairs;
}

double measure_pairs(std::size_t others) {
  SharedHeap heap = must(SharedHeap::open("memfd"));
  const std::vector<SharedBuffer> live = fill(heap, others);
  std::vector<double> pooled;
  std::vector<double> whole;
  for (int round = 0; round < rounds; ++round) {
    pooled.push_back(pair_ns(heap, Backing::pooled, 20'000));
    whole.push_back(pair_ns(heap, Backing::whole, 400));
  }
  const double ratio = median(whole) / median(pooled);
  std::printf("a pair, among %4zu others: pooled %.0f ns, whole %.0f ns: %.1f times\n", others,
              median(pooled), median(whole), ratio);
  return ratio;
}

/// Millions of look-ups a second, over all threads.
struct Throughput {
  double by_wall = 0;
  double by_cpu = 0;  ///< The sum of each thread's rate in its own CPU time.
};

/// Moves this thread to one of the cores that it may use, or the scheduler may put both on one.
void take_core(int index) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && index-- != 0) CPU_CLR(core, &cores);
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

Throughput look_up(const SharedHeap& heap, const std::vector<const void*>& addresses, int count) {
  constexpr int passes = 3;
  const auto each = static_cast<double>(passes * addresses.size());
  std::vector<double> cpu_rates(2);
  std::vector<double> moments(2 * static_cast<std::size_t>(count));
  std::atomic<int> absent = count;
  const auto work = [&](int thread) {
    take_core(thread);
    --absent;
    while (absent != 0) continue;
    moments[thread] = now(CLOCK_MONOTONIC);
    const double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (int pass = 0; pass < passes; ++pass) {
      for (const void* const address : addresses) {
        if (!heap.find(address)) fail("a live buffer was not found");
      }
    }
    cpu_rates[thread] = 1e3 * each / (now(CLOCK_THREAD_CPUTIME_ID) - start);
    moments[count + thread] = now(CLOCK_MONOTONIC);
  };
  {
    std::array<std::jthread, 2> threads;
    for (int thread = 0; thread < count; ++thread) threads[thread] = std::jthread(work, thread);
  }
  const auto [first, last] = std::minmax_element(moments.begin(), moments.end());
  return {1e3 * each * count / (*last - *first), cpu_rates[0] + cpu_rates[1]};
}

/// Wall time decides, since threads that take turns on one core look perfect in CPU time. Other
/// work on the machine only ever slows a round, so the best rounds are compared.
double measure_look_ups() {
  SharedHeap heap = must(SharedHeap::open("memfd"));
  const std::vector<SharedBuffer> live = fill(heap, 1000);
  std::mt19937 random(1);
  std::vector<const void*> addresses(10'000);
  for (const void*& address : addresses) {
    const BufferInfo& buffer = live[random() % live.size()].info();
    address = static_cast<const char*>(buffer.address) + random() % buffer_bytes;
  }
  std::array<Throughput, 2> best;
  for (int round = 0; round < 2 * look_up_rounds; ++round) {
    const Throughput got = look_up(heap, addresses, round % 2 + 1);
    Throughput& kept = best[round % 2];
    kept = {std::max(kept.by_wall, got.by_wall), std::max(kept.by_cpu, got.by_cpu)};
  }
  const auto [one, two] = best;
  std::printf("look-ups, wall time: one thread %.1f M/s, two %.1f M/s: %.2f times\n", one.by_wall,
              two.by_wall, two.by_wall / one.by_wall);
  std::printf("look-ups, CPU time:  one thread %.1f M/s, two %.1f M/s: %.2f times\n", one.by_cpu,
              two.by_cpu, two.by_cpu / one.by_cpu);
  return two.by_wall / one.by_wall;
}

}  // namespace
}  // namespace arenaplan

int main() {
  using namespace arenaplan;
  // Look-ups go first: until a process has had a second thread, its locks are unusually cheap.
  const bool scales = measure_look_ups() >= scaling_target;
  const double alone = measure_pairs(0);
  const bool is_fast = std::min(alone, measure_pairs(1000)) >= pair_target;
  if (!scales)
    std::printf("missed: %.1f times on two threads; are two cores idle?\n", scaling_target);
  if (!is_fast) std::printf("missed: a pooled pair %.0f times faster\n", pair_target);
  return scales && is_fast ? 0 : 1;
}
