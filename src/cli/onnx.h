#pragma once

// ONNX models are read by python/arenaplan/_onnx, which the command carries and has a Python run.
// companion.py there is the other end.

#include <string_view>

#include "jobs/input.h"

namespace arenaplan::cli {

/// Replaces an ONNX model by its graph, and leaves any other input as it is.
Result<void> import_if_onnx(jobs::Input& input);

/// The name and the text of each of the importer's modules, each with a zero byte after it.
std::string_view importer_source();

}  // namespace arenaplan::cli
