#include "runtime/rehearsal/queues.h"

#include "arenaplan/memory/backends.h"
#include "core/text.h"
#include "core/try.h"

namespace arenaplan::rehearsal {

Queues::~Queues() {
  open_gate();
  // A pool may keep a queue alive, so its own destructor is not enough. A failure has no remedy.
  for (const std::shared_ptr<Stream>& latest : latest_) {
    if (latest) static_cast<void>(latest->synchronize());
  }
}

void Queues::open_gate() {
  gate_.clear();
  is_gated_ = false;
}

Result<std::shared_ptr<Stream>> Queues::queue(std::uint32_t stream, DeviceAllocator* device) {
  std::shared_ptr<Stream>& queue = queues_[stream][device];
  if (queue) return queue;
  if (device == nullptr) {
    ARENAPLAN_ASSIGN(queue, HostStream::create());
    return queue;
  }
  Result<std::shared_ptr<Stream>> created = device->create_stream();
  if (!created) return within("no stream on " + to_string(device->device()), created.error());
  queue = *std::move(created);
  return queue;
}

Result<std::shared_ptr<Stream>> Queues::enter(std::uint32_t stream, DeviceAllocator* device) {
  std::shared_ptr<Stream>& latest = latest_[takes_turns_ ? 0 : stream];
  if (device == nullptr && latest) return latest;
  ARENAPLAN_ASSIGN(std::shared_ptr<Stream> next, queue(stream, device));
  if (latest && latest != next) {
    ARENAPLAN_ASSIGN(std::shared_ptr<Event> passed, latest->record());
    ARENAPLAN_TRY(next->wait(std::move(passed)));
  } else if (!latest && is_gated_) {
    ARENAPLAN_ASSIGN(std::unique_ptr<Hold> hold, next->hold());
    gate_.push_back(std::move(hold));
  }
  latest = next;
  return next;
}

Result<void> Queues::drain() {
  open_gate();
  for (std::shared_ptr<Stream>& latest : latest_) {
    if (latest) ARENAPLAN_TRY(latest->synchronize());
    latest.reset();
  }
  return {};
}

}  // namespace arenaplan::rehearsal
