#pragma once

// Where in a buffer something lies, for the C and Python calls.

#include <optional>

#include "arenaplan/share/heap.h"
#include "arenaplan/share/process_heap.h"

namespace arenaplan::share {

arenaplan_shared_location to_location(const std::optional<Resolved>& found);

/// Fails unless the tensor is dense and lies inside the buffer.
Result<TensorDescription> describe_within(const BufferInfo& buffer, const Tensor& tensor);

}  // namespace arenaplan::share
