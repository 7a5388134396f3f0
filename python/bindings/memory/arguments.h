#pragma once

// Arguments as Python users give them. A number that is too large raises arenaplan.Error, as one
// that is merely past a limit does.

#include <cstdint>
#include <string>
#include <vector>

#include "arenaplan/core/device.h"
#include "arenaplan/core/dtype.h"
#include "bindings/common.h"

namespace arenaplan::python {

inline bool is_anything(PyObject* /*object*/) { return true; }

/// An int, or a NumPy integer.
class IntegerLike : public nb::object {
  NB_OBJECT_DEFAULT(IntegerLike, nb::object, "typing.SupportsIndex", PyIndex_Check)
};

class PathLike : public nb::object {
  NB_OBJECT_DEFAULT(PathLike, nb::object, "str | os.PathLike[str]", is_anything)
};

class ShapeLike : public nb::object {
  NB_OBJECT_DEFAULT(ShapeLike, nb::object, "int | collections.abc.Sequence[int]", is_anything)
};

std::int64_t to_integer(nb::handle number, const char* what);
std::vector<std::int64_t> to_shape(nb::handle shape);
/// A name, or a dtype or scalar type of NumPy, JAX or PyTorch.
DType to_dtype(nb::handle dtype);
Device to_device(const std::string& name);

}  // namespace arenaplan::python
