"""Packs one table with one of OmniMalloc's allocators, and prints the CPU seconds of packing.

It is a process of its own so that it can be ended: on large tables the allocators pass their
timeouts, and take gigabytes.
"""

import argparse
import signal
import time
from pathlib import Path

import omnimalloc
from omnimalloc.allocators import SupermallocAllocator
from omnimalloc.io import load_allocation

SUPERMALLOC_THREADS = 8  # With fewer, it tries too few of its rankings, even on two cores.


def spell(clock: int | tuple[int, ...]) -> str:
    return str(clock) if isinstance(clock, int) else ":".join(map(str, clock))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["omni", "supermalloc"])
    parser.add_argument("table", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--timeout", type=float, required=True, help="SuperMalloc's own, in seconds"
    )
    parser.add_argument("--cap", type=float, required=True, help="CPU seconds until it is ended")
    arguments = parser.parse_args()

    pool = load_allocation(arguments.table)
    signal.setitimer(signal.ITIMER_PROF, arguments.cap)
    start = time.process_time()
    if arguments.peer == "omni":
        placed = omnimalloc.allocate(pool, allocator="omni").allocations
    else:
        allocator = SupermallocAllocator(arguments.timeout, num_threads=SUPERMALLOC_THREADS)
        placed = allocator.solve(pool.allocations).allocations
    seconds = time.process_time() - start
    signal.setitimer(signal.ITIMER_PROF, 0)

    # The lifetimes and sizes are the table's, so that only the offsets are taken on trust.
    offsets = {each.id: each.offset for each in placed}
    with arguments.output.open("w") as file:
        file.write("id,lower,upper,size,offset\n")
        for each in pool.allocations:
            lifetime = f"{spell(each.start)},{spell(each.end)}"
            file.write(f"{each.id},{lifetime},{each.size},{offsets[each.id]}\n")
    print(seconds)


if __name__ == "__main__":
    main()
