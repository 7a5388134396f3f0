"""The values that the user gives to symbolic dimensions, and the bounds on data-dependent ones."""

import ast
import difflib
import math
import numbers
import operator
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import onnx

from .facts import Fact
from .quantity import Dim, between, high, low
from .sized import ModelError

# Stands in for a bound that is missing, so that one error can list them all.
_PROVISIONAL = 64

_NOT_ARITHMETIC = (SyntaxError, ValueError, KeyError, TypeError, ZeroDivisionError, RecursionError)
_OPERATIONS: dict[type | str, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    "floor": math.floor,
    "ceiling": math.ceil,
    "ceil": math.ceil,
    "mod": operator.mod,
    "max": max,
    "min": min,
}


class Dimensions:
    """An axis without a name of its own is `<tensor>:<axis>`, or `<sequence>:length`."""

    def __init__(self, given: Mapping[str, int]) -> None:
        for name, value in given.items():
            whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
            if not whole or not 0 <= value < 2**63:
                raise ModelError(f"dimension '{name}' must be a whole number from 0, not {value!r}")
        self._given = {name: int(value) for name, value in given.items()}
        self._known: dict[str, None] = {}
        self._missing: dict[str, str] = {}
        self.trusted: dict[str, int] = {}

    def bind_inputs(self, inputs: Sequence[onnx.ValueInfoProto]) -> dict[str, Fact]:
        plain = {dim.dim_param for value in inputs for dim in _tensor_type(value).shape.dim}
        users: dict[str, list[str]] = {}

        def bind(value: str, text: str | bytes) -> int:
            if isinstance(text, bytes):  # As protobuf hands over a string that is not valid.
                raise ModelError(f"input '{value}': the name of a dimension is not UTF-8")
            names = _names_in(text, plain)
            self._known.update(dict.fromkeys([*names, text] if text in self._given else names))
            if text in self._given:
                return self._given[text]
            if unbound := [name for name in names if name not in self._given]:
                for name in unbound:
                    users.setdefault(name, []).append(f"'{value}'")
                return 0
            size = self._evaluate(text)
            if size is None:
                raise ModelError(
                    f"input '{value}': dimension '{text}' is not a whole number from 0 below 2^63"
                )
            return size

        facts = {}
        for value in inputs:
            tensor = _tensor_type(value)
            if not tensor.HasField("shape"):
                raise ModelError(
                    f"input '{value.name}' is not declared as a tensor of known rank", "unsupported"
                )
            shape = tuple(
                dim.dim_value
                if _is_fixed(dim)
                else bind(value.name, _name_of(dim) or f"{value.name}:{axis}")
                for axis, dim in enumerate(tensor.shape.dim)
            )
            length = bind(value.name, f"{value.name}:length") if _is_sequence(value) else None
            facts[value.name] = Fact(tensor.elem_type, shape, length=length)
        if users:
            lines = [f"{name}, of {_some(of)}" for name, of in users.items()]
            raise ModelError(
                "these dimensions of its inputs need values:",
                dims=tuple(users),
                details=lines + self._misspelt(users),
            )
        return facts

    def declared(self, value: onnx.ValueInfoProto) -> Fact | None:
        """What the file says of a value, with no bound on the dimensions that have no value."""
        tensor = _tensor_type(value)
        if not tensor.elem_type or not tensor.HasField("shape"):
            return None
        shape: list[Dim] = []
        for dim in tensor.shape.dim:
            size = dim.dim_value if _is_fixed(dim) else self._declared_size(_name_of(dim))
            shape.append(between(0) if size is None else size)
        length = between(0) if _is_sequence(value) else None
        return Fact(tensor.elem_type, tuple(shape), length=length)

    def bounded(self, name: str, fact: Fact, maker: str) -> Fact:
        """Applies the user's bounds to a value, and notes those that it needs and lacks."""
        if fact.exact or fact.shape is None:
            return fact
        shape = tuple(
            self._bound(f"{name}:{axis}", dim, f"axis {axis} of an output of {maker}")
            for axis, dim in enumerate(fact.shape)
        )
        length = fact.length
        if length is not None:
            length = self._bound(f"{name}:length", length, f"the length of a sequence of {maker}")
        return replace(fact, shape=shape, length=length)

    def check_bounds(self) -> None:
        if self._missing:
            lines = [f"{name}, {what}" for name, what in self._missing.items()]
            raise ModelError(
                "these sizes are known only at run time, and need an upper bound:",
                dims=tuple(self._missing),
                details=lines + self._misspelt(self._missing),
            )

    def check_names(self, but: Container[str] = ()) -> None:
        for name in self._given:
            if name not in self._known and name not in but:
                known = ", ".join(f"'{other}'" for other in self._known)
                has = f"its dimensions are {known}" if known else "all its dimensions are fixed"
                raise ModelError(f"has no dimension '{name}'; {has}")

    def _misspelt(self, missing: Iterable[str]) -> list[str]:
        """A name that is not known yet may be wanted further on, so this is only a guess."""
        return [
            f"'{name}' was given; is it meant for '{close}'?"
            for name in self._given
            if name not in self._known
            for close in difflib.get_close_matches(name, list(missing), 1)
        ]

    def _declared_size(self, text: str | bytes) -> int | None:
        if isinstance(text, bytes):
            return None
        names = [text] if text in self._given else _names_in(text, self._given)
        if not all(name in self._given for name in names):
            return None
        self._known.update(dict.fromkeys(names))
        return self._evaluate(text)

    def _bound(self, name: str, dim: Dim, what: str) -> Dim:
        if isinstance(dim, int):
            return dim
        least = max(0, low(dim))
        if name in self._given:
            self._known[name] = None
            most = self._given[name]
            if most < least:
                raise ModelError(f"'{name}' is at least {least}, so {most} is no bound on it")
            if most >= high(dim):
                return dim
            self.trusted[name] = most
            return between(least, most)
        if high(dim) < math.inf:
            return dim
        self._known[name] = None
        self._missing[name] = what
        return between(least, least + _PROVISIONAL)

    def _evaluate(self, text: str) -> int | None:
        if text in self._given:
            return self._given[text]
        try:
            size = _compute(ast.parse(text.strip(), mode="eval").body, self._given.__getitem__)
        except _NOT_ARITHMETIC:
            return None
        return int(size) if 0 <= size < 2**63 and size.denominator == 1 else None


def _compute(node: ast.expr, look_up: Callable[[str], int]) -> Fraction:
    match node:
        case ast.Name(id=name):
            return Fraction(look_up(name))
        case ast.Constant(value=int(number)):
            return Fraction(number)
        case ast.BinOp(left=left, op=binary, right=right):
            operation, operands = _OPERATIONS[type(binary)], [left, right]
        case ast.UnaryOp(op=unary, operand=operand):
            operation, operands = _OPERATIONS[type(unary)], [operand]
        case ast.Call(func=ast.Name(id=name), args=operands):
            operation = _OPERATIONS[name.lower()]
        case _:
            raise ValueError("not arithmetic")
    return Fraction(operation(*(_compute(operand, look_up) for operand in operands)))


def _names_in(text: str, plain: Container[str]) -> list[str]:
    """The names that an expression needs. Any other text is one name, even if it is a number."""
    if text.isidentifier() or not re.fullmatch(r"[\w +*/%(),-]{1,500}", text, re.ASCII):
        return [text]
    names: dict[str, int] = {}
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        _compute(tree, lambda name: names.setdefault(name, 1009 + len(names)))
    except _NOT_ARITHMETIC:
        return [text]
    # "batch-size" and "dim-1" are names, unless their words are dimensions by themselves.
    if re.fullmatch(r"\w+([-/]\w+)+", text) and not all(name in plain for name in names):
        return [text]
    return list(names) or [text]


def _is_fixed(dim: onnx.TensorShapeProto.Dimension) -> bool:
    return bool(dim.HasField("dim_value") and dim.dim_value >= 0)


def _name_of(dim: onnx.TensorShapeProto.Dimension) -> str:
    # Exporters write these for axes that have nothing to do with each other.
    return "" if dim.dim_param.strip() in ("", "?", "-1", "None", "*") else dim.dim_param


def _content(value: onnx.ValueInfoProto) -> onnx.TypeProto:
    optional = value.type.HasField("optional_type")
    return value.type.optional_type.elem_type if optional else value.type


def _is_sequence(value: onnx.ValueInfoProto) -> bool:
    return bool(_content(value).HasField("sequence_type"))


def _tensor_type(value: onnx.ValueInfoProto) -> onnx.TypeProto.Tensor:
    content = _content(value)
    return (content.sequence_type.elem_type if _is_sequence(value) else content).tensor_type


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - 3} more" if len(distinct) > 3 else ""
    return ", ".join(distinct[:3]) + more
