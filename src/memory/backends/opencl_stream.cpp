#include "memory/backends/opencl_stream.h"

#include <mutex>
#include <utility>

#include "core/out_of_memory.h"
#include "core/try.h"
#include "memory/backends/errors.h"
#include "memory/backends/relay.h"

namespace arenaplan::opencl {
namespace {

class QueueEvent final : public Event {
 public:
  QueueEvent(std::shared_ptr<const Context> context, Owned event,
             std::shared_ptr<WaitFailure> failure)
      : context_(std::move(context)), event_(std::move(event)), failure_(std::move(failure)) {}

  Result<bool> is_done() override {
    return catching_bad_alloc([&]() -> Result<bool> {
      Status state = complete;
      ARENAPLAN_TRY(check(
          context_->api.clGetEventInfo(event_.get(), event_status, sizeof state, &state, nullptr),
          "clGetEventInfo"));
      if (state > complete) return false;
      ARENAPLAN_TRY(check(state, "a queued command"));
      ARENAPLAN_TRY(failure_->check());
      return true;
    });
  }

  Result<void> synchronize() override {
    return catching_bad_alloc([&]() -> Result<void> {
      const Handle event = event_.get();
      ARENAPLAN_TRY(check(context_->api.clWaitForEvents(1, &event), "clWaitForEvents"));
      return failure_->check();
    });
  }

  void* native_handle_in(const void* context) const override {
    return context == context_->handle.get() ? event_.get() : nullptr;
  }

 private:
  std::shared_ptr<const Context> context_;
  Owned event_;
  std::shared_ptr<WaitFailure> failure_;
};

/// A user event. It completes when destroyed at the latest, so no failure leaves a queue stuck.
class Gate final : public Hold {
 public:
  Gate(std::shared_ptr<const Context> context, Owned event)
      : context_(std::move(context)), event_(std::move(event)) {}
  ~Gate() override { open(); }

  Handle event() const { return event_.get(); }

  void open() {
    if (!std::exchange(open_, true)) context_->api.clSetUserEventStatus(event(), complete);
  }

 private:
  std::shared_ptr<const Context> context_;
  Owned event_;
  bool open_ = false;
};

class QueueStream final : public Stream {
 public:
  QueueStream(std::shared_ptr<const Context> context, Owned queue)
      : context_(std::move(context)), api_(context_->api), queue_(std::move(queue)) {}
  ~QueueStream() override { api_.clFinish(queue_.get()); }

  Result<void> copy_in(Region to, const void* from) override {
    if (to.bytes <= 0) return {};
    return catching_bad_alloc([&] {
      return submitted(api_.clEnqueueWriteBuffer(queue_.get(), to.handle, 0, to.offset, to.bytes,
                                                 from, 0, nullptr, nullptr),
                       "clEnqueueWriteBuffer");
    });
  }

  Result<void> copy_out(void* to, Region from) override {
    if (from.bytes <= 0) return {};
    return catching_bad_alloc([&] {
      return submitted(api_.clEnqueueReadBuffer(queue_.get(), from.handle, 0, from.offset,
                                                from.bytes, to, 0, nullptr, nullptr),
                       "clEnqueueReadBuffer");
    });
  }

  Result<std::shared_ptr<Event>> record() override {
    return catching_bad_alloc([&]() -> Result<std::shared_ptr<Event>> {
      Handle marker = nullptr;
      const Status status = api_.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &marker);
      Owned event(marker, api_.clReleaseEvent);
      ARENAPLAN_TRY(submitted(status, "clEnqueueMarkerWithWaitList"));
      return std::make_shared<QueueEvent>(context_, std::move(event), relay_.failure());
    });
  }

  Result<void> wait(std::shared_ptr<Event> event) override {
    return catching_bad_alloc([&]() -> Result<void> {
      if (!event) return no_event();
      if (const Handle own = event->native_handle_in(context_->handle.get())) return barrier(own);

      ARENAPLAN_ASSIGN(const std::shared_ptr<Gate> gate, create_gate());
      const std::lock_guard lock(relay_mutex_);
      ARENAPLAN_TRY(relay_.after(std::move(event), [gate] { gate->open(); }));
      return barrier(gate->event());
    });
  }

  Result<std::unique_ptr<Hold>> hold() override {
    return catching_bad_alloc([&]() -> Result<std::unique_ptr<Hold>> {
      ARENAPLAN_ASSIGN(std::unique_ptr<Gate> gate, create_gate());
      ARENAPLAN_TRY(barrier(gate->event()));
      return gate;
    });
  }

  void* native_handle() const override { return queue_.get(); }

 private:
  /// A driver may keep a command to itself until a flush, and polling an event makes none.
  Result<void> submitted(Status status, const char* call) const {
    ARENAPLAN_TRY(check(status, call));
    return check(api_.clFlush(queue_.get()), "clFlush");
  }

  Result<void> barrier(Handle event) const {
    return submitted(api_.clEnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr),
                     "clEnqueueBarrierWithWaitList");
  }

  Result<std::unique_ptr<Gate>> create_gate() const {
    Status status = success;
    Owned event(api_.clCreateUserEvent(context_->handle.get(), &status), api_.clReleaseEvent);
    ARENAPLAN_TRY(check(status, "clCreateUserEvent"));
    return std::make_unique<Gate>(context_, std::move(event));
  }

  std::shared_ptr<const Context> context_;
  const Api& api_;
  Owned queue_;
  std::mutex relay_mutex_;
  Relay relay_;
};

}  // namespace

Result<Owned> Context::create_queue() const {
  Status status = success;
  Owned queue(api.clCreateCommandQueue(handle.get(), device, 0, &status),
              api.clReleaseCommandQueue);
  ARENAPLAN_TRY(check(status, "clCreateCommandQueue"));
  return queue;
}

std::shared_ptr<Stream> make_stream(std::shared_ptr<const Context> context, Owned queue) {
  return std::make_shared<QueueStream>(std::move(context), std::move(queue));
}

}  // namespace arenaplan::opencl
