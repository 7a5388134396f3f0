// The calls behind plan(), check(), pack() and Graph, whose arguments Python has made plain.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <filesystem>

#include "advice/advise.h"
#include "arenaplan/formats/graph_json.h"
#include "bindings/common.h"
#include "bindings/gil.h"
#include "core/try.h"
#include "driver/capacity.h"
#include "driver/save.h"
#include "driver/solve.h"
#include "driver/verify.h"
#include "engines/graph/graph_format.h"
#include "engines/onnx/onnx_format.h"
#include "engines/table/table_format.h"
#include "platform/files.h"

namespace arenaplan::python {
namespace {

/// A file, or content that stands in for one under a name.
struct PySource {
  std::string name;
  std::optional<std::string> content;

  Result<Source> open() const {
    return content ? driver::make_source(name, *content) : driver::read_source(name);
  }

  /// What save() must not overwrite, wherever the working directory has moved by then.
  std::string lasting_path() const {
    std::error_code no_directory;
    return content ? ""
                   : platform::from_path(
                         std::filesystem::absolute(platform::to_path(name), no_directory));
  }
};

/// An ImporterCall, for any thread.
Result<std::vector<std::string>> ask_importer(std::span<const std::string> request) {
  const nb::gil_scoped_acquire acquired;
  nb::list words;
  for (const std::string& word : request) words.append(nb::bytes(word.data(), word.size()));
  std::vector<std::string> answer;
  for (const nb::handle field : nb::module_::import_("arenaplan._importing").attr("ask")(words)) {
    const auto bytes = nb::cast<nb::bytes>(field);
    answer.emplace_back(bytes.c_str(), bytes.size());
  }
  return answer;
}

Result<void> import_onnx(Source& model) {
  model.ask_importer = ask_importer;
  ARENAPLAN_ASSIGN(std::vector<std::string> answer, ask_importer(importer_request(model)));
  model.content = std::move(answer[0]);
  model.notes.assign(answer.begin() + 1, answer.end());
  return {};
}

/// An EngineRunner, for a thread that has released the GIL.
Result<std::vector<std::string>> run_stock_engine(const EngineTask& task) {
  const nb::gil_scoped_acquire acquired;
  nb::list arguments;
  for (const std::string_view each : task.arguments)
    arguments.append(nb::bytes(each.data(), each.size()));
  return nb::cast<std::vector<std::string>>(
      nb::module_::import_("arenaplan._verifying")
          .attr("run_task")(to_str(task.name), to_str(task.engine), arguments));
}

driver::Input open_input(const PySource& source, const PySettings& given) {
  Settings settings;
  for (const auto& [name, value] : given) settings.add(name, value);
  driver::Input input = blocking([&] { return driver::identify(source.open(), settings); });
  unwrap(driver::import_with(import_onnx, input));
  input.source.run_engine = run_stock_engine;
  return input;
}

nb::typed<nb::list, nb::typed<nb::dict, nb::str, nb::any>> list_options() {
  constexpr std::array kinds{"flag",         "word", "integer", "number", "integers_by_name",
                             "words_by_name"};
  nb::list all;
  for (const Format* const format : driver::registered_formats()) {
    for (const Option& option : format->options) {
      nb::dict fields;
      fields["name"] = to_str(option.name);
      fields["keyword"] =
          to_str(option.keyword.empty() ? option.name : option.keyword).attr("replace")("-", "_");
      fields["kind"] = kinds.at(static_cast<std::size_t>(option.kind));
      fields["value_name"] = to_str(option.value_name);
      fields["help"] = to_str(text("For {}. {}.", format->short_name, option.help));
      fields["is_for_check"] = option.is_for_check;
      all.append(fields);
    }
  }
  return all;
}

Result<void> write_report(const Solution& solution, const std::string& path) {
  ARENAPLAN_ASSIGN(std::string page, driver::render_report(solution));
  const OutputFile file{path, std::move(page)};
  return write_files({&file, 1});
}

/// Raises if the plan is refused or does not fit, and then says why.
PyPlan accept(Solution solution, PlanOptions options, const std::string& input_path) {
  const Summary summary = solution.summary;
  Result<Solution> accepted = driver::require_accepted(std::move(solution));
  if (accepted) return {std::move(*accepted), std::move(options), input_path};
  Error error = accepted.error();
  if (error.code == ErrorCode::does_not_fit) {
    error.message += "\n" + to_text(summary, Detail::full);
    error.message.pop_back();
  }
  raise_error(error, summary.violations);
}

/// Runs `search(options)` without the GIL, until it ends or a signal's handler raises.
template <class Search>
PyPlan solve(const PlanOptions& given, const std::string& input_path, nb::handle page,
             const Search& search) {
  const std::optional<std::string> report =
      page.is_none() ? std::nullopt : std::optional(to_path(page));
  if (report) unwrap(driver::validate_report(input_path, *report));
  const auto started = std::chrono::steady_clock::now();
  const auto advising = report ? advice::Advising::asked_for : advice::Advising::if_worthwhile;
  Solution solution = interruptibly(given, [&](const PlanOptions& options) -> Result<Solution> {
    ARENAPLAN_ASSIGN(Solution found, search(sparing_time(options, advising)));
    if (report || !found.summary.fits()) explain_and_advise(found, options, advising, started);
    return found;
  });
  if (report) blocking([&] { return write_report(solution, *report); });
  return accept(std::move(solution), given, input_path);
}

Capacity to_capacity(const std::vector<std::string>& values, std::string_view keyword) {
  Result<Capacity> capacity = driver::parse_capacity(values, keyword);
  if (!capacity) {
    Error error = capacity.error();
    error.message.erase(0, error.message.find_first_not_of('-'));  // It names the command's flag.
    raise_error(error);
  }
  return *std::move(capacity);
}

PlanOptions make_options(bool keep_order, bool reorder, const std::vector<std::string>& capacities,
                         std::optional<double> time_limit, unsigned threads, bool separate_state,
                         const std::vector<std::string>& max_allocations) {
  return {keep_order,
          to_capacity(capacities, "capacity"),
          Effort{time_limit, threads},
          reorder,
          separate_state,
          to_capacity(max_allocations, "max_allocation")};
}

PyPlan plan_source(const PySource& source, const PlanOptions& given, const PySettings& settings,
                   nb::handle report) {
  driver::Input input = open_input(source, settings);
  Opening opening{std::string(input.format->description), settings};
  PyPlan plan = solve(given, source.lasting_path(), report, [&](const PlanOptions& options) {
    return driver::plan_input(std::move(input), options);
  });
  plan.opening = std::move(opening);
  return plan;
}

PyPlan check_source(const PySource& source, const std::optional<PySource>& plan_source,
                    const PlanOptions& given, const PySettings& settings, nb::handle report) {
  driver::Input input = open_input(source, settings);
  Opening opening{std::string(input.format->description), settings};
  PyPlan checked =
      solve(given, source.lasting_path(), report, [&](const PlanOptions&) -> Result<Solution> {
        std::optional<Source> plan;
        if (plan_source) {
          ARENAPLAN_ASSIGN(plan, plan_source->open());
        }
        return driver::check_input(std::move(input), plan, given.max_allocation);
      });
  checked.opening = std::move(opening);
  return checked;
}

std::vector<std::string> verify_sources(const PySource& original, const PySource& planned,
                                        const PySettings& given) {
  Settings settings;
  for (const auto& [name, value] : given) settings.add(name, value);
  driver::Verification found = blocking([&]() -> Result<driver::Verification> {
    ARENAPLAN_ASSIGN(driver::Input before, driver::identify(original.open(), settings));
    ARENAPLAN_ASSIGN(driver::Input after, driver::identify(planned.open()));
    return driver::verify(std::move(before), std::move(after), run_stock_engine);
  });
  return {std::move(found.difference), std::move(found.text), std::move(found.json)};
}

std::vector<std::int64_t> integers(const nb::bytes& raw) {
  std::vector<std::int64_t> values(raw.size() / sizeof(std::int64_t));
  if (!values.empty()) std::memcpy(values.data(), raw.data(), values.size() * sizeof(values[0]));
  return values;
}

using PyOverlaps = std::vector<std::tuple<BufferId, BufferId, Bytes>>;

std::pair<PyPlan, nb::bytes> pack_buffers(std::size_t streams, const nb::bytes& lowers,
                                          const nb::bytes& uppers, const nb::bytes& buffers,
                                          const PlanOptions& given, const PyOverlaps& overlaps) {
  Problem problem{.streams = streams, .lowers = integers(lowers), .uppers = integers(uppers)};
  const std::vector<std::int64_t> rows = integers(buffers);
  for (std::size_t at = 0; at + 3 <= rows.size(); at += 3) {
    Buffer& buffer = problem.buffers.emplace_back(Buffer{rows[at], rows[at + 1]});
    if (rows[at + 2] != -1) buffer.pinned_offset = rows[at + 2];
  }
  for (const auto& [input, output, shift] : overlaps) {
    problem.allowed_overlaps.push_back({input, output, shift});
  }
  PyPlan plan = solve(given, "", nb::none(), [&](const PlanOptions& options) {
    return plan_problem("arrays", std::move(problem), options);
  });
  const std::vector<Bytes>& offsets = plan.solution.proved->packing()->offsets();
  nb::bytes raw(static_cast<const void*>(offsets.data()), offsets.size() * sizeof(Bytes));
  return {std::move(plan), std::move(raw)};
}

nb::str graph_json(const PySource& source, const PySettings& settings) {
  const driver::Input input = open_input(source, settings);
  return to_str(blocking([&]() -> Result<std::string> {
    if (input.format != &graph_format() && !input.format->is_imported) {
      return invalid("{}: this is {}, not a graph", printable(source.name),
                     input.format->description);
    }
    ARENAPLAN_ASSIGN(const Graph graph, input.source.blame(read_graph_json(input.source.content)));
    return write_graph_json(graph);
  }));
}

void write_file(nb::handle path, std::string content) {
  const OutputFile file{to_path(path), std::move(content)};
  blocking([&] { return write_files({&file, 1}); });
}

}  // namespace

void bind_planning(nb::module_& module) {
  using namespace nb::literals;
  // They are opaque: only the calls below make and take them.
  [[maybe_unused]] const nb::class_<PySource> source(module, "Source", "A file, or a text.");
  [[maybe_unused]] const nb::class_<PlanOptions> options(module, "Options", "How to search.");

  module.def(
      "file_source", [](nb::handle path) { return PySource{to_path(path)}; }, "path"_a.none(),
      "A file that is read when it is used.");
  module.def(
      "text_source",
      [](std::string name, std::string content) {
        return PySource{std::move(name), std::move(content)};
      },
      "name"_a, "content"_a, "Content that errors call `name`.");
  module.def("make_options", &make_options, "keep_order"_a, "reorder"_a, "capacities"_a,
             "time_limit"_a.none(), "threads"_a, "separate_state"_a, "max_allocations"_a,
             "Sizes are spelled as for the command.");
  module.def("list_options", &list_options, "The options that the formats declare.");
  module.def("plan_source", &plan_source, "source"_a, "options"_a, "settings"_a, "report"_a.none(),
             "Reads, plans and proves.");
  module.def("check_source", &check_source, "source"_a, "plan"_a.none(), "options"_a, "settings"_a,
             "report"_a.none(), "Reads and proves.");
  module.def("verify_sources", &verify_sources, "original"_a, "planned"_a, "settings"_a,
             "Runs both. Gives the first difference or '', the text and the JSON.");
  module.def("pack_buffers", &pack_buffers, "streams"_a, "lowers"_a, "uppers"_a, "buffers"_a,
             "options"_a, "overlaps"_a = PyOverlaps(),
             "Gives the plan and its offsets. All bytes are rows of int64; a row of `buffers` is "
             "the size, the alignment, and the pin or -1. An overlap is (input, output, shift).");
  module.def("graph_json", &graph_json, "source"_a, "settings"_a = PySettings(),
             "Validates a graph, and gives its file's text.");
  module.def("write_file", &write_file, "path"_a.none(), "content"_a,
             "Writes a file whole or not at all.");
}

}  // namespace arenaplan::python
