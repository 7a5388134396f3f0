#include "arenaplan/report/summary.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace arenaplan {
namespace {

/// "  (54.0 KiB)", or nothing where the count of bytes reads as easily.
std::string in_units(Bytes bytes) {
  static constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return "";
  std::size_t unit = 0;
  Bytes scale = 1024;
  for (; bytes / scale >= 1024; scale *= 1024) ++unit;
  const double amount = static_cast<double>(bytes) / static_cast<double>(scale);
  return text("  ({:.1f} {})", amount, units.at(unit));
}

/// A real difference never reads as none.
std::string percent(Bytes part, Bytes whole) {
  const double share = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return share < 0.05 ? "under 0.1%" : text("{:.1f}%", share);
}

std::string change(Bytes before, Bytes after) {
  if (after == before) return "unchanged";
  if (after < before) return percent(before - after, before) + " smaller";
  return before == 0 ? "larger" : percent(after - before, before) + " larger";
}

std::string distance_from_bound(const ArenaSummary& arena) {
  if (arena.optimal()) return "reached: the plan is optimal";
  if (arena.lower_bound == 0) return "none is known";
  return text("the plan is {} above it",
              percent(arena.bytes - *arena.lower_bound, *arena.lower_bound));
}

std::string arena_to_text(const ArenaSummary& arena) {
  const Bytes widest =
      std::max({arena.bytes, arena.baseline_bytes.value_or(0), arena.capacity.value_or(0)});
  std::string lines = text("  {} arena\n", printable(to_string(arena.device)));
  const auto add_row = [&](const char* label, Bytes bytes, const std::string& remark) {
    lines += text("    {:<12}{:>{}} bytes{}{}{}\n", label, with_commas(bytes),
                  with_commas(widest).size(), in_units(bytes), remark.empty() ? "" : "  ", remark);
  };
  if (arena.baseline_bytes) {
    add_row("before", *arena.baseline_bytes, "");
    add_row("after", arena.bytes, change(*arena.baseline_bytes, arena.bytes));
  } else {
    add_row("size", arena.bytes, "");
  }
  if (arena.lower_bound) add_row("lower bound", *arena.lower_bound, distance_from_bound(arena));
  if (arena.capacity) add_row("capacity", *arena.capacity, arena.fits() ? "fits" : "does not fit");
  return lines;
}

std::string verdict_to_text(const Summary& summary) {
  if (const std::size_t count = summary.violations.size(); count > 0) {
    return text("  unsafe: {}{} violation{}\n", count >= max_violations ? "at least " : "", count,
                count == 1 ? "" : "s");
  }
  if (summary.unproved.empty()) return "  proved safe\n";
  std::string lines = "  nothing is refuted, but this is unproved:\n";
  for (const std::string& sentence : summary.unproved) lines += text("    {}\n", sentence);
  return lines;
}

}  // namespace

std::string describe_misfit(const ArenaSummary& arena) {
  const std::string prospect =
      arena.lower_bound > arena.capacity
          ? text("no placement can fit: the lower bound is {} bytes",
                 with_commas(*arena.lower_bound))
          : "the lower bound leaves room for one that fits, but the search found none";
  return text("the {} arena does not fit: it takes {} bytes, {} more than the capacity of {}\n  {}",
              printable(to_string(arena.device)), with_commas(arena.bytes),
              with_commas(arena.bytes - *arena.capacity), with_commas(*arena.capacity), prospect);
}

std::optional<bool> Summary::safe() const {
  if (!violations.empty()) return false;
  return unproved.empty() ? std::optional(true) : std::nullopt;
}

bool Summary::fits() const {
  return std::all_of(arenas.begin(), arenas.end(),
                     [](const ArenaSummary& arena) { return arena.fits(); });
}

std::string to_text(const Summary& summary) {
  std::string lines = summary.title + "\n";
  for (const ArenaSummary& arena : summary.arenas) lines += arena_to_text(arena);
  if (summary.reordered) lines += "  ops reordered to lower the peak\n";
  lines += verdict_to_text(summary);
  for (const std::string& note : summary.notes) lines += text("  note: {}\n", note);
  for (const std::string& path : summary.written) lines += text("  wrote {}\n", printable(path));
  return lines;
}

std::string errors_to_text(const Summary& summary) {
  std::string lines;
  for (const Violation& violation : summary.violations) {
    lines += text("error: {}\n", violation.message);
  }
  for (const ArenaSummary& arena : summary.arenas) {
    if (!arena.fits()) lines += text("error: {}\n", describe_misfit(arena));
  }
  return lines;
}

}  // namespace arenaplan
