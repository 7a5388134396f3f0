#include "driver/input.h"

#include <algorithm>
#include <filesystem>

#include "arenaplan/formats/files.h"
#include "core/try.h"
#include "driver/c_source.h"
#include "formats/model_header.h"
#include "formats/text_kind.h"
#include "platform/files.h"

namespace arenaplan::driver {
namespace {

/// Enough of a file to tell an imported format, whose files may be gigabytes.
std::string start_of(const std::string& path) {
  std::string start(std::size_t{1} << 16, '\0');
  const platform::File file = platform::open_file(platform::to_path(path), "rb");
  start.resize(file ? std::fread(start.data(), 1, start.size(), file.get()) : 0);
  return start;
}

const Format* format_of(std::string_view content, Formats formats) {
  const auto found =
      std::ranges::find_if(formats, [&](const Format* format) { return format->matches(content); });
  return found == formats.end() ? nullptr : *found;
}

Error unusable(const Source& source, Formats formats) {
  if (source.content.starts_with("PK\3\4")) {
    std::string suffixes;
    for (const Format* const format : formats)
      suffixes += text("{}{}",
                       suffixes.empty()           ? ""
                       : format == formats.back() ? " or "
                                                  : ", ",
                       format->short_name);
    return invalid("{}: this is a zip archive; save a workbook as CSV, or export {}",
                   printable(source.path), suffixes);
  }
  std::string known;
  for (const Format* const format : formats) {
    if (!known.empty()) known += format == formats.back() ? " or " : ", ";
    known += format->description;
    if (!format->signature.empty()) known += text(" ({})", format->signature);
  }
  return invalid("{}: this is {}; the input must be {}", printable(source.path), source.description,
                 known);
}

std::string formats_with(const Option& option, Formats formats) {
  std::string names;
  for (const Format* const format : formats) {
    if (std::ranges::count(format->options, option.name, &Option::name) == 0) continue;
    names += text("{}{}", names.empty() ? "" : " or ", format->short_name);
  }
  return names;
}

Result<void> refuse_foreign_settings(const Input& input, Formats formats) {
  for (const Format* const other : formats) {
    for (const Option& option : other->options) {
      const std::optional<std::string> value = input.source.settings.value(option.name);
      if (!value || (!option.idle_value.empty() && value == option.idle_value)) continue;
      if (std::ranges::count(input.format->options, option.name, &Option::name) > 0) continue;
      return invalid("{}: this is {}, and only {} has use for {}", printable(input.source.path),
                     input.format->description, formats_with(option, formats), option.purpose);
    }
  }
  return {};
}

}  // namespace

Source make_source(std::string name, std::string content, Formats formats) {
  const Format* const format = format_of(content, formats);
  std::string_view description =
      format != nullptr ? format->description : describe(text_kind(content));
  if (is_plan_header(content)) description = "a plan's C header";
  return {std::move(name), std::move(content), description};
}

Result<Source> read_source(const std::string& path, Formats formats) {
  const auto opened = std::chrono::steady_clock::now();
  const auto is_imported = [&](std::string_view content) {
    const Format* const format = format_of(content, formats);
    return format != nullptr && format->is_imported;
  };
  std::error_code reading_will_say;
  const bool is_regular =
      std::filesystem::is_regular_file(platform::to_path(path), reading_will_say);
  std::string content = is_regular ? start_of(path) : "";
  const Source name{path};
  ARENAPLAN_TRY(name.blame(refuse_unread_kinds(content)));
  if (!is_imported(content)) {
    ARENAPLAN_ASSIGN(content, read_file(path));
    ARENAPLAN_TRY(name.blame(refuse_unread_kinds(content)));
  }
  Source source = make_source(path, std::move(content), formats);
  if (!is_regular && is_imported(source.content)) {
    return invalid("{}: {} is not read from a pipe; name its file", printable(path),
                   source.description);
  }
  source.opened = opened;
  return source;
}

Result<Input> identify(Result<Source> source, Settings settings, Formats formats) {
  if (!source) return std::move(source).error();
  ARENAPLAN_TRY(unwrap_c_array(*source, formats));
  const Format* const format = format_of(source->content, formats);
  if (format == nullptr) return unusable(*source, formats);
  Input input{format, *std::move(source)};
  input.source.description = format->description;
  input.source.settings = std::move(settings);
  if (format->is_imported) input.source.content.clear();
  ARENAPLAN_TRY(refuse_foreign_settings(input, formats));
  return input;
}

Result<void> import_with(const Importer& importer, Input& input) {
  return input.format->is_imported ? importer(input.source) : Result<void>();
}

}  // namespace arenaplan::driver
