#include "core/json_writer.h"

#include <utility>

#include "core/encoding.h"
#include "core/text.h"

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
  for (std::string_view rest = repair_utf8(value, storage); !rest.empty();) {
    const Character next = front_character(rest);
    if (next.code == '"' || next.code == '\\') out_ += '\\';
    if (next.is_printable()) {
      out_ += rest.substr(0, next.length);
    } else {
      out_ += text("\\u{:04x}", static_cast<unsigned>(next.code));
    }
    rest.remove_prefix(next.length);
  }
  out_ += '"';
  return *this;
}

JsonWriter& JsonWriter::number(std::int64_t value) {
  start_item();
  out_ += std::to_string(value);
  return *this;
}

JsonWriter& JsonWriter::boolean(bool value) {
  start_item();
  out_ += value ? "true" : "false";
  return *this;
}

JsonWriter& JsonWriter::null() {
  start_item();
  out_ += "null";
  return *this;
}

JsonWriter& JsonWriter::strings(std::span<const std::string> values) {
  list();
  for (const std::string& value : values) string(value);
  return close();
}

std::string JsonWriter::finish() {
  while (!levels_.empty()) close();
  out_ += '\n';
  return std::move(out_);
}

}  // namespace arenaplan
