#include <sys/resource.h>

#include <random>
#include <set>
#include <thread>

#include "share/heap/scripted_backend.h"
#include "support/allocation_faults.h"

namespace arenaplan::test {
namespace {

using Leases = ScriptedHeap;
using Registrants = ScriptedHeap;
using Slabs = ScriptedHeap;
using Threads = ScriptedHeap;

TEST_F(Leases, AFreedBufferIsNotFoundButItsMemoryStaysUntilTheLastLeaseEnds) {
  const SharedBuffer buffer = whole(64);
  const BufferHandle handle = buffer.info().handle;
  std::optional<Lease> first = must(heap->lease(handle));
  std::optional<Lease> second = must(heap->lease(address_of(buffer) + 63));
  must(heap->free(handle));
  EXPECT_FALSE(heap->find(address_of(buffer)));
  EXPECT_EQ(code_of(heap->free(handle)), ErrorCode::not_found);
  EXPECT_EQ(code_of(heap->lease(address_of(buffer))), ErrorCode::not_found);
  EXPECT_EQ(code_of(buffer.lease()), ErrorCode::not_found);
  first.reset();
  EXPECT_EQ(backend->live, 1);
  second.reset();
  EXPECT_EQ(backend->live, 0);
}

TEST_F(Leases, ALeasedPieceOfASlabGoesToNobodyElse) {
  std::optional<Lease> lease = must(must(heap->allocate(64)).lease());
  void* const address = lease->info().address;
  EXPECT_NE(must(heap->allocate(64)).info().address, address);
  lease.reset();
  EXPECT_EQ(must(heap->allocate(64)).info().address, address);
}

TEST_F(Leases, AReusedAddressAndFdNeverMatchAnOldHandleOrAnotherHeaps) {
  SharedBuffer old = whole(64);
  must(heap->free(old.info().handle));
  const SharedBuffer fresh = whole(64);
  ASSERT_EQ(fresh.info().address, old.info().address);
  ASSERT_EQ(fresh.info().fd, old.info().fd);
  EXPECT_FALSE(heap->lease(old.info().handle));
  EXPECT_FALSE(heap->free(old.info().handle));
  old.close();
  EXPECT_TRUE(heap->find(address_of(fresh)));

  SharedHeap other = must(SharedHeap::create(backend));
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(heap->free(must(other.allocate(8)).release()));
}

TEST_F(Leases, BuffersAndTensorsOutliveTheHeapAndTheLastOneLetsTheBackEndGo) {
  SharedBuffer buffer = must(heap->allocate(64));
  SharedBuffer released_late = whole(64);
  whole(64).release();
  const std::weak_ptr<ScriptedBackend> watched = std::exchange(backend, nullptr);
  heap.reset();
  EXPECT_EQ(watched.lock()->live, 2);
  released_late.release();
  EXPECT_EQ(watched.lock()->live, 1);

  std::optional<Tensor> tensor = must(must(buffer.lease()).tensor({16, 48, float32, {2, 3}}));
  buffer.close();
  EXPECT_EQ(to_string(tensor->device()), "shared");
  EXPECT_EQ(tensor->host_data(), address_of(buffer) + 16);
  EXPECT_EQ(tensor->bytes(), 24);
  EXPECT_EQ(tensor->shape()[1], 3);
  EXPECT_FALSE(watched.expired());
  tensor.reset();
  EXPECT_TRUE(watched.expired());
}

TEST_F(Leases, AssigningEndsWhatWasThereAndWhatWasMovedFromIsEmpty) {
  SharedBuffer buffer = whole(64);
  Lease lease = must(buffer.lease());
  buffer = whole(64);
  EXPECT_EQ(backend->live, 2);
  Lease other = must(buffer.lease());
  lease = std::move(other);
  EXPECT_EQ(backend->live, 1);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_TRUE(other.info().fd == -1 && !other.begin_cpu_access(CpuAccess::read));
}

TEST_F(Leases, ScopesAndCopiesAreBracketedBySyncsOfTheOriginalMapping) {
  backend->skew = 9;
  SharedBuffer buffer = whole(64);
  {
    const Tensor tensor = must(must(buffer.lease()).tensor({8, 4, {}, {4}}));
    std::string content = "....";
    must(tensor.copy_in("data", 4));
    must(tensor.copy_out(content.data(), 4));
    EXPECT_EQ(content, "data");
    EXPECT_EQ(std::string(address_of(buffer) + 8, 4), "data");
    // Four bytes are only part of a cache line, whose rest must be read afresh first.
    EXPECT_EQ(std::exchange(backend->syncs, ""), "(b)b(r)r");
    for (const char edge : {'(', ')'}) {
      backend->failing_sync = edge;
      EXPECT_TRUE(fails_with(tensor.copy_in("data", 4), {"no sync"}));
    }
    EXPECT_EQ(std::exchange(backend->syncs, ""), "(b");
    backend->failing_sync = 0;
  }
  CpuScope scope = must(must(buffer.lease()).begin_cpu_access(CpuAccess::read));
  scope = must(must(buffer.lease()).begin_cpu_access(CpuAccess::read_write));
  buffer.close();
  EXPECT_EQ(backend->live, 1);
  must(scope.end());
  must(scope.end());
  EXPECT_EQ(backend->syncs, "(r(b)r)b");
  EXPECT_EQ(backend->live, 0);
}

TEST_F(Leases, FreeingNeverAllocates) {
  std::vector<SharedBuffer> buffers;
  std::vector<Lease> leases;
  int told = 0;
  for (int i = 0; i < 60; ++i) {
    const SharedBuffer& buffer = buffers.emplace_back(i < 5 ? whole(8) : must(heap->allocate(mib)));
    must(heap->add_alias(buffer.info().handle, {0, 4, float32, {1}}));
    if (i % 2 == 0) leases.push_back(must(buffer.lease()));
    if (i % 3 == 0) must(heap->add_registrant(buffer.info().handle, [&](auto&) { ++told; }));
  }
  const std::size_t before = allocations_so_far();
  must(heap->free(address_of(buffers[0])));
  must(heap->free(buffers[1].info().handle));
  buffers[2].release();
  buffers.clear();
  heap.reset();
  leases.clear();
  EXPECT_EQ(allocations_so_far(), before);
  EXPECT_EQ(told, 20);
  EXPECT_EQ(backend->live, 0);
}

TEST_F(Registrants, EachIsToldOnceAfterTheLastLeaseAndBeforeTheMemoryGoes) {
  SharedBuffer buffer = whole(64);
  std::string order;
  for (const char name : {'a', 'b'}) {
    must(heap->add_registrant(buffer.info().handle, [&, name](const BufferInfo& info) {
      order += name;
      EXPECT_EQ(info.handle, buffer.info().handle);
      EXPECT_EQ(backend->live, 1);
    }));
  }
  EXPECT_TRUE(fails_with(heap->add_registrant(buffer.info().handle, nullptr), {"empty"}));
  {
    const Lease lease = must(buffer.lease());
    buffer.close();
    EXPECT_FALSE(heap->add_registrant(buffer.info().handle, [&](auto&) { order += 'c'; }));
    EXPECT_EQ(order, "");
  }
  buffer.close();
  EXPECT_EQ(order, "ab");
}

TEST_F(Registrants, OneMayCallTheHeapAndOwnOtherBuffersEvenAsTheHeapIsDestroyed) {
  SharedHeap& same = *heap;
  int told = 0;
  for (const bool destroying : {false, true}) {
    const BufferHandle first = must(same.allocate(8)).release();
    const BufferHandle second = whole(8).release();
    const auto third = std::make_shared<SharedBuffer>(whole(8));
    must(same.add_registrant(second, [&](auto&) { ++told; }));
    must(same.add_registrant(first, [&, second, third, destroying](const BufferInfo& info) {
      EXPECT_FALSE(same.find(info.address));
      EXPECT_FALSE(same.free(info.handle));
      EXPECT_TRUE(succeeds(same.free(second)));
      EXPECT_EQ(same.allocate(8).has_value(), !destroying);
    }));
    if (!destroying) must(same.free(first));
  }
  heap.reset();
  EXPECT_EQ(told, 2);
  EXPECT_EQ(backend->live, 0);
}

TEST_F(Registrants, OneMayDestroyTheOwnerThatIsBeingClosed) {
  auto owner = std::make_unique<SharedBuffer>(whole(8));
  must(heap->add_registrant(owner->info().handle, [&](auto&) { owner.reset(); }));
  owner->close();
  EXPECT_EQ(owner, nullptr);
  EXPECT_EQ(backend->live, 0);
}

TEST_F(Slabs, OnlyBuffersOfUpToOneMebibyteShareAnFd) {
  const SharedBuffer small = must(heap->allocate(1, 1));
  const SharedBuffer next = must(heap->allocate(mib, 1));
  EXPECT_EQ(next.info().fd, small.info().fd);
  EXPECT_EQ(next.info().offset, 64);
  EXPECT_FALSE(next.info().whole);
  EXPECT_TRUE(must(heap->allocate(mib + 1)).info().whole);
}

TEST_F(Slabs, TheyStayWithinTheLargestAllocationAndShrinkWhenRefused) {
  backend->largest = 100'000;
  EXPECT_EQ(must(heap->allocate(64)).info().fd_bytes, 100'000);
  heap->trim();
  backend->skew = 1;
  EXPECT_TRUE(succeeds(heap->allocate(99'999, 1)));
  backend->refuse_above = 30'000;
  EXPECT_EQ(must(heap->allocate(64)).info().fd_bytes, 25'000);
  EXPECT_TRUE(succeeds(heap->allocate(29'000)));
  EXPECT_TRUE(fails_with(heap->allocate(31'000), {"full"}));
}

TEST_F(Slabs, EmptyOnesGoBackExceptOneThatTheNextAllocationUses) {
  std::vector<SharedBuffer> buffers;
  while (buffers.size() < 40) buffers.push_back(must(heap->allocate(mib)));
  EXPECT_GT(backend->live, 5);
  while (!buffers.empty()) buffers.pop_back();
  EXPECT_EQ(backend->live, 1);
  backend->calls = 0;
  for (int i = 0; i < 10; ++i) must(heap->allocate(mib));
  EXPECT_EQ(backend->calls, 0);
  heap->trim();
  EXPECT_EQ(backend->live, 0);
}

TEST_F(Slabs, RandomBuffersNeverShareAByte) {
  backend->skew = 4097;
  std::mt19937 random(7);
  std::vector<std::optional<SharedBuffer>> buffers(60);
  for (int step = 0; step < 2000; ++step) {
    std::optional<SharedBuffer>& place = buffers[random() % buffers.size()];
    place.reset();
    const Bytes alignment = Bytes{1} << random() % 21;
    const auto bytes = static_cast<Bytes>(random() % (2 << random() % 20));
    SharedBuffer fresh = must(heap->allocate(bytes, alignment));
    const BufferInfo& info = fresh.info();
    ASSERT_TRUE(is_aligned(info.address, alignment));
    ASSERT_TRUE(info.offset >= 0 && info.offset + bytes <= info.fd_bytes);
    for (const auto& other : buffers) {
      if (!other) continue;
      ASSERT_TRUE(address_of(fresh) + std::max<Bytes>(bytes, 1) <= address_of(*other) ||
                  address_of(*other) + std::max<Bytes>(other->info().bytes, 1) <= info.address);
    }
    place = std::move(fresh);
  }
}

TEST(MemfdSlabs, AHundredThousandBuffersAreLiveUnderTheUsualLimitOnFiles) {
  rlimit old{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &old), 0);
  const rlimit usual{std::min<rlim_t>(1024, old.rlim_max), old.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  for (const Bytes bytes : {256, 64 << 10}) {
    SharedHeap heap = must(SharedHeap::open());
    std::vector<SharedBuffer> buffers;
    std::set<int> fds;
    while (buffers.size() < 100'000) {
      fds.insert(buffers.emplace_back(must(heap.allocate(bytes))).info().fd);
    }
    EXPECT_LT(fds.size(), 100U);
    EXPECT_EQ(heap.find(address_of(buffers[77'777]) + 255).value().buffer.handle,
              buffers[77'777].info().handle);
  }
  EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &old), 0);
}

/// Threads that put buffers on a board, and look up, lease and free whichever are there.
class Crowd {
 public:
  explicit Crowd(SharedHeap& heap) : heap_(heap) {}

  void act(unsigned seed) {
    std::mt19937 random(seed);
    for (int step = 0; step < 6000; ++step) {
      std::atomic<char*>& place = board_[random() % board_.size()];
      const auto choice = random() % 8;
      if (choice < 2) replace(place, choice == 0 ? Backing::pooled : Backing::whole);
      if (choice >= 2 && choice < 5) look_up(place);
      if (choice >= 5) use(place);
      if (step % 500 == 0) heap_.trim();
    }
  }

  std::atomic<int> made = 0, told = 0, used = 0;

 private:
  void replace(std::atomic<char*>& place, Backing backing) {
    SharedBuffer buffer = must(heap_.allocate(256, 64, backing));
    // A thread with a stale address may free this buffer at any moment, unless it is leased.
    if (const auto lease = buffer.lease()) {
      const auto notify = [this](const BufferInfo&) { ++told; };
      if (heap_.add_registrant(buffer.info().handle, notify)) ++made;
    }
    buffer.release();
    std::ignore = heap_.free(place.exchange(address_of(buffer)));
  }

  void look_up(const char* address) {
    const std::optional<Resolved> found = heap_.find(address);
    if (!found) return;
    EXPECT_EQ(found->offset - found->buffer.offset,
              address - static_cast<char*>(found->buffer.address));
    EXPECT_EQ(found->buffer.bytes, 256);
    std::ignore = heap_.add_alias(found->buffer.handle, {0, 4, float32, {1}});
  }

  /// All who lease a buffer write its generation, so any other value is a second buffer's.
  void use(const char* address) {
    const Result<Lease> lease = heap_.lease(address);
    if (!lease) return;
    const std::atomic_ref mark(*static_cast<std::uint64_t*>(lease->info().address));
    mark.store(lease->info().handle.generation, std::memory_order_relaxed);
    if (++used % 16 == 0) std::this_thread::yield();
    EXPECT_EQ(mark.load(std::memory_order_relaxed), lease->info().handle.generation);
  }

  SharedHeap& heap_;
  std::array<std::atomic<char*>, 6> board_{};
};

TEST_F(Threads, ManyAllocateLookUpLeaseAndFreeTheSameBuffers) {
  backend->skew = 24;
  for (int round = 0; round < 2; ++round) {
    Crowd crowd(*heap);
    {
      std::array<std::jthread, 4> threads;
      for (unsigned i = 0; i < threads.size(); ++i) {
        threads[i] = std::jthread([&, i] { crowd.act(i); });
      }
    }
    heap = must(SharedHeap::open("memfd"));
    EXPECT_GT(crowd.used, 1000);
    EXPECT_EQ(crowd.told, crowd.made);
  }
  EXPECT_EQ(backend->live, 0);
}

TEST_F(Threads, OfTwoThatFreeOneBufferExactlyOneSucceeds) {
  std::vector<BufferHandle> handles(5000);
  for (BufferHandle& handle : handles) handle = must(heap->allocate(64)).release();
  std::atomic<int> freed = 0;
  const auto free_all = [&] {
    for (const BufferHandle handle : handles) freed += heap->free(handle) ? 1 : 0;
  };
  std::thread other(free_all);
  free_all();
  other.join();
  EXPECT_EQ(freed, 5000);
}

TEST_F(Threads, TheHeapMayBeDestroyedWhileAnotherEndsItsBuffersAndLeases) {
  for (int round = 0; round < 30; ++round) {
    std::atomic<int> told = 0;
    std::vector<SharedBuffer> buffers;
    while (buffers.size() < 200) {
      const SharedBuffer& buffer = buffers.emplace_back(must(heap->allocate(64 << 10)));
      must(heap->add_registrant(buffer.info().handle, [&](auto&) { ++told; }));
    }
    std::atomic<int> done = 0;
    std::thread user([&] {
      for (SharedBuffer& buffer : buffers) {
        const Lease lease = must(buffer.lease());
        if (++done % 3 != 0) buffer.release();
        buffer.close();
        *static_cast<char*>(lease.info().address) = 'x';
      }
    });
    while (done < 50) std::this_thread::yield();
    heap = must(SharedHeap::create(backend));
    user.join();
    EXPECT_EQ(told, 200);
    EXPECT_EQ(backend->live, 0);
  }
}

}  // namespace
}  // namespace arenaplan::test
