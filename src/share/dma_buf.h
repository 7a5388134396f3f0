#pragma once

#include "arenaplan/share/heap_backend.h"

namespace arenaplan::share {

bool is_dma_buf(int fd);

enum class SyncEdge : std::uint8_t { begin, end };

/// Does nothing for an fd that is no dma-buf, which needs nothing.
Result<void> sync_dma_buf(int fd, SyncEdge edge, CpuAccess access);

}  // namespace arenaplan::share
