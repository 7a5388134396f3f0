#pragma once

// What a C header says besides the plan.

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "arenaplan/check/check.h"

namespace arenaplan {

/// What a model's op resolver must have.
struct ResolverCalls {
  std::set<std::string> methods;      ///< Such as "AddConv2D".
  std::set<std::string> own_kernels;  ///< The operators for which there is no method.
};

/// The arena of the builds for which a preprocessor condition holds.
struct ChipArena {
  std::string name;
  std::string_view condition;
  Bytes bytes = 0;
};

/// What takes the place of the one arena, for a model in two memories.
struct MemoriesHeader {
  Bytes fast_bytes = 0;
  Bytes slow_bytes = 0;
  std::string_view planner;  ///< Code, like ModelHeader::self_test.
};

/// What firmware needs, for a runtime that keeps data of its own in the arena.
struct ModelHeader {
  Bytes arena_bytes = 0;
  int target_bits = 0;
  bool is_rewritten = false;
  std::string_view kernels;
  /// A build that defines such a macro has that other library, and must not compile.
  std::vector<std::pair<std::string_view, std::string_view>> foreign_macros;
  std::vector<ChipArena> chip_arenas;  ///< The first that applies replaces `arena_bytes`.
  std::string_view model;              ///< The file to embed, or empty.
  ResolverCalls resolver;
  std::int64_t resource_variables = 0;
  std::optional<MemoriesHeader> memories;
  /// Code to end the header with, in which `@` stands for the prefix of functions and data, and `$`
  /// for that of macros.
  std::string_view self_test;
  std::string conversions;  ///< Code like that, which comes before it.
};

struct HeaderExtras {
  std::span<const std::string> assumed;
  std::span<const std::string> unproved;
  std::optional<ModelHeader> model;
};

/// As in c_header.h, with those too.
std::string write_c_header(const CheckedPlan& checked, std::string_view prefix,
                           const HeaderExtras& extras);

/// For models in one arena.
struct SharedHeader {
  std::string headers;       ///< One for each, which declares the arena of them all.
  std::string first_prefix;  ///< That of the first.
  ResolverCalls resolver;    ///< Of them all.
};

std::string write_shared_header(std::string_view prefix, const SharedHeader& shared);

/// Whether one of those wrote it. Comments, such as a licence, may have been put in front.
bool is_plan_header(std::string_view content);

}  // namespace arenaplan
