#pragma once

// Text as editors and spreadsheets save it, brought to UTF-8. A function that takes `storage`
// returns a view of its input where it can, and of `storage` where it had to convert.

#include <string>
#include <string_view>

#include "arenaplan/core/result.h"

namespace arenaplan {

struct Character {
  char32_t code = 0;
  std::size_t length = 0;  ///< In bytes; 0 where the UTF-8 is broken.

  /// Whether a terminal shows it, rather than obeys it, hides it or turns the text round.
  bool is_printable() const;
};

/// `rest` is not empty.
Character front_character(std::string_view rest);

/// Whether it is UTF-16 or UTF-32, by its byte order mark or by the zeros in its first characters.
bool is_wide_text(std::string_view content);

/// Where the first control is that no text file has, or npos. Colour codes are let through.
std::size_t find_binary_byte(std::string_view content);

std::string_view without_byte_order_mark(std::string_view utf8);

/// Drops a byte order mark, and converts UTF-16 and UTF-32. Other bytes pass as they are.
Result<std::string_view> decode_text(std::string_view content, std::string& storage);

/// Takes each byte that is no part of a UTF-8 character as Windows-1252.
std::string_view repair_utf8(std::string_view bytes, std::string& storage);

}  // namespace arenaplan
