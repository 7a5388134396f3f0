#pragma once

#include <utility>

#include "arenaplan/core/result.h"

/// Returns the error of a failed Result from the calling function.
#define ARENAPLAN_TRY(...)                                        \
  do {                                                            \
    if (auto arenaplan_tried = (__VA_ARGS__); !arenaplan_tried) { \
      return std::move(arenaplan_tried).error();                  \
    }                                                             \
  } while (false)

/// The same, and otherwise assigns the value: ARENAPLAN_ASSIGN(const Bytes size, parse(cell));
#define ARENAPLAN_ASSIGN(target, ...) \
  ARENAPLAN_ASSIGN_THROUGH(ARENAPLAN_JOIN(arenaplan_result_, __LINE__), target, __VA_ARGS__)

#define ARENAPLAN_ASSIGN_THROUGH(result, target, ...) \
  auto result = (__VA_ARGS__);                        \
  if (!result) return std::move(result).error();      \
  target = *std::move(result)
#define ARENAPLAN_JOIN(a, b) ARENAPLAN_JOIN_EXPANDED(a, b)
#define ARENAPLAN_JOIN_EXPANDED(a, b) a##b
