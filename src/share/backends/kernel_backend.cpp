#include "share/backends/kernel_backend.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/out_of_memory.h"
#include "core/try.h"

namespace arenaplan::share {

Result<Mapping> KernelBackend::allocate(Bytes bytes) {
  return catching_bad_alloc([&]() -> Result<Mapping> {
    ARENAPLAN_TRY(check_size(*this, bytes));
    const Bytes rounded = align_up(bytes, page_bytes());
    // A memfd of any size is granted, and the process is killed when it uses too much of it.
    if (rounded > machine_bytes_) {
      return make_error(ErrorCode::out_of_memory,
                        "{} cannot give {} bytes: the machine has {} of memory and swap", name(),
                        with_commas(bytes), with_commas(machine_bytes_));
    }
    ARENAPLAN_ASSIGN(FileDescriptor fd, create_fd(rounded));
    void* const address = ::mmap(nullptr, static_cast<std::size_t>(rounded), PROT_READ | PROT_WRITE,
                                 MAP_SHARED, fd.get(), 0);
    if (address == MAP_FAILED) {
      return system_error(ErrorCode::device_failure, "cannot map the new buffer");
    }
    return Mapping{address, rounded, fd.release()};
  });
}

void KernelBackend::free(const Mapping& mapping) noexcept {
  ::munmap(mapping.address, static_cast<std::size_t>(mapping.bytes));
  ::close(mapping.fd);
}

Result<void> check_size(const HeapBackend& backend, Bytes bytes) {
  if (bytes > 0 && bytes <= backend.largest_allocation()) return {};
  return invalid("{} allocates from 1 to {} bytes at once, not {}", backend.name(),
                 with_commas(backend.largest_allocation()), with_commas(bytes));
}

Result<FileDescriptor> open_device(const std::string& path) {
  const std::string what = text("cannot open {}", printable(path));
  // Without O_NONBLOCK, a path that names a pipe by mistake would wait for its writer.
  FileDescriptor device(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  struct stat status{};
  if (!device || ::fstat(device.get(), &status) != 0) {
    return system_error(ErrorCode::unavailable, what);
  }
  if (!S_ISCHR(status.st_mode)) {
    return make_error(ErrorCode::unavailable, "{}: it is no character device", what);
  }
  return device;
}

}  // namespace arenaplan::share
