#include "jobs/table_notes.h"

#include <algorithm>

#include "core/text.h"

namespace arenaplan::jobs {

std::vector<std::string> notes_on(const Problem& table) {
  Bytes never_live = 0;
  BufferId first = 0;
  for (BufferId id = 0; id < table.buffers.size(); ++id) {
    if (table.buffers[id].size == 0 || !std::ranges::equal(table.lower(id), table.upper(id)))
      continue;
    if (never_live++ == 0) first = id;
  }
  if (never_live == 0) return {};
  return {text(
      "{}{} never live, and may lie on any other buffer; if 'upper' is the last use, name "
      "that column 'end'",
      quoted_name(table.name(first)),
      never_live == 1
          ? " ends when it starts, so it is"
          : text(" and {} more end when they start, so they are", with_commas(never_live - 1)))};
}

}  // namespace arenaplan::jobs
