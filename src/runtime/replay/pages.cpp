#include "runtime/replay/pages.h"

#include <sys/mman.h>

#include <limits>

#include "arenaplan/model/replay_plan.h"
#include "memory/machine.h"

namespace arenaplan::replaying {

Bytes mapping_bytes(Bytes bytes) { return align_up(bytes + replay_alignment, page_bytes()); }

std::byte* map_pages(Bytes bytes) {
  if (bytes > std::numeric_limits<std::ptrdiff_t>::max()) return nullptr;
  void* const start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start);
}

void unmap_pages(std::byte* start, Bytes bytes) {
  // It fails if it would split a mapping in a process that has too many.
  if (munmap(start, bytes) != 0) drop_pages(start, 0, bytes);
}

void drop_pages(std::byte* mapping, Bytes first, Bytes end) {
  first = align_up(first, page_bytes());
  end -= end % page_bytes();
  if (first < end) madvise(mapping + first, end - first, MADV_DONTNEED);
}

}  // namespace arenaplan::replaying
