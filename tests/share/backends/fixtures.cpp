#include "share/backends/fixtures.h"

#include <dirent.h>
#include <dlfcn.h>
#include <linux/dma-buf.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace arenaplan::test {
namespace {

SyncWatch* watch = nullptr;

}  // namespace

std::vector<std::string> backends_under_test() {
  const char* const told = std::getenv("ARENAPLAN_HEAP_BACKENDS");
  std::istringstream list(told != nullptr && *told != '\0' ? told : "memfd,rpcmem");
  std::vector<std::string> names;
  for (std::string name; std::getline(list, name, ',');) names.push_back(name);
  return names;
}

std::vector<std::string> if_under_test(const std::string& backend) {
  std::vector<std::string> names = backends_under_test();
  std::erase_if(names, [&](const std::string& name) { return name != backend; });
  return names;
}

std::string backend_test_name(const ::testing::TestParamInfo<std::string>& test) {
  std::string name = test.param;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

std::string stand_in_path(const std::string& without) {
  return ARENAPLAN_STAND_IN_FOLDER "/librpcmem_stand_in" +
         (without.empty() ? "" : "_without_" + without) + ".so";
}

bool is_loaded(const std::string& library) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

StandIn::StandIn(const std::string& without)
    : path_(stand_in_path(without)),
      handle_(dlopen(path_.c_str(), RTLD_NOW)),
      control_(static_cast<RpcmemControl*>(dlsym(handle_, "rpcmem_stand_in"))) {
  if (control_ == nullptr) must<void>(Error{ErrorCode::unavailable, "cannot load " + path_});
}

StandIn::~StandIn() {
  EXPECT_EQ(control_->misuses, 0);
  EXPECT_EQ(control_->live, 0);
  dlclose(handle_);
}

SharedHeap StandIn::heap(bool large_allocations) const {
  return must(SharedHeap::open("rpcmem", {path_, large_allocations}));
}

SyncWatch::SyncWatch() { watch = this; }
SyncWatch::~SyncWatch() { watch = nullptr; }

std::size_t open_fds() {
  DIR* const folder = opendir("/proc/self/fd");
  if (folder == nullptr) std::abort();
  std::size_t count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

std::size_t shared_mappings() {
  std::ifstream maps("/proc/self/maps");
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (mentions(line, {"/memfd:"}) || mentions(line, {"/dmabuf"})) ++count;
  }
  return count;
}

std::string read_through_fd(int fd, Bytes offset, Bytes bytes) {
  void* const start = mmap(nullptr, offset + bytes, PROT_READ, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) return "the fd cannot be mapped";
  std::string content(static_cast<const char*>(start) + offset, bytes);
  munmap(start, offset + bytes);
  return content;
}

// The linker sends the library's ioctl() calls here, and gives these two their names.
int real_ioctl(int fd, unsigned long request, ...) asm("__real_ioctl");
int watched_ioctl(int fd, unsigned long request, void* argument) asm("__wrap_ioctl");

int watched_ioctl(int fd, unsigned long request, void* argument) {
  if (request != DMA_BUF_IOCTL_SYNC || watch == nullptr) return real_ioctl(fd, request, argument);
  const std::size_t call = watch->flags.size();
  watch->flags.push_back(static_cast<const dma_buf_sync*>(argument)->flags);
  watch->fds.push_back(fd);
  if (call < watch->faults.size() && watch->faults[call] != 0) {
    errno = watch->faults[call];
    return -1;
  }
  const int result = real_ioctl(fd, request, argument);
  if (result == 0) ++watch->accepted;
  return result;
}

}  // namespace arenaplan::test
