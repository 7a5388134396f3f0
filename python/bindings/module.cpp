#include "bindings/common.h"

NB_MODULE(_native, module) {
  using namespace arenaplan::python;
  module.doc() = "The compiled part of arenaplan. Import its names from the package itself.";
  bind_plan(module);
  bind_memory(module);
}
