#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

namespace arenaplan::test {

/// The real models and tables are not part of the project. They are in $ARENAPLAN_DATA.
inline std::string data_path(const std::string& relative) {
  const char* const folder = std::getenv("ARENAPLAN_DATA");
  return std::string(folder != nullptr ? folder : ARENAPLAN_SOURCE_DIR "/../shared/data") + "/" +
         relative;
}

inline std::string file_content(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << path;
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

}  // namespace arenaplan::test

/// Skips the test if the file is missing, or fails it where ARENAPLAN_NO_SKIPS is set, as in CI.
#define ARENAPLAN_NEEDS_DATA(relative)                                              \
  do {                                                                              \
    const std::string arenaplan_path = ::arenaplan::test::data_path(relative);      \
    if (std::ifstream(arenaplan_path).is_open()) break;                             \
    if (std::getenv("ARENAPLAN_NO_SKIPS") != nullptr) FAIL() << arenaplan_path;     \
    GTEST_SKIP() << arenaplan_path << " is missing; set ARENAPLAN_DATA to have it"; \
  } while (false)
