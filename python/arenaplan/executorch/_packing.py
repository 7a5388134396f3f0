"""Packing with results in place. It is the problem that `plan` poses for a finished file."""

from contextlib import suppress

from .. import _native
from .._errors import Error
from .._options import make_options
from .._pack import Packing
from ._in_place import Lifetimes, Overlap, join_overlaps
from ._specs import Spec


def pack_in_place(owners: Lifetimes, overlaps: list[Overlap], alignment: int) -> Packing:
    """Proved offsets, in the order of `owners`. Each overlap's argument must end at its node."""
    best = _pack(owners, overlaps, alignment)
    if best.optimal or not overlaps:
        return best

    # Where the search falls short, a smaller problem with the overlaps chosen first may do better.
    chosen, merged = join_overlaps(overlaps, owners)
    roots = dict(zip(merged, _pack(merged, [], alignment).offsets.tolist(), strict=True))

    def offset(spec: Spec) -> int:
        shift = 0
        while spec in chosen:
            spec, shift = chosen[spec].result, shift + chosen[spec].shift
        return int(roots[spec]) + shift

    with suppress(Error):
        joined = _pack(owners, overlaps, alignment, list(map(offset, owners)))
        best = min(best, joined, key=lambda each: each.bytes)
    return best


def _pack(
    owners: Lifetimes, overlaps: list[Overlap], alignment: int, pins: list[int] | None = None
) -> Packing:
    import numpy as np

    ids = {spec: index for index, spec in enumerate(owners)}
    lowers = [first for first, _ in owners.values()]
    uppers = [last + 1 for _, last in owners.values()]
    buffers = [
        (spec.allocated_memory, alignment, pins[i] if pins else -1) for spec, i in ids.items()
    ]
    allowed = [(ids[each.argument], ids[each.result], each.shift) for each in overlaps]
    plan, offsets = _native.pack_buffers(
        1,
        np.array(lowers, np.int64).tobytes(),
        np.array(uppers, np.int64).tobytes(),
        np.array(buffers, np.int64).tobytes(),
        make_options(None, None, None),
        allowed,
    )
    (arena,) = plan.arenas
    return Packing(
        np.frombuffer(offsets, np.int64), arena.bytes, arena.lower_bound or 0, arena.optimal
    )
