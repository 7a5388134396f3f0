#pragma once

// Why an arena is as large as it is, and where its bytes go.

#include <cstddef>
#include <string>
#include <vector>

#include "report/memory_map.h"

namespace arenaplan::report {

struct LiveTensor {
  BufferId block = 0;
  std::string name;
  BlockKind kind = BlockKind::temporary;
  Bytes bytes = 0;  ///< Those that it needs at that moment.
  std::string type;
};

/// One set of tensors that are live together, or on several streams can be, and fill the peak.
struct Moment {
  std::string method;
  StepId first = 0;  ///< It lasts for the steps [first, end).
  StepId end = 0;
  std::vector<std::string> ops;     ///< What runs then: the first op, or one for each stream.
  std::vector<LiveTensor> tensors;  ///< The largest first.
  std::size_t tensors_left_out = 0;
  Bytes shared_bytes = 0;  ///< Counted twice in `tensors`, since an op writes over its input.
};

/// Of the first moment. The five add up to the arena's total.
struct Breakdown {
  Bytes tensors = 0;
  Bytes scratch = 0;
  Bytes persistent = 0;  ///< State, and what an engine keeps in the arena for itself.
  Bytes alignment = 0;
  Bytes holes = 0;
};

struct Explanation {
  Bytes peak_bytes = 0;
  std::vector<Moment> moments;  ///< Every tie, in order of time.
  std::size_t moments_left_out = 0;
  Breakdown breakdown;
};

}  // namespace arenaplan::report
