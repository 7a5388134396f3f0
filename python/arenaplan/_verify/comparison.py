"""Runs two files side by side, and finds the first tensor in which they differ."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from .attempts import MOST_SECONDS, Attempt, until_the_original_runs
from .inputs import Array
from .session import MOST_RUNS_AT_ONCE, Description, Loaded, Result, Role
from .words import Failure, counted, printable
from .worker import EngineFailure, Worker

# The first round always runs, and a later one if all would then have taken no more than this.
ROUNDS = (range(2), *(range(n, n + MOST_RUNS_AT_ONCE) for n in (2, 2 + MOST_RUNS_AT_ONCE)))
BUDGET_SECONDS = 20
# The planned file hangs if it takes this much longer than the original.
PATIENCE_SECONDS = 20
PATIENCE_FACTOR = 20


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Difference:
    message: str
    tensor: str | None = None  # None if the engine failed.
    run: int | None = None


@dataclass
class Outcome:
    engine: str
    names: tuple[str, str]
    description: Description
    loaded: list[Loaded]  # The original, and the planned file unless the engine failed to load it.
    runs: int = 0
    outputs: set[Hashable] = field(default_factory=set)
    inner: set[Hashable] = field(default_factory=set)
    difference: Difference | None = None
    notes: list[str] = field(default_factory=list)


def verify(engine: str, original: File, planned: File) -> Outcome:
    def work(attempt: Attempt) -> Outcome:
        with Worker(engine, original.content) as before, Worker(engine, planned.content) as after:
            outcome = _Comparison(
                engine, (original.name, planned.name), attempt, before, after
            ).run()
        if outcome.difference and outcome.difference.tensor is not None:
            _require_repeatable(engine, original, attempt, outcome.difference)
        return outcome

    try:
        return until_the_original_runs(work, with_inner=True)
    except EngineFailure as failure:
        raise Failure(f"{original.name}: the original does not run: {engine} {failure}") from None


def _require_repeatable(engine: str, original: File, attempt: Attempt, found: Difference) -> None:
    """A model that draws random numbers, or reads what nothing wrote, differs under any plan."""
    with Worker(engine, original.content) as first, Worker(engine, original.content) as second:
        comparison = _Comparison(engine, (original.name,) * 2, attempt, first, second)
        own = comparison.run(last_run=found.run).difference
    if own:
        raise Failure(
            f"{original.name}: the original does not repeat its own results, so no plan of it can "
            f"be verified: {own.message}"
        )


class _PlannedFailure(Exception):
    pass


class _Comparison:
    def __init__(
        self, engine: str, names: tuple[str, str], attempt: Attempt, before: Worker, after: Worker
    ) -> None:
        self._attempt, self._before, self._after = attempt, before, after
        self._started = time.monotonic()
        self._outcome = Outcome(engine, names, attempt.describe(before), [])
        self._computed: set[Hashable] = set()  # The original's inner tensors.
        self._telling: set[Hashable] = set()  # Outputs that were ever anything but NaN.

    def run(self, last_run: int | None = None) -> Outcome:
        try:
            self._load()
            self._run_rounds(last_run)
            self._note_weaknesses()
        except _PlannedFailure as failure:
            self._outcome.difference = Difference(f"{self._outcome.engine} {failure}")
        return self._outcome

    def _receive_planned(self, since: float) -> object:
        try:
            seconds = PATIENCE_SECONDS + PATIENCE_FACTOR * (time.monotonic() - since)
            return self._after.receive(seconds)
        except EngineFailure as failure:
            raise _PlannedFailure(failure) from None

    def _load(self) -> None:
        outcome = self._outcome
        self._after.send("describe")
        outcome.loaded.append(self._attempt.load(self._before))
        planned = self._receive_planned(self._started)
        assert isinstance(planned, Description)
        converted = dict(outcome.description.other_ports.items() & planned.ports.items())
        require_pair(outcome.names, outcome.description.ports | converted, planned.ports)
        self._after.send("load", outcome.description, self._attempt.with_inner)
        try:
            loaded = self._receive_planned(self._started)
        except _PlannedFailure:
            self._attempt.run(self._before, range(1))  # It is to blame only if the original runs.
            raise
        assert isinstance(loaded, Loaded)
        outcome.loaded.append(loaded)

    def _run_rounds(self, last_run: int | None) -> None:
        outcome, start = self._outcome, time.monotonic()
        for runs in ROUNDS:
            now = time.monotonic()
            if last_run is None and outcome.runs:
                if (now - start) / outcome.runs * runs.stop > BUDGET_SECONDS:
                    outcome.notes.append(f"the model is slow, so it got only {outcome.runs} inputs")
                    return
            elif last_run is not None and runs.start > last_run:
                return
            self._attempt.start(runs, self._before, self._after)
            expected = self._before.receive(MOST_SECONDS)
            found = self._receive_planned(now)
            assert isinstance(found, list)
            for run, old, new in zip(runs, expected, found, strict=True):
                outcome.runs += 1
                outcome.difference = self._compare(run, old, new)
                if outcome.difference:
                    return

    def _compare(self, run: int, expected: list[Result], found: list[Result]) -> Difference | None:
        by_key = {result.key: result.values for result in expected}
        self._computed |= {result.key for result in expected if result.role is Role.INNER}
        for result in found:
            if (whole := by_key.get(result.key)) is None:
                continue
            if result.role is Role.INNER:
                self._outcome.inner.add(result.key)
            elif result.role is Role.OUTPUT:
                self._outcome.outputs.add(result.key)
                if not _is_all_nan(whole):
                    self._telling.add(result.key)
            if (how := _how_it_differs(whole, result)) is not None:
                where = f"'{printable(result.name)}', {printable(result.origin)}"
                how += self._outcome.loaded[-1].hint
                return Difference(f"{where}, differs in run {run + 1}{how}", result.name, run)
        return None

    def _note_weaknesses(self) -> None:
        outcome = self._outcome
        outcome.notes[:0] = dict.fromkeys(note for each in outcome.loaded for note in each.notes)
        if outcome.difference:
            return
        if not self._attempt.with_inner:
            outcome.notes.append("the engine fails when it is made to show the inner tensors")
        if lost := len(self._computed - outcome.inner):
            outcome.notes.append(
                f"{counted(lost, 'inner tensor')} of the original's {len(self._computed):,} had no "
                "counterpart in the planned file"
            )
        if blind := len(outcome.outputs - self._telling):
            outcome.notes.append(f"{counted(blind, 'output')} held only NaN, which shows no fault")
        if self._attempt.has_guessed():
            low, span = self._attempt.guess
            outcome.notes.append(
                f"the integer inputs held only values from {low} to {low + span - 1}"
            )


def require_pair(names: tuple[str, str], first: dict[str, str], second: dict[str, str]) -> None:
    for port in {**first, **second}:
        one, other = (printable(ports.get(port, "absent")) for ports in (first, second))
        if first.get(port) != second.get(port):
            raise Failure(
                f"{names[0]} and {names[1]} are no pair: {printable(port)} is {one} in the first, "
                f"and {other} in the second"
            )


def _is_all_nan(values: Array | bytes) -> bool:
    if isinstance(values, bytes) or values.dtype.kind != "f":
        return False
    return values.size > 0 and bool(np.isnan(values).all())


def _how_it_differs(whole: Array | bytes, result: Result) -> str | None:
    """None if it does not. A NaN equals any other, and zero has no sign."""
    found = result.values
    if isinstance(whole, bytes) or isinstance(found, bytes):
        return None if isinstance(whole, type(found)) and whole == found else ""
    expected = whole[result.part] if result.part else whole
    if expected.shape != found.shape:
        return f": its shape is {list(found.shape)}, and the original's {list(expected.shape)}"
    wrong = np.flatnonzero((expected != found) & ((expected == expected) | (found == found)))
    if wrong.size == 0:
        return None
    first = wrong[0]
    return (
        f" in {wrong.size:,} of {counted(found.size, 'element')}: element {first} is "
        f"{found.flat[first]!s}, and the original's {expected.flat[first]!s}"
    )
