#include "dlpack/layout.h"

#include <algorithm>

#include "core/text.h"
#include "core/try.h"

namespace arenaplan::dlpack {

std::vector<std::int64_t> row_major_strides(Extents shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    // Only an empty tensor's can overflow, and there any stride will do.
    strides[axis - 1] =
        checked_multiply(strides[axis], std::max<std::int64_t>(shape[axis], 1)).value_or(1);
  }
  return strides;
}

bool is_row_major(Extents shape, Extents strides) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return true;
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

Result<Reach> find_reach(Extents shape, Extents strides, DType dtype) {
  ARENAPLAN_ASSIGN(const Bytes dense, dense_bytes(shape, dtype));
  if (strides.empty() || is_row_major(shape, strides)) return Reach{0, dense};
  if (dtype.bits % 8 != 0) {
    return make_error(ErrorCode::unsupported, "packed {} cannot be strided", to_string(dtype));
  }

  const Bytes element = dtype.bits / 8;
  Reach reach{0, element};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const std::int64_t stride = strides[axis];
    const auto length = stride < -max_bytes
                            ? std::nullopt
                            : checked_multiply(std::abs(stride), (shape[axis] - 1) * element);
    Bytes& side = stride < 0 ? reach.below : reach.above;
    if (!length || *length > max_bytes - side) {
      return invalid("stride {} of dimension {} overflows the limit of 2^60 bytes", stride, axis);
    }
    side += *length;
  }
  return reach;
}

}  // namespace arenaplan::dlpack
