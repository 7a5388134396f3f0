#pragma once

// The files in samples/ are as a release wrote or read them. Add new ones, but change none.

#include <string>

#include "arenaplan/formats/graph_json.h"
#include "support/data.h"
#include "support/results.h"

namespace arenaplan::test {

inline std::string sample(const std::string& name) {
  return file_content(ARENAPLAN_SOURCE_DIR "/tests/formats/samples/" + name);
}

inline Graph sample_graph() { return must(read_graph_json(sample("graph_v1.json"))); }

}  // namespace arenaplan::test
