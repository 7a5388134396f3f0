"""Reads a model's file, and of its weights only the small ones."""

import graphlib
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import TensorProto

from .facts import SMALL, Fact, bits_of
from .ordering import subgraphs
from .sized import ModelError

_MAX_INLINED_NODES = 2_000_000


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
    if not model.opset_import and model.ir_version >= 3:
        raise ModelError("imports no operator set: it may be truncated")
    return _inlined(model) if model.functions else model


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {"": 1} | {domain_of(opset.domain): opset.version for opset in model.opset_import}


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    _check_calls(model)
    # The inliner skips a function whose versions differ from the model's, although the format
    # allows that only where they select the same operators.
    versions = {opset.domain: opset.version for opset in model.opset_import}
    for function in model.functions:
        for opset in function.opset_import:
            if opset.domain not in versions:
                versions[opset.domain] = opset.version
                model.opset_import.append(opset)
            opset.version = versions[opset.domain]
    _pass_default_attributes(model)
    try:
        return onnx.inliner.inline_local_functions(model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"its local functions cannot be inlined: {error}") from error


def _all_nodes(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from _all_nodes(graph.node)


def _pass_default_attributes(model: onnx.ModelProto) -> None:
    """Spells out each call's defaults, which some versions of the inliner drop."""
    defaults = {(f.domain, f.name, f.overload): f.attribute_proto for f in model.functions}
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        for node in _all_nodes(nodes):
            given = {attribute.name for attribute in node.attribute}
            wanted = defaults.get((node.domain, node.op_type, node.overload), ())
            node.attribute.extend(default for default in wanted if default.name not in given)


def _check_calls(model: onnx.ModelProto) -> None:
    def callees(nodes: Sequence[onnx.NodeProto]) -> list[tuple[str, str, str]]:
        return [(node.domain, node.op_type, node.overload) for node in _all_nodes(nodes)]

    calls = {(f.domain, f.name, f.overload): callees(f.node) for f in model.functions}
    sizes: dict[tuple[str, str, str], int] = {}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            sizes[key] = 1 + sum(sizes[callee] for callee in calls.get(key, ()))
    except graphlib.CycleError as error:
        raise ModelError(f"local function '{error.args[1][0][1]}' calls itself") from error
    if sum(sizes.get(key, 1) for key in callees(model.graph.node)) > _MAX_INLINED_NODES:
        raise ModelError(
            f"its local functions expand to over {_MAX_INLINED_NODES:,} nodes", "unsupported"
        )


def stored_fact(tensor: TensorProto | onnx.SparseTensorProto, model_path: Path) -> Fact:
    """An initializer, or the tensor of a Constant node. A sparse one is sized as if dense."""
    shape = tuple(tensor.dims)
    if any(dim < 0 for dim in shape):
        raise ModelError(f"its shape {list(shape)} has a negative dimension")
    if isinstance(tensor, onnx.SparseTensorProto):
        return Fact(tensor.values.data_type, shape, constant=True)
    size = (math.prod(shape) * bits_of(tensor.data_type) + 7) // 8
    external = tensor.data_location == TensorProto.EXTERNAL
    place = {entry.key: entry.value for entry in tensor.external_data}
    if external:
        _check_location(place.get("location", ""))
    if math.prod(shape) > SMALL:
        return Fact(tensor.data_type, shape, constant=True)
    if external:
        try:
            data = _read_external(place, size, model_path)
        except (OSError, ValueError, OverflowError, RuntimeError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            unread = f"'{tensor.name}' cannot be read from '{place['location']}': {cause}"
            return Fact(tensor.data_type, shape, constant=True, unread=unread)
        tensor = TensorProto(data_type=tensor.data_type, dims=shape, raw_data=data)
    try:
        return Fact(tensor.data_type, shape, onnx.numpy_helper.to_array(tensor), constant=True)
    except (ValueError, TypeError) as error:
        unread = f"the data of '{tensor.name}' does not fill its shape {list(shape)}: {error}"
        return Fact(tensor.data_type, shape, constant=True, unread=unread)


def _check_location(location: str) -> None:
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
    if int(place.get("length", size)) < size:
        raise ValueError(f"its length is {place['length']} bytes, and its shape needs {size}")
    with path.open("rb") as file:
        file.seek(int(place.get("offset", 0)))
        data = file.read(size)
    if len(data) < size:
        raise ValueError("the file is too short")
    return data
