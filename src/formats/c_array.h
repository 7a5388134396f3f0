#pragma once

// A binary file as firmware keeps it: an array of bytes in a C or C++ source file.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/core/result.h"

namespace arenaplan {

/// A source file, and where in it one array is defined.
struct CArray {
  /// The characters [first, end) of `source`.
  struct Range {
    std::size_t first = 0;
    std::size_t end = 0;
  };

  std::string source;  ///< In UTF-8, if it was in UTF-16 or UTF-32.
  std::string name;
  std::string bytes;
  Range elements;              ///< Between the braces.
  std::vector<Range> lengths;  ///< The numbers that give the array's length.
  /// A number that aligns it too little, or an empty range where an attribute can go.
  std::optional<Range> weak_alignment;
  /// The line of the first other number that equals the length, which may or may not be one.
  std::optional<std::ptrdiff_t> line_like_a_length;
  bool is_const = false;
  bool has_length = false;  ///< A variable or a macro gives it, by a number or by sizeof.
};

/// The one array whose first bytes `is_wanted`, or nothing. An error names the line: two such
/// arrays, or one that is cut short or holds anything but bytes.
Result<std::optional<CArray>> find_c_array(std::string_view content,
                                           const std::function<bool(std::string_view)>& is_wanted);

/// The source with `bytes` in the array, its lengths to match, and an alignment of 16 or more.
std::string replace_c_array(const CArray& array, std::string_view bytes);

/// A source for C and C++ that defines g_STEM and g_STEM_len. `stem` may be any text.
std::string write_c_array(std::string_view stem, std::string_view bytes);

}  // namespace arenaplan
