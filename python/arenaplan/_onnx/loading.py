"""Reads a model's file, and of its weights only the small ones."""

import graphlib
import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto

from .facts import SMALL, Fact, bits_of
from .ordering import given_names, subgraphs
from .sized import ModelError

_MAX_INLINED_NODES = 2_000_000

_Key = tuple[str, str, str]  # A function's domain, name and overload.


def load(path: Path) -> onnx.ModelProto:
    """The model without its external data, and with local functions inlined."""
    model = onnx.ModelProto()
    try:
        model.ParseFromString(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}", "io") from error
    except (DecodeError, UnicodeDecodeError) as error:
        raise ModelError("is truncated, or is not an ONNX model") from error
    if not model.HasField("graph"):
        raise ModelError("has no graph: it is truncated, or is not an ONNX model")
    if model.functions:
        _inline(model)
    # The operator sets follow the graph in the file, so a cut can take some and leave the rest.
    imported = {domain_of(opset.domain) for opset in model.opset_import}
    used = {domain_of(node.domain) for node in _all_nodes(model.graph.node)}
    if model.ir_version >= 3 and (not imported or "" in used - imported):
        raise ModelError("imports no standard operator set: it may be truncated")
    for domain, version in opsets_of(model).items():
        if not 0 <= version < 2**31:
            raise ModelError(f"imports version {version} of operator set '{domain or 'ai.onnx'}'")
    return model


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {"": 1} | {domain_of(opset.domain): opset.version for opset in model.opset_import}


def _inline(model: onnx.ModelProto) -> None:
    functions = {(domain_of(f.domain), f.name, f.overload): f for f in model.functions}
    _check_calls(model.graph, functions)
    # A function's versions may differ from the model's only where they select the same operators.
    imported = {domain_of(opset.domain) for opset in model.opset_import}
    for function in model.functions:
        for opset in function.opset_import:
            if domain_of(opset.domain) not in imported:
                imported.add(domain_of(opset.domain))
                model.opset_import.append(opset)
    _Inliner(model.graph, functions).expand(model.graph)


def _callee(node: onnx.NodeProto) -> _Key:
    return domain_of(node.domain), node.op_type, node.overload


def _all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from _all_nodes(graph.node)


def _check_calls(graph: onnx.GraphProto, functions: Mapping[_Key, onnx.FunctionProto]) -> None:
    calls = {key: list(map(_callee, _all_nodes(f.node))) for key, f in functions.items()}
    sizes: dict[_Key, int] = {}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            sizes[key] = 1 + sum(sizes[callee] for callee in calls.get(key, ()))
    except graphlib.CycleError as error:
        raise ModelError(f"local function '{error.args[1][0][1]}' calls itself") from error
    if sum(sizes.get(_callee(node), 1) for node in _all_nodes(graph.node)) > _MAX_INLINED_NODES:
        raise ModelError(
            f"its local functions expand to over {_MAX_INLINED_NODES:,} nodes", "unsupported"
        )


class _Inliner:
    """onnx's own copies all the weights, and loses the default of an attribute that is passed on.

    The nodes and values of a function are named `<call>/<name>`, so that a pattern finds them.
    """

    def __init__(self, graph: onnx.GraphProto, functions: Mapping[_Key, onnx.FunctionProto]):
        self._functions = functions
        self._serials = itertools.count()
        self._taken = given_names(graph)
        for node in _all_nodes(graph.node):
            self._taken.update(node.input, node.output, *map(given_names, subgraphs(node)))

    def expand(self, graph: onnx.GraphProto) -> None:
        pending = list(reversed(graph.node))
        del graph.node[:]
        while pending:
            node = pending.pop()
            if _callee(node) in self._functions:
                pending += reversed(self._body(node, graph))
                continue
            for inner in subgraphs(node):
                self.expand(inner)
            graph.node.append(node)

    def _body(self, call: onnx.NodeProto, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
        function = onnx.FunctionProto()
        function.CopyFrom(self._functions[_callee(call)])
        scope = call.name or f"{function.name}_{next(self._serials)}"
        if len(call.input) > len(function.input) or len(call.output) > len(function.output):
            raise ModelError(
                f"node '{scope}' has {len(call.input)} inputs and {len(call.output)} outputs, and "
                f"local function '{function.name}' only {len(function.input)} and "
                f"{len(function.output)}"
            )
        names = {"": ""} | dict(itertools.zip_longest(function.input, call.input, fillvalue=""))
        for formal, actual in zip(function.output, call.output, strict=False):
            if actual and formal in names:  # It returns an input, or one value twice.
                alias = self._fresh(f"{scope}/{formal}")
                function.node.add(op_type="Identity", input=[formal], output=[alias])
                names[alias] = actual
            elif actual:
                names[formal] = actual

        def renamed(name: str) -> str:
            if name not in names:
                names[name] = self._fresh(f"{scope}/{name}")
            return names[name]

        attributes = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
        for node in function.node:
            node.name = f"{scope}/{node.name or node.op_type}"
            _substitute(node, renamed, attributes)
        for value in function.value_info:
            if value.name not in function.input:
                value.name = renamed(value.name)
                graph.value_info.append(value)
        return list(function.node)

    def _fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{next(self._serials)}"
        self._taken.add(name)
        return name


def _substitute(
    node: onnx.NodeProto,
    renamed: Callable[[str], str],
    attributes: Mapping[str, onnx.AttributeProto],
) -> None:
    node.input[:] = list(map(renamed, node.input))
    node.output[:] = list(map(renamed, node.output))
    # Subgraphs come first, since one that the call passes in has the caller's names already.
    for graph in subgraphs(node):
        stored = (*graph.initializer, *(tensor.values for tensor in graph.sparse_initializer))
        for value in (*graph.input, *graph.output, *graph.value_info, *stored):
            value.name = renamed(value.name)
        for inner in graph.node:
            _substitute(inner, renamed, attributes)
    for index, attribute in reversed(list(enumerate(node.attribute))):
        name, reference = attribute.name, attribute.ref_attr_name
        if reference and reference in attributes:
            attribute.CopyFrom(attributes[reference])
            attribute.name = name
        elif reference:
            del node.attribute[index]


def stored_fact(tensor: TensorProto | onnx.SparseTensorProto, model_path: Path) -> Fact:
    """An initializer, or the tensor of a Constant node. A sparse one is sized as if dense."""
    shape = tuple(tensor.dims)
    if any(dim < 0 for dim in shape):
        raise ModelError(f"its shape {list(shape)} has a negative dimension")
    if isinstance(tensor, onnx.SparseTensorProto):
        return _densified(tensor, model_path)
    size = (math.prod(shape) * bits_of(tensor.data_type) + 7) // 8
    external = tensor.data_location == TensorProto.EXTERNAL
    place = {entry.key: entry.value for entry in tensor.external_data}
    if external:
        _check_location(place.get("location", ""))
    if math.prod(shape) > SMALL:
        return Fact(tensor.data_type, shape, constant=True)
    name = tensor.name
    if external:
        try:
            data = _read_external(place, size, model_path)
        except (OSError, ValueError, OverflowError, RuntimeError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            unread = f"'{name}' cannot be read from '{place['location']}': {cause}"
            return Fact(tensor.data_type, shape, constant=True, unread=unread)
        tensor = TensorProto(data_type=tensor.data_type, dims=shape, raw_data=data)
    try:
        return Fact(tensor.data_type, shape, onnx.numpy_helper.to_array(tensor), constant=True)
    except (ValueError, TypeError) as error:
        unread = f"the data of '{name}' does not fill its shape {list(shape)}: {error}"
        return Fact(tensor.data_type, shape, constant=True, unread=unread)


def _densified(tensor: onnx.SparseTensorProto, model_path: Path) -> Fact:
    shape = tuple(tensor.dims)
    fact = Fact(tensor.values.data_type, shape, constant=True)
    if fact.most > SMALL:
        return fact
    values, indices = (stored_fact(part, model_path) for part in (tensor.values, tensor.indices))
    if values.value is None or indices.value is None:
        return replace(fact, unread=values.unread or indices.unread)
    try:
        dense = np.zeros(shape, values.value.dtype)
        # Each index is a position in the flattened tensor, or a row of coordinates.
        flat = indices.value.ndim == 1
        where = np.unravel_index(indices.value, shape) if flat else tuple(indices.value.T)
        dense[where] = values.value
    except (IndexError, TypeError, ValueError) as error:
        return replace(fact, unread=f"the indices of '{tensor.values.name}' are wrong: {error}")
    return replace(fact, value=dense)


def _check_location(location: str | bytes) -> None:
    if isinstance(location, bytes):  # As protobuf hands over a string that is not valid.
        raise ModelError("the location of its external data is not UTF-8")
    if not location:
        raise ModelError("its external data has no location")
    if os.path.isabs(location) or Path(os.path.normpath(location)).parts[:1] == ("..",):
        raise ModelError(f"its external data '{location}' lies outside the model's folder")


def _read_external(place: dict[str, str], size: int, model_path: Path) -> bytes:
    path = (model_path.parent / place["location"]).resolve()
    # In Hugging Face's cache, the model and its data are both links into one other folder.
    beside_model = path.parent == model_path.resolve().parent
    if not beside_model and not path.is_relative_to(model_path.parent.resolve()):
        raise ValueError("it is a link that leads outside the model's folder")
    if path.exists() and not path.is_file():
        raise ValueError("it is not a regular file")
    for key in ("offset", "length"):
        if not re.fullmatch("[0-9]{1,18}", place.get(key, "0")):
            raise ValueError(f"its {key} {place[key]!r} is not a number of bytes")
    if int(place.get("length", size)) < size:
        raise ValueError(f"its length is {place['length']} bytes, and its shape needs {size}")
    with path.open("rb") as file:
        file.seek(int(place.get("offset", 0)))
        data = file.read(size)
    if len(data) < size:
        raise ValueError("the file is too short")
    return data
