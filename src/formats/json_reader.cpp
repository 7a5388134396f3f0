#include "formats/json_reader.h"

#include <algorithm>

#include "core/text.h"
#include "formats/numbers.h"

namespace arenaplan {

JsonValue::operator bool() const { return absent_key_.empty() && node().type != Type::null; }

std::string_view JsonValue::characters() const {
  return std::string_view(document_->texts).substr(node().value, node().size);
}

std::size_t JsonValue::end() const {
  const JsonDocument::Node& self = node();
  return index_ + 1 + (self.type == Type::list || self.type == Type::object ? self.size : 0);
}

JsonValue JsonValue::operator[](std::string_view key) const {
  if (is(Type::object)) {
    for (std::size_t i = index_ + 1, last = end(); i < last; i = at(i + 1).end()) {
      if (at(i).characters() == key) return at(i + 1);
    }
  }
  JsonValue absent = *this;
  absent.absent_key_ = key;
  return absent;
}

std::string JsonValue::place() const {
  std::string path;
  for (JsonValue outer = at(0); outer.index_ != index_;) {
    const std::size_t key_nodes = outer.is(Type::object) ? 1 : 0;
    JsonValue inner = at(outer.index_ + 1 + key_nodes);
    std::size_t position = 0;
    for (; inner.end() <= index_; ++position) inner = at(inner.end() + key_nodes);

    if (key_nodes == 1) {
      path += (path.empty() ? "" : ".") + printable(at(inner.index_ - 1).characters());
    } else {
      path += text("[{}]", position);
      const JsonValue name = inner["name"];
      if (name.is(Type::string)) path += text(" ({})", quoted_name(name.characters()));
    }
    outer = inner;
  }
  return path;
}

Error JsonValue::error(std::string_view cause) const {
  const std::string path = place();
  return path.empty() ? invalid("{}", cause) : invalid("{}: {}", path, cause);
}

Error JsonValue::expected(std::string_view what) const {
  if (!absent_key_.empty()) return error(text("the key {} is missing", quoted_name(absent_key_)));
  std::string found = "null";
  if (is(Type::boolean)) found = node().value != 0 ? "true" : "false";
  if (is(Type::integer)) found = text("the number {}", node().value);
  if (is(Type::other_number)) found = text("the number {}", printable(characters()));
  if (is(Type::string)) found = text("the string {}", quoted_name(characters()));
  if (is(Type::list)) found = "a list";
  if (is(Type::object)) found = "an object";
  return error(text("expected {}, but found {}", what, found));
}

Result<void> JsonValue::expect_keys(std::span<const std::string_view> keys) const {
  if (!is(Type::object)) return expected("an object");
  std::uint64_t seen = 0;
  for (std::size_t i = index_ + 1, last = end(); i < last; i = at(i + 1).end()) {
    const std::string_view key = at(i).characters();
    const auto known = std::find(keys.begin(), keys.end(), key);
    if (known == keys.end()) {
      std::string hint = did_you_mean(key, keys);
      if (hint.empty()) {
        for (const auto name : keys) (hint += hint.empty() ? "; the keys here are " : ", ") += name;
      }
      return error(text("unknown key {}{}", quoted_name(key), hint));
    }
    const std::uint64_t bit = std::uint64_t{1} << (known - keys.begin());
    if ((seen & bit) != 0) return error(text("duplicate key {}", quoted_name(key)));
    seen |= bit;
  }
  return {};
}

Result<void> JsonValue::expect_version(std::string_view key, std::string_view format) const {
  ARENAPLAN_ASSIGN(const auto members, as_members());
  const JsonValue given = (*this)[key];
  if (!given) {
    for (const auto& [other, value] : members) {
      if (other == key) continue;
      if (other == "arenaplan_graph") return invalid("this is a graph, not a {}", format);
      if (other == "arenaplan_plan") return invalid("this is a plan, not a {}", format);
      if (other == "arenaplan_replay") return invalid("this is a replay file, not a {}", format);
      if (nearest(other, {&key, 1})) {
        return invalid("unknown key {}; did you mean '{}'?", quoted_name(other), key);
      }
    }
    return invalid("this JSON is not a {}: it has no \"{}\": 1", format, key);
  }
  ARENAPLAN_ASSIGN(const std::int64_t version, given.as_integer());
  if (version < 1) return given.error(text("there is no version {}; the first is 1", version));
  if (version > 1) {
    return make_error(ErrorCode::unsupported,
                      "{}: version {} of the {} format is newer than this arenaplan, which reads "
                      "version 1; upgrade arenaplan",
                      key, version, format);
  }
  return {};
}

Result<std::vector<JsonValue>> JsonValue::as_list() const {
  if (!is(Type::list)) return expected("a list");
  std::vector<JsonValue> items;
  for (std::size_t i = index_ + 1, last = end(); i < last; i = at(i).end()) items.push_back(at(i));
  return items;
}

Result<std::vector<std::pair<std::string_view, JsonValue>>> JsonValue::as_members() const {
  if (!is(Type::object)) return expected("an object");
  std::vector<std::pair<std::string_view, JsonValue>> members;
  for (std::size_t i = index_ + 1, last = end(); i < last; i = at(i + 1).end()) {
    members.emplace_back(at(i).characters(), at(i + 1));
  }
  return members;
}

Result<std::string> JsonValue::as_string() const {
  if (!is(Type::string)) return expected("a string");
  return std::string(characters());
}

Result<bool> JsonValue::as_bool() const {
  if (!is(Type::boolean)) return expected("true or false");
  return node().value != 0;
}

Result<std::int64_t> JsonValue::as_integer() const {
  if (!is(Type::integer) && !is(Type::other_number)) return expected("a whole number");
  const auto number =
      is(Type::integer) ? Result<std::int64_t>(node().value) : parse_whole_number(characters());
  if (!number) return error(number.error().message);
  if (*number > max_bytes || *number < -max_bytes) {
    return error(text("{} is too large: the limit is 2^60", *number));
  }
  return *number;
}

Result<Bytes> JsonValue::as_size() const {
  ARENAPLAN_ASSIGN(const Bytes size, as_integer());
  if (size < 0) return error(text("{} is negative", size));
  return size;
}

Result<Bytes> JsonValue::as_alignment() const {
  ARENAPLAN_ASSIGN(const Bytes alignment, as_integer());
  if (!is_power_of_two(alignment)) return error(text("{} is not a power of two", alignment));
  return alignment;
}

Result<Device> JsonValue::as_device() const {
  if (!is(Type::string)) return expected("the name of a device");
  auto device = parse_device(characters());
  if (!device) return error(device.error().message);
  return device;
}

Result<NameIndex::Id> JsonValue::as_id(const NameIndex& names, std::string_view noun) const {
  if (!is(Type::string)) return expected("a name");
  if (const auto id = names.find(characters())) return *id;
  return error(names.unknown(noun, characters()));
}

Result<std::vector<NameIndex::Id>> JsonValue::as_ids(const NameIndex& names,
                                                     std::string_view noun) const {
  if (!is(Type::list)) return expected("a list of names");
  std::vector<NameIndex::Id> ids;
  ids.reserve(node().size);
  for (std::size_t i = index_ + 1, last = end(); i < last; ++i) {
    ARENAPLAN_ASSIGN(ids.emplace_back(), at(i).as_id(names, noun));
  }
  return ids;
}

}  // namespace arenaplan
