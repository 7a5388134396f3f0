#include "report/text/advice_text.h"

#include <algorithm>

#include "core/text.h"

namespace arenaplan::report {

std::string_view to_string(Advice::Kind kind) {
  switch (kind) {
    case Advice::Kind::flag:
      return "flag";
    case Advice::Kind::overwritable_input:
      return "overwritable_input";
    case Advice::Kind::after_edge:
      return "after_edge";
    case Advice::Kind::int8_input:
      return "int8_input";
    case Advice::Kind::state_in_place:
      return "state_in_place";
    case Advice::Kind::fold_constants:
      return "fold_constants";
    case Advice::Kind::smaller_tensor:
      break;
  }
  return "smaller_tensor";
}

namespace {

const char* verdict(const Advice& advice, const Summary& summary) {
  // That a plan which fits already would still fit is no news.
  if (summary.fits()) return "";
  if (advice.is_cheapest) return "; it fits, and asks least of those that do";
  if (advice.fits == true) return "; it fits";
  const std::optional<Bytes>& capacity =
      summary.totals()[summary.total_index(advice.arena)].capacity;
  return capacity && advice.total_bytes > *capacity ? "; not enough to fit"
                                                    : "; another arena still does not fit";
}

std::string result_to_text(const Advice& advice, const Summary& summary) {
  const ArenaSummary& total = summary.totals()[summary.total_index(advice.arena)];
  return text("the {} becomes {} bytes, {} fewer{}",
              summary.arenas.size() > 1 ? noun_of(total) : "arena", with_commas(advice.total_bytes),
              with_commas(advice.saved_bytes), verdict(advice, summary));
}

void write_tensors(JsonWriter& json, const Advice& advice) {
  json.key("tensors").list();
  for (std::size_t index = 0; index < advice.tensors.size(); ++index) {
    json.object().key("name").string(advice.tensors[index]);
    if (!advice.tensor_methods.empty()) json.key("method").string(advice.tensor_methods[index]);
    if (!advice.tensor_bytes.empty()) json.key("bytes").number(advice.tensor_bytes[index]);
    json.close();
  }
  json.close();
}

void write_one(JsonWriter& json, const Advice& advice) {
  json.object().key("kind").string(to_string(advice.kind)).key("change").string(advice.change);
  json.key("caveat").string_or_null(advice.caveat);
  if (advice.new_flags) json.key("flags").strings(*advice.new_flags);
  if (!advice.tensors.empty()) write_tensors(json, advice);
  if (!advice.ops.empty()) {
    json.key("method").string(advice.method).key("op").string(advice.ops[1]);
    json.key("after").string(advice.ops[0]);
  }
  json.key("arena").number(static_cast<std::int64_t>(advice.arena));
  json.key("total_bytes").number(advice.total_bytes).key("saved_bytes").number(advice.saved_bytes);
  if (advice.fits) json.key("fits").boolean(*advice.fits);
  if (advice.is_cheapest) json.key("cheapest").boolean(true);
  json.close();
}

}  // namespace

std::string advice_to_text(const Summary& summary) {
  if (!summary.advice || summary.advice->empty()) return "";
  std::string lines = "  what to change; each was planned and proved by itself\n";
  int rank = 0;
  for (const Advice& advice : *summary.advice) {
    lines += text("    {}. {}\n", ++rank, advice.change);
    lines += text("       {}\n", result_to_text(advice, summary));
    if (!advice.caveat.empty()) lines += text("       ({})\n", advice.caveat);
  }
  return lines;
}

std::string best_advice_to_text(const Summary& summary) {
  if (!summary.advice || summary.advice->empty()) return "";
  const auto cheapest = std::ranges::find_if(*summary.advice, &Advice::is_cheapest);
  const Advice& first = summary.advice->front();
  const bool takes_first = cheapest == summary.advice->end() || first.is_new_export();
  const Advice& best = takes_first ? first : *cheapest;
  const std::size_t more = summary.advice->size() - 1;
  return text("{}{}: {}{}", best.change, best.caveat.empty() ? "" : text(" ({})", best.caveat),
              result_to_text(best, summary),
              more == 0 ? "" : text("; --explain has {} more", more));
}

void write_advice(JsonWriter& json, const Summary& summary) {
  if (!summary.advice) return;
  json.key("advice").list();
  for (const Advice& advice : *summary.advice) write_one(json, advice);
  json.close();
}

}  // namespace arenaplan::report
