#pragma once

#include <chrono>
#include <string>

#include "arenaplan/core/result.h"
#include "arenaplan/formats/files.h"
#include "core/text.h"

namespace arenaplan::jobs {

/// A file that a user named.
struct Input {
  std::string path;
  std::string content;
  FileKind kind = FileKind::empty;
  /// When reading began, from which a time limit counts.
  std::chrono::steady_clock::time_point opened = std::chrono::steady_clock::now();

  /// The same result, with the file's name in front of its error.
  template <class T>
  Result<T> blame(Result<T> result) const {
    if (result) return result;
    return within(printable(path), std::move(result).error());
  }
};

Result<Input> open_input(const std::string& path);

/// The error for a file that is neither a graph, nor a table, nor a model that can be read.
Error unusable(const Input& input);

}  // namespace arenaplan::jobs
