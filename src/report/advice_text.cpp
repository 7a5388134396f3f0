#include "report/advice_text.h"

#include "core/text.h"

namespace arenaplan::report {
namespace {

std::string result_to_text(const Advice& advice, const Summary& summary) {
  const std::string arena =
      summary.arenas.size() > 1
          ? text("the {} arena", printable(to_string(summary.arenas[advice.arena].device)))
          : "the arena";
  // That a plan which fits already would still fit is no news.
  const char* verdict = "";
  if (advice.fits && !summary.fits()) verdict = *advice.fits ? ": it fits" : ": not yet enough";
  return text("{} becomes {} bytes, {} fewer{}", arena, with_commas(advice.total_bytes),
              with_commas(advice.saved_bytes), verdict);
}

void write_one(JsonWriter& json, const Advice& advice, const Summary& summary) {
  json.object().key("kind").string(to_string(advice.kind)).key("change").string(advice.change);
  if (!advice.caveat.empty()) json.key("caveat").string(advice.caveat);
  if (advice.kind == Advice::Kind::flag) json.key("flags").strings(advice.flags);
  if (!advice.method.empty()) json.key("method").string(advice.method);
  if (!advice.tensors.empty()) json.key("tensors").strings(advice.tensors);
  if (!advice.tensor_bytes.empty()) {
    json.key("tensor_bytes").list();
    for (const Bytes bytes : advice.tensor_bytes) json.number(bytes);
    json.close();
  }
  if (!advice.ops.empty()) json.key("ops").strings(advice.ops);
  json.key("device").string(to_string(summary.arenas[advice.arena].device));
  json.key("total_bytes").number(advice.total_bytes).key("saved_bytes").number(advice.saved_bytes);
  if (advice.fits) json.key("fits").boolean(*advice.fits);
  json.close();
}

}  // namespace

std::string_view to_string(Advice::Kind kind) {
  switch (kind) {
    case Advice::Kind::flag: return "flag";
    case Advice::Kind::overwritable_input: return "overwritable_input";
    case Advice::Kind::after_edge: return "after_edge";
    case Advice::Kind::int8_input: return "int8_input";
    case Advice::Kind::smaller_tensor: break;
  }
  return "smaller_tensor";
}

std::string advice_to_text(const Summary& summary) {
  if (!summary.advice || summary.advice->empty()) return "";
  std::string lines = "  what to change, each planned again and proved by itself\n";
  int rank = 0;
  for (const Advice& advice : *summary.advice) {
    lines += text("    {}. {}\n       {}\n", ++rank, advice.change, result_to_text(advice, summary));
    if (!advice.caveat.empty()) lines += text("       ({})\n", advice.caveat);
  }
  return lines;
}

void write_advice(JsonWriter& json, const Summary& summary) {
  if (!summary.advice) return;
  json.key("advice").list();
  for (const Advice& advice : *summary.advice) write_one(json, advice, summary);
  json.close();
}

}  // namespace arenaplan::report
