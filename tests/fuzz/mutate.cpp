#include "fuzz/mutate.h"

#include <algorithm>
#include <cctype>

namespace arenaplan::fuzz {
namespace {

struct Stretch {
  std::size_t at = 0;
  std::size_t length = 0;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_in_line(char c) { return c != '\n'; }

/// A longest run of characters that belong, or an empty one at the end.
Stretch some_run(const std::string& input, Dice& dice, bool (*belongs)(char)) {
  const char* const text = input.data();
  const char* const end = text + input.size();
  const char* first = std::find_if(text + below(dice, input.size()), end, belongs);
  while (first != text && belongs(first[-1])) --first;
  return {static_cast<std::size_t>(first - text),
          static_cast<std::size_t>(std::find_if_not(first, end, belongs) - first)};
}

/// Where some `mark` is, or the end.
std::size_t some(std::string_view mark, const std::string& input, Dice& dice) {
  return std::min(input.find(mark, below(dice, input.size())), input.size());
}

/// A JSON string that is not a key, without its quotes.
Stretch some_string(const std::string& input, Dice& dice) {
  const std::size_t close = some(pick(dice, Words{"\",", "\"]", "\"}"}), input, dice);
  const std::size_t at = close == 0 ? 0 : input.rfind('"', close - 1) + 1;
  return {at, close - at};
}

void replace(std::string& input, Stretch stretch, std::string_view with) {
  input.replace(stretch.at, stretch.length, with);
}

std::string copy_of(const std::string& input, Stretch stretch) {
  return input.substr(stretch.at, stretch.length);
}

/// As UTF-16 or UTF-32 of either byte order, with or without a mark.
std::string widened(const std::string& input, Dice& dice) {
  const std::size_t width = 2 << below(dice, 2);
  const bool big_endian = below(dice, 2) == 0;
  std::string wide;
  const auto append = [&](std::int64_t code) {
    std::string unit(width, '\0');
    store(unit, 0, width, code);
    if (big_endian) std::reverse(unit.begin(), unit.end());
    wide += unit;
  };
  if (below(dice, 2) == 0) append(0xfeff);
  for (const char c : input) append(static_cast<unsigned char>(c));
  return wide;
}

}  // namespace

std::int64_t awkward_number(Dice& dice) {
  const std::uint64_t choice = below(dice, 8);
  if (choice < 3) return static_cast<std::int64_t>(below(dice, 10)) - 1;
  if (choice < 5) return static_cast<std::int64_t>(below(dice, 130) << (4 * below(dice, 2)));
  const int power =
      choice < 7
          ? pick(dice, std::initializer_list<int>{7, 8, 15, 16, 30, 31, 31, 32, 40, 59, 60, 62, 63})
          : static_cast<int>(below(dice, 64));
  const std::uint64_t near = (std::uint64_t{1} << power) + below(dice, 3) - 1;
  return static_cast<std::int64_t>(below(dice, 6) == 0 ? 0 - near : near);
}

void store(std::string& input, std::size_t at, std::size_t width, std::int64_t number) {
  if (at > input.size() || width > input.size() - at) return;
  for (std::size_t i = 0; i < width; ++i) input[at + i] = static_cast<char>(number >> (8 * i));
}

void mutate_bytes(std::string& input, Dice& dice) {
  const std::size_t at = below(dice, input.size());
  const std::size_t width = std::size_t{1} << below(dice, 4);
  switch (below(dice, 8)) {
    case 0:
      input.resize(at);
      break;
    case 1:
      input.erase(at, width);
      break;
    case 2:
      input.insert(at, 1, static_cast<char>(dice()));
      break;
    case 3:
    case 4:
      store(input, at / width * width, width, awkward_number(dice));
      break;
    default:
      store(input, at, 1, static_cast<std::int64_t>(dice()));
  }
}

void mutate_text(std::string& input, Dice& dice, Words words) {
  const std::size_t choice = below(dice, 64);
  if (choice < 28) {
    const Stretch number = some_run(input, dice, is_digit);
    replace(input, number, std::to_string(awkward_number(dice)));
  } else if (choice < 34) {
    const Stretch name = some_run(input, dice, is_in_name);
    replace(input, name, copy_of(input, some_run(input, dice, is_in_name)));
  } else if (choice < 48) {
    Stretch name = some_run(input, dice, is_in_name);
    if (choice % 2 == 0) name = {name.at + name.length, 0};
    replace(input, name, pick(dice, words));
  } else if (choice < 63) {
    // Drops, moves or repeats a line. A repeated one gets another name.
    const Stretch line = some_run(input, dice, is_in_line);
    std::string copy = copy_of(input, line) + '\n';
    if (choice % 3 != 0) input.erase(line.at, line.length + 1);
    if (choice % 3 == 0) copy.insert(std::min(copy.find_first_of(",;\t"), copy.size()), "x");
    if (choice % 3 != 1) input.insert(some_run(input, dice, is_in_line).at, copy);
  } else {
    input = widened(input, dice);
  }
}

void mutate_json(std::string& input, Dice& dice, Words members) {
  const Words in_a_name = {"\\u001b", "\\u0000", "\\ud800", "\\u009b", "\\n", "\\\"", "\\\\",
                           "*/",      "?\?/",    "é",       "\xff",    ":0",  "\x7f", "{}"};
  const std::size_t choice = below(dice, 16);
  if (choice < 3) {
    const std::size_t at = std::min(some("{\"", input, dice) + 1, input.size());
    input.insert(at, std::string(pick(dice, members)) + ", ");
  } else if (choice < 7) {
    const Stretch name = some_string(input, dice);
    replace(input, name, copy_of(input, some_string(input, dice)));
  } else if (choice < 8) {
    const std::size_t at = std::min(some("[\"", input, dice) + 1, input.size());
    input.insert(at, '"' + copy_of(input, some_string(input, dice)) + "\", ");
  } else if (choice < 9) {
    // Renames it everywhere, so that the name gets as far as the messages and the writers.
    const std::string name = '"' + copy_of(input, some_string(input, dice)) + '"';
    const std::string_view addition = pick(dice, in_a_name);
    for (std::size_t at = 0; (at = input.find(name, at)) != std::string::npos;) {
      input.insert(at + name.size() - 1, addition);
      at += name.size() + addition.size();
    }
  } else if (choice < 10) {
    const std::size_t at = some(", \"", input, dice);
    input.erase(at, input.find_first_of(",}", at + 1) - at);
  } else {
    mutate_text(input, dice, {"null", "true", "[]", "{}", "\"\"", ".0", "e3", "e400", "-0", ".5"});
  }
}

}  // namespace arenaplan::fuzz
