#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace arenaplan {

/// Writes JSON straight into text, laid out so that one tensor or op is one line of a diff.
class JsonWriter {
 public:
  enum class Layout : std::uint8_t { one_line, line_each };

  JsonWriter& object(Layout layout = Layout::one_line) { return open('{', '}', layout); }
  JsonWriter& list(Layout layout = Layout::one_line) { return open('[', ']', layout); }
  JsonWriter& close();

  JsonWriter& key(std::string_view name);
  /// Bytes that are not UTF-8 go through repair_utf8(), since JSON cannot hold them. What a
  /// terminal would obey is escaped.
  JsonWriter& string(std::string_view value);
  JsonWriter& number(std::int64_t value);
  JsonWriter& boolean(bool value);
  JsonWriter& null();
  JsonWriter& strings(std::span<const std::string> values);
  JsonWriter& string_or_null(std::string_view value) {
    return value.empty() ? null() : string(value);
  }

  /// A list of the names of `items`, by their ids.
  template <class Item>
  JsonWriter& names(const std::vector<std::uint32_t>& ids, const std::vector<Item>& items,
                    Layout layout = Layout::one_line) {
    list(layout);
    for (const std::uint32_t id : ids) string(items[id].name);
    return close();
  }

  /// Closes whatever is open.
  std::string finish();

 private:
  struct Level {
    char closer = '}';
    Layout layout = Layout::one_line;
    bool empty = true;
  };

  JsonWriter& open(char opener, char closer, Layout layout);
  void start_item();
  void new_line();

  std::string out_;
  std::vector<Level> levels_;
  bool after_key_ = false;
};

}  // namespace arenaplan
