"""Packs buffer tables with arenaplan and with OmniMalloc, and prints a Markdown table.

Heights are multiples of arenaplan's lower bound and times are CPU seconds. arenaplan's time is
that of the whole command, which reads, packs and proves; OmniMalloc's is that of packing alone.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import omnimalloc
from omnimalloc.io import load_allocation

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(os.environ.get("ARENAPLAN_COMMAND", ROOT / "build/release/arenaplan"))
DATA = Path(os.environ.get("ARENAPLAN_DATA", ROOT.parent / "shared/data"))


def shuffle_rows(table: Path, copy: Path) -> int:
    """Returns the number of rows. Their order can give a generated table's answer away."""
    header, *rows = table.read_text().splitlines()
    random.Random(0).shuffle(rows)
    copy.write_text("\n".join([header, *rows, ""]))
    return len(rows)


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_arenaplan(table: Path) -> tuple[int, int, float]:
    """Returns the height, the lower bound and the time. It fails if the plan is not safe."""
    start = child_seconds()
    output = subprocess.check_output([COMMAND, "plan", table, "--json"])
    (arena,) = json.loads(output)["arenas"]
    return arena["bytes"], arena["lower_bound"], child_seconds() - start


def run_omnimalloc(table: Path) -> tuple[int, float]:
    pool = load_allocation(table)
    start = time.process_time()
    height = omnimalloc.allocate(pool, allocator="omni").size
    return height, time.process_time() - start


def cell(height: int, bound: int, seconds: float) -> str:
    ratio = "bound" if height == bound else f"{height / bound:.4f}"
    return f"{ratio} ({seconds:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path, help="default: $ARENAPLAN_DATA/packing")
    tables = parser.parse_args().tables or sorted((DATA / "packing").glob("*.csv"))
    if not tables:
        parser.error(f"no tables in {DATA / 'packing'}; name some, or set ARENAPLAN_DATA")

    print("| Table | Buffers | arenaplan (s) | OmniMalloc `omni` (s) |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for table in tables:
            copy = Path(folder) / table.name
            rows = shuffle_rows(table, copy)
            height, bound, seconds = run_arenaplan(copy)
            peer_height, peer_seconds = run_omnimalloc(copy)
            ours, theirs = cell(height, bound, seconds), cell(peer_height, bound, peer_seconds)
            print(f"| `{table.stem}` | {rows:,} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
