"""The inputs of an ONNX model: the user's own, and seeded ones that a real model accepts."""

import ast
import contextlib
import operator
import re
import shlex
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from .inputs import GUESSES, Array
from .onnx_model import Model, Port
from .words import Failure, printable

MOST_SETTINGS = 8  # A vector of so few floats holds settings, such as a speed.
SAMPLE_RATE = 16_000
ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
FUNCTIONS: dict[str, Callable[..., int]] = {"floor": int, "max": max, "min": min}
NOT_ARITHMETIC = (ArithmeticError, KeyError, RecursionError, SyntaxError, TypeError, ValueError)


@dataclass(frozen=True)
class Request:
    dims: list[str]  # NAME=VALUE.
    inputs_path: str | None
    is_command: bool

    @property
    def dim_flag(self) -> str:
        return "--dim" if self.is_command else "dims="

    @property
    def inputs_flag(self) -> str:
        return "--inputs FILE.npz" if self.is_command else "inputs="

    def spell(self, names: list[str]) -> str:
        if self.is_command:
            return " ".join(f"--dim {shlex.quote(f'{name}=N')}" for name in names)
        return "dims={" + ", ".join(f"{name!r}: N" for name in names) + "}"


class Inputs:
    """A size comes from `--dim`, or else from the user's arrays, or else from the record."""

    def __init__(self, model: Model, recorded: dict[str, int], request: Request) -> None:
        self._model, self._request = model, request
        self.given = _read_arrays(request.inputs_path, model) if request.inputs_path else {}
        self._sizes = recorded | self._chosen_sizes()
        self.seeded = [x for x in model.inputs if x.is_required and x.name not in self.given]
        self._missing: dict[str, None] = {}
        self.shapes = {name: array.shape for name, array in self.given.items()}
        self.shapes |= {port.name: self._shape_of(port) for port in self.seeded}
        self._counts = {
            x.name: self._size(f"{x.name}:length") for x in self.seeded if x.is_sequence
        }
        if self._missing:
            advice = printable(request.spell(list(self._missing)), 2000)
            raise Failure(
                f"{model.name}: some dimensions of its inputs need values\n"
                f"  add, with a number for each N: {advice}"
            )

    def _chosen_sizes(self) -> dict[str, int]:
        sizes = _parse_dims(self._request)
        texts = [dim for x in self._model.inputs for dim in x.shape or () if isinstance(dim, str)]
        known = {*texts, *(word for text in texts for word in re.findall(r"\w+", text))}
        for name in sizes:
            # `plan` also takes bounds on inner tensors, as `<tensor>:<axis>`.
            if name not in known and not re.search(r":(\d+|length)$", name):
                listed = ", ".join(f"'{printable(text)}'" for text in dict.fromkeys(texts))
                has = f"its dimensions are {listed}" if texts else "all its dimensions are fixed"
                raise Failure(f"{self._model.name}: has no dimension '{printable(name)}'; {has}")
        found: dict[str, int] = {}
        for port in (port for port in self._model.inputs if port.name in self.given):
            for dim, size in zip(port.shape or (), self.given[port.name].shape, strict=False):
                if not isinstance(dim, str):
                    continue
                if sizes.get(dim, size) != size:
                    raise Failure(
                        f"'{printable(dim)}' is given as {sizes[dim]}, but is {size} in the array "
                        f"for '{printable(port.name)}'"
                    )
                found.setdefault(dim, size)
        return found | sizes

    def _shape_of(self, port: Port) -> tuple[int, ...]:
        if port.shape is None or not port.dtype:
            raise Failure(
                f"{self._model.name}: input '{printable(port.name)}' is not declared as a tensor "
                f"of known rank; give it with {self._request.inputs_flag}",
                "unsupported",
            )
        return tuple(dim if isinstance(dim, int) else self._size(dim) for dim in port.shape)

    def _size(self, text: str) -> int:
        if text in self._sizes:
            return self._sizes[text]
        with contextlib.suppress(*NOT_ARITHMETIC):
            tree = _parse_expression(text)
            names = {x.id for x in ast.walk(tree) if isinstance(x, ast.Name)}
            names = {name for name in names if name.lower() not in FUNCTIONS}
            # "batch-size" is one name, unless its words are dimensions by themselves.
            is_name = re.fullmatch(r"\w+([-/]\w+)*", text) and not names <= self._sizes.keys()
            if names and not is_name and (size := self._compute(tree)) < 2**63:
                return max(size, 0)
        self._missing[text] = None
        return 1

    def _compute(self, node: ast.expr) -> int:
        match node:
            case ast.Name(id=name):
                return self._size(name)
            case ast.Constant(value=int(number)):
                return number
            case ast.BinOp(left=left, op=binary, right=right):
                return ARITHMETIC[type(binary)](self._compute(left), self._compute(right))
            case ast.Call(func=ast.Name(id=name), args=operands):
                return FUNCTIONS[name.lower()](*map(self._compute, operands))
        raise ValueError("not arithmetic")

    def guesses(self) -> tuple[tuple[int, int], ...]:
        """The ranges to try for integers whose meaning is not known."""
        return GUESSES if any(map(_is_guess, self.seeded)) else GUESSES[:1]

    def make(self, guess: tuple[int, int], is_signed: bool) -> dict[str, Any]:
        random = np.random.default_rng(0)
        feeds: dict[str, Any] = dict(self.given)
        for port in self.seeded:
            try:
                # Whole at once, so that a vast length fails before it has filled the memory.
                arrays: list[Array | None] = [None] * self._counts.get(port.name, 1)
                for at in range(len(arrays)):
                    values = self._values(port, random, guess, is_signed)
                    arrays[at] = np.asarray(values, port.dtype)
            except (MemoryError, OverflowError, ValueError):
                length = f"{self._counts[port.name]:,} times " if port.is_sequence else ""
                shape = f"{length}{list(self.shapes[port.name])}"
                raise Failure(
                    f"input '{printable(port.name)}' is too large to make, at {shape}",
                    "out_of_memory",
                ) from None
            feeds[port.name] = arrays if port.is_sequence else arrays[0]
        return feeds

    def _values(
        self, port: Port, random: np.random.Generator, guess: tuple[int, int], is_signed: bool
    ) -> Any:
        shape = self.shapes[port.name]
        match _meaning(port):
            case "index":
                most = min(port.rows or 1, np.iinfo(port.dtype).max + 1)
                return random.integers(most, size=shape)
            case "mask":
                return _mask(shape)
            case "length":
                return np.full(shape, self._sequence_length())
            case "position":
                return np.broadcast_to(np.arange(shape[-1]), shape).copy()
            case "rate":
                return np.full(shape, SAMPLE_RATE)
            case "guess":
                return random.integers(guess[0], guess[0] + guess[1], shape)
            case "bytes":
                limits = np.iinfo(port.dtype)
                return random.integers(limits.min, limits.max + 1, shape, limits.dtype)
            case "flag":
                return random.random(shape) < 0.5
            case "text":
                return random.integers(100, size=shape).astype(str)
        fractions = np.asarray(random.random(shape, np.float32))
        if len(shape) <= 1 and fractions.size <= MOST_SETTINGS and port.shape == shape:
            return (fractions + 1) / 2
        return fractions * 2 - 1 if is_signed else fractions

    def _sequence_length(self) -> int:
        """The longest open axis after the batch, in the first input that has one."""
        for port in self._model.inputs:
            axes = list(zip(port.shape or (), self.shapes.get(port.name, ()), strict=False))[1:]
            if sizes := [size for dim, size in axes if isinstance(dim, str)]:
                return int(max(sizes))
        return next((shape[1] for shape in self.shapes.values() if len(shape) > 1), 1)


def _parse_expression(text: str) -> ast.expr:
    """Only what `plan` takes for one. Python's parser runs out of stack on a long text."""
    if not re.fullmatch(r"[\w +*/%(),-]{1,500}", text, re.ASCII):
        raise ValueError("not arithmetic")
    return ast.parse(text.strip(), mode="eval").body


def _meaning(port: Port) -> str:
    words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", port.name).lower()))
    rank = len(port.shape or ())
    is_integer = "int" in port.dtype and np.dtype(port.dtype).kind in "iu"
    if is_integer and port.rows:
        return "index"
    if words & {"mask", "masks"} and rank > 0 and (is_integer or port.dtype == "bool" or rank == 2):
        return "mask"
    if not is_integer:
        return {"bool": "flag", "object": "text"}.get(port.dtype, "fraction")
    if np.dtype(port.dtype).itemsize <= 2:
        return "bytes"
    if words & {"len", "lens", "length", "lengths"} and rank <= 1:
        return "length"
    if words & {"position", "positions"} and rank > 0:
        return "position"
    return "rate" if words & {"sr", "rate"} and rank <= 1 else "guess"


def _is_guess(port: Port) -> bool:
    return _meaning(port) == "guess"


def _mask(shape: tuple[int, ...]) -> Array:
    """The first of a batch is whole, and the others are padded more and more, up to a half."""
    if len(shape) == 1:
        return np.ones(shape, bool)
    lengths = shape[-1] - np.arange(shape[0]) * shape[-1] // max(2 * shape[0], 1)
    kept = np.arange(shape[-1]) < lengths.reshape(shape[0], *[1] * (len(shape) - 1))
    return np.broadcast_to(kept, shape).copy()


def _parse_dims(request: Request) -> dict[str, int]:
    dims: dict[str, int] = {}
    flag = request.dim_flag.rstrip("=")
    for text in request.dims:
        name, _, value = text.rpartition("=")
        if not name or not re.fullmatch("[0-9]{1,18}", value):
            raise Failure(f"{flag} {text!r}: give a name and a whole number, as in batch=1")
        if dims.setdefault(name, int(value)) != int(value):
            raise Failure(f"{flag}: {name!r} is given as both {dims[name]} and {value}")
    return dims


def _load_arrays(file: IO[bytes], name: str) -> dict[str, Array]:
    try:
        if not zipfile.is_zipfile(file):
            raise ValueError("save the arrays with numpy.savez")
        file.seek(0)
        arrays = {key: np.asarray(array) for key, array in np.load(file).items()}
    except MemoryError as error:
        cause = printable(str(error))
        raise Failure(f"{name}: is damaged, or too large: {cause}", "out_of_memory") from None
    except Exception as error:  # numpy, zipfile and each decompressor have errors of their own.
        cause = printable(str(error) or "it is truncated")
        raise Failure(f"{name}: is no .npz file of inputs: {cause}") from None
    # The engine reads an array's bytes in this machine's order, whatever its type says.
    return {
        key: array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
        for key, array in arrays.items()
    }


def _read_arrays(path: str, model: Model) -> dict[str, Array]:
    try:
        with open(path, "rb") as file:
            arrays = _load_arrays(file, printable(path))
    except OSError as error:
        raise Failure(f"{printable(path)}: cannot be read: {error.strerror}", "io") from None
    ports = {port.name: port for port in model.inputs}
    for name, array in arrays.items():
        if name not in ports:
            names = ", ".join(f"'{port.name}'" for port in model.inputs if port.is_required)
            raise Failure(
                f"{model.name}: has no input '{printable(name)}'; its inputs are {printable(names)}"
            )
        dtype = "object" if array.dtype.kind in "SU" else array.dtype.name
        if dtype != ports[name].dtype or ports[name].is_sequence:
            wanted = "a sequence" if ports[name].is_sequence else ports[name].dtype or "no tensor"
            raise Failure(
                f"{model.name}: input '{printable(name)}' is {wanted}, and its array is {dtype}"
            )
    return arrays
