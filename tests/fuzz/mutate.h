#pragma once

#include <initializer_list>

#include "fuzz/reader.h"

namespace arenaplan::fuzz {

using Words = std::initializer_list<std::string_view>;

/// Most often small, and otherwise at the edge of some type or limit.
std::int64_t awkward_number(Dice& dice);

/// Changes, adds or drops a few bytes, knowing nothing of the format.
void mutate_bytes(std::string& input, Dice& dice);

/// Changes a number, a name or a line, or puts in one of `words`.
void mutate_text(std::string& input, Dice& dice, Words words);

/// The same, but `members` go where an object can take them.
void mutate_json(std::string& input, Dice& dice, Words members);

/// Overwrites `width` bytes, if they are all there, with a little-endian number.
void store(std::string& input, std::size_t at, std::size_t width, std::int64_t number);

}  // namespace arenaplan::fuzz
