#pragma once

#include <string>

#include "support/method_builder.h"

namespace arenaplan::test {

/// 'x' is read through four views, and each is copied to a part of 'y', by way of 'via' if that has
/// any bytes.
inline MethodBuilder banded_copy(bool piecewise, Bytes via = 0) {
  MethodBuilder m;
  m.tensor("x", 1024, Role::input).overwritable = true;
  m.tensor("y", 1024, Role::output);
  for (TensorSpec& owner : m.method.tensors) owner.piecewise = piecewise;
  for (const int band : {0, 1, 2, 3}) {
    const std::string n = std::to_string(band);
    m.view("x" + n, 256, "x", Bytes{256} * band);
    m.op("slice" + n, {"x"}, {"x" + n});
  }
  for (const int band : {0, 1, 2, 3}) {
    const std::string n = std::to_string(band);
    m.part("y" + n, 256, "y", Bytes{256} * band);
    if (via > 0) {
      m.tensor("via" + n, via);
      m.op("load" + n, {"x" + n}, {"via" + n});
    }
    m.op("store" + n, {(via > 0 ? "via" : "x") + n}, {"y" + n});
  }
  m.op("concatenate", {"y0", "y1", "y2", "y3"}, {"y"});
  return m;
}

}  // namespace arenaplan::test
