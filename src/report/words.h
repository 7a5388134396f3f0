#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace arenaplan::report {

/// "7 ops".
std::string counted(std::size_t count, std::string_view noun);

/// "a, b and c".
std::string listed(const std::vector<std::string>& items);

}  // namespace arenaplan::report
