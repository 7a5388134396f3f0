#include "runtime/rehearsal/findings.h"

#include <algorithm>

#include "core/text.h"

namespace arenaplan::rehearsal {
namespace {

std::string op_name(const Script& script, StepId step) {
  return script.is_op(step) ? script.method.ops[step].name : "";
}

std::string step_text(const Script& script, StepId step) {
  if (!script.is_op(step)) return step == script.start() ? "the start" : "the end";
  const Op& op = script.method.ops[step];
  return text("{} on stream {}", printable(op.name), printable(op.stream));
}

std::string holder_text(const Script& script, HolderId id) {
  return script.holders[id].is_scratch ? "its scratch" : quoted_name(script.holders[id].name);
}

std::string cause_text(const Script& script, const Finding& finding) {
  if (!finding.found) return "the pattern does not tell what wrote there";
  if (*finding.found == released_stamp) return "it had been released already";
  const Write& write = script.writes[*finding.found];
  return text("written by {}, as {}", step_text(script, write.step),
              holder_text(script, write.piece.tensor));
}

std::string schedule_text(const Script& script, Schedule schedule) {
  if (schedule.kind == Schedule::Kind::in_order) return "one op at a time";
  if (schedule.kind == Schedule::Kind::free) return "no stream held back";
  if (schedule.kind == Schedule::Kind::hold_op) {
    return step_text(script, schedule.held) + " held back";
  }
  const auto ops = script.ordering.sequence();
  const OpId op = *std::find_if(
      ops.begin(), ops.end(), [&](OpId id) { return script.ordering.stream(id) == schedule.held; });
  return text("stream {} held back", printable(script.method.ops[op].stream));
}

}  // namespace

Corruption describe(const Script& script, RehearsalMode mode, Schedule schedule,
                    const Finding& finding) {
  const Piece& piece = finding.piece;
  Corruption corruption{
      .mode = mode,
      .method = script.method.name,
      .tensor = std::string(script.holders[piece.holder].name),
      .through = std::string(script.holders[piece.tensor].name),
      .offset = piece.range.first,
      .reader = op_name(script, finding.step),
      .stream = script.is_op(finding.step) ? script.method.ops[finding.step].stream : "",
      .released = finding.found == released_stamp};
  if (finding.found && !corruption.released) {
    const Write& write = script.writes[*finding.found];
    corruption.writer = op_name(script, write.step);
    corruption.written = script.holders[write.piece.tensor].name;
  }
  corruption.message = text(
      "{} was overwritten at byte {}\n  read by    {}{}\n  {}\n  in method {}, mode {}, with {}",
      script.holders[piece.holder].is_scratch ? "the scratch of " + printable(corruption.reader)
                                              : quoted_name(corruption.tensor),
      corruption.offset, step_text(script, finding.step),
      piece.tensor == piece.holder ? "" : ", through " + quoted_name(corruption.through),
      cause_text(script, finding), quoted_name(corruption.method), to_string(mode),
      schedule_text(script, schedule));
  return corruption;
}

}  // namespace arenaplan::rehearsal
