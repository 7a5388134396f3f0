#include <vector>

#include "check/rules.h"
#include "core/text.h"

namespace arenaplan::checker {
namespace {

bool lists_every_op_once(const Subject& s) {
  std::vector<std::size_t> times(s.method.ops.size());
  for (const OpId op : s.plan.order) ++times[op];
  bool holds = true;
  for (OpId op = 0; op < times.size(); ++op) {
    if (times[op] == 1) continue;
    holds = false;
    if (s.full()) break;
    s.report(Kind::broken_order, {}, {op},
             times[op] == 0 ? text("the order leaves out {}", s.op_on_stream(op))
                            : text("the order lists {} {} times", s.op_on_stream(op), times[op]));
  }
  return holds;
}

bool keeps_each_stream(const Subject& s) {
  const Streams streams = number_streams(s.method);
  if (streams.count <= 1) return true;
  std::vector<OpId> latest(streams.count);
  for (const OpId op : s.plan.order) {
    OpId& previous = latest[streams.of_op[op]];
    if (op < previous) {
      s.report(Kind::broken_order, {}, {previous, op},
               text("the order moves {} ahead of {}\n"
                    "  a method with several streams keeps the order of each",
                    s.op_on_stream(previous), s.op(op)));
      return false;
    }
    previous = op;
  }
  return true;
}

void report_stall(const Subject& s, const Stall& stall) {
  const std::string moved =
      text("the order puts {} before {}", s.op_on_stream(stall.op), s.op(stall.needs));
  if (!stall.through) {
    s.report(Kind::broken_order, {}, {stall.op, stall.needs}, moved + ", which is in its 'after'");
    return;
  }
  s.report(Kind::broken_order, {*stall.through}, {stall.op, stall.needs},
           text("{}, which produces its input {}", moved, s.tensor(*stall.through)));
}

}  // namespace

std::optional<Ordering> check_order(const Subject& s) {
  if (!lists_every_op_once(s) || !keeps_each_stream(s)) return std::nullopt;
  Ordering ordering(s.method, s.plan.order);
  if (!ordering.stall()) return ordering;
  report_stall(s, *ordering.stall());
  return std::nullopt;
}

}  // namespace arenaplan::checker
