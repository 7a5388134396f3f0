// The pool beside VMA's virtual block, on the same traces. docs/figures.md has the figures.
// It exits 1 if the pool is slower on average, or its high-water mark is higher on any trace.

#include "arenaplan/memory/pool.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "arenaplan/memory/backends.h"
#include "pool_trace.h"

namespace arenaplan::bench {
namespace {

constexpr std::size_t pairs = 200'000;
constexpr int seeds = 8;
constexpr int rounds = 5;

template <class T>
T must(Result<T>&& result) {
  if (!result) {
    std::fprintf(stderr, "error: %s\n", result.error().message.c_str());
    std::exit(2);
  }
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

/// Like a virtual block, it has offsets and no memory.
class VirtualDevice : public DeviceAllocator {
 public:
  const Device& device() const override { return device_; }
  Addressing addressing() const override { return Addressing::opaque; }
  Result<Region> allocate(Bytes bytes, Bytes /*alignment*/) override {
    return Region{this, 0, bytes};
  }
  void free(Region /*region*/) noexcept override {}
  Result<void> copy_in(Region /*to*/, const void* /*from*/) override { return no_memory(); }
  Result<void> copy_out(void* /*to*/, Region /*from*/) override { return no_memory(); }

 private:
  static Error no_memory() { return {ErrorCode::unsupported, "a virtual device has no memory"}; }
  Device device_{"virtual"};
};

Trace make_trace(int seed, Bytes alignment) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> exponent(8, 22);
  Trace trace{.alignment = alignment};
  std::vector<Bytes> sizes(live_blocks);
  Bytes live = 0;
  for (std::size_t i = 0; i < live_blocks + pairs; ++i) {
    const auto slot = static_cast<std::uint32_t>(i < live_blocks ? i : random() % live_blocks);
    const auto bytes = static_cast<std::uint32_t>(std::exp2(exponent(random)));
    live += bytes - std::exchange(sizes[slot], bytes);
    trace.peak_live_bytes = std::max(trace.peak_live_bytes, live);
    trace.steps.push_back({slot, bytes});
  }
  return trace;
}

Measurement replay_on_pool(const Trace& trace, Bytes chunk_bytes,
                           const std::shared_ptr<Stream>& stream = {}, bool held = false) {
  Pool pool = must(Pool::create(std::make_shared<VirtualDevice>(), {.chunk_bytes = chunk_bytes}));
  const std::unique_ptr<Hold> hold = held ? must(stream->hold()) : nullptr;
  std::vector<PoolBlock> slots(live_blocks);
  Measurement measurement = replay(
      trace,
      [&](std::size_t slot, Bytes bytes) {
        slots[slot] = must(pool.allocate(bytes, trace.alignment, stream));
        return slots[slot].region.offset;
      },
      [&](std::size_t slot) { must(pool.free(slots[slot])); });
  // Offsets in different chunks cannot be compared, so all that was reserved counts.
  if (chunk_bytes != span_bytes) measurement.high_water = pool.statistics().peak_reserved_bytes;
  return measurement;
}

enum Contender : std::uint8_t { vma, one_chunk, idle_stream, held_stream, default_chunks, count };
constexpr std::array<const char*, count> names = {"VMA", "pool", "idle stream", "held stream",
                                                  "default chunks"};

Measurement measure(int contender, const Trace& trace, const std::shared_ptr<Stream>& stream) {
  if (contender == vma) return replay_on_vma(trace);
  if (contender == one_chunk) return replay_on_pool(trace, span_bytes);
  if (contender == idle_stream) return replay_on_pool(trace, span_bytes, stream);
  if (contender == held_stream) return replay_on_pool(trace, span_bytes, stream, true);
  return replay_on_pool(trace, PoolOptions{}.chunk_bytes);
}

/// The best of several rounds, taken in turns so that a busy moment favours nobody.
std::array<Measurement, count> compare(const Trace& trace, const std::shared_ptr<Stream>& stream) {
  std::array<Measurement, count> best;
  for (int round = 0; round < rounds; ++round) {
    for (int contender = 0; contender < count; ++contender) {
      const Measurement now = measure(contender, trace, stream);
      if (round == 0 || now.nanoseconds < best[contender].nanoseconds) best[contender] = now;
    }
  }
  return best;
}

bool holds_at(Bytes alignment, const std::shared_ptr<Stream>& stream) {
  std::printf("\nAlignment %ld: ns a pair, and high-water mark / peak live bytes\nseed", alignment);
  for (const char* name : names) std::printf("%17s", name);
  bool holds = true;
  std::array<double, count> nanoseconds{};
  std::array<double, count> ratios{};
  for (int seed = 1; seed <= seeds; ++seed) {
    const Trace trace = make_trace(seed, alignment);
    const auto best = compare(trace, stream);
    std::printf("\n%4d", seed);
    for (int i = 0; i < count; ++i) {
      const double ratio =
          static_cast<double>(best[i].high_water) / static_cast<double>(trace.peak_live_bytes);
      std::printf("%10.0f %6.3f", best[i].nanoseconds, ratio);
      nanoseconds[i] += best[i].nanoseconds / seeds;
      ratios[i] += ratio / seeds;
    }
    holds = holds && best[one_chunk].high_water <= best[vma].high_water;
  }
  holds = holds && nanoseconds[one_chunk] <= nanoseconds[vma];
  std::printf("\nmean");
  for (int i = 0; i < count; ++i) std::printf("%10.0f %6.3f", nanoseconds[i], ratios[i]);
  std::printf("\nNo slower than VMA on average, and no higher on any seed: %s\n",
              holds ? "yes" : "NO");
  return holds;
}

}  // namespace
}  // namespace arenaplan::bench

int main() {
  using namespace arenaplan;
  // Its thread also keeps glibc from the cheaper locks of a process that has only one.
  const std::shared_ptr<Stream> stream = bench::must(HostStream::create());
  const bool unaligned = bench::holds_at(1, stream);
  const bool aligned = bench::holds_at(256, stream);
  return unaligned && aligned ? 0 : 1;
}
