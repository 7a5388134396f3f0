#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "arenaplan/share/buffer.h"
#include "arenaplan/share/heap_backend.h"

namespace arenaplan {

enum class Backing : std::uint8_t {
  pooled,  ///< A small buffer shares a slab, and its fd, with others.
  whole,   ///< In an fd of its own.
};

/// How a driver such as QNN must register a tensor.
enum class Registration : std::uint8_t {
  whole,   ///< It starts at byte 0 of the fd and is the whole allocation, so the fd is enough.
  custom,  ///< It also needs the allocation's size and its own offset.
};

struct Resolved {
  BufferInfo buffer;
  Bytes offset = 0;  ///< Of the address that was asked for, from byte 0 of the fd.
  Registration registration = Registration::custom;
};

struct WrapOptions {
  Bytes offset = 0;
  std::optional<Bytes> bytes;  ///< By default, to the end.
  bool read_only = false;
};

/// Buffers that a file descriptor backs. Any thread may make any call.
class SharedHeap {
 public:
  static Result<SharedHeap> open(std::string_view backend = "memfd",
                                 const HeapBackendOptions& options = {});
  static Result<SharedHeap> create(std::shared_ptr<HeapBackend> backend);
  SharedHeap(SharedHeap&&) noexcept;
  SharedHeap& operator=(SharedHeap&&) noexcept;
  ~SharedHeap();

  std::string_view backend_name() const;

  Result<SharedBuffer> allocate(Bytes bytes, Bytes alignment = 64,
                                Backing backing = Backing::pooled);
  /// Maps a dma-buf or a sealed memfd that came from elsewhere. The fd stays the caller's.
  Result<SharedBuffer> wrap(int fd, const WrapOptions& options = {});
  Result<void> free(BufferHandle handle);
  Result<void> free(const void* address);

  std::optional<Resolved> find(const void* address) const;
  Result<Lease> lease(BufferHandle handle) const;
  Result<Lease> lease(const void* address) const;

  /// The alias's number within its buffer. Equal descriptions get the same one.
  Result<std::size_t> add_alias(BufferHandle handle, const TensorDescription& tensor);
  Result<std::vector<TensorDescription>> aliases(BufferHandle handle) const;

  /// Calls `notify` once, after the last lease and before the memory goes.
  Result<void> add_registrant(BufferHandle handle, std::function<void(const BufferInfo&)> notify);
};

}  // namespace arenaplan
