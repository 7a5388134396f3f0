#include "report/text/brief_text.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "core/text.h"
#include "report/text/advice_text.h"
#include "report/text/allocator_text.h"
#include "report/text/explanation_text.h"
#include "report/text/words.h"

namespace arenaplan::report {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t assumptions_shown = 4;
constexpr std::size_t arenas_shown = 4;

/// "79,392 -> 38,208 bytes (37.3 KiB), 51.9% smaller".
std::string before_and_after(std::optional<Bytes> before, Bytes after) {
  const std::string units = in_units(after);
  std::string size = text("{} bytes{}", with_commas(after), units.empty() ? "" : units.substr(1));
  if (!before) return size;
  if (*before == after) return size + ", unchanged";
  return text("{} -> {}, {}", with_commas(*before), size, describe_change(*before, after));
}

std::string fit_in_brief(const ArenaSummary& arena) {
  if (!arena.capacity) return "";
  return text("; {} in {}", arena.fits() ? "fits" : "does not fit", with_commas(*arena.capacity));
}

std::string fit_on_families(const std::vector<FamilySummary>& families, Bytes capacity) {
  Lines fitting;
  Lines others;
  for (const FamilySummary& family : families) {
    if (!family.wrong_results.empty()) continue;
    (family.total_bytes <= capacity ? fitting : others).push_back(family.name);
  }
  const std::string room = with_commas(capacity);
  if (fitting.empty()) return text("; does not fit in {}", room);
  return text("; fits in {} on {}{}", room, listed(fitting),
              others.empty() ? "" : ", but not on " + listed(others));
}

/// "22,896 on reference and esp32; 24,000 on cortex-m4".
std::string sizes_on_families(const std::vector<FamilySummary>& families) {
  std::map<Bytes, Lines> names;
  for (const FamilySummary& family : families) {
    names[family.total_bytes].push_back(
        family.name + (family.wrong_results.empty() ? "" : " (with wrong results)"));
  }
  Lines sizes;
  for (const auto& [bytes, same] : names) {
    sizes.push_back(text("{} on {}", with_commas(bytes), listed(same)));
  }
  return joined(sizes, "; ");
}

std::string bound_in_brief(const ArenaSummary& arena) {
  if (arena.optimal()) {
    return arena.bound_scope == BoundScope::this_order ? "; optimal for this order of ops"
                                                       : "; optimal";
  }
  if (!arena.bound_is_proof() || arena.lower_bound.value_or(0) == 0) return "";
  return text("; {} above the lower bound",
              percent(arena.bytes - *arena.lower_bound, *arena.lower_bound));
}

/// Those that do not fit come first.
void add_arena_lines(const Summary& summary, Lines& lines) {
  std::vector<const ArenaSummary*> arenas;
  arenas.reserve(summary.totals().size());
  for (const ArenaSummary& arena : summary.totals()) arenas.push_back(&arena);
  std::ranges::stable_partition(arenas, [](const ArenaSummary* arena) { return !arena->fits(); });
  const std::size_t shown = arenas.size() > arenas_shown ? arenas_shown - 1 : arenas.size();
  Bytes rest = 0;
  for (std::size_t i = 0; i < arenas.size(); ++i) {
    const ArenaSummary& arena = *arenas[i];
    if (i >= shown) {
      rest = std::min(rest + arena.bytes, max_bytes);
      continue;
    }
    lines.push_back(text("{}  {}{}{}{}", noun_of(arena),
                         before_and_after(arena.baseline_bytes, arena.bytes), bound_in_brief(arena),
                         fit_in_brief(arena),
                         arena.parts.empty() ? "" : "; " + describe_parts(summary, arena)));
  }
  if (shown == arenas.size()) return;
  lines.push_back(
      text("and {} bytes in {}, which --explain lists", with_commas(rest),
           counted(arenas.size() - shown, summary.devices.empty() ? "more arena" : "more device")));
}

std::string flash_in_brief(const Summary& summary) {
  std::string line =
      "flash  " + before_and_after(summary.file->baseline_bytes, summary.file->bytes);
  const std::optional<RewriteSummary>& rewrite = summary.rewrite;
  if (rewrite && rewrite->removed_channels > 0) {
    line += text("; {} of {} channels removed", with_commas(rewrite->removed_channels),
                 with_commas(rewrite->channels));
  }
  if (!rewrite || rewrite->extra_macs == 0 || rewrite->macs == 0) return line;
  return line + text("; a run takes {} {} multiplies",
                     percent(std::abs(rewrite->extra_macs), rewrite->macs),
                     rewrite->extra_macs < 0 ? "fewer" : "more");
}

std::string target_in_brief(const TargetSummary& target, Bytes total) {
  // A plan may be safe on more builds than its size is for.
  const auto family = std::ranges::find(target.families, total, &FamilySummary::total_bytes);
  std::string words = family == target.families.end() ? target.description : family->description;
  if (target.bits != 32) words += text(", with pointers of {} bits", target.bits);
  if (target.preserve_inputs) words += ", with the inputs preserved";
  // Other estimates are from above, so the number is enough without them.
  for (const std::string& sentence : target.estimated) {
    if (sentence.find("leave out") != std::string::npos) words += "; " + sentence;
  }
  return words;
}

/// For an engine that runs on a board, with one arena.
void add_firmware_lines(const Summary& summary, Lines& lines) {
  const ArenaSummary& arena = summary.arenas[0];
  const std::optional<Bytes> before =
      arena.baseline_bytes ? std::optional(arena.whole->baseline_total_bytes) : std::nullopt;
  const bool has_families = summary.target && !summary.target->families.empty();
  lines.push_back(text("RAM    {}{}", before_and_after(before, arena.total_bytes()),
                       has_families && arena.capacity
                           ? fit_on_families(summary.target->families, *arena.capacity)
                           : fit_in_brief(arena)));
  if (summary.file) lines.push_back(flash_in_brief(summary));
  if (!summary.violations.empty()) return;
  if (arena.fits()) {
    lines.push_back(text(
        "declare {} arena of {} bytes, aligned to 16{}", summary.models.empty() ? "an" : "one",
        with_commas(arena.total_bytes()),
        summary.target ? ", for " + target_in_brief(*summary.target, arena.total_bytes()) : ""));
  }
  if (has_families) lines.push_back("by chip: " + sizes_on_families(summary.target->families));
}

/// The same with a fast arena and a slow one.
void add_two_memory_lines(const Summary& summary, Lines& lines) {
  const ArenaSummary& fast = summary.arenas[0];
  const ArenaSummary& slow = summary.arenas[1];
  lines.push_back(text("RAM    fast {}{}; slow {}, with the tail of {}{}",
                       before_and_after({}, fast.bytes), fit_in_brief(fast),
                       before_and_after({}, slow.total_bytes()),
                       with_commas(slow.whole->tail_bytes), fit_in_brief(slow)));
  lines.push_back(describe_traffic(*summary.traffic));
  if (summary.file) lines.push_back(flash_in_brief(summary));
  if (!summary.fits()) return;
  lines.push_back(text("declare both, aligned to 16, and give them to the header's planner, for {}",
                       target_in_brief(*summary.target, slow.total_bytes())));
}

void add_loop_lines(const ArenaSummary& arena, const LoopSummary& loops, Lines& lines) {
  lines.push_back(text("activations  {}{}", before_and_after(arena.baseline_bytes, arena.bytes),
                       fit_in_brief(arena)));
  lines.push_back(
      text("weights      {}{}", before_and_after(loops.weight_bytes, loops.weight_bytes),
           loops.regions.empty()
               ? ""
               : text("; a run takes about {} more work", percent(loops.extra_work, loops.work))));
}

/// Why the first arena that does not fit is as large as it is.
std::string peak_in_brief(const Summary& summary) {
  const auto arena = std::ranges::find_if_not(summary.totals(), &ArenaSummary::fits);
  if (arena == summary.totals().end() || !arena->explanation) return "";
  if (arena->explanation->moments.empty()) return "";
  return describe_peak(*arena->explanation) +
         (arena->whole ? text("; the runtime keeps {} more", with_commas(arena->whole->tail_bytes))
                       : "");
}

std::string verdict_in_brief(const Summary& summary) {
  std::string verdict = describe_verdict(summary, assumptions_shown);
  if (!summary.is_allocatable()) verdict = "an arena is past the largest allocation; " + verdict;
  if (summary.safe().has_value()) return verdict;
  const std::size_t more = summary.unproved.size() - 1;
  return text("{} {}{}", verdict, summary.unproved[0],
              more == 0 ? "" : text("; and {} more, which --explain lists", more));
}

std::string next_step(const Summary& summary) {
  if (!summary.is_allocatable()) return "";
  if (summary.fits() && summary.rewrite && !summary.rewrite->resolver_calls.empty()) {
    return "add to the op resolver: " + joined(summary.rewrite->resolver_calls, ", ");
  }
  if (summary.fits() && summary.hint.empty() && summary.rewrite && summary.rewrite->loops &&
      !summary.rewrite->loops->regions.empty() && !summary.written.empty()) {
    return "`arenaplan verify` compares the two models' results, and measures their memory";
  }
  const auto is_limited = [](const ArenaSummary& arena) { return arena.capacity.has_value(); };
  const bool is_enough = summary.fits() && std::ranges::any_of(summary.totals(), is_limited);
  if (std::string advice = best_advice_to_text(summary); !is_enough && !advice.empty())
    return advice;
  return summary.fits() || !summary.hint.empty() ? summary.hint
                                                 : "--explain lists what is live at the peak";
}

}  // namespace

std::string brief_text(const Summary& summary) {
  Lines lines = {summary.title};
  if (summary.traffic) {
    add_two_memory_lines(summary, lines);
  } else if (summary.arenas.size() == 1 && summary.arenas[0].whole) {
    add_firmware_lines(summary, lines);
  } else if (summary.arenas.size() == 1 && summary.rewrite && summary.rewrite->loops) {
    add_loop_lines(summary.arenas[0], *summary.rewrite->loops, lines);
  } else {
    add_arena_lines(summary, lines);
  }
  Lines notes = summary.notes;
  if (summary.reordered) notes.insert(notes.begin(), "the ops are reordered");
  Lines last = {verdict_in_brief(summary)};
  if (!notes.empty()) last.push_back("note: " + joined(notes, "; "));
  if (const std::string step = next_step(summary); !step.empty()) last.push_back("next: " + step);

  const auto has_room = [&] { return lines.size() + last.size() < max_brief_lines; };
  if (const std::string peak = peak_in_brief(summary); !peak.empty() && has_room()) {
    lines.push_back(peak);
  }
  if (!summary.method_allocators.empty() && summary.violations.empty() && has_room()) {
    lines.push_back(allocators_in_brief(summary.method_allocators));
  }
  Lines paths;
  for (const std::string& path : summary.written) paths.push_back(printable(path));
  if (!paths.empty() && has_room()) {
    last.push_back("wrote " + listed(paths));
  } else if (!paths.empty()) {
    lines[0] += "; wrote " + listed(paths);
  }
  return joined(lines, "\n  ") + "\n  " + joined(last, "\n  ") + '\n';
}

}  // namespace arenaplan::report
