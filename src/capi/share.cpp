#include "arenaplan/share/handover.h"
#include "capi/handles.h"
#include "share/location.h"

using namespace arenaplan;

namespace {

Rights rights(int read_only) { return read_only != 0 ? Rights::read_only : Rights::read_write; }

Result<arenaplan_tensor> tensor_in(const SharedBuffer& buffer, const TensorDescription& described) {
  ARENAPLAN_ASSIGN(const Lease lease, buffer.lease());
  ARENAPLAN_ASSIGN(Tensor tensor, lease.tensor(described));
  return arenaplan_tensor{std::move(tensor)};
}

}  // namespace

arenaplan_status arenaplan_heap_open(const char* backend, const char* path, arenaplan_heap** out) {
  return capi::create(out, [&]() -> Result<arenaplan_heap> {
    ARENAPLAN_REQUIRE(backend);
    ARENAPLAN_ASSIGN(SharedHeap heap, SharedHeap::open(backend, {path != nullptr ? path : ""}));
    std::string name(heap.backend_name());
    return arenaplan_heap{std::move(heap), std::move(name)};
  });
}

const char* arenaplan_heap_backend(const arenaplan_heap* heap) {
  return heap != nullptr ? heap->backend.c_str() : "";
}

arenaplan_status arenaplan_heap_allocate(arenaplan_heap* heap, int64_t bytes, int64_t alignment,
                                         int whole, arenaplan_buffer** out) {
  return capi::create(out, [&]() -> Result<arenaplan_buffer> {
    ARENAPLAN_REQUIRE(heap);
    const Backing backing = whole != 0 ? Backing::whole : Backing::pooled;
    ARENAPLAN_ASSIGN(SharedBuffer buffer, heap->heap.allocate(bytes, alignment, backing));
    return arenaplan_buffer{std::move(buffer)};
  });
}

arenaplan_status arenaplan_heap_wrap(arenaplan_heap* heap, int fd, int read_only,
                                     arenaplan_buffer** out) {
  return capi::create(out, [&]() -> Result<arenaplan_buffer> {
    ARENAPLAN_REQUIRE(heap);
    ARENAPLAN_ASSIGN(SharedBuffer buffer, heap->heap.wrap(fd, {.read_only = read_only != 0}));
    return arenaplan_buffer{std::move(buffer)};
  });
}

arenaplan_status arenaplan_heap_receive(arenaplan_heap* heap, int socket, int read_only,
                                        arenaplan_buffer** buffer, arenaplan_tensor** tensor) {
  if (tensor != nullptr) *tensor = nullptr;
  std::unique_ptr<arenaplan_tensor> described;
  const arenaplan_status status = capi::create(buffer, [&]() -> Result<arenaplan_buffer> {
    ARENAPLAN_REQUIRE(heap, tensor);
    ARENAPLAN_ASSIGN(ReceivedBuffer received,
                     receive_buffer(socket, heap->heap, rights(read_only)));
    ARENAPLAN_ASSIGN(arenaplan_tensor inside, tensor_in(received.buffer, received.tensor));
    described = std::make_unique<arenaplan_tensor>(std::move(inside));
    return arenaplan_buffer{std::move(received.buffer)};
  });
  if (status == ARENAPLAN_OK) *tensor = described.release();
  return status;
}

arenaplan_shared_location arenaplan_heap_find(const arenaplan_heap* heap, const void* address) {
  return share::to_location(heap != nullptr ? heap->heap.find(address) : std::nullopt);
}

void arenaplan_heap_destroy(arenaplan_heap* heap) { delete heap; }

arenaplan_shared_location arenaplan_buffer_location(const arenaplan_buffer* buffer) {
  if (buffer == nullptr) return share::to_location(std::nullopt);
  const BufferInfo& info = buffer->buffer.info();
  const bool is_whole = info.whole && info.offset == 0;
  return share::to_location(
      Resolved{info, info.offset, is_whole ? Registration::whole : Registration::custom});
}

arenaplan_status arenaplan_buffer_tensor(const arenaplan_buffer* buffer, const char* dtype,
                                         const int64_t* shape, size_t rank, int64_t offset,
                                         arenaplan_tensor** out) {
  return capi::create(out, [&]() -> Result<arenaplan_tensor> {
    ARENAPLAN_REQUIRE(buffer, dtype);
    TensorDescription described{.offset = offset};
    ARENAPLAN_ASSIGN(described.dtype, parse_dtype(dtype));
    ARENAPLAN_ASSIGN(described.shape, capi::copy_list("shape", shape, rank));
    ARENAPLAN_ASSIGN(described.bytes, dense_bytes(described.shape, described.dtype));
    return tensor_in(buffer->buffer, described);
  });
}

arenaplan_status arenaplan_buffer_send(const arenaplan_buffer* buffer,
                                       const arenaplan_tensor* tensor, int socket, int read_only) {
  return capi::run([&]() -> Result<void> {
    ARENAPLAN_REQUIRE(buffer, tensor);
    ARENAPLAN_ASSIGN(const Lease lease, buffer->buffer.lease());
    ARENAPLAN_ASSIGN(const TensorDescription described,
                     share::describe_within(lease.info(), tensor->tensor));
    const bool is_read_only = read_only != 0 || tensor->tensor.view().read_only;
    return send_buffer(socket, lease, described, rights(is_read_only));
  });
}

void arenaplan_buffer_destroy(arenaplan_buffer* buffer) { delete buffer; }
