"""An ONNX file to the text of a graph file, for the command and the package alike."""

import importlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .assignment import assign, parse_rule
from .lowering import lower
from .sized import ModelError, SizedModel, blame, printable

__all__ = ["AS_ARGUMENTS", "AS_FLAGS", "Imported", "ModelError", "answer", "import_model"]


@dataclass(frozen=True)
class Spelling:
    """How the user types things, so that an error can show it."""

    dim: str
    assign: str
    dims: Callable[[Sequence[str]], str]


AS_FLAGS = Spelling(
    "--dim", "--assign", lambda names: " ".join(f"--dim {shlex.quote(f'{n}=N')}" for n in names)
)
AS_ARGUMENTS = Spelling(
    "dims", "assign", lambda names: "dims={" + ", ".join(f"{n!r}: N" for n in names) + "}"
)


class Imported(NamedTuple):
    """A graph file's text, and what a user should know about it."""

    graph: str
    notes: list[str]


def answer(request: Sequence[bytes], spelling: Spelling) -> list[str | bytes]:
    """From the model's path, and then NAME=VALUE for each setting."""
    path, *words = map(os.fsdecode, request)
    settings = [word.partition("=")[::2] for word in words]
    dims, rules = ([value for name, value in settings if name == key] for key in ("dim", "assign"))
    given = dict(settings)
    if "rewrite" not in given:
        imported = import_model(path, dims, rules, spelling)
        return [imported.graph, *imported.notes]
    if rules:
        raise ModelError(f"{spelling.assign} is for a plan; ONNX Runtime places a rewritten model")
    sizes = _parse_dims(dims, spelling.dim)
    with _with_onnx(path, spelling):
        from . import rewriting

        with blame(path):
            if "output" in given:
                return rewriting.answer_files(Path(path), sizes, given)
            return rewriting.answer_analysis(Path(path), sizes)


def import_model(
    path: str, dims: Sequence[str], rules: Sequence[str], spelling: Spelling
) -> Imported:
    """`dims` and `rules` are as the command takes them."""
    parsed = [parse_rule(rule, spelling.assign) for rule in rules]
    sizes = _parse_dims(dims, spelling.dim)
    with _with_onnx(path, spelling):
        from .sizing import size_model

        model = size_model(path, sizes)
    method = lower(model, assign(model, parsed, spelling.assign))
    bounded = any(not tensor.exact for tensor in model.tensors.values())
    graph = {
        "arenaplan_graph": 1,
        "assumed": list(map(printable, model.assumed)),
        "sizes_are_bounds": bounded or any(node.body_bytes for node in model.nodes),
        "methods": [method],
    }
    return Imported(json.dumps(graph), _notes(model))


def _parse_dims(given: Sequence[str], flag: str) -> dict[str, int]:
    dims: dict[str, int] = {}
    for text in given:
        name, _, value = text.rpartition("=")
        if not name or not re.fullmatch("[0-9]+", value):
            raise ModelError(f"{flag} {text!r}: give a name and a whole number, as in batch=1")
        if len(value) > 19 or int(value) >= 2**63:
            raise ModelError(f"{flag} {text!r}: a dimension must be less than 2^63")
        if dims.setdefault(name, int(value)) != int(value):
            raise ModelError(f"{flag}: {name!r} is given as both {dims[name]} and {value}")
    return dims


@contextmanager
def _with_onnx(path: str, spelling: Spelling) -> Iterator[None]:
    """For work that needs the onnx package. Whatever goes wrong becomes a ModelError."""
    try:
        importlib.import_module(".sizing", __package__)
    except Exception as error:  # An onnx that is old, or at odds with protobuf, raises anything.
        python = (subprocess.list2cmdline if os.name == "nt" else shlex.join)([sys.executable])
        raise ModelError(
            f"{python} cannot import onnx ({error})",
            "unavailable",
            details=[f"type: {python} -m pip install -U onnx"],
        ) from error
    try:
        yield
    except ModelError as error:
        if not error.dims:
            raise
        advice = f"add, with a number for each N: {spelling.dims(error.dims)}"
        raise ModelError(error.message, error.code, error.dims, [*error.details, advice]) from None
    except MemoryError:
        raise ModelError(f"{path}: out of memory", "out_of_memory") from None
    except Exception as error:
        raise ModelError(f"{path}: cannot be imported: {error!r}", "unsupported") from error


def _notes(model: SizedModel) -> list[str]:
    notes = []
    bounded = [name for name, tensor in model.tensors.items() if not tensor.exact]
    if len(bounded) == 1:
        notes.append(f"the size of {bounded[0]!r} is an upper bound")
    elif bounded:
        notes.append(f"{len(bounded):,} sizes are upper bounds, starting with {bounded[0]!r}")
    notes.append(
        "ONNX Runtime fuses operators and adds scratch, so its memory differs; "
        "arenaplan.onnxruntime plans that"
    )
    return list(map(printable, notes))
