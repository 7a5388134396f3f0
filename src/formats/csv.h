#pragma once

// Rows and cells of delimited text, with no knowledge of what they mean.

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/core/result.h"

namespace arenaplan {

inline constexpr std::size_t max_csv_columns = 16'384;

/// Reads UTF-8 with any line ending. With a space as the delimiter, a run of them counts once.
class CsvReader {
 public:
  CsvReader() = default;
  CsvReader(std::string_view text, char delimiter, std::size_t first_line)
      : rest_(text), delimiter_(delimiter), next_line_(first_line) {}

  /// Moves to the next row that is not blank. False at the end.
  Result<bool> next_row();

  /// Without quotes, spaces outside them, or blank cells at the end. They last until next_row().
  const std::vector<std::string_view>& cells() const { return cells_; }
  std::size_t width() const { return width_; }  ///< With those blank cells.
  std::size_t line() const { return line_; }    ///< Where the row starts.
  char delimiter() const { return delimiter_; }
  std::string_view rest() const { return rest_; }

 private:
  Result<void> read_row();
  Result<std::string_view> read_quoted_cell();
  std::string_view read_plain_cell();
  void skip_padding();
  bool at_cell_end() const;

  std::string_view rest_;
  char delimiter_ = ',';
  std::size_t width_ = 0;
  std::size_t line_ = 0;
  std::size_t next_line_ = 1;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
};

/// Without the spaces, tabs and no-break spaces around it.
std::string_view trimmed(std::string_view cell);

/// Takes the first line off `rest`, and returns it without its ending.
std::string_view take_line(std::string_view& rest);

/// Appends a cell of comma-separated text, in quotes if it needs them. What a spreadsheet
/// would run as a formula gets an apostrophe in front, which without_formula_guards() takes off.
void append_text_cell(std::string& out, std::string_view cell);

std::string without_formula_guards(std::string_view cell);

}  // namespace arenaplan
