#pragma once

// What a .tflite model knows of its tensors, and its Graph does not.

#include <map>
#include <string>

#include "report/memory_map.h"

namespace arenaplan::tflite_micro {
struct Program;
}

namespace arenaplan::jobs {

struct Label {
  std::string type;
  bool is_scratch = false;
};

/// By the tensor's name.
using Labels = std::map<std::string, Label>;

Labels labels_of(const tflite_micro::Program& program);
void apply_labels(const Labels& labels, report::MemoryMap& map);

}  // namespace arenaplan::jobs
