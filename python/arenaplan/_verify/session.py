"""What the module of each engine offers. A Session lives in a worker process."""

import enum
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .inputs import Array, Input

MOST_RUNS_AT_ONCE = 3
MOST_INNER_BYTES = 1 << 29  # In one run. A model with more has only its outputs compared.


@dataclass(frozen=True)
class Description:
    """What a file says, before the engine has seen it."""

    version: str  # Of the engine.
    ports: dict[str, str]  # The type and shape of each input and output. A pair has the same.
    inputs: list[Input]
    assumed: list[str]
    graph: Any  # What the engine's module needs to find the original's tensors in another file.
    # What a port may be in the planned file instead, whose session then converts it.
    other_ports: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Loaded:
    memory: dict[str, int]  # "bytes", and the parts that the engine has of them.
    memory_is: str  # What those figures are.
    notes: list[str] = field(default_factory=list)
    hint: str = ""  # Ends the message if a tensor differs: a cause other than the plan.


@dataclass(frozen=True)
class Usage:
    """What a process took to load an ONNX model and run it."""

    bytes: int  # The peak of resident memory.
    growth_bytes: int  # The peak while running, less what the session and the inputs held before.
    load_seconds: float
    run_seconds: float  # Of the faster run.
    run_cpu_seconds: float
    is_growth_whole: bool  # If not, it counts only from the peak of loading.


class Role(enum.Enum):
    INNER = enum.auto()
    FRESH_OUTPUT = enum.auto()  # As its operator left it.
    OUTPUT = enum.auto()  # At the end of the run.


@dataclass(frozen=True)
class Result:
    """What a tensor held in one run."""

    key: Hashable  # Of the original's tensor that this is, or is a part of.
    name: str
    origin: str  # What wrote it, as in "written by CONV_2D_3".
    values: Array | bytes  # Or a digest of them.
    role: Role
    part: tuple[slice | list[int], ...] = ()


class Session(Protocol):
    def describe(self) -> Description: ...

    def load(self, original: Description, with_inner: bool) -> Loaded: ...

    def run(self, inputs: Sequence[Input], runs: range) -> list[list[Result]]:
        """The results of each run, in the order in which they were computed."""
