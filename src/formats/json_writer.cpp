#include "formats/json_writer.h"

#include <utility>

#include "core/text.h"
#include "formats/encoding.h"
#include "formats/numbers.h"

namespace arenaplan {

void JsonWriter::new_line() {
  out_ += '\n';
  out_.append(2 * levels_.size(), ' ');
}

void JsonWriter::start_item() {
  if (std::exchange(after_key_, false) || levels_.empty()) return;
  const bool first = std::exchange(levels_.back().empty, false);
  if (!first) out_ += ',';
  if (levels_.back().layout == Layout::line_each) {
    new_line();
  } else if (!first) {
    out_ += ' ';
  }
}

JsonWriter& JsonWriter::open(char opener, char closer, Layout layout) {
  start_item();
  out_ += opener;
  levels_.push_back({closer, layout});
  return *this;
}

JsonWriter& JsonWriter::close() {
  const Level level = levels_.back();
  levels_.pop_back();
  if (level.layout == Layout::line_each && !level.empty) new_line();
  out_ += level.closer;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  out_ += ": ";
  after_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view value) {
  start_item();
  out_ += '"';
  std::string storage;
  for (const char c : repair_utf8(value, storage)) {
    if (static_cast<unsigned char>(c) < ' ') {
      out_ += text("\\u{:04x}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\') out_ += '\\';
    out_ += c;
  }
  out_ += '"';
  return *this;
}

JsonWriter& JsonWriter::number(std::int64_t value) {
  start_item();
  append_number(out_, value);
  return *this;
}

JsonWriter& JsonWriter::boolean(bool value) {
  start_item();
  out_ += value ? "true" : "false";
  return *this;
}

std::string JsonWriter::finish() {
  while (!levels_.empty()) close();
  out_ += '\n';
  return std::move(out_);
}

}  // namespace arenaplan
