#pragma once

// What the columns of a buffer table are called, and where in a file their names stand.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/core/result.h"
#include "formats/csv.h"

namespace arenaplan {

enum class Column : std::uint8_t { id, lower, upper, size, alignment, offset, gaps, hint, other };

inline constexpr Column buffer_columns[] = {Column::id, Column::lower, Column::upper, Column::size};
inline constexpr Column plan_columns[] = {Column::id, Column::offset};

/// The name that both peers know.
std::string_view column_name(Column column);

struct Heading {
  Column column = Column::other;
  std::string name;  ///< As the file has it.
};

struct TableHeader {
  std::vector<Heading> headings;
  /// Whether the column of uppers is `end`, so that its times, and the ends of gaps, are inclusive.
  bool inclusive = false;
  /// From OmniMalloc's `# pool_offset=N`. Offsets count from there, so it changes no plan.
  std::optional<std::int64_t> pool_offset;
  CsvReader rows;  ///< With the header as its current row.
};

/// Finds the delimiter, and the first row of `utf8` that names every column of `required`.
Result<TableHeader> read_header(std::string_view utf8, std::span<const Column> required);

}  // namespace arenaplan
