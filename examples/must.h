#pragma once

// The examples stop at the first failure. A real program would pass the Error on.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <type_traits>

#include "arenaplan/core/result.h"

[[noreturn]] inline void fail(const std::string& message) {
  std::fprintf(stderr, "error: %s\n", message.c_str());
  std::exit(1);
}

template <class T>
T must(arenaplan::Result<T> result) {
  if (!result) fail(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}
