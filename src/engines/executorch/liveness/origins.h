// Where each value comes from, in words that a model's author knows.
#pragma once

#include "engines/executorch/liveness/owners.h"

namespace arenaplan::executorch {

/// Each part is ready to print, and empty if the file does not tell.
struct ValueOrigin {
  std::string port;    ///< "input 0" or "output 1".
  std::string op;      ///< That writes it: "convolution", or "delegate XnnpackBackend".
  std::string weight;  ///< The name of a constant that the operator reads, perhaps transposed.
  std::string line;    ///< "model.py:12".
  bool is_of_constants = false;  ///< The operator reads nothing else.
  bool is_state = false;

  /// "output 0, addmm with 'fc.weight' at model.py:12".
  std::string to_text() const;
};

/// By value. A static view has the origin of its owner.
std::vector<ValueOrigin> find_origins(const Method& method, const Ownership& found);

}  // namespace arenaplan::executorch
