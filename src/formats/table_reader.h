#pragma once

#include <optional>

#include "arenaplan/model/problem.h"
#include "formats/table_file.h"

namespace arenaplan {

/// The row's offset, which may be negative. Empty if the cell is blank.
Result<std::optional<Bytes>> read_offset(const TableFile& file);

/// Reads the remaining rows, with their offsets as pins, but does not validate the whole.
/// Offsets that are to be proved, not kept, may be negative: that is for the checker to refuse.
Result<Problem> read_buffers(TableFile& file, bool offsets_are_a_plan);

}  // namespace arenaplan
