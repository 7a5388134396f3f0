"""What an ONNX file says about its inputs and outputs."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from .words import Failure

RECORD_PREFIX = "arenaplan: "
# Their output holds the values of their first input.
KEEP_VALUES = {
    *("Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Tile", "Transpose"),
    "Unsqueeze",
}
RANDOM = {
    *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"),
    "RandomUniformLike",
}
# Exporters write these for axes that have nothing to do with each other.
NO_NAMES = ("", "?", "-1", "None", "*")


@dataclass(frozen=True)
class Port:
    """An input. A dimension is a number, or what `--dim` calls it."""

    name: str
    dtype: str  # numpy's name, or "" if it is no tensor and no sequence of tensors.
    shape: tuple[int | str, ...] | None
    is_sequence: bool
    is_required: bool
    rows: int | None  # Of the smallest table that it indexes.


@dataclass(frozen=True)
class Model:
    name: str
    path: str
    inputs: list[Port]
    types: dict[str, str]  # Of each required input and each output. A pair has the same.
    recorded_dims: dict[str, int]  # Those that it was rewritten for.


def _parse(name: str, path: str) -> onnx.ModelProto:
    model = onnx.ModelProto()
    try:
        model.ParseFromString(Path(path).read_bytes())
    except OSError as error:
        raise Failure(f"{name}: cannot be read: {error.strerror}", "io") from None
    except MemoryError:
        raise Failure(f"{name}: out of memory", "out_of_memory") from None
    except Exception:  # Each implementation of protobuf has errors of its own.
        raise Failure(f"{name}: is truncated, or is not an ONNX model") from None
    return model


def with_seeds(model: Model) -> bytes | None:
    """The model with one seed in each random operator that has none, or None if all have one."""
    proto = _parse(model.name, model.path)
    graphs = [graph for top in (proto.graph, *proto.functions) for graph in _graphs(top)]
    unseeded = [
        node
        for graph in graphs
        for node in graph.node
        if node.op_type in RANDOM and all(each.name != "seed" for each in node.attribute)
    ]
    for node in unseeded:
        node.attribute.append(onnx.helper.make_attribute("seed", 1.0))
    return proto.SerializeToString() if unseeded else None


def read(name: str, path: str) -> Model:
    graph = _parse(name, path).graph
    # Protobuf hands over bytes where a string is not valid.
    if not all(isinstance(value.name, str) for value in (*graph.input, *graph.output)):
        raise Failure(f"{name}: has a name that is not UTF-8")
    stored = {tensor.name for tensor in graph.initializer}
    stored |= {tensor.values.name for tensor in graph.sparse_initializer}
    rows = _rows_indexed(graph)
    inputs = [_port(value, value.name in stored, rows.get(value.name)) for value in graph.input]
    types = {
        f"input '{port.name}'": port.dtype or "no tensor" for port in inputs if port.is_required
    }
    types |= {f"output '{value.name}'": "present" for value in graph.output}
    return Model(name, os.path.abspath(path), inputs, types, _recorded_dims(graph))


def _port(value: onnx.ValueInfoProto, has_default: bool, rows: int | None) -> Port:
    is_optional = value.type.HasField("optional_type")
    content = value.type.optional_type.elem_type if is_optional else value.type
    is_sequence = content.HasField("sequence_type")
    tensor = (content.sequence_type.elem_type if is_sequence else content).tensor_type
    dtype = ""
    with contextlib.suppress(KeyError):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    shape = tuple(_dimension(dim, f"{value.name}:{n}") for n, dim in enumerate(tensor.shape.dim))
    known = shape if tensor.HasField("shape") else None
    return Port(value.name, dtype, known, is_sequence, not has_default, rows)


def _dimension(dim: onnx.TensorShapeProto.Dimension, by_axis: str) -> int | str:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return int(dim.dim_value)
    return by_axis if dim.dim_param.strip() in NO_NAMES else str(dim.dim_param)


def _graphs(graph: Any) -> Iterator[Any]:
    """A graph or a function, and its subgraphs at any depth."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _rows_indexed(top: onnx.GraphProto) -> dict[str, int]:
    """For each tensor whose values reach a Gather from weights, how many entries that has."""
    shapes: dict[str, list[int]] = {}
    origins: dict[str, str] = {}
    rows: dict[str, int] = {}
    for graph in _graphs(top):
        shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}
        for node in graph.node:
            if not (node.input and node.output):
                continue
            first, result = node.input[0], node.output[0]
            if node.op_type in KEEP_VALUES:
                origins[result] = origins.get(first, first)
            if node.op_type in ("Cast", "DequantizeLinear", "Identity") and first in shapes:
                shapes[result] = shapes[first]
            if node.op_type == "Gather" and first in shapes:
                axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
                with contextlib.suppress(IndexError):  # The engine will say what is wrong.
                    index, count = origins.get(node.input[1], node.input[1]), shapes[first][axis]
                    rows[index] = min(rows.get(index, count), count)
    return rows


def _recorded_dims(graph: onnx.GraphProto) -> dict[str, int]:
    for node in graph.node:
        # Anyone may write a doc_string, so one that is not as ours is no error.
        with contextlib.suppress(
            AttributeError, LookupError, RecursionError, TypeError, ValueError
        ):
            if node.doc_string.startswith(RECORD_PREFIX):
                dims = json.loads(node.doc_string.removeprefix(RECORD_PREFIX))["dims"]
                if all(type(size) is int and 0 <= size < 2**63 for size in dims.values()):
                    return dict(dims)
    return {}
