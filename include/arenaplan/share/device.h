#pragma once

// The device `shared`, which puts a plan's arena in memory that an fd backs.

#include <memory>

#include "arenaplan/memory/registry.h"
#include "arenaplan/share/heap.h"

namespace arenaplan {

/// Each allocation is a whole buffer of `heap`, so heap->find() gives the fd and offset of any
/// tensor in it, and heap->lease() what send_buffer() needs. Without a heap, the device opens one
/// of its own on memfd. Its copies and zero() sync the caches, on its streams too, which are
/// threads. Whoever uses an address directly brackets that with Lease::begin_cpu_access().
std::shared_ptr<Backend> shared_backend(std::shared_ptr<SharedHeap> heap = nullptr);

/// system_devices(), and shared_backend(heap).
Result<DeviceRegistry> all_devices(std::shared_ptr<SharedHeap> heap = nullptr);

}  // namespace arenaplan
