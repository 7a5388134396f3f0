"""Runs and measures arenaplan or a peer on one instance. `arenaplan check` proves the plan."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from instances import ROOT, instance

COMMAND = Path(os.environ.get("ARENAPLAN_COMMAND", ROOT / "build/release/arenaplan"))
CORES = len(os.sched_getaffinity(0))
PEER_MEMORY = 3 << 30
PEER_SPARE_SECONDS = 3


@dataclass(frozen=True)
class Run:
    height: int
    cpu: float
    megabytes: float
    bound: int = 0  # Peers have none, and no wall time.
    wall: float = 0

    @property
    def ratio(self) -> float:
        return self.height / self.bound


@dataclass(frozen=True)
class Process:
    done: subprocess.CompletedProcess[str]
    cpu: float
    wall: float
    megabytes: float


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))


def measure(command: list[str | Path], *, capped: bool = False) -> Process:
    with tempfile.NamedTemporaryFile("r") as peak:
        # A child of this process would inherit its peak memory, so GNU time stands between them.
        timed: list[str | Path] = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak.name, *command]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        done = subprocess.run(
            timed,
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=limit_memory if capped else None,
        )
        wall, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Process(done, cpu, wall, int(peak.read()) * 1024 / 1e6)


def proved_height(placed: Path) -> int:
    """Ends the benchmark if the plan is unsafe."""
    (arena,) = json.loads(subprocess.check_output([COMMAND, "check", placed, "--json"]))["arenas"]
    return int(arena["bytes"])


@cache
def ours(name: str, *flags: str) -> Run:
    """Times the whole command: reading, packing, proving and writing."""
    with tempfile.TemporaryDirectory() as folder:
        placed = Path(folder) / "placed.csv"
        process = measure([COMMAND, "plan", instance(name), "--json", "-o", placed, *flags])
        summary = json.loads(process.done.stdout or "{}")
        if summary.get("safe") is not True:
            raise SystemExit(f"{name}: {process.done.stderr}")
        (arena,) = summary["arenas"]
        # A plan that does not fit is proved, but not written.
        height = proved_height(placed) if arena.get("fits", True) else arena["bytes"]
    return Run(height, process.cpu, process.megabytes, arena["lower_bound"], process.wall)


@cache
def peer(which: str, name: str, seconds: float) -> Run | None:
    """Times packing alone. None if it ran out of memory, or far past `seconds` on every core."""
    cap = seconds * (min(CORES, 8) if which == "supermalloc" else 1) + PEER_SPARE_SECONDS
    with tempfile.TemporaryDirectory() as folder:
        placed = Path(folder) / "placed.csv"
        script: list[str | Path] = [sys.executable, ROOT / "bench/peer.py", which, instance(name)]
        process = measure([*script, placed, f"--timeout={seconds}", f"--cap={cap}"], capped=True)
        status, errors = process.done.returncode, process.done.stderr
        if status == 128 + signal.SIGPROF or "MemoryError" in errors or "bad_alloc" in errors:
            return None
        if status != 0:
            raise SystemExit(f"{which} on {name}: status {status}\n{errors}")
        return Run(proved_height(placed), float(process.done.stdout), process.megabytes)
