#include "driver/c_source.h"

#include <algorithm>

#include "core/try.h"
#include "driver/outputs.h"
#include "formats/text_kind.h"

namespace arenaplan::driver {

bool names_c_source(const std::string& path) {
  const std::string suffix = suffix_of(path);
  return suffix == ".c" || suffix == ".cc" || suffix == ".cpp" || suffix == ".cxx";
}

Result<std::shared_ptr<const CArray>> find_model_array(std::string_view content, Formats formats) {
  const auto is_model = [&](std::string_view bytes) {
    return std::ranges::any_of(formats, [&](const Format* format) {
      return format->outputs.may_be_c_array && format->matches(bytes);
    });
  };
  ARENAPLAN_ASSIGN(std::optional<CArray> array, find_c_array(content, is_model));
  return array ? std::make_shared<const CArray>(*std::move(array)) : nullptr;
}

Result<void> unwrap_c_array(Source& source, Formats formats) {
  const std::string suffix = suffix_of(source.path);
  const bool is_named_so =
      names_c_source(source.path) || suffix == ".h" || suffix == ".hpp" || suffix == ".ino";
  const TextKind kind = text_kind(source.content);
  if (kind != TextKind::table && !(is_named_so && kind == TextKind::graph)) return {};
  ARENAPLAN_ASSIGN(source.array, source.blame(find_model_array(source.content, formats)));
  if (source.array) {
    source.content = source.array->bytes;
  } else if (is_named_so && kind == TextKind::table &&
             source.content.find_first_of(";#") != std::string::npos) {
    return invalid(
        "{}: no array of bytes in this source holds a model; name the file that defines the "
        "array, or the model's own file",
        printable(source.path));
  }
  return {};
}

std::vector<std::string> notes_on(const CArray& array, bool changes_length) {
  std::vector<std::string> notes;
  if (!array.is_const) {
    notes.push_back(
        text("{} is not const, so the model takes as much RAM as flash", quoted_name(array.name)));
  }
  if (changes_length && array.line_like_a_length) {
    notes.push_back(text("the length of {} changes; if the {} in line {} is that, mend it",
                         quoted_name(array.name), array.bytes.size(), *array.line_like_a_length));
  } else if (changes_length && !array.has_length) {
    notes.push_back(text("the length of {} changes; if it is given elsewhere, mend it there",
                         quoted_name(array.name)));
  }
  return notes;
}

}  // namespace arenaplan::driver
