#include "arenaplan/report/summary.h"
#include "report/json_text.h"

namespace arenaplan {
namespace {

using report::Json;
using report::value_or_null;

Json arena_json(const ArenaSummary& arena) {
  Json json{{"device", to_string(arena.device)}, {"bytes", arena.bytes}};
  if (arena.lower_bound) {
    json["lower_bound"] = *arena.lower_bound;
    json["baseline_bytes"] = value_or_null(arena.baseline_bytes);
    json["optimal"] = arena.optimal();
  }
  if (arena.capacity) {
    json["capacity"] = *arena.capacity;
    json["fits"] = arena.fits();
  }
  return json;
}

Json violation_json(const Violation& violation) {
  return {{"kind", to_string(violation.kind)},
          {"method", violation.method},
          {"tensors", violation.tensors},
          {"ops", violation.ops},
          {"message", violation.message}};
}

}  // namespace

std::string to_json(const Summary& summary) {
  Json json{{"arenas", Json::array()}, {"safe", value_or_null(summary.safe())}};
  for (const ArenaSummary& arena : summary.arenas) json["arenas"].push_back(arena_json(arena));
  for (const Violation& violation : summary.violations) {
    json["violations"].push_back(violation_json(violation));
  }
  if (summary.reordered) json["reordered"] = true;
  if (!summary.unproved.empty()) json["unproved"] = summary.unproved;
  if (!summary.notes.empty()) json["notes"] = summary.notes;
  return report::to_line(json);
}

std::string to_json(const Error& error) { return report::to_line({{"error", error.message}}); }

}  // namespace arenaplan
