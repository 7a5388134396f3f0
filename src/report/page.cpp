#include "report/page.h"

namespace arenaplan::report {

std::string to_html(const Summary& summary, const MemoryMap& /*map*/, const MemoryMap* /*before*/) {
  std::string html = "<!doctype html>\n<meta charset=\"utf-8\">\n<title>arenaplan</title>\n<pre>";
  for (const char c : to_text(summary) + errors_to_text(summary)) {
    html += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
  }
  return html + "</pre>\n";
}

}  // namespace arenaplan::report
