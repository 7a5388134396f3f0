"""Makes the solver's benchmark instances, and caches them as CSV in build/instances.

They come from OmniMalloc's generators and from the tables in $ARENAPLAN_DATA/packing. Rows are
shuffled and ids renamed, since either can give a generated table's answer away. Each instance
has a twin, NAME.reversed.csv, in which time runs backwards.
"""

import argparse
import csv
import os
import random
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("ARENAPLAN_DATA", ROOT.parent / "shared/data"))
CACHE = ROOT / "build/instances"
REVERSED = ".reversed"
OTHER_SEEDS = (1, 2)
SPARSE = {"pattern": "sparse", "max_lifetime": 64}

Clock = tuple[int, ...]
Row = tuple[Clock, Clock, int]  # lower, upper, size
Recipe = Callable[[], list[Row]]


def read_rows(table: Path) -> list[Row]:
    def clock(text: str) -> Clock:
        return tuple(map(int, text.split(":")))

    with table.open(newline="") as file:
        reader = csv.DictReader(file)
        if set(reader.fieldnames or ()) != {"id", "lower", "upper", "size"}:
            raise SystemExit(f"{table}: the columns must be id, lower, upper and size")
        return [(clock(row["lower"]), clock(row["upper"]), int(row["size"])) for row in reader]


def generate(source: str, count: int, **options: Any) -> list[Row]:
    from omnimalloc.benchmark import sources  # Slow to import, and not needed once cached.

    def clock(time: int | Clock) -> Clock:
        return (time,) if isinstance(time, int) else tuple(time)

    allocations = getattr(sources, source)(count, **options).get_allocations()
    return [(clock(each.start), clock(each.end), each.size) for each in allocations]


def drop_one_percent(name: str) -> list[Row]:
    """A whole tiling can be solved by undoing its cuts; one with holes cannot."""
    rows = read_rows(instance(name))
    return random.Random(name).sample(rows, len(rows) - len(rows) // 100)


def reverse_time(name: str) -> list[Row]:
    """Mirrors every stream's clock, which keeps just the same pairs of buffers apart."""
    rows = read_rows(instance(name))
    ends = [max(times) for times in zip(*(upper for _, upper, _ in rows), strict=True)]

    def mirror(clock: Clock) -> Clock:
        return tuple(end - time for end, time in zip(ends, clock, strict=True))

    return [(mirror(upper), mirror(lower), size) for lower, upper, size in rows]


def small_recipes(suffix: str, **seed: int) -> Iterator[tuple[str, Recipe]]:
    for streams in (2, 4, 8):
        sync = partial(generate, "SyncPatternSource", 1000, num_threads=streams, **seed)
        yield f"sync_dense_{streams}streams_1000{suffix}", sync
        yield f"sync_sparse_{streams}streams_1000{suffix}", partial(sync, **SPARSE)
    yield f"pinwheel_2001{suffix}", partial(generate, "PinwheelSource", 2001, **seed)


def large_recipes() -> Iterator[tuple[str, Recipe]]:
    yield "random_10000", partial(generate, "RandomSource", 10_000)
    tilings = {
        "tiling_4streams_10000": partial(generate, "ConcurrentTilingSource", 10_000, num_threads=4),
        "tiling_10000": partial(generate, "TilingSource", 10_000),
    }
    for name, recipe in tilings.items():
        yield name, recipe
        yield f"{name}_dropped", partial(drop_one_percent, name)
    yield "random_100000", partial(generate, "RandomSource", 100_000)
    yield "random_long_100000", partial(generate, "RandomSource", 100_000, time_max=100_000)
    for streams in (2, 4, 8):
        sync = partial(generate, "SyncPatternSource", 100_000, num_threads=streams, **SPARSE)
        yield f"sync_sparse_{streams}streams_100000", sync
    yield "random_long_1000000", partial(generate, "RandomSource", 1_000_000, time_max=1_000_000)


@cache
def recipes() -> dict[str, Recipe]:
    """Every instance by name, the cheap ones first."""
    forward = [*small_recipes("")]
    for seed in OTHER_SEEDS:
        forward += small_recipes(f"_seed{seed}", seed=seed)
    for table in sorted((DATA / "packing").glob("*.csv")):
        forward.append((table.stem.removesuffix(".1048576"), partial(read_rows, table)))
    both: dict[str, Recipe] = {}
    for name, recipe in [*forward, *large_recipes()]:
        both[name] = recipe
        both[name + REVERSED] = partial(reverse_time, name)
    return both


def instance(name: str) -> Path:
    """Returns the instance's file, which is made if it is missing."""
    path = CACHE / f"{name}.csv"
    if path.exists():
        return path
    rows = recipes()[name]()
    random.Random(name).shuffle(rows)
    CACHE.mkdir(parents=True, exist_ok=True)
    unfinished = CACHE / f".{name}.{os.getpid()}"
    with unfinished.open("w") as file:
        file.write("id,lower,upper,size\n")
        for index, (lower, upper, size) in enumerate(rows):
            file.write(f"b{index},{':'.join(map(str, lower))},{':'.join(map(str, upper))},{size}\n")
    return unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'sync_*'; default: all")
    patterns = parser.parse_args().patterns
    for name in recipes():
        if any(fnmatch(name, pattern) for pattern in patterns):
            print(instance(name), flush=True)


if __name__ == "__main__":
    main()
