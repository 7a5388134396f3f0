#include "share/location.h"

#include "core/text.h"
#include "core/try.h"

namespace arenaplan::share {

arenaplan_shared_location to_location(const std::optional<Resolved>& found) {
  if (!found) return {.fd = -1};
  return {.base = found->buffer.address,
          .bytes = found->buffer.bytes,
          .fd = found->buffer.fd,
          .fd_bytes = found->buffer.fd_bytes,
          .offset = found->offset,
          .is_whole = found->registration == Registration::whole,
          .generation = found->buffer.handle.generation};
}

Result<TensorDescription> describe_within(const BufferInfo& buffer, const Tensor& tensor) {
  if (!tensor.view().strides.empty()) return invalid("the tensor is not dense");
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(tensor.host_data()) -
                                reinterpret_cast<std::uintptr_t>(buffer.address);
  if (offset > static_cast<std::uintptr_t>(buffer.bytes)) {
    return invalid("the tensor does not lie in this buffer");
  }
  TensorDescription described{static_cast<Bytes>(offset),
                              tensor.bytes(),
                              tensor.dtype(),
                              {tensor.shape().begin(), tensor.shape().end()}};
  ARENAPLAN_TRY(validate(described, buffer.bytes));
  return described;
}

}  // namespace arenaplan::share
