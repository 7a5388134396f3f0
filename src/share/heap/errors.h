#pragma once

#include "arenaplan/share/buffer.h"
#include "core/text.h"
#include "share/heap/block.h"

namespace arenaplan::share {

inline Error not_found(BufferHandle handle) {
  return make_error(ErrorCode::not_found, "buffer {} was not found: it is unknown or freed",
                    handle.generation);
}

inline Error not_found(const void* address) {
  return make_error(ErrorCode::not_found, "address {:#x} was not found: it is unknown or freed",
                    number_of(address));
}

}  // namespace arenaplan::share
