#include "core/encoding.h"

#include <algorithm>
#include <optional>

#include "core/text.h"

namespace arenaplan {
namespace {

constexpr char32_t byte_order_mark = 0xfeff;

struct WideEncoding {
  std::size_t width = 2;
  bool big_endian = false;

  char32_t unit(std::string_view content, std::size_t at) const {
    char32_t value = 0;
    for (std::size_t i = 0; i < width; ++i) {
      const std::size_t byte = at + (big_endian ? i : width - 1 - i);
      value = value << 8 | static_cast<unsigned char>(content[byte]);
    }
    return value;
  }
};

bool is_ascii_text(char32_t c) {
  return (c >= ' ' && c < 0x7f) || c == '\t' || c == '\n' || c == '\r';
}

bool is_surrogate(char32_t c) { return c >= 0xd800 && c <= 0xdfff; }

std::optional<WideEncoding> wide_encoding(std::string_view content) {
  // UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
  for (const WideEncoding encoding : {WideEncoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    if (content.size() < encoding.width) continue;
    const char32_t first = encoding.unit(content, 0);
    if (first == byte_order_mark) return encoding;
    if (content.size() >= 2 * encoding.width && is_ascii_text(first) &&
        is_ascii_text(encoding.unit(content, encoding.width))) {
      return encoding;
    }
  }
  return std::nullopt;
}

void append_utf8(std::string& out, char32_t code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int following = code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3);
  out += static_cast<char>(0xff80U >> following | code >> (6 * following));
  for (int i = following - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
  }
}

Result<void> convert(std::string_view content, WideEncoding encoding, std::string& out) {
  const std::size_t width = encoding.width;
  const auto broken = [&](std::string_view cause) {
    return invalid("line {}: the UTF-{} text {}; save the file again as UTF-8",
                   std::count(out.begin(), out.end(), '\n') + 1, width * 8, cause);
  };
  out.clear();
  out.reserve(content.size() / width);
  for (std::size_t at = 0; at < content.size(); at += width) {
    if (content.size() - at < width) return broken("ends in the middle of a character");
    char32_t code = encoding.unit(content, at);
    if (width == 2 && code >> 10 == 0xd800 >> 10 && content.size() - at >= 4) {
      const char32_t low = encoding.unit(content, at + 2);
      if (low >> 10 == 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        at += 2;
      }
    }
    if (is_surrogate(code) || code > 0x10ffff) return broken("has a broken character");
    append_utf8(out, code);
  }
  return {};
}

std::size_t valid_prefix(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size()) {
    const bool ascii = static_cast<unsigned char>(bytes[at]) < 0x80;
    const std::size_t length = ascii ? 1 : front_character(bytes.substr(at)).length;
    if (length == 0) break;
    at += length;
  }
  return at;
}

char32_t from_windows_1252(unsigned char byte) {
  constexpr std::u16string_view from_0x80 = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
  static_assert(from_0x80.size() == 0x20);
  return byte < 0xa0 ? from_0x80[byte - 0x80] : byte;
}

}  // namespace

bool Character::is_printable() const {
  if (code < 0xa0) return code >= ' ' && code < 0x7f;
  const auto is_in = [this](char32_t first, char32_t last) {
    return code >= first && code <= last;
  };
  const bool turns = code == 0x61c || is_in(0x200e, 0x200f) || is_in(0x2028, 0x202e);
  // The joiners, 0x200c and 0x200d, are part of how several scripts spell.
  const bool hides = code == 0x200b || is_in(0x2060, 0x206f) || code == byte_order_mark;
  return !turns && !hides;
}

Character front_character(std::string_view rest) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(rest[i]); };
  if (byte(0) < 0x80) return {byte(0), 1};
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return {};
  const std::size_t length = byte(0) < 0xe0 ? 2 : (byte(0) < 0xf0 ? 3 : 4);
  if (rest.size() < length) return {};
  char32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return {};
    code = code << 6 | (byte(i) & 0x3fU);
  }
  const char32_t least = length == 2 ? 0x80 : (length == 3 ? 0x800 : 0x10000);
  if (code < least || code > 0x10ffff || is_surrogate(code)) return {};
  return {code, length};
}

bool is_wide_text(std::string_view content) { return wide_encoding(content).has_value(); }

std::size_t find_binary_byte(std::string_view content) {
  constexpr char dos_end_of_file = 0x1a;
  constexpr char escape = 0x1b;
  const auto found = std::find_if(content.begin(), content.end(), [](char c) {
    return static_cast<unsigned char>(c) < ' ' && (c < '\t' || c > '\r') && c != dos_end_of_file &&
           c != escape;
  });
  return found == content.end() ? std::string_view::npos : found - content.begin();
}

std::string_view without_byte_order_mark(std::string_view utf8) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  while (utf8.starts_with(mark)) utf8.remove_prefix(mark.size());
  return utf8;
}

Result<std::string_view> decode_text(std::string_view content, std::string& storage) {
  if (const auto encoding = wide_encoding(content)) {
    if (auto converted = convert(content, *encoding, storage); !converted) return converted.error();
    content = storage;
  }
  return without_byte_order_mark(content);
}

std::string_view repair_utf8(std::string_view bytes, std::string& storage) {
  std::size_t valid = valid_prefix(bytes);
  if (valid == bytes.size()) return bytes;
  std::string repaired;
  while (valid < bytes.size()) {
    repaired += bytes.substr(0, valid);
    append_utf8(repaired, from_windows_1252(static_cast<unsigned char>(bytes[valid])));
    bytes.remove_prefix(valid + 1);
    valid = valid_prefix(bytes);
  }
  repaired += bytes;
  storage = std::move(repaired);
  return storage;
}

}  // namespace arenaplan
