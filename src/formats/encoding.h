#pragma once

// Text as editors and spreadsheets save it, brought to UTF-8. A function that takes `storage`
// returns a view of its input where it can, and of `storage` where it had to convert.

#include <string>
#include <string_view>

#include "arenaplan/core/result.h"

namespace arenaplan {

/// Whether it is UTF-16 or UTF-32, by its byte order mark or by the zeros in its first characters.
bool is_wide_text(std::string_view content);

std::string_view without_byte_order_mark(std::string_view utf8);

/// Drops a byte order mark, and converts UTF-16 and UTF-32. Other bytes pass as they are.
Result<std::string_view> decode_text(std::string_view content, std::string& storage);

/// Takes each byte that is no part of a UTF-8 character as Windows-1252.
std::string_view repair_utf8(std::string_view bytes, std::string& storage);

}  // namespace arenaplan
