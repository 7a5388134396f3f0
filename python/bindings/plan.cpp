#include "bindings/common.h"

namespace arenaplan::python {

void bind_plan(nb::module_& module) { nb::class_<PyPlan>(module, "Plan", "A checked plan."); }

}  // namespace arenaplan::python
