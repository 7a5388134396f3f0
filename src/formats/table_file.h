#pragma once

// A buffer table as named columns and rows of text.

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/core/result.h"
#include "formats/csv.h"

namespace arenaplan {

enum class Column : std::uint8_t { id, lower, upper, size, alignment, offset, gaps, hint, other };

/// The name that both peers know.
std::string_view column_name(Column column);

class TableFile {
 public:
  struct Heading {
    Column column = Column::other;
    std::string name;  ///< As the file has it.
  };

  TableFile() = default;
  TableFile(const TableFile&) = delete;  // It holds views of itself.
  TableFile& operator=(const TableFile&) = delete;

  /// Finds the encoding, the delimiter and the header: the first line that names every column of
  /// `required`. `content` must outlive this.
  Result<void> open(std::string_view content, std::initializer_list<Column> required);

  const std::vector<Heading>& headings() const { return headings_; }
  bool has(Column column) const { return position(column).has_value(); }
  /// Whether the column of uppers is `end`, so that its times, and the ends of gaps, are inclusive.
  bool inclusive() const { return inclusive_; }
  /// From OmniMalloc's `# pool_offset=N`. Offsets count from there, so it changes no plan.
  std::optional<std::int64_t> pool_offset() const { return pool_offset_; }
  /// About how many rows there are, erring high, to reserve room for.
  std::size_t most_rows() const;

  /// Moves to the next buffer. False at the end.
  Result<bool> next_row();
  void rewind() { rows_ = first_row_; }

  std::size_t line() const { return rows_.line(); }
  /// Blank where the row is short, or the table has no such column.
  std::string_view cell(std::size_t position) const;
  std::string_view cell(Column column) const;
  /// "line 7, column 4 ('size'): cause".
  Error error(Column column, std::string_view cause) const;

 private:
  const std::optional<std::size_t>& position(Column column) const {
    return positions_[static_cast<std::size_t>(column)];
  }
  Result<void> read_preamble(std::string_view line, std::size_t number);
  Result<void> read_header();

  std::string storage_;
  CsvReader rows_;
  CsvReader first_row_;
  std::vector<Heading> headings_;
  std::array<std::optional<std::size_t>, static_cast<std::size_t>(Column::other)> positions_;
  bool inclusive_ = false;
  std::optional<std::int64_t> pool_offset_;
};

}  // namespace arenaplan
