#include "share/message.h"

#include <algorithm>

#include "core/text.h"
#include "core/try.h"

namespace arenaplan::share {
namespace {

Result<void> validate_rank(std::size_t rank) {
  if (rank <= max_sent_rank) return {};
  return make_error(ErrorCode::unsupported, "{} dimensions is past the limit of {}", rank,
                    max_sent_rank);
}

}  // namespace

Result<Message> encode(const BufferInfo& buffer, const TensorDescription& tensor, bool read_only) {
  ARENAPLAN_TRY(validate(tensor, buffer.bytes));
  ARENAPLAN_TRY(validate_rank(tensor.shape.size()));
  Message message{.buffer_offset = buffer.offset,
                  .buffer_bytes = buffer.bytes,
                  .tensor_offset = tensor.offset,
                  .tensor_bytes = tensor.bytes,
                  .read_only = read_only,
                  .dtype_code = static_cast<std::uint8_t>(tensor.dtype.kind),
                  .dtype_bits = tensor.dtype.bits,
                  .rank = static_cast<std::uint32_t>(tensor.shape.size())};
  std::copy(tensor.shape.begin(), tensor.shape.end(), message.shape.begin());
  return message;
}

Result<TensorDescription> decode(const Message& message) {
  if (message.magic != Message::expected_magic) return invalid("it is not arenaplan's");
  if (message.version != Message::current_version) {
    return make_error(ErrorCode::unsupported, "it has version {}, and this library reads {}",
                      message.version, Message::current_version);
  }
  ARENAPLAN_TRY(validate_rank(message.rank));
  if (message.buffer_offset < 0 || message.buffer_bytes < 0) {
    return invalid("its buffer has {} bytes at offset {}", message.buffer_bytes,
                   message.buffer_offset);
  }
  if (message.dtype_bits > 255) return invalid("its elements have {} bits", message.dtype_bits);
  TensorDescription tensor{
      message.tensor_offset,
      message.tensor_bytes,
      {static_cast<DType::Kind>(message.dtype_code), static_cast<std::uint8_t>(message.dtype_bits)},
      {message.shape.begin(), message.shape.begin() + message.rank}};
  ARENAPLAN_TRY(validate(tensor, message.buffer_bytes));
  return tensor;
}

}  // namespace arenaplan::share
