#pragma once

#include <memory>

#include "arenaplan/memory/stream.h"
#include "memory/backends/cuda_context.h"

namespace arenaplan::cuda {

/// A Stream over `borrowed`, or over a new non-blocking stream if that is null.
Result<std::shared_ptr<Stream>> make_stream(const std::shared_ptr<Context>& context,
                                            Handle borrowed);

}  // namespace arenaplan::cuda
