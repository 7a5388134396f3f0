"""The two steps of a rewrite that need the onnx package. The search between them is in src/tiling.

The command asks for each in a new process, so the second analyses the model again.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import version_converter

from . import storage
from .analysis import Analysis, analyse, describe
from .loading import load, opsets_of
from .loops import Region
from .ordering import all_nodes, domain_of
from .recomputing import recompute_one
from .scopes import assemble
from .sized import ModelError, printable

_OPSET = 13  # The first whose Loop carries a sequence.
_IR_VERSION = 7
_LAST_OPSET_OF_OLD_ENGINES = 16
_MAX_RECOMPUTED = 3
_RECORD = "arenaplan: "


def answer_analysis(path: Path, dims: Mapping[str, int]) -> list[str | bytes]:
    """JSON, and then notes. Each of its dataflows recomputes one more tensor than the last."""
    original = _load(path)
    marks = storage.fingerprint(storage.files_of(original, path))
    opset = opsets_of(original)[""]
    analysis = analyse(_with_loops(original), path, dims)
    shape = ", ".join(f"{name}={size}" for name, size in dims.items())
    flows = [describe(analysis)[0]]
    while len(flows) <= _MAX_RECOMPUTED and recompute_one(analysis):
        flows.append(describe(analysis)[0])
    found: dict[str, object] = {"flows": flows, "shape": printable(shape), "fingerprint": marks}
    found["raises_opset"] = opset < _OPSET
    return [json.dumps(found), *map(printable, _notes(analysis, dims))]


def answer_files(
    path: Path, dims: Mapping[str, int], request: Mapping[str, str]
) -> list[str | bytes]:
    """A list of files as JSON, and then the fields that it names by their numbers.

    Each file has a `path`, its size in `bytes`, and `pieces`. A piece is its offset and a field
    with its content, or its offset and the path, offset and length of a range of another file.
    """
    model, output = _load(path), Path(request["output"])
    sources = storage.files_of(model, path)
    if storage.fingerprint(sources) != request["fingerprint"]:
        raise ModelError("it has changed since it was planned", "io")
    if loops := json.loads(request["loops"]):
        analysis = analyse(model := _with_loops(model), path, dims)
        for _ in range(int(request["recomputed"])):
            recompute_one(analysis)
        names = describe(analysis)[1]
        regions = [Region.read(loop, analysis, names) for loop in loops]
        assemble(analysis, regions, _RECORD + json.dumps({"dims": dims}))

    files: dict[Path, list[storage.Piece]]
    if not loops and len(sources) == 1:
        files = {output: [storage.Range(path, 0, path.stat().st_size)]}
    elif "single-file" in request:
        files = {output: storage.encode(model, path, lambda _: True)}
    else:
        beside = output.with_name(output.name + ".data")
        inside = _folded_by_old_engines(model)
        kept = beside.resolve() if beside.resolve() in sources else None
        weights = storage.move_weights(model, path, beside.name, inside, kept)
        files = {output: storage.encode(model, path, inside.__contains__)} | (
            {beside: weights} if weights else {}
        )
    replaces_input = output.exists() and output.samefile(path)
    for file in files:
        if not replaces_input and file.exists() and any(map(file.samefile, sources)):
            raise ModelError(f"its weights in {file} would be lost; name another output")
    return _as_fields(files, request["output"])


def _load(path: Path) -> onnx.ModelProto:
    model = load(path, storage.read_without_weights)
    # One that is not UTF-8 comes as bytes.
    if any(str(node.doc_string).startswith(_RECORD) for node in model.graph.node):
        raise ModelError("it is rewritten already; name the model that it was made from")
    _check_movable(model.graph)
    return model


def _check_movable(graph: onnx.GraphProto) -> None:
    """ONNX Runtime overlooks these faults in the top graph, and refuses them in a loop."""
    for tensor in storage.tensors_of(graph):
        storage.check_data(tensor)
    for node in (node for node in graph.node if node.output):
        maker = f"the {node.op_type} that writes '{node.output[0]}'"
        if node.op_type == "Constant" and node.input and not domain_of(node.domain):
            raise ModelError(f"{maker} has an input")
        for attribute in node.attribute:
            if attribute.ref_attr_name:
                raise ModelError(
                    f"{maker}: its attribute '{attribute.name}' refers to another, outside a "
                    "function"
                )
            if node.op_type == "Constant":
                fields = {field.name for field, _ in attribute.ListFields()}
                if len(fields - {"name", "type", "doc_string", "ref_attr_name"}) > 1:
                    raise ModelError(f"{maker} has more than one value")


def _folded_by_old_engines(model: onnx.ModelProto) -> set[str]:
    """Before 1.12, ONNX Runtime loses a scale or bias that it folds into external weights."""
    if opsets_of(model)[""] > _LAST_OPSET_OF_OLD_ENGINES:
        return set()
    nodes = [node for node in all_nodes(model.graph.node) if node.output]
    copies = (node for node in nodes if node.op_type == "Identity" and node.input)
    sources = {node.output[0]: node.input[0] for node in copies}
    constants = {tensor.name for tensor in storage.tensors_of(model.graph)}
    constants |= {
        node.output[0] for node in nodes if node.op_type in ("Constant", "Identity", "Unsqueeze")
    }
    folding = {
        name
        for node in nodes
        if node.op_type in ("Add", "BatchNormalization", "Mul")
        and not constants.isdisjoint(node.input)
        for name in node.input
    }
    convolutions = (node for node in nodes if node.op_type == "Conv" and node.output[0] in folding)
    return {sources.get(name, name) for node in convolutions for name in node.input[1:]}


def _with_loops(model: onnx.ModelProto) -> onnx.ModelProto:
    """Raises its versions, if they are too low for the loops."""
    graph = model.graph
    if model.ir_version < 4:  # Every initializer had to be an input, and was a constant.
        stored = {tensor.name for tensor in graph.initializer}
        fed = [value for value in graph.input if value.name not in stored]
        graph.ClearField("input")
        graph.input.extend(fed)
    model.ir_version = max(model.ir_version, _IR_VERSION)
    version = opsets_of(model)[""]
    if version >= _OPSET:
        return model
    try:
        converted = version_converter.convert_version(model, _OPSET).graph
    except Exception as error:  # It raises several kinds.
        raise ModelError(
            f"loops need opset {_OPSET}, and ONNX cannot raise it from {version}; export it again",
            "unsupported",
            details=[str(error)],
        ) from error
    known = {tensor.name for tensor in graph.initializer}
    graph.initializer.extend(each for each in converted.initializer if each.name not in known)
    graph.ClearField("node")
    graph.node.extend(converted.node)
    for opset in model.opset_import:
        opset.version = opset.version if domain_of(opset.domain) else _OPSET
    return model


def _notes(analysis: Analysis, dims: Mapping[str, int]) -> list[str]:
    notes = []
    if analysis.guessed and not any(name in dims for name in analysis.guessed):
        notes.append(
            f"sizes that only a run decides, such as {analysis.guessed[0]!r}, are taken to be "
            f"{analysis.guess:,}; give that dimension to change it"
        )
    written = (name for node in analysis.nodes for name in node.step.node.output if name)
    if unsized := [name for name in written if analysis.shape(name) is None]:
        notes.append(f"the sizes leave out {len(unsized):,} values, starting with {unsized[0]!r}")
    return notes


def _as_fields(files: Mapping[Path, list[storage.Piece]], output: str) -> list[str | bytes]:
    fields: dict[bytes, int] = {}

    def field(content: bytes) -> int:
        return fields.setdefault(content, len(fields) + 1)

    listed = []
    for (_, pieces), suffix in zip(files.items(), ("", ".data"), strict=False):
        places, offset = [], 0
        for piece in pieces:
            if isinstance(piece, storage.Range):
                places.append([offset, field(os.fsencode(piece.path)), piece.offset, piece.length])
            else:
                places.append([offset, field(piece)])
            offset += storage.size_of([piece])
        path = field(os.fsencode(output + suffix))
        listed.append({"path": path, "bytes": offset, "pieces": places})
    return [json.dumps(listed), *fields]
