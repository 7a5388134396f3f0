"""Reads a model's file."""

from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from .inlining import inline_functions
from .ordering import all_nodes, domain_of, given_names, subgraphs
from .sized import ModelError
from .weights import LFS_POINTER, is_lfs_pointer


def _read_whole(path: Path) -> onnx.ModelProto:
    model, content = onnx.ModelProto(), path.read_bytes()
    if is_lfs_pointer(content):
        raise ModelError(f"is {LFS_POINTER}")
    model.ParseFromString(content)
    return model


def load(path: Path, read: Callable[[Path], onnx.ModelProto] = _read_whole) -> onnx.ModelProto:
    """The model without its external data, and with local functions inlined."""
    try:
        model = read(path)
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}", "io") from error
    except (DecodeError, UnicodeDecodeError) as error:
        raise ModelError("is truncated, or is not an ONNX model") from error
    if not model.HasField("graph"):
        raise ModelError("has no graph: it is truncated, or is not an ONNX model")
    if not all(isinstance(name, str) for name in _names(model)):
        raise ModelError("has a name that is not UTF-8")
    if model.functions:
        inline_functions(model)
    # The operator sets follow the graph in the file, so a cut can take some and leave the rest.
    imported = {domain_of(opset.domain) for opset in model.opset_import}
    used = {domain_of(node.domain) for node in all_nodes(model.graph.node)}
    if model.ir_version >= 3 and (not imported or "" in used - imported):
        raise ModelError("imports no standard operator set: it may be truncated")
    for domain, version in opsets_of(model).items():
        if not 0 <= version < 2**31:
            raise ModelError(f"imports version {version} of operator set '{domain or 'ai.onnx'}'")
    return model


def _names(model: onnx.ModelProto) -> Iterator[str | bytes]:
    """Protobuf hands over bytes where a string is not valid. Nothing reads a description."""
    graphs = [model.graph]
    for owner in (model, *model.functions):
        yield from (opset.domain for opset in owner.opset_import)
    for function in model.functions:
        yield from (function.name, *function.input, *function.output)
        yield from (value.name for value in function.value_info)
    for node in all_nodes(node for top in (model.graph, *model.functions) for node in top.node):
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        yield from (attribute.name for attribute in node.attribute)
        graphs += subgraphs(node)
    for graph in graphs:
        yield from given_names(graph)
        yield from (value.name for value in (*graph.output, *graph.value_info))


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {"": 1} | {domain_of(opset.domain): opset.version for opset in model.opset_import}
