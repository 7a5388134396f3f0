"""Holds the solver to its targets, beside OmniMalloc's SuperMalloc and `omni`, and prints Markdown.

A cell is the height as a multiple of arenaplan's lower bound, then CPU seconds. arenaplan's time is
that of the whole command; a peer's is that of packing alone. `arenaplan check` proves every plan.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from instances import DATA, OTHER_SEEDS, REVERSED, recipes
from printing import row, table
from runs import CORES, Run, ours, peer

WITH_OPTIMUM = "ABCEFGHIK"
LOWEST_KNOWN = {"D": 1_045_504, "J": 1_041_408}
CAPACITY = 1_048_576
LARGE_MODELS = ("pangu_2.6B", "S_1")
MODELS = ("G_1", "resnet50", "executorch_bert", "executorch_llama", "onnxruntime_densenet121")
TILINGS = ("tiling_10000_dropped", "tiling_4streams_10000_dropped")
SYNC = [f"sync_{kind}_{count}streams_1000" for kind in ("dense", "sparse") for count in (2, 4, 8)]
MILLION = "random_long_1000000"
DIRECTIONS = {"": "", REVERSED: ", reversed"}
SHOW_MEGABYTES_FROM = 100


class Target(NamedTuple):
    work: str
    wanted: str
    reached: str
    holds: bool


def cell(run: Run | None, bound: int) -> str:
    if run is None:
        return "did not finish"
    ratio = "bound" if run.height == bound else f"{run.height / bound:.4f}"
    memory = f", {run.megabytes:,.0f} MB" if run.megabytes >= SHOW_MEGABYTES_FROM else ""
    return f"{ratio} ({run.cpu:.2f} s{memory})"


def both_ways(names: Iterable[str]) -> list[str]:
    return [name + direction for name in names for direction in DIRECTIONS]


def with_seeds(names: Iterable[str]) -> list[str]:
    suffixes = ["", *(f"_seed{seed}" for seed in OTHER_SEEDS)]
    return [name + suffix for name in names for suffix in suffixes]


def list_runs(title: str, names: Iterable[str], *flags: str) -> dict[str, Run]:
    table(title, "Instance", "Bytes", "Lower bound", "Ratio", "CPU s", "Peak MB")
    runs = {}
    for name in names:
        run = runs[name] = ours(name, *flags)
        sizes = f"{run.height:,}", f"{run.bound:,}", f"{run.ratio:.4f}"
        row(f"`{name}`", *sizes, f"{run.cpu:.2f}", f"{run.megabytes:.0f}")
    return runs


def within(work: str, names: Iterable[str], most: float) -> Target:
    runs = list_runs(work, both_ways(names))
    worst = max(run.ratio for run in runs.values())
    met = sum(run.ratio <= most for run in runs.values())
    reached = f"{worst:.4f} at worst; {met} of {len(runs)} within"
    return Target(work, f"{most:.2f} of the bound", reached, worst <= most)


def optimum() -> Iterator[Target]:
    table("To the optimum", "Instance", "arenaplan", "SuperMalloc, with 5 s")
    for direction, label in DIRECTIONS.items():
        our_time = their_time = 0.0
        our_count = their_count = 0
        for name in (letter + direction for letter in WITH_OPTIMUM):
            run, rival = ours(name), peer("supermalloc", name, 5)
            row(f"`{name}`", cell(run, run.bound), cell(rival, run.bound))
            our_time += run.cpu
            our_count += run.height == run.bound
            if rival:
                their_time += rival.cpu
                their_count += rival.height == run.bound
        yield Target(
            f"The nine of A to K with a known optimum{label}",
            "All, in a third of SuperMalloc's time",
            f"{our_count} in {our_time:.2f} s; SuperMalloc {their_count} in {their_time:.2f} s",
            our_count == len(WITH_OPTIMUM) and our_time <= their_time / 3,
        )


def fit() -> Iterator[Target]:
    for direction, label in DIRECTIONS.items():
        work = f"All eleven into {CAPACITY:,}{label}"
        names = [letter + direction for letter in sorted([*WITH_OPTIMUM, *LOWEST_KNOWN])]
        runs = list_runs(work, names, f"--capacity={CAPACITY}").values()
        count, cpu = sum(run.height <= CAPACITY for run in runs), sum(run.cpu for run in runs)
        yield Target(work, "4 s in all", f"{count} in {cpu:.2f} s", count == len(runs) and cpu <= 4)


def unsolved() -> Iterator[Target]:
    limit = 60 / CORES
    runs = list_runs(f"With --time-limit {limit:g}", LOWEST_KNOWN, f"--time-limit={limit}")
    for name, lowest in LOWEST_KNOWN.items():
        run = runs[name]
        reached = f"{run.height:,} in {run.cpu:.0f} s"
        yield Target(f"{name}, in 60 s", f"Below {lowest:,}", reached, run.height < lowest)


def models() -> Iterator[Target]:
    work = "Tables of real models"
    yield within(work, [*LARGE_MODELS, *MODELS], 1)
    slowest = max(ours(name).cpu for name in both_ways(LARGE_MODELS))
    yield Target("The two large ones", "0.25 s each", f"{slowest:.2f} s at worst", slowest <= 0.25)


def scale() -> Iterator[Target]:
    steps = [("random_10000", "random_100000"), ("random_long_100000", MILLION)]
    runs = list_runs("Scale", [*(name for step in steps for name in step), MILLION + REVERSED])
    for direction, label in DIRECTIONS.items():
        run = runs[MILLION + direction]
        yield Target(
            f"1,000,000 random buffers{label}",
            "1.01 of the bound, 10 s, 300 MB",
            f"{run.ratio:.4f}, {run.cpu:.1f} s, {run.megabytes:.0f} MB",
            run.ratio <= 1.01 and run.cpu <= 10 and run.megabytes <= 300,
        )
    for small, large in steps:
        time = runs[large].cpu / runs[small].cpu
        memory = runs[large].megabytes / runs[small].megabytes
        yield Target(
            f"Ten times `{small}`",
            "15 times the time, 12 times the memory",
            f"{time:.1f} and {memory:.1f} times",
            time <= 15 and memory <= 12,
        )


def tilings() -> Iterator[Target]:
    yield within("Tilings with 1% of rows dropped, on one stream and on four", TILINGS, 1.10)
    yield within("Pinwheels", with_seeds(["pinwheel_2001"]), 1.15)


def streams() -> Iterator[Target]:
    yield within("Sync patterns on 2, 4 and 8 streams, 1,000 buffers", with_seeds(SYNC), 1.03)


def race(name: str) -> bool:
    """A peer that is lower only after more time than we took is raced again, with that time."""
    run = ours(name)
    seconds = max(run.cpu / min(CORES, 8), 0.01)
    rivals = {"omni": peer("omni", name, run.cpu)}
    if "streams" not in name:  # SuperMalloc takes no vector clocks.
        rivals["supermalloc"] = peer("supermalloc", name, seconds)
    rematches = [
        (ours(name, f"--time-limit={rival.cpu / CORES}") if rival.cpu > run.cpu else run, rival)
        for rival in rivals.values()
        if rival and rival.height < run.height
    ]
    holds = all(again.height <= rival.height for again, rival in rematches)
    theirs = [cell(rivals[p], run.bound) if p in rivals else "" for p in ("omni", "supermalloc")]
    retries = "; ".join(cell(again, run.bound) for again, _ in rematches if again is not run)
    row(f"`{name}`", cell(run, run.bound), *theirs, retries, "" if holds else "**higher**")
    return holds


def peers() -> Iterator[Target]:
    def is_repeat(name: str) -> bool:
        return "_seed" in name or ("_100000" in name and name.endswith(REVERSED))

    columns = "arenaplan", "`omni`", "SuperMalloc", "arenaplan, with the peer's time", ""
    table("Given the same CPU time", "Instance", *columns)
    # A peer needs several times our whole time just to read a million rows.
    names = [name for name in recipes() if not is_repeat(name) and name != MILLION]
    lost = [f"`{name}`" for name in names if not race(name)]
    reached = f"higher on {', '.join(lost) or 'none'} of {len(names)}"
    yield Target("Every instance", "Never higher than a peer", reached, not lost)


def limits() -> Iterator[Target]:
    table("Time limits", "Instance", "Limit, s", "Wall time, s", "Result")
    worst = 0.0
    cases = {"D": 1, "sync_sparse_8streams_1000": 1, "random_100000": 2, MILLION: 10}
    for name, limit in cases.items():
        run = ours(name, f"--time-limit={limit}")
        row(f"`{name}`", str(limit), f"{run.wall:.2f}", cell(run, run.bound))
        worst = max(worst, run.wall / limit)
    yield Target("Time limits", "1.10 of the limit", f"{worst:.2f} at worst", worst <= 1.1)


SECTIONS: dict[str, Callable[[], Iterator[Target]]] = {
    section.__name__: section
    for section in (optimum, fit, unsolved, models, scale, tilings, streams, peers, limits)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With no flag, all sections run.")
    for name in SECTIONS:
        parser.add_argument(f"--{name}", action="append_const", const=name, dest="sections")
    chosen = parser.parse_args().sections or list(SECTIONS)
    needs_data = {"optimum", "fit", "unsolved", "models", "limits"}
    if needs_data.intersection(chosen) and not (DATA / "packing").is_dir():
        parser.error(f"{DATA / 'packing'} is missing; set ARENAPLAN_DATA")

    targets = [target for name in chosen for target in SECTIONS[name]()]
    table("Targets", "Work", "Must reach", "Reached", "Holds")
    for target in targets:
        row(target.work, target.wanted, target.reached, "yes" if target.holds else "**no**")


if __name__ == "__main__":
    main()
