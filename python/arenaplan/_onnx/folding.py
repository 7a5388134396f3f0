"""Computes the small values that shapes are made from."""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from .facts import INTEGRAL, SMALL, Array, Call, Fact, array_of
from .quantity import Dim, between, either, floor_divide, high, low, maximum, minimum, product

# These only move the elements of their first input, or for Concat of all.
_MOVES = {
    *("Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity"),
    *("Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
# None of these is random, and each takes time in proportion to its operands.
_EVALUATED = _MOVES | {
    *("Abs", "Add", "And", "ArgMax", "ArgMin", "Cast", "CastLike", "Ceil", "Clip", "Compress"),
    *("ConstantOfShape", "CumSum", "Div", "Equal", "Exp", "Floor", "Greater", "GreaterOrEqual"),
    *("Less", "LessOrEqual", "Log", "Max", "Min", "Mod", "Mul", "Neg", "NonZero", "Not", "Or"),
    *("Pad", "Pow", "Range", "Reciprocal", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"),
    *("Relu", "Round", "ScatterElements", "ScatterND", "Sign", "Sqrt", "Sub", "Sum", "Where"),
    "Xor",
}
# The greatest magnitude up to which a type holds every integer.
_CAPACITY: dict[int, float] = {
    TensorProto.INT64: math.inf,
    TensorProto.INT32: 2**31 - 1,
    TensorProto.DOUBLE: 2**53,
    TensorProto.FLOAT: 2**24,
}


def _less(a: Dim, b: Dim) -> Dim:
    return between(int(high(a - b) < 0), int(low(a - b) < 0))


def _equal(a: Dim, b: Dim) -> Dim:
    return between(int(a == b), int(low(a - b) <= 0 <= high(a - b)))


_ELEMENTWISE: dict[str, Callable[..., Dim]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Abs": lambda a: maximum(a, -a),
    # Div rounds towards zero, which is downwards only for what is not negative.
    "Div": lambda a, b: floor_divide(a, b) if low(a) >= 0 and low(b) >= 0 else between(),
    "Mod": lambda a, b: between(0, high(b) - 1) if low(a) >= 0 and low(b) > 0 else between(),
    "Min": lambda *all: reduce(minimum, all),
    "Max": lambda *all: reduce(maximum, all),
    "Clip": lambda a, *limits: reduce(minimum, limits[1:], reduce(maximum, limits[:1], a)),
    "Equal": _equal,
    "Less": _less,
    "Greater": lambda a, b: _less(b, a),
    "LessOrEqual": lambda a, b: 1 - _less(b, a),
    "GreaterOrEqual": lambda a, b: 1 - _less(a, b),
    "Not": lambda a: 1 - a,
    "And": minimum,
    "Or": maximum,
    "Where": lambda test, a, b: a if test == 1 else b if test == 0 else either(a, b),
}


def folded(call: Call, outputs: list[Fact]) -> list[Fact]:
    """The outputs of a standard operator, with their values where those can be had cheaply."""
    op = call.node.op_type
    if op in ("Shape", "Size"):
        return [_measured(call, outputs[0])]
    if op not in _EVALUATED or any(fact.most > SMALL for fact in outputs):
        return outputs
    if any(fact.value is None for fact in call.given):
        return outputs
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            values = _values(call, outputs)
    except Exception:  # The reference evaluator fails in many ways, and a value is only a help.
        return outputs
    if len(values) != len(outputs) or not all(map(_agrees, outputs, values)):
        return outputs
    return [
        replace(fact, shape=value.shape, value=value)
        for fact, value in zip(outputs, values, strict=True)
    ]


def _measured(call: Call, output: Fact) -> Fact:
    shape = call.input(0).shape
    if shape is None:
        return output
    if call.node.op_type == "Size":
        return replace(output, value=array_of([product(shape)], output))
    part = shape[call.attribute("start", 0) : call.attribute("end")]
    return replace(output, value=array_of(part, output))


def _agrees(fact: Fact, value: Array) -> bool:
    if value.dtype not in (object, onnx.helper.tensor_dtype_to_np_dtype(fact.dtype)):
        return False
    if fact.shape is None or len(fact.shape) != value.ndim:
        return False
    return all(low(dim) <= n <= high(dim) for dim, n in zip(fact.shape, value.shape, strict=True))


def _values(call: Call, outputs: list[Fact]) -> list[Array]:
    op, output = call.node.op_type, outputs[0]
    values = [fact.value for fact in call.given if fact.value is not None]
    # The evaluator may go through a vast array on its way to an empty one, as for Tile.
    if all(fact.most == 0 for fact in outputs):
        return [array_of([], fact) for fact in outputs if fact.exact]
    integral = all(fact.dtype in INTEGRAL for fact in call.given)
    if op == "Div" and integral and all(value.dtype != object for value in values):
        # Some versions of the evaluator round down, or go through floating point.
        return [np.asarray((values[0] - np.fmod(*values)) // values[1])]
    if all(value.dtype != object for value in values):
        return _evaluated(call, values)
    if not all(fact.exact for fact in outputs):
        return []
    if op in _MOVES:
        return _moved(call, values, outputs)
    elements = values[0].ravel().tolist()
    if op == "Cast" and output.dtype in _CAPACITY:
        fits = all(max(-low(x), high(x)) <= _CAPACITY[output.dtype] for x in elements)
        whole = not any(isinstance(x, float) for x in elements)
        return [array_of(elements, output)] if fits and whole else []
    if op == "ReduceProd" and integral and output.most == 1:
        return [array_of([product(elements)], output)]
    skips_operand = None in call.inputs[: len(values)]
    if op in _ELEMENTWISE and integral and not skips_operand:
        columns = [array.ravel().tolist() for array in np.broadcast_arrays(*values)]
        return [array_of(list(map(_ELEMENTWISE[op], *columns)), output)]
    return []


def _moved(call: Call, values: list[Array], outputs: list[Fact]) -> list[Array]:
    """Runs the operator on the positions of the elements, since it cannot run on quantities."""
    moving = len(values) if call.node.op_type == "Concat" else 1
    if any(value.dtype == object for value in values[moving:]):
        return []
    elements: list[Any] = []
    positions = []
    for value in values[:moving]:
        positions.append(np.arange(value.size).reshape(value.shape) + len(elements))
        elements += value.ravel().tolist()
    results = _evaluated(call, positions + values[moving:])
    return [
        array_of([elements[position] for position in result.ravel()], output)
        for result, output in zip(results, outputs, strict=True)
    ]


def _evaluated(call: Call, values: Sequence[Array]) -> list[Array]:
    feeds = dict(zip(filter(None, call.node.input), values, strict=True))
    graph = onnx.GraphProto(
        node=[call.node],
        input=[onnx.ValueInfoProto(name=name) for name in feeds],
        output=[onnx.ValueInfoProto(name=name) for name in call.node.output],
    )
    results = ReferenceEvaluator(graph, opsets=dict(call.opsets)).run(None, feeds)
    return [np.asarray(result) for result in results]
