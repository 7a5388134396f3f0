#pragma once

#include <span>
#include <string>
#include <vector>

#include "jobs/outcome.h"

namespace arenaplan::jobs {

bool names_report(const std::string& path);

/// Refuses a path for the page that does not end in .html, or that is `input` itself.
Result<void> validate_report(const Input& input, const std::string& path);

/// Refuses paths that save() would refuse for their names, so that no search is wasted on them.
Result<void> validate_outputs(const Input& input, std::span<const std::string> paths);

/// The same for where the graph of an ONNX model is to be saved, before it is imported.
Result<void> validate_graph_output(const Input& input, const std::string& path);

/// What save() would write.
Result<std::vector<OutputFile>> render_files(const Outcome& outcome,
                                             std::span<const std::string> paths);

/// Writes the plan in the form that each path's suffix names: to all of them, or to none.
Result<void> save(const Outcome& outcome, std::span<const std::string> paths);

}  // namespace arenaplan::jobs
