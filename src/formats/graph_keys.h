#pragma once

// The spellings that the reader and the writer of graphs share.

#include <array>
#include <string_view>
#include <vector>

#include "arenaplan/model/graph.h"

namespace arenaplan {

/// By Role.
inline constexpr std::array<std::string_view, 5> role_names = {"temporary", "input", "output",
                                                               "constant", "state"};

struct AliasKeys {
  Alias::Kind kind;
  std::string_view base;
  std::string_view offset;  ///< Empty if this kind has none.
};

/// By Alias::Kind.
inline constexpr std::array<AliasKeys, 3> alias_keys = {{
    {Alias::Kind::view, "view_of", "view_offset"},
    {Alias::Kind::reuse, "reuses", ""},
    {Alias::Kind::part, "part_of", "part_offset"},
}};

struct TensorListKey {
  std::string_view key;
  std::vector<TensorId> Op::* list;
};

inline constexpr std::array<TensorListKey, 4> tensor_list_keys = {{
    {"inputs", &Op::inputs},
    {"implicit_inputs", &Op::implicit_inputs},
    {"outputs", &Op::outputs},
    {"mutates", &Op::mutates},
}};

}  // namespace arenaplan
