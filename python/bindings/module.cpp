#include "arenaplan/core/version.h"
#include "bindings/common.h"

NB_MODULE(_native, module) {
  using namespace arenaplan::python;
  module.doc() = "The compiled part of arenaplan. Import its names from the package itself.";
  module.def("version", &arenaplan::version, "The library's version.");
  bind_plan(module);
  bind_planning(module);
  bind_memory(module);
}
