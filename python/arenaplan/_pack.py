"""Packing from arrays. NumPy is imported only when it is used."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Error
from ._options import Size, make_options

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Packing:
    """Offsets that the checker has proved safe.

    Attributes:
        offsets: One for each buffer, in bytes.
        bytes: The end of the highest buffer.
        lower_bound: No packing is smaller.
        optimal: Whether `bytes` is known to be the least that there can be.
    """

    offsets: NDArray[np.int64]
    bytes: int
    lower_bound: int
    optimal: bool


def pack(
    lower: ArrayLike,
    upper: ArrayLike,
    size: ArrayLike,
    *,
    alignment: ArrayLike = 1,
    offset: ArrayLike = -1,
    capacity: Size | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Packing:
    """Gives each buffer an offset, such that no two that are live together share a byte.

    Other threads run meanwhile, and Ctrl-C stops the search.

    Args:
        lower: The first time at which each buffer is live. In two dimensions, a vector clock for
            each buffer, with a column for each stream.
        upper: The first time at which it is not, in the same shape.
        size: In bytes, for each buffer.
        alignment: Any positive number, for all buffers or for each.
        offset: For each buffer, where it is pinned, or -1 if it is not.
        capacity: The search stops once the packing fits: 262144 or "256KiB".
        time_limit: In seconds. Without one, the same input always gives the same offsets.
        threads: The most threads to use; by default one for each core.

    Raises:
        Error: An array is wrong, pins are "unsafe", or the packing "does_not_fit".
    """
    import numpy as np

    options = make_options(capacity, time_limit, threads)
    lowers, uppers = _integers("lower", lower), _integers("upper", upper)
    if lowers.ndim not in (1, 2) or lowers.shape != uppers.shape:
        raise Error(
            f"lower has the shape {lowers.shape} and upper {uppers.shape}; "
            "both must be (buffers,) or (buffers, streams)"
        )
    buffers = np.empty((len(lowers), 3), np.int64)
    given = {"size": size, "alignment": alignment, "offset": offset}
    for column, (name, values) in enumerate(given.items()):
        array = _integers(name, values)
        if array.shape not in ((), (len(lowers),)):
            raise Error(f"{name} has the shape {array.shape}, but there are {len(lowers)} buffers")
        buffers[:, column] = array

    streams = lowers.shape[1] if lowers.ndim == 2 else 1
    plan, offsets = _native.pack_buffers(
        streams, lowers.tobytes(), uppers.tobytes(), buffers.tobytes(), options
    )
    (arena,) = plan.arenas
    return Packing(
        np.frombuffer(offsets, np.int64).copy(), arena.bytes, arena.lower_bound or 0, arena.optimal
    )


def _integers(name: str, values: ArrayLike) -> NDArray[np.int64]:
    """The same numbers exactly, or an Error that names the first that cannot be kept."""
    import numpy as np

    if np.ma.is_masked(values):
        raise Error(f"{name} has masked entries; fill them first")
    try:
        array = np.asarray(values)
    except ValueError as cause:
        raise Error(f"{name} is not a rectangular array") from cause

    def require(holds: Any, fault: str) -> None:
        if not np.all(holds):
            index = np.unravel_index(np.argmin(holds), array.shape)
            place = "".join(f"[{each}]" for each in index)
            raise Error(f"{name}{place} is {array[index]}, which {fault}")

    if array.dtype.kind == "f":
        require(np.isfinite(array) & (array == np.floor(array)), "is not a whole number")
        # Past this a float may be the rounding of another integer, and too small a size is unsafe.
        exact = 2 ** min(np.finfo(array.dtype).nmant + 1, 63)
        require(np.abs(array) < exact, f"is too large for {array.dtype} to hold exactly")
    elif array.dtype.kind == "O":
        is_integer = np.frompyfunc(lambda each: isinstance(each, Integral), 1, 1)
        require(np.asarray(is_integer(array), bool), "is not an integer")
        require((array >= -(2**63)) & (array < 2**63), "overflows 64 bits")
    elif array.dtype.kind == "u":
        require(array.astype(np.uint64) < np.uint64(2**63), "overflows 64 bits")
    elif array.dtype.kind != "i":
        raise Error(f"{name} holds {array.dtype}, not integers")
    return array.astype(np.int64)
