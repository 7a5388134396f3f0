// A stand-in for libcuda: two devices whose streams are threads. It is as awkward as the real one
// may be. Device pointers cannot be read by the host, pageable copies are not asynchronous, host
// functions take turns, and a free waits for the whole device. It shares no declaration with the
// back end, so one mistake cannot be in both.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "control.h"

namespace {

using namespace std::chrono_literals;
using Lock = std::unique_lock<std::mutex>;
using Pointer = std::uint64_t;

enum : int { ok = 0, bad_value = 1, full = 2, bad_context = 201, bad_handle = 400, busy = 600 };
/// Set in every device pointer, which makes it one that the host faults on.
constexpr Pointer device_bit = Pointer{1} << 56;

struct Context {
  int references = 0;
  std::size_t used = 0;
};

struct Block {
  Context* context;
  void* storage;
  std::size_t bytes;
};

struct Queue {
  Context* context = nullptr;
  /// Each runs under the driver's lock, and is tried again until it says that it is done.
  std::deque<std::function<bool()>> work;
  std::uint64_t queued = 0;
  std::uint64_t finished = 0;
  bool closed = false;
  std::thread thread;
};

struct Point {
  Context* context = nullptr;
  std::shared_ptr<Queue> queue;
  std::uint64_t count = 0;

  bool passed() const { return !queue || queue->finished >= count; }
};

thread_local Context* context_stack[16];
thread_local int depth = 0;

Context* current() { return depth > 0 ? context_stack[depth - 1] : nullptr; }

struct Driver final : arenaplan::test::CudaStandIn {
  void reset() override {
    const Lock lock(mutex);
    devices = 2;
    failing.clear();
    failed = false;
    broken.clear();
  }
  void set_devices(int count) override {
    const Lock lock(mutex);
    devices = count;
  }
  void fail(const std::string& function, int index, int status) override {
    const Lock lock(mutex);
    failing = function;
    calls_left = index;
    failure = status;
  }
  bool has_failed() override {
    const Lock lock(mutex);
    return failed;
  }
  std::size_t live_objects() override {
    const Lock lock(mutex);
    return contexts[0].references + contexts[1].references + blocks.size() + queues.size() +
           events.size();
  }
  std::vector<std::string> breaches() override {
    const Lock lock(mutex);
    return broken;
  }

  std::mutex mutex;
  std::condition_variable changed;
  int devices = 2;
  bool initialised = false;
  Context contexts[2];
  std::map<Pointer, Block> blocks;
  std::map<void*, std::shared_ptr<Queue>> queues;
  std::map<void*, std::unique_ptr<Point>> events;

  std::string failing;
  int calls_left = 0;
  int failure = ok;
  bool failed = false;
  std::vector<std::string> broken;
} driver;

/// One call into the driver, from the checks that every call gets to its return.
struct Call {
  Call(const char* function, bool needs_context) : name(function), status(admit(needs_context)) {}

  int admit(bool needs_context) {
    if (!driver.initialised) return breach("called before cuInit", 3);
    if (needs_context && (current() == nullptr || current()->references == 0)) {
      return breach("no context is current", bad_context);
    }
    if (std::string_view(name).substr(0, std::strcspn(name, "_")) == driver.failing &&
        driver.calls_left-- == 0) {
      driver.failed = true;
      return driver.failure;
    }
    return ok;
  }

  int breach(const char* what, int code) const {
    driver.broken.push_back(std::string(name) + ": " + what);
    return code;
  }

  /// Where a real driver would hang, this one gives up, so that a test fails instead.
  int await(const Point& point) {
    if (driver.changed.wait_for(lock, 20s, [&] { return point.passed(); })) return ok;
    return breach("blocked behind a stream that cannot go on", busy);
  }

  Lock lock{driver.mutex};
  const char* name;
  int status;
};

#define ENTER(needs_context)          \
  Call call(__func__, needs_context); \
  if (call.status != ok) return call.status

#define FIND(variable, table, handle)                                                           \
  const auto variable##_entry = driver.table.find(handle);                                      \
  if (variable##_entry == driver.table.end()) return call.breach("no such handle", bad_handle); \
  const auto& variable = variable##_entry->second;                                              \
  if (variable->context != current()) return call.breach("another context is current", bad_context)

Point end_of(const std::shared_ptr<Queue>& queue) { return {queue->context, queue, queue->queued}; }

int push(Queue& queue, std::function<bool()> work) {
  queue.work.push_back(std::move(work));
  ++queue.queued;
  driver.changed.notify_all();
  return ok;
}

void serve(Queue* queue) {
  Lock lock(driver.mutex);
  while (true) {
    driver.changed.wait(lock, [&] { return queue->closed || !queue->work.empty(); });
    if (queue->work.empty()) return;
    // A write to pinned memory notifies no one.
    while (!queue->work.front()()) driver.changed.wait_for(lock, 500us);
    queue->work.pop_front();
    ++queue->finished;
    driver.changed.notify_all();
  }
}

/// Where the bytes really are, or null unless they lie in one block of the current context.
void* locate(Pointer address, std::size_t bytes) {
  auto after = driver.blocks.upper_bound(address);
  if (after == driver.blocks.begin()) return nullptr;
  const auto& [start, block] = *--after;
  if (block.context != current() || address + bytes > start + block.bytes) return nullptr;
  return static_cast<char*>(block.storage) + (address - start);
}

void* locate_on_device(Pointer address, std::size_t bytes) {
  return (address & device_bit) != 0 ? locate(address, bytes) : nullptr;
}

bool is_pinned(const void* host, std::size_t bytes) {
  return locate(reinterpret_cast<Pointer>(host), bytes) != nullptr;
}

Pointer add_block(std::size_t bytes, Pointer tag) {
  decltype(driver.blocks) spare{{0, Block{}}};
  auto node = spare.extract(0);
  void* storage = nullptr;
  if (posix_memalign(&storage, 256, bytes) != 0) std::abort();
  std::memset(storage, 0xCD, std::min<std::size_t>(bytes, 4096));
  const Pointer address = reinterpret_cast<Pointer>(storage) | tag;
  node.key() = address;
  node.mapped() = Block{current(), storage, bytes};
  driver.blocks.insert(std::move(node));
  if (tag != 0) current()->used += bytes;
  return address;
}

int free_block(Call& call, Pointer address) {
  if (locate(address, 1) == nullptr || !driver.blocks.contains(address)) {
    return call.breach("not a block of this context", bad_value);
  }
  for (auto next = driver.queues.begin(); next != driver.queues.end();) {
    void* const handle = next->first;
    if (next->second->context == current()) call.await(end_of(next->second));
    next = driver.queues.upper_bound(handle);
  }
  const Block block = driver.blocks.extract(address).mapped();
  if ((address & device_bit) != 0) current()->used -= block.bytes;
  std::free(block.storage);
  return ok;
}

}  // namespace

extern "C" {

arenaplan::test::CudaStandIn* arenaplan_cuda_stand_in() { return &driver; }

int cuGetErrorName(int status, const char** name) {
  *name = status == full  ? "CUDA_ERROR_OUT_OF_MEMORY"
          : status == 999 ? "CUDA_ERROR_UNKNOWN"
                          : nullptr;
  return *name != nullptr ? ok : bad_value;
}

int cuInit(unsigned flags) {
  {
    const Lock lock(driver.mutex);
    driver.initialised = true;
  }
  ENTER(false);
  return flags == 0 ? ok : call.breach("flags must be 0", bad_value);
}

int cuDeviceGetCount(int* count) {
  ENTER(false);
  *count = driver.devices;
  return ok;
}

// A device's handle is not its ordinal here, which the real driver does not promise either.
int cuDeviceGet(int* device, int ordinal) {
  ENTER(false);
  if (ordinal < 0 || ordinal >= driver.devices) return call.breach("no such device", 101);
  *device = 70 + ordinal;
  return ok;
}

int cuDeviceGetName(char* name, int room, int device) {
  ENTER(false);
  std::snprintf(name, room, "Stand-in %d", device - 70);
  return ok;
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) {
  ENTER(false);
  *bytes = Driver::device_bytes;
  return ok;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
  ENTER(false);
  if (device != 70 && device != 71) return call.breach("no such device", 101);
  *context = &driver.contexts[device - 70];
  ++(*context)->references;
  return ok;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  ENTER(false);
  return --driver.contexts[device - 70].references >= 0 ? ok : call.breach("not retained", 201);
}

int cuCtxPushCurrent_v2(Context* context) {
  ENTER(false);
  if (context->references == 0 || depth == 16) return call.breach("cannot push", bad_context);
  context_stack[depth++] = context;
  return ok;
}

int cuCtxPopCurrent_v2(Context** context) {
  ENTER(true);
  *context = context_stack[--depth];
  return ok;
}

int cuCtxGetCurrent(Context** context) {
  *context = current();
  return ok;
}

int cuMemAlloc_v2(Pointer* address, std::size_t bytes) {
  ENTER(true);
  if (bytes == 0) return call.breach("no bytes", bad_value);
  if (bytes > Driver::device_bytes - current()->used) return full;
  *address = add_block(bytes, device_bit);
  return ok;
}

int cuMemFree_v2(Pointer address) {
  ENTER(true);
  if ((address & device_bit) == 0) return call.breach("not device memory", bad_value);
  return free_block(call, address);
}

int cuMemHostAlloc(void** host, std::size_t bytes, unsigned /*flags*/) {
  ENTER(true);
  *host = locate(add_block(bytes, 0), bytes);
  return ok;
}

int cuMemFreeHost(void* host) {
  ENTER(true);
  const auto address = reinterpret_cast<Pointer>(host);
  if ((address & device_bit) != 0) return call.breach("not pinned memory", bad_value);
  return free_block(call, address);
}

int cuMemHostGetDevicePointer_v2(Pointer* address, void* host, unsigned /*flags*/) {
  ENTER(true);
  *address = reinterpret_cast<Pointer>(host);
  return is_pinned(host, 1) ? ok : call.breach("not pinned memory", bad_value);
}

int cuMemcpyHtoDAsync_v2(Pointer to, const char* from, std::size_t bytes, void* stream) {
  ENTER(true);
  FIND(queue, queues, stream);
  void* const target = locate_on_device(to, bytes);
  if (target == nullptr) return call.breach("outside device memory", bad_value);
  if (is_pinned(from, bytes)) {
    return push(*queue, [=] { return std::memcpy(target, from, bytes) != nullptr; });
  }
  return push(*queue, [target, early = std::string(from, bytes)] {
    return std::memcpy(target, early.data(), early.size()) != nullptr;
  });
}

int cuMemcpyDtoHAsync_v2(void* to, Pointer from, std::size_t bytes, void* stream) {
  ENTER(true);
  FIND(queue, queues, stream);
  const void* const source = locate_on_device(from, bytes);
  if (source == nullptr) return call.breach("outside device memory", bad_value);
  push(*queue, [=] { return std::memcpy(to, source, bytes) != nullptr; });
  return is_pinned(to, bytes) ? ok : call.await(end_of(queue));
}

int cuMemsetD8Async(Pointer to, unsigned char value, std::size_t bytes, void* stream) {
  ENTER(true);
  FIND(queue, queues, stream);
  void* const target = locate_on_device(to, bytes);
  if (target == nullptr) return call.breach("outside device memory", bad_value);
  return push(*queue, [=] { return std::memset(target, value, bytes) != nullptr; });
}

int cuStreamCreate(void** stream, unsigned flags) {
  ENTER(true);
  if (flags != 1) return call.breach("the stream would wait for the default one", bad_value);
  const auto queue = std::make_shared<Queue>();
  queue->context = current();
  // Tests make `new` fail in here too, so nothing may throw once the thread runs.
  decltype(driver.queues) entry{{queue.get(), queue}};
  queue->thread = std::thread(serve, queue.get());
  driver.queues.merge(entry);
  *stream = queue.get();
  return ok;
}

int cuStreamDestroy_v2(void* stream) {
  ENTER(true);
  FIND(found, queues, stream);
  const std::shared_ptr<Queue> queue = found;
  driver.queues.erase(stream);
  queue->closed = true;
  driver.changed.notify_all();
  call.lock.unlock();
  queue->thread.join();
  return ok;
}

int cuStreamGetCtx(void* stream, Context** context) {
  ENTER(true);
  if (!driver.queues.contains(stream)) return call.breach("no such stream", bad_handle);
  *context = driver.queues[stream]->context;
  return ok;
}

int cuStreamSynchronize(void* stream) {
  ENTER(true);
  FIND(queue, queues, stream);
  return call.await(end_of(queue));
}

int cuStreamWaitEvent(void* stream, void* handle, unsigned /*flags*/) {
  ENTER(true);
  FIND(queue, queues, stream);
  FIND(event, events, handle);
  return push(*queue, [point = *event] { return point.passed(); });
}

int cuStreamWaitValue32_v2(void* stream, Pointer address, std::uint32_t value, unsigned flags) {
  ENTER(true);
  FIND(queue, queues, stream);
  auto* const word = static_cast<std::uint32_t*>(locate(address, sizeof value));
  if (word == nullptr || flags != 0) return call.breach("not a word to wait for", bad_value);
  return push(*queue, [=] { return std::int32_t(std::atomic_ref(*word).load() - value) >= 0; });
}

int cuLaunchHostFunc(void* stream, void (*function)(void*), void* argument) {
  ENTER(true);
  FIND(queue, queues, stream);
  return push(*queue, [=] {
    function(argument);
    return true;
  });
}

int cuEventCreate(void** handle, unsigned /*flags*/) {
  ENTER(true);
  auto event = std::make_unique<Point>(Point{current()});
  void* const created = event.get();
  driver.events.emplace(created, std::move(event));
  *handle = created;
  return ok;
}

int cuEventDestroy_v2(void* handle) {
  ENTER(true);
  FIND(event, events, handle);
  driver.events.erase(handle);
  return ok;
}

int cuEventRecord(void* handle, void* stream) {
  ENTER(true);
  FIND(queue, queues, stream);
  FIND(event, events, handle);
  *event = end_of(queue);
  return ok;
}

int cuEventQuery(void* handle) {
  ENTER(true);
  FIND(event, events, handle);
  return event->passed() ? ok : busy;
}

int cuEventSynchronize(void* handle) {
  ENTER(true);
  FIND(event, events, handle);
  return call.await(*event);
}

}  // extern "C"
