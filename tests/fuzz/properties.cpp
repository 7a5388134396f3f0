#include "fuzz/properties.h"

#include <bit>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace arenaplan::fuzz {
namespace {

/// Takes one character off the front. Gives 0 for a sequence that RFC 3629 does not allow.
char32_t take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(first));
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  text.remove_prefix(length == 0 ? 1 : length);
  constexpr char32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code < least[length] || code > 0x10ffff || is_surrogate ? 0 : code;
}

}  // namespace

void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error("expected: " + std::string(property));
}

void require_readable(std::string_view message) {
  require(!message.empty(), "a message");
  for (std::string_view rest = message; !rest.empty();) {
    const char32_t code = take_character(rest);
    if ((code < 0x20 && code != '\n') || (code >= 0x7f && code < 0xa0)) {
      require(false, "UTF-8 without control characters in: " + std::string(message));
    }
  }
}

Effort little_effort() {
  return {.threads = 1, .should_stop = [polls = 0]() mutable { return ++polls > 12; }};
}

std::string content_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace arenaplan::fuzz
