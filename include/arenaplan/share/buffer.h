#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "arenaplan/core/dtype.h"
#include "arenaplan/memory/tensor.h"
#include "arenaplan/share/heap_backend.h"

namespace arenaplan {

/// Names one buffer for ever: no later one, at whatever address or fd and in whatever heap, gets
/// the same handle.
struct BufferHandle {
  std::uint64_t generation = 0;

  friend bool operator==(const BufferHandle&, const BufferHandle&) = default;
};

/// A snapshot. Only a Lease keeps its address and fd valid.
struct BufferInfo {
  BufferHandle handle;
  void* address = nullptr;
  Bytes bytes = 0;
  int fd = -1;         ///< Borrowed.
  Bytes offset = 0;    ///< Of `address`, from byte 0 of the fd.
  Bytes fd_bytes = 0;  ///< The size of all that is behind the fd.
  bool whole = false;  ///< No other buffer lies behind the fd, so it may be sent.
  bool read_only = false;
};

/// A dense tensor inside a buffer.
struct TensorDescription {
  Bytes offset = 0;  ///< From the buffer's address.
  Bytes bytes = 0;   ///< At least what the shape needs.
  DType dtype;
  std::vector<std::int64_t> shape;

  friend bool operator==(const TensorDescription&, const TensorDescription&) = default;
};

/// Fails unless the dtype is known, the shape fits the bytes, and they lie within `buffer_bytes`.
Result<void> validate(const TensorDescription& tensor, Bytes buffer_bytes);

/// Brackets the CPU's use of a buffer with cache syncs, and pins the buffer meanwhile.
class CpuScope;

/// Pins a buffer: its memory, address and fd stay valid until the last lease ends, even if it is
/// freed and its heap destroyed meanwhile.
class Lease {
 public:
  Lease(Lease&&) noexcept;
  Lease& operator=(Lease&&) noexcept;
  ~Lease();

  const BufferInfo& info() const;
  /// A tensor that holds a lease of its own.
  Result<Tensor> tensor(const TensorDescription& description) const;
  Result<CpuScope> begin_cpu_access(CpuAccess access) const;
};

/// Owns a buffer, and frees it when destroyed.
class SharedBuffer {
 public:
  SharedBuffer(SharedBuffer&&) noexcept;
  SharedBuffer& operator=(SharedBuffer&&) noexcept;
  ~SharedBuffer();

  const BufferInfo& info() const;
  /// Fails with ErrorCode::not_found once the buffer has been freed.
  Result<Lease> lease() const;
  /// Frees it now, or when the last lease ends. A second call does nothing.
  void close() noexcept;
  /// Gives up ownership: the buffer stays until SharedHeap::free(), or until the heap goes.
  BufferHandle release() noexcept;
};

}  // namespace arenaplan
