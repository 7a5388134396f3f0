#include "driver/outputs.h"

#include <algorithm>
#include <filesystem>

#include "arenaplan/formats/files.h"
#include "core/text.h"
#include "core/try.h"
#include "driver/c_source.h"
#include "formats/c_names.h"
#include "formats/model_header.h"
#include "platform/files.h"
#include "report/text/words.h"

namespace arenaplan::driver {
namespace {

using platform::from_path;
using platform::to_path;

std::string name_of(const std::string& path) { return from_path(to_path(path).filename()); }

/// Empty if there is no such file.
Result<std::string> present_content(const std::string& path) {
  std::error_code writing_will_say;
  if (!std::filesystem::is_regular_file(to_path(path), writing_will_say)) return std::string();
  return read_file(path);
}

/// A header of arenaplan's with a model embedded has sizes that a new plan would outdate.
bool has_users_array(const Origin& origin) {
  return origin.array && !is_plan_header(origin.array->source);
}

Result<Destination> by_name(const std::string& path, const Outputs& outputs,
                            std::span<const Origin> origins) {
  const std::string suffix = suffix_of(path);
  const std::string_view own = outputs.input_suffix;
  if (!own.empty() && suffix == own) return Destination{path, OutputKind::input};
  const auto is_namesake = [&](const Origin& origin) {
    return has_users_array(origin) &&
           (suffix == ".h" ? name_of(path) == name_of(origin.path)
                           : suffix == suffix_of(origin.path) && suffix != ".json");
  };
  if (outputs.may_be_c_array &&
      (names_c_source(path) || std::ranges::any_of(origins, is_namesake))) {
    return Destination{.path = path, .kind = OutputKind::input, .is_source = true};
  }
  if (!outputs.why_only_input.empty()) {
    return invalid("{}: the name must end in {}, since {}", printable(path), own,
                   outputs.why_only_input);
  }
  if (suffix != ".json" && suffix != ".h") {
    return invalid("{}: the name of an output must end in .json (the plan){} .h (a C header){}{}",
                   printable(path), own.empty() ? " or" : ",",
                   own.empty() ? "" : text(" or {} (the input with the plan in it)", own),
                   outputs.may_be_c_array ? ", or in .cc, .cpp or .c (that as an array)" : "");
  }
  if (suffix == ".json" && origins.size() > 1) {
    return invalid("{}: a plan in JSON is of one model; name a .h for the arena that they share",
                   printable(path));
  }
  return Destination{path, suffix == ".json" ? OutputKind::plan : OutputKind::header};
}

std::size_t count_inputs(const std::vector<Destination>& all) {
  return static_cast<std::size_t>(std::ranges::count(all, OutputKind::input, &Destination::kind));
}

/// A model that came in a header goes back into one, unless other outputs hold it.
void give_headers_to_arrays(std::vector<Destination>& all, std::span<const Origin> origins) {
  const auto came_in_header = [](const Origin& origin) {
    return has_users_array(origin) && suffix_of(origin.path) == ".h";
  };
  if (!std::ranges::all_of(origins, came_in_header)) return;
  for (Destination& each : all) {
    if (each.kind != OutputKind::header || count_inputs(all) >= origins.size()) continue;
    each.kind = OutputKind::input;
    each.is_source = true;
  }
}

Result<void> match_with_inputs(std::vector<Destination>& all, std::span<const Origin> origins) {
  if (origins.size() == 1) return {};
  if (const std::size_t count = count_inputs(all); count != 0 && count != origins.size()) {
    return invalid(
        "there are {} models and {} for them; give each an -o, in the same order, or name a folder",
        origins.size(), report::counted(count, "output"));
  }
  std::size_t next = 0;
  for (Destination& each : all) {
    if (each.kind != OutputKind::input) continue;
    each.input = next++;
    const auto is_namesake = [&](const Origin& origin) {
      return name_of(origin.path) == name_of(each.path);
    };
    if (is_namesake(origins[each.input]) || std::ranges::none_of(origins, is_namesake)) continue;
    return invalid("{}: this would get {}; name the outputs in the order of the inputs",
                   printable(each.path), printable(origins[each.input].path));
  }
  return {};
}

/// Keeps the input's source, or else the one that is there.
Result<void> choose_source(Destination& destination, const Origin& origin) {
  ARENAPLAN_ASSIGN(const std::string present, present_content(destination.path));
  const Result<std::shared_ptr<const CArray>> held = find_model_array(present);
  if (!held) return within(printable(destination.path), held.error());
  if (!*held && !present.empty() && !is_plan_header(present)) {
    return invalid("{}: this file holds no model, and would be lost; name another",
                   printable(destination.path));
  }
  if (has_users_array(origin)) {
    destination.array = origin.array;
  } else if (!is_plan_header(present)) {
    destination.array = *held;
  }
  return {};
}

/// Such as the model.h beside model.cc.
Result<void> spare_users_header(const std::string& path) {
  ARENAPLAN_ASSIGN(const std::string present, present_content(path));
  const bool has_code = present.find_first_of(";#") != std::string::npos;
  if (!has_code || is_plan_header(present)) return {};
  return invalid(
      "{}: arenaplan did not write this header, which would be lost; give the plan's header "
      "another name",
      printable(path));
}

}  // namespace

std::string suffix_of(const std::string& path) {
  return lower_case(from_path(to_path(path).extension()));
}

Result<void> spare_input(const std::string& path, const std::string& input_path) {
  std::error_code either_is_missing;
  if (!std::filesystem::equivalent(to_path(path), to_path(input_path), either_is_missing))
    return {};
  return invalid("{}: this is the input, which would be lost; name another file", printable(path));
}

Result<std::vector<Destination>> find_destinations(std::span<const std::string> paths,
                                                   const Outputs& outputs,
                                                   std::span<const Origin> origins) {
  std::vector<Destination> all;
  for (const std::string& path : paths) {
    ARENAPLAN_ASSIGN(Destination destination, by_name(path, outputs, origins));
    all.push_back(std::move(destination));
  }
  if (outputs.may_be_c_array) give_headers_to_arrays(all, origins);
  ARENAPLAN_TRY(match_with_inputs(all, origins));
  for (Destination& each : all) {
    for (const Origin& origin : origins) {
      const bool keeps_its_form = each.is_source ? has_users_array(origin) : !origin.array;
      if (each.kind == OutputKind::input && &origin == &origins[each.input] && keeps_its_form)
        continue;
      ARENAPLAN_TRY(spare_input(each.path, origin.path));
    }
    if (each.is_source) {
      ARENAPLAN_TRY(choose_source(each, origins[each.input]));
    } else if (each.kind == OutputKind::header) {
      ARENAPLAN_TRY(spare_users_header(each.path));
    }
  }
  return all;
}

std::vector<std::string> expand_folders(std::span<const std::string> paths,
                                        std::span<const std::string> input_paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code is_no_folder;
    // One that is named like a file is more likely a mistake.
    if (!suffix_of(path).empty() || !std::filesystem::is_directory(to_path(path), is_no_folder)) {
      files.push_back(path);
      continue;
    }
    // Every system takes this separator, so the summary is the same on each.
    const std::string folder = to_path(path).has_filename() ? path + '/' : path;
    for (const std::string& input : input_paths) files.push_back(folder + name_of(input));
  }
  return files;
}

}  // namespace arenaplan::driver
