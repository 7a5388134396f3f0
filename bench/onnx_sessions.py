"""Compares arenaplan.onnxruntime.InferenceSession with the stock one, and prints Markdown.

Memory is the peak of the resident set over some runs, less the resident set of the session just
made, in a fresh process for each cell. The recording run counts. Latency is CPU time on one thread.
"""

import argparse
import multiprocessing
import random
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import onnx_models
import onnx_probes as probes
from onnx_models import LIGHT, TRANSFORMERS
from onnx_probes import DEFAULTS, OURS, PATTERN_OFF, SAVED, Workload
from printing import row, table

T = TypeVar("T")

GROUPS = {"light graphs": LIGHT, "transformers": TRANSFORMERS, "speech": ["piper"]}
# ONNX Runtime applies its memory pattern from the second run of a shape, so each comes twice.
BATCH_AND_LENGTHS = {
    "minilm": (4, (128, 256, 512) * 2),
    "distilgpt2": (1, (128, 256, 512) * 2),
    "piper": (1, (32, 64, 128) * 2),
}
FIXED_SHAPE = (1, (0,) * 5)
TIMED_LENGTH = 32

MOST_OF_DEFAULTS, MOST_OF_PATTERN_OFF, MOST_SLOWDOWN, MOST_DRIFT = 0.5, 0.8, 0.02, 0.05
RANDOM_RUNS, RANDOM_LENGTHS, WINDOW = 1000, (8, 256), 200


def in_fresh_process(probe: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(probe, *arguments).result()


def verdict(what: str, value: float, most: float) -> str:
    return f"{'holds' if value <= most else 'MISSED'}: {what} is {value:.3f}, at most {most:g}"


def print_memory_of(model: str, threads: int) -> list[float]:
    """Returns ours over the defaults and over the pattern off, then the same from a saved plan."""
    batch, lengths = BATCH_AND_LENGTHS.get(model, FIXED_SHAPE)
    work = Workload(model, batch, lengths, threads)
    with tempfile.TemporaryDirectory() as folder:
        found = [
            in_fresh_process(probes.memory, work, kind, Path(folder) / "plan.json")
            for kind in (DEFAULTS, PATTERN_OFF, OURS, SAVED)
        ]
    peaks = [max(each.peaks) for each in found]
    ratios = [ours / stock for ours in peaks[2:] for stock in peaks[:2]]
    # Memory that ours took before the first run would not show as growth, so it is shown here.
    ahead = max(each.loaded for each in found[2:]) - found[0].loaded
    row(model, *(f"{p:.1f}" for p in peaks), *(f"{r:.2f}" for r in ratios), f"{ahead:+.1f}")
    return ratios


def print_memory(groups: dict[str, list[str]], threads: int) -> list[str]:
    kinds = [DEFAULTS, PATTERN_OFF, OURS, SAVED]
    ratios = [f"{ours} / {stock}" for ours in ("Ours", "Saved") for stock in ("defaults", "off")]
    title = "Growth of resident memory during inference, MiB"
    table(title, "Model", *kinds, *ratios, "Loaded, ours less defaults")
    verdicts = []
    for group, models in groups.items():
        rows = [print_memory_of(model, threads) for model in models]
        medians = [median(column) for column in zip(*rows, strict=True)]
        if len(models) > 1:
            row(f"Median, {group}", *[""] * len(kinds), *(f"{m:.2f}" for m in medians), "")
        if models == LIGHT:
            targets = (MOST_OF_DEFAULTS, MOST_OF_PATTERN_OFF) * 2
            verdicts += [
                verdict(f"median memory, {name.lower()},", value, most)
                for name, value, most in zip(ratios, medians, targets, strict=True)
            ]
    return verdicts


def print_latency(models: list[str], seconds: float) -> list[str]:
    table("Latency", "Model", "Defaults, ms", "Defaults again", OURS)
    rows = []
    for model in models:
        work = Workload(model, 1, (TIMED_LENGTH,), threads=1)
        stock, *ratios = in_fresh_process(probes.latency, work, seconds)
        row(model, f"{stock * 1e3:.1f}", *(f"{ratio - 1:+.1%}" for ratio in ratios))
        rows.append(ratios)
    control, ours = (median(column) for column in zip(*rows, strict=True))
    row("Median", "", f"{control - 1:+.1%}", f"{ours - 1:+.1%}")
    return [verdict("median latency, ours / defaults,", ours, 1 + MOST_SLOWDOWN)]


def print_drift(threads: int) -> list[str]:
    dice = random.Random(0)
    lengths = tuple(dice.randint(*RANDOM_LENGTHS) for _ in range(RANDOM_RUNS))
    starts = range(0, RANDOM_RUNS, WINDOW)
    title = "Peak growth of minilm over random lengths from {} to {}, MiB".format(*RANDOM_LENGTHS)
    table(title, "Runs", *(f"{start + 1} to {start + WINDOW}" for start in starts))
    windows = {}
    for kind in (DEFAULTS, OURS):
        peaks = in_fresh_process(probes.memory, Workload("minilm", 1, lengths, threads), kind).peaks
        windows[kind] = [max(peaks[start : start + WINDOW]) for start in starts]
        row(kind, *(f"{peak:.1f}" for peak in windows[kind]))
    # Until the longest input has come, growth is the input's and not the allocator's.
    longest = lengths.index(max(lengths))
    first, *later = windows[OURS][longest // WINDOW :]
    what = f"our later peak / that of the window with the longest input (run {longest + 1})"
    return [verdict(what, max(later) / first, 1 + MOST_DRIFT)]


def main() -> None:
    parts = ["memory", "latency", "drift"]
    every = [model for models in GROUPS.values() for model in models]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="+", choices=every, default=every)
    parser.add_argument("--seconds", type=float, default=5, help="to time each model for")
    parser.add_argument("--threads", type=int, default=0, help="for memory; 0 is the default's")
    flags = parser.parse_args()
    for model in flags.models:
        # Fetching or exporting must not happen inside a measurement.
        in_fresh_process(onnx_models.path, model)
    groups = {group: [m for m in models if m in flags.models] for group, models in GROUPS.items()}

    verdicts = []
    if "memory" in flags.parts:
        verdicts += print_memory(groups, flags.threads)
    if "latency" in flags.parts:
        verdicts += print_latency(flags.models, flags.seconds)
    if "drift" in flags.parts:
        verdicts += print_drift(flags.threads)
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
