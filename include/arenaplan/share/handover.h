#pragma once

// Hands a buffer to another process over a connected Unix socket, stream or datagram, with no copy.
// The calls block as the socket does: give it SO_RCVTIMEO or SO_SNDTIMEO to bound the wait. Only
// one thread may send, and one receive, on a stream socket at a time.

#include <cstddef>

#include "arenaplan/share/heap.h"

namespace arenaplan {

inline constexpr std::size_t max_sent_rank = 32;

enum class Rights : std::uint8_t { read_write, read_only };

/// Only a buffer with Backing::whole may be sent, since an fd shows all that lies behind it. One
/// that is read-only here is sent read-only. The receiver's mapping outlives the sender's buffer.
Result<void> send_buffer(int socket, const Lease& buffer, const TensorDescription& tensor,
                         Rights rights = Rights::read_write);

struct ReceivedBuffer {
  SharedBuffer buffer;
  TensorDescription tensor;
};

/// Maps the next buffer into `heap`, read-only if either side asks. Nothing in the message is
/// trusted, and whatever fds come with a bad one are closed. A sender that has gone gives
/// ErrorCode::unavailable.
Result<ReceivedBuffer> receive_buffer(int socket, SharedHeap& heap,
                                      Rights rights = Rights::read_write);

}  // namespace arenaplan
