#include "formats/c_array.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/text.h"
#include "core/try.h"
#include "formats/c_names.h"
#include "formats/c_tokens.h"
#include "formats/encoding.h"

namespace arenaplan {
namespace {

constexpr std::int64_t array_alignment = 16;
/// The one spelling that C99 and C++ share, on GCC, Clang and Arm's compilers.
constexpr std::string_view alignment_attribute = "__attribute__((aligned(16)))";

/// Finds the array, and then what the rest of the file says about it.
class ArrayFinder {
 public:
  explicit ArrayFinder(std::string_view source) : source_(source), tokens_(source) {}

  Result<std::optional<CArray>> find(const std::function<bool(std::string_view)>& is_wanted) {
    std::optional<CArray> found;
    std::size_t statement = 0;
    for (CToken token = tokens_.next(); !token.text.empty(); token = tokens_.next()) {
      seen_.push_back(token);
      if (token.is_directive) continue;
      if (token.text == "{") {
        CTokens rest = tokens_;
        std::string bytes;
        const CToken last = read_bytes(rest, bytes);
        if (is_wanted(bytes)) {
          ARENAPLAN_ASSIGN(CArray array, describe(statement, last, std::move(bytes)));
          if (found) {
            return invalid("line {}: {} is a second model, after {}; give each a file of its own",
                           line_of(token), quoted_name(array.name), quoted_name(found->name));
          }
          found = std::move(array);
        }
        if (last.text == "}") tokens_ = rest;
      }
      if (token.text == "{" || token.text == "}" || token.text == ";") statement = seen_.size();
    }
    if (!found) return found;
    find_lengths(*found);
    find_number_like_a_length(*found);
    return found;
  }

 private:
  /// Returns the first token that does not continue the list.
  static CToken read_bytes(CTokens& tokens, std::string& bytes) {
    for (;;) {
      CToken token = tokens.next();
      const bool is_negative = token.text == "-";
      if (is_negative) token = tokens.next();
      const std::optional<std::int64_t> value = c_integer(token.text);
      if (!value || *value > (is_negative ? 128 : 255)) return token;
      bytes += static_cast<char>(is_negative ? -*value : *value);
      if (token = tokens.next(); token.text != ",") return token;
    }
  }

  CArray::Range range_of(const CToken& token) const {
    const auto first = static_cast<std::size_t>(token.text.data() - source_.data());
    return {first, first + token.text.size()};
  }

  std::ptrdiff_t line_of(const CToken& token) const {
    return 1 + std::ranges::count(source_.substr(0, range_of(token).first), '\n');
  }

  std::string_view text_at(std::size_t index) const {
    return index < seen_.size() ? seen_[index].text : std::string_view();
  }

  /// The declaration runs from the token `first` to the brace, which is the last one seen.
  Result<CArray> describe(std::size_t first, const CToken& last, std::string bytes) const {
    const std::size_t brace = seen_.size() - 1;
    if (last.text.empty()) {
      return invalid("line {}: the array that starts here has no end, so the file is cut short",
                     line_of(seen_[brace]));
    }
    if (last.text != "}") {
      return invalid("line {}: {} stands where the array needs a byte, a comma or its end",
                     line_of(last), quoted_name(last.text));
    }
    CArray array{.bytes = std::move(bytes),
                 .elements = {range_of(seen_[brace]).end, range_of(last).first}};
    std::size_t end = brace;
    for (std::size_t at = first; at < brace; ++at) {
      if (!seen_[at].is_directive) end = text_at(at) == "=" ? at : brace;
    }
    const std::size_t free_place = range_of(seen_[end]).first;
    array.weak_alignment = {free_place, free_place};
    for (std::size_t at = first; at < end; ++at) {
      const std::string_view word = text_at(at);
      if (seen_[at].is_directive) continue;
      array.is_const |= word == "const" || word == "constexpr";
      if (is_c_name(word) && text_at(at + 1) == "[" && text_at(at + 2) != "[") array.name = word;
      if (word != "alignas" && word != "_Alignas" && word != "aligned") continue;
      const std::optional<std::int64_t> alignment = c_integer(text_at(at + 2));
      // One under an #if may be left out of the build.
      const bool is_certain = std::none_of(&seen_[at], &seen_[end],
                                           [](const CToken& token) { return token.is_directive; });
      if (!alignment || text_at(at + 3) != ")" || !is_certain || !array.weak_alignment) continue;
      array.weak_alignment = range_of(seen_[at + 2]);
      if (*alignment >= array_alignment) array.weak_alignment.reset();
    }
    if (!array.name.empty()) return array;
    return invalid("line {}: declare the model as a plain array, as in `unsigned char model[] =`",
                   line_of(seen_[brace]));
  }

  /// A length is the array's extent, or has the name that xxd gives it, or has its value and is
  /// named like a length. A name alone says too little: MODEL_SIZE may be that of an image.
  void find_lengths(CArray& array) const {
    std::string_view extent;
    for (std::size_t at = 0; at < seen_.size(); ++at) {
      if (text_at(at) != array.name) continue;
      array.has_length |= text_at(at - 1) == "sizeof" || text_at(at - 2) == "sizeof";
      if (text_at(at + 1) != "[" || text_at(at + 3) != "]") continue;
      const bool is_definition = range_of(seen_[at]).end < array.elements.first;
      if (!is_definition && c_integer(text_at(at + 2)) != std::ssize(array.bytes)) continue;
      if (c_integer(text_at(at + 2)) >= std::ssize(array.bytes)) {
        array.lengths.push_back(range_of(seen_[at + 2]));
      } else if (is_c_name(text_at(at + 2))) {
        extent = text_at(at + 2);
      }
    }
    for (std::size_t at = 0; at < seen_.size(); ++at) {
      const std::optional<std::size_t> number = number_given_to(at);
      if (!number) continue;
      const std::string name = identifier(text_at(at), "");
      const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
      const bool is_own = text_at(at) == array.name + "_len" || text_at(at) == extent;
      const bool looks_like_one = (has("LEN") || has("SIZE") || has("BYTES")) && !has("ARENA");
      if (is_own || (looks_like_one && c_integer(text_at(*number)) == std::ssize(array.bytes))) {
        array.lengths.push_back(range_of(seen_[*number]));
        array.has_length = true;
      }
    }
  }

  void find_number_like_a_length(CArray& array) const {
    std::ranges::stable_sort(array.lengths, {}, &CArray::Range::first);
    const auto found = std::ranges::find_if(seen_, [&](const CToken& token) {
      return c_integer(token.text) == std::ssize(array.bytes) &&
             !std::ranges::binary_search(array.lengths, range_of(token).first, {},
                                         &CArray::Range::first);
    });
    if (found != seen_.end()) array.line_like_a_length = line_of(*found);
  }

  /// The number in `NAME = 1;` or `#define NAME 1`, with or without parentheses.
  std::optional<std::size_t> number_given_to(std::size_t name) const {
    const bool is_macro = seen_[name].is_directive && text_at(name - 1) == "define";
    if (!is_c_name(text_at(name)) || (!is_macro && text_at(name + 1) != "=")) return std::nullopt;
    std::size_t number = name + (is_macro ? 1 : 2);
    const bool is_enclosed = text_at(number) == "(";
    if (is_enclosed) ++number;
    if (!c_integer(text_at(number))) return std::nullopt;
    const std::size_t after = number + (is_enclosed ? 2 : 1);
    const std::string_view next = text_at(after);
    const bool ends = is_macro ? next.empty() || next == "#" || !seen_[after].is_directive
                               : next == ";" || next == "," || next == "}";
    return ends ? std::optional(number) : std::nullopt;
  }

  std::string_view source_;
  CTokens tokens_;
  std::vector<CToken> seen_;  ///< All but the elements of arrays of bytes.
};

std::string hex_rows(std::string_view bytes, std::string_view newline) {
  constexpr std::size_t in_a_row = 12;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string rows;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i % in_a_row == 0) (rows += newline) += ' ';
    const auto byte = static_cast<unsigned char>(bytes[i]);
    rows += {' ', '0', 'x', digits[byte / 16], digits[byte % 16], ','};
  }
  return rows += newline;
}

}  // namespace

Result<std::optional<CArray>> find_c_array(std::string_view content,
                                           const std::function<bool(std::string_view)>& is_wanted) {
  std::string storage;
  const Result<std::string_view> source = decode_text(content, storage);
  if (!source || source->find('{') == std::string_view::npos) return std::optional<CArray>();
  ARENAPLAN_ASSIGN(std::optional<CArray> array, ArrayFinder(*source).find(is_wanted));
  if (array) array->source = *source;
  return array;
}

std::string replace_c_array(const CArray& array, std::string_view bytes) {
  const bool has_crlf = array.source.find("\r\n") != std::string::npos;
  std::vector<std::pair<CArray::Range, std::string>> edits;
  edits.emplace_back(array.elements, hex_rows(bytes, has_crlf ? "\r\n" : "\n"));
  for (const CArray::Range length : array.lengths) {
    edits.emplace_back(length, std::to_string(bytes.size()));
  }
  if (const std::optional<CArray::Range> place = array.weak_alignment) {
    edits.emplace_back(*place, place->first == place->end ? text("{} ", alignment_attribute)
                                                          : std::to_string(array_alignment));
  }
  std::ranges::stable_sort(edits, {}, [](const auto& edit) { return edit.first.first; });
  std::string source;
  std::size_t done = 0;
  for (const auto& [range, replacement] : edits) {
    source.append(array.source, done, range.first - done) += replacement;
    done = range.end;
  }
  return source.append(array.source, done);
}

std::string write_c_array(std::string_view stem, std::string_view bytes) {
  return text(
      "/* A model with its memory plan, written by arenaplan. */\n\n"
      "extern const unsigned char g_{0}[];\nextern const unsigned int g_{0}_len;\n\n"
      "const unsigned char g_{0}[] {1} = {{{2}}};\nconst unsigned int g_{0}_len = {3};\n",
      lower_case(identifier(stem, "MODEL")), alignment_attribute, hex_rows(bytes, "\n"),
      bytes.size());
}

}  // namespace arenaplan
