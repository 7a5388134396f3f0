"""The measurements of onnx_sessions.py. Each is meant to run in a process of its own."""

import ctypes
import gc
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import arenaplan.onnxruntime
import onnx_models
import onnxruntime

DEFAULTS, PATTERN_OFF, OURS, SAVED = "Defaults", "Pattern off", "Ours", "Ours, saved plan"
MIB = 1 << 20
MADV_POPULATE_READ = 22
WARM_UP_RUNS = 3
LEAST_ROUNDS = 12


@dataclass(frozen=True)
class Workload:
    model: str
    batch: int
    lengths: tuple[int, ...]  # One for each run.
    threads: int  # With 0, ONNX Runtime chooses.


@dataclass(frozen=True)
class Memory:
    """In MiB. `peaks` has the growth over `loaded` at the highest point of each run."""

    loaded: float
    peaks: list[float]


def open_session(work: Workload, kind: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = work.threads
    options.enable_mem_pattern = kind != PATTERN_OFF
    options.log_severity_level = 3
    model = onnx_models.path(work.model)
    if kind in (DEFAULTS, PATTERN_OFF):
        return onnxruntime.InferenceSession(model, options)
    return arenaplan.onnxruntime.InferenceSession(model, options)


def status(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / MIB


def settle() -> None:
    """Leaves nothing but what a run allocates to show as growth, and nothing to hide it.

    Memory that loading freed and malloc kept would serve a run unseen, so it is given back. Code
    and mapped weights would grow as a run first touches them, so they are read in.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access, *_, file = line.split()
        if access.startswith("r") and file.startswith("/"):
            start, end = (int(each, 16) for each in span.split("-"))
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), MADV_POPULATE_READ)
    gc.collect()
    libc.malloc_trim(0)


def memory(work: Workload, kind: str, plan: Path | None = None) -> Memory:
    """The kind OURS saves its plan to `plan`, and SAVED starts from it."""
    session = open_session(work, kind)
    if kind == SAVED:
        session.load_plan(plan)
    feeds = {n: onnx_models.feed(work.model, session, 0, work.batch, n) for n in set(work.lengths)}
    settle()
    loaded, peaks = status("VmRSS"), []
    for length in work.lengths:
        Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
        # As in most programs, one run's outputs live until the next run has returned.
        _outputs = session.run(None, feeds[length])
        peaks.append(status("VmHWM") - loaded)
    if kind == OURS and plan:
        session.save_plan(plan)
    return Memory(loaded, peaks)


def latency(work: Workload, seconds: float) -> tuple[float, float, float]:
    """Seconds of a stock run; and over that, the time of a second stock session and of ours.

    Each round runs all three in a random order, so that the machine's drift cancels in its ratios.
    """
    sessions = [open_session(work, kind) for kind in (DEFAULTS, DEFAULTS, OURS)]
    feed = onnx_models.feed(work.model, sessions[0], 0, work.batch, work.lengths[0])
    dice = random.Random(0)

    def time_round() -> list[float]:
        times = [0.0] * len(sessions)
        for index in dice.sample(range(len(sessions)), len(sessions)):
            start = time.process_time()
            sessions[index].run(None, feed)
            times[index] = time.process_time() - start
        return times

    for _ in range(WARM_UP_RUNS):
        time_round()
    rounds: list[list[float]] = []
    end = time.process_time() + seconds
    while len(rounds) < LEAST_ROUNDS or time.process_time() < end:
        rounds.append(time_round())
    return (
        median(stock for stock, _, _ in rounds),
        median(control / stock for stock, control, _ in rounds),
        median(ours / stock for stock, _, ours in rounds),
    )
