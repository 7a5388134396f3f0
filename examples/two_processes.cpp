// Two processes share a tensor with no copy: the worker doubles it in place, and the parent reads
// the result from its own mapping. Only the fd and the description cross the socket.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <numeric>
#include <span>

#include "arenaplan/share/handover.h"
#include "must.h"

using namespace arenaplan;

namespace {

std::span<float> elements(const Tensor& tensor) {
  return {static_cast<float*>(tensor.host_data()), tensor.bytes() / sizeof(float)};
}

void work(int socket) {
  SharedHeap heap = must(SharedHeap::open());
  const ReceivedBuffer received = must(receive_buffer(socket, heap));
  const Lease lease = must(received.buffer.lease());
  const CpuScope scope = must(lease.begin_cpu_access(CpuAccess::read_write));
  for (float& value : elements(must(lease.tensor(received.tensor)))) value *= 2;
}

}  // namespace

int main() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) != 0) fail("no socket");
  const pid_t worker = fork();  // Before the buffer exists, so the worker inherits nothing of it.
  if (worker < 0) fail("no worker");
  close(sockets[worker == 0 ? 0 : 1]);
  if (worker == 0) {
    work(sockets[1]);
    return 0;
  }

  SharedHeap heap = must(SharedHeap::open("auto"));
  const TensorDescription matrix{
      .bytes = 24, .dtype = must(parse_dtype("float32")), .shape = {2, 3}};
  const SharedBuffer buffer = must(heap.allocate(matrix.bytes, 64, Backing::whole));
  const Lease lease = must(buffer.lease());
  const std::span<float> values = elements(must(lease.tensor(matrix)));
  {
    const CpuScope scope = must(lease.begin_cpu_access(CpuAccess::write));
    std::iota(values.begin(), values.end(), 1.0F);
  }
  must(send_buffer(sockets[0], lease, matrix));

  int status = 0;
  if (waitpid(worker, &status, 0) != worker || status != 0) fail("the worker failed");
  const CpuScope scope = must(lease.begin_cpu_access(CpuAccess::read));
  for (const float value : values) std::printf("%g ", value);
  std::printf("through %s\n", std::string(heap.backend_name()).c_str());
}
