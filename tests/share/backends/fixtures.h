#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "arenaplan/share/heap.h"
#include "share/backends/rpcmem_stand_in/control.h"
#include "support/results.h"

namespace arenaplan::test {

/// The back ends that ARENAPLAN_HEAP_BACKENDS lists, with commas between: memfd and rpcmem by
/// default. One that is listed and missing fails its tests.
std::vector<std::string> backends_under_test();
/// `backend` alone if it is among those, and otherwise none.
std::vector<std::string> if_under_test(const std::string& backend);
std::string backend_test_name(const ::testing::TestParamInfo<std::string>& test);

/// The stand-in for rpcmem's library, built whole or without one call, such as "alloc2".
std::string stand_in_path(const std::string& without = "");
bool is_loaded(const std::string& library);

/// Keeps a stand-in loaded, and at its end checks that it was used properly and left empty.
class StandIn {
 public:
  explicit StandIn(const std::string& without = "");
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  RpcmemControl* operator->() const { return control_; }
  SharedHeap heap(bool large_allocations = false) const;

 private:
  std::string path_;
  void* handle_;
  RpcmemControl* control_;
};

/// Watches every DMA_BUF_IOCTL_SYNC that the library makes while it lives.
struct SyncWatch {
  SyncWatch();
  SyncWatch(const SyncWatch&) = delete;
  SyncWatch& operator=(const SyncWatch&) = delete;
  ~SyncWatch();

  std::vector<std::uint64_t> flags;
  std::vector<int> fds;
  int accepted = 0;  ///< By the kernel.
  /// What the next calls give in place of the kernel's answer: an errno, or 0 to ask the kernel.
  std::vector<int> faults;
};

// From the kernel's ABI.
inline constexpr std::uint64_t sync_read = 1, sync_write = 2, sync_both = 3, sync_end = 4;

std::size_t open_fds();
/// How many mappings of memfds and dma-bufs the process has.
std::size_t shared_mappings();

inline char* bytes_of(const SharedBuffer& buffer) {
  return static_cast<char*>(buffer.info().address);
}

inline bool is_aligned(const void* address, Bytes alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

/// What a driver would see: these bytes of the fd, through a new mapping from its byte 0.
std::string read_through_fd(int fd, Bytes offset, Bytes bytes);

}  // namespace arenaplan::test
