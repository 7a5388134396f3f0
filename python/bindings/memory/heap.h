#pragma once

// arenaplan.SharedHeap and arenaplan.SharedBuffer. All of it needs the GIL.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "arenaplan/share/heap.h"
#include "bindings/memory/memory.h"

namespace arenaplan::python {

/// The Python object of each buffer of one heap, by generation.
using BufferObjects = std::map<std::uint64_t, nb::weakref>;

struct PyHeap : Closable<SharedHeap> {
  explicit PyHeap(SharedHeap heap) : Closable(std::move(heap), "heap") {}

  std::shared_ptr<BufferObjects> objects = std::make_shared<BufferObjects>();
};

/// A buffer that Python owns, or one that only lies in the heap, as a program's arena does.
struct BufferSource {
  std::optional<SharedBuffer> owned;
  std::shared_ptr<SharedHeap> heap;
};

class PyBuffer : public Closable<BufferSource> {
 public:
  using Object = nb::typed<nb::object, PyBuffer>;

  /// The one Python object of this buffer.
  static Object owning(const PyHeap& heap, SharedBuffer buffer);
  static Object found_in(const PyHeap& heap, const BufferInfo& info);

  PyBuffer(BufferSource source, const BufferInfo& info, std::shared_ptr<BufferObjects> objects)
      : Closable(std::move(source), "buffer"), info_(info), objects_(std::move(objects)) {}
  PyBuffer(const PyBuffer&) = delete;
  PyBuffer& operator=(const PyBuffer&) = delete;
  ~PyBuffer();

  const BufferInfo& info() const { return info_; }
  Lease lease() const;

 private:
  static Object create(const PyHeap& heap, BufferSource source, const BufferInfo& info);

  BufferInfo info_;
  std::shared_ptr<BufferObjects> objects_;
};

void bind_buffer(nb::module_& module);

}  // namespace arenaplan::python
