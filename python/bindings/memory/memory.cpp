#include "bindings/common.h"

namespace arenaplan::python {

void bind_memory(nb::module_& /*module*/) {}

}  // namespace arenaplan::python
