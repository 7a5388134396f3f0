#pragma once

// Memory straight from the system, which malloc would be free to keep after it is given back.

#include <cstddef>

#include "arenaplan/core/bytes.h"

namespace arenaplan::replaying {

/// The length of a mapping for `bytes`, with some to spare: vector kernels read past the end.
Bytes mapping_bytes(Bytes bytes);

/// Null if the system refuses. The pages cost nothing until they are touched.
std::byte* map_pages(Bytes bytes);
void unmap_pages(std::byte* start, Bytes bytes);

/// Gives back the whole pages within bytes [first, end) of a mapping. They stay usable.
void drop_pages(std::byte* mapping, Bytes first, Bytes end);

}  // namespace arenaplan::replaying
