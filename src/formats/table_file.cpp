#include "formats/table_file.h"

#include <algorithm>

#include "core/encoding.h"
#include "core/text.h"
#include "core/try.h"
#include "formats/numbers.h"

namespace arenaplan {
namespace {

constexpr std::size_t max_lines_above_header = 1000;

struct Spelling {
  std::string_view name;
  Column column;
};

/// The first ones are the usual names, by Column.
constexpr Spelling spellings[] = {
    {"id", Column::id},        {"lower", Column::lower},         {"upper", Column::upper},
    {"size", Column::size},    {"alignment", Column::alignment}, {"offset", Column::offset},
    {"gaps", Column::gaps},    {"hint", Column::hint},           {"buffer", Column::id},
    {"buffer_id", Column::id}, {"bufferid", Column::id},         {"start", Column::lower},
    {"begin", Column::lower},  {"end", Column::upper},           {"align", Column::alignment},
};

/// "Buffer ID" is buffer_id, and "Size (bytes)" is size.
std::string normal_name(std::string_view heading) {
  std::string name(trimmed(heading));
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (c == ' ' || c == '-') c = '_';
  }
  for (const std::string_view unit : {"_(bytes)", "_[bytes]", "_bytes"}) {
    if (name.ends_with(unit)) name.resize(name.size() - unit.size());
  }
  return name;
}

Column column_of(std::string_view heading) {
  const std::string name = normal_name(heading);
  for (const Spelling& spelling : spellings) {
    if (spelling.name == name) return spelling.column;
  }
  return Column::other;
}

/// One line, split at one delimiter, as a possible header.
struct Candidate {
  std::size_t line = 0;
  std::vector<Column> missing;
  std::vector<std::string> unknown;
};

Candidate try_header(std::string_view line, std::size_t number, char delimiter,
                     std::initializer_list<Column> required) {
  Candidate candidate{.line = number, .missing = required};
  CsvReader reader(line, delimiter, number);
  if (const auto found = reader.next_row(); !found || !*found) return candidate;
  for (const std::string_view cell : reader.cells()) {
    const Column column = column_of(cell);
    if (column == Column::other) candidate.unknown.emplace_back(cell);
    std::erase(candidate.missing, column);
  }
  // Among other words, the names of the columns are a sentence about them.
  if (delimiter == ' ' && !candidate.unknown.empty()) candidate.missing = required;
  return candidate;
}

Error no_header(const Candidate& best, std::initializer_list<Column> required) {
  std::string names;
  for (const Column column : required) (names += names.empty() ? "" : ",") += column_name(column);
  if (best.missing.size() == required.size()) {
    return invalid("line 1: no header found; a buffer table starts with the columns {}", names);
  }
  const std::string_view name = column_name(best.missing.front());
  const std::vector<std::string_view> unknown(best.unknown.begin(), best.unknown.end());
  if (const auto near = nearest(name, unknown)) {
    return invalid("line {}: the column '{}' is missing, and {} is unknown; did you mean '{}'?",
                   best.line, name, quoted_name(*near), name);
  }
  return invalid("line {}: the column '{}' is missing; the table needs {}", best.line, name, names);
}

/// Other columns are the user's own, but to pass over a mistyped one of these would be unsafe.
bool is_misspelling(std::string_view heading, Column column) {
  const std::string_view right = column_name(column);
  const std::string name = normal_name(heading);
  return name.size() + 1 >= right.size() && name.size() <= right.size() + 1 &&
         name.front() == right.front() && nearest(name, {&right, 1});
}

}  // namespace

std::string_view column_name(Column column) {
  return spellings[static_cast<std::size_t>(column)].name;
}

Result<void> TableFile::open(std::string_view content, std::initializer_list<Column> required) {
  ARENAPLAN_ASSIGN(std::string_view rest, decode_text(content, storage_));
  rest = repair_utf8(rest, storage_);
  constexpr char dos_end_of_file = 0x1a;
  if (rest.ends_with(dos_end_of_file)) rest.remove_suffix(1);

  std::string delimiters = ",;\t| ";
  Candidate best{.missing = required};
  for (std::size_t number = 1; !rest.empty() && number <= max_lines_above_header; ++number) {
    const std::string_view from_here = rest;
    const std::string_view line = take_line(rest);
    for (const char delimiter : delimiters) {
      Candidate candidate = try_header(line, number, delimiter, required);
      if (candidate.missing.empty()) {
        rows_ = CsvReader(from_here, delimiter, number);
        return read_header();
      }
      if (candidate.missing.size() < best.missing.size()) best = std::move(candidate);
    }
    if (line.size() == 5 && normal_name(line).starts_with("sep=")) delimiters.insert(0, 1, line[4]);
    ARENAPLAN_TRY(read_preamble(line, number));
  }
  return no_header(best, required);
}

Result<void> TableFile::read_preamble(std::string_view line, std::size_t number) {
  constexpr std::string_view lead = "# pool_offset=";
  line = trimmed(line);
  if (line.starts_with('"')) line.remove_prefix(1);
  if (!line.starts_with(lead)) return {};
  // A spreadsheet pads the line to the width of the table.
  line = line.substr(0, line.find_last_not_of(",;\t\" ") + 1).substr(lead.size());
  const auto value = parse_cell_number(trimmed(line));
  if (!value) return within(text("line {}, pool_offset", number), value.error());
  pool_offset_ = *value;
  return {};
}

Result<void> TableFile::read_header() {
  ARENAPLAN_TRY(rows_.next_row());
  for (const std::string_view name : rows_.cells()) {
    const Column column = column_of(name);
    const std::size_t at = headings_.size();
    headings_.push_back({column, std::string(name)});
    if (column == Column::other) continue;
    if (const auto& earlier = position(column)) {
      return invalid(
          "line {}: duplicate column: {} (column {}) and {} (column {}) both give the {}", line(),
          quoted_name(headings_[*earlier].name), *earlier + 1, quoted_name(name), at + 1,
          column_name(column));
    }
    positions_[static_cast<std::size_t>(column)] = at;
    inclusive_ = inclusive_ || normal_name(name) == "end";
  }
  for (const Heading& heading : headings_) {
    for (const Column column : {Column::alignment, Column::offset}) {
      if (has(column) || !is_misspelling(heading.name, column)) continue;
      return invalid("line {}: unknown column {}; did you mean '{}'?", line(),
                     quoted_name(heading.name), column_name(column));
    }
  }
  first_row_ = rows_;
  return {};
}

std::size_t TableFile::most_rows() const {
  const std::string_view rest = first_row_.rest();
  constexpr std::size_t shortest_row = std::string_view("a,0,1,1\n").size();
  std::size_t line_ends = std::count(rest.begin(), rest.end(), '\n');
  if (line_ends == 0) line_ends = std::count(rest.begin(), rest.end(), '\r');
  return std::min(line_ends, rest.size() / shortest_row) + 1;
}

Result<bool> TableFile::next_row() {
  const auto& cells = rows_.cells();
  do {
    ARENAPLAN_ASSIGN(const bool found, rows_.next_row());
    if (!found) return false;
  } while (cells.size() == 1 && (cells.front().starts_with('#') || cells.front() == "```"));

  if (cells.size() > headings_.size()) {
    return invalid("line {}, column {}: {} lies beyond the header's {} columns", line(),
                   cells.size(), quoted_name(cells.back()), headings_.size());
  }
  return true;
}

std::string_view TableFile::cell(std::size_t position) const {
  return position < rows_.cells().size() ? rows_.cells()[position] : std::string_view();
}

std::string_view TableFile::cell(Column column) const {
  if (!has(column)) return {};
  const std::string_view found = cell(*position(column));
  return column == Column::id ? without_formula_guard(found) : trimmed(found);
}

Error TableFile::error(Column column, std::string_view cause) const {
  const std::size_t at = *position(column);
  return invalid("line {}, column {} ({}): {}", line(), at + 1, quoted_name(headings_[at].name),
                 cause);
}

}  // namespace arenaplan
