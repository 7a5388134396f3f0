"""A model at the planned shape: its sizes, and the splits that the rules give each node."""

import contextlib
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .axis_rules import rule_for
from .dimensions import Dimensions
from .facts import INTEGRAL, Array, Call, Fact, bits_of
from .loading import opsets_of
from .operators import ELEMENTWISE
from .ordering import Step, domain_of, sorted_steps, subgraphs
from .quantity import high, low
from .sized import ModelError, blame, printable
from .sizing import Sizer, is_deterministic
from .splitting import Layout, NoRuleError, Operands, Shape
from .symbols import planned

_VIEWS = ("Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
_KEEP_LAYOUT = ("Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "MaxPool", "Relu")
_MAX_SIZES_IN_A_LIST = 8
_MAX_COUNT = 2**56


@dataclass
class Node:
    step: Step
    layout: Layout | None = None
    is_predictable: bool = True  # Its inputs' shapes and small values decide its outputs' shapes.
    obstacle: str = ""
    scratch: int = 0
    is_in_place: bool = False


@dataclass
class Analysis:
    """Attributes:
    nodes: Those that run each time, in order.
    constant_steps: The others, by each of their outputs.
    facts: Each is exact, or of unknown rank.
    guessed: The axes, as `tensor:axis`, whose size only a run decides.
    """

    model: onnx.ModelProto
    opsets: dict[str, int]
    facts: ChainMap[str, Fact]
    guess: int
    nodes: list[Node] = field(default_factory=list)
    constant_steps: dict[str, Step] = field(default_factory=dict)
    guessed: list[str] = field(default_factory=list)

    def call(self, node: onnx.NodeProto) -> Call:
        return Call(node, [self.facts[name] if name else None for name in node.input], self.opsets)

    def shape(self, name: str) -> Shape | None:
        fact = self.facts[name]
        if fact.shape is None or fact.length is not None:
            return None
        return tuple(int(high(dim)) for dim in fact.shape)

    def integers(self, name: str) -> Array | None:
        fact = self.facts[name]
        if fact.known is None or fact.dtype not in INTEGRAL:
            return None
        return fact.known.astype(np.int64).astype(object)

    def bytes(self, name: str) -> int:
        fact = self.facts[name]
        return 0 if fact.shape is None or not fact.exact else min(fact.bytes, _MAX_COUNT >> 16)


def analyse(model: onnx.ModelProto, path: Path, dims: Mapping[str, int]) -> Analysis:
    graph, opsets = model.graph, opsets_of(model)
    dimensions = Dimensions(dims)
    sizer = Sizer(path, opsets, dimensions)
    facts = ChainMap(sizer.initializers(graph))
    inputs = dimensions.bind_inputs([x for x in graph.input if x.name not in facts])
    # A run may override these.
    inputs |= {
        x.name: replace(facts[x.name], constant=False) for x in graph.input if x.name in facts
    }

    written = {name for node in graph.node for name in node.output}
    bounds = [size for name, size in dims.items() if name.rpartition(":")[0] in written]
    dimensions.check_names(but=[name for name in dims if name.rpartition(":")[0] in written])
    sizes = [int(high(dim)) for fact in inputs.values() for dim in fact.shape or ()]
    # Speech and text mostly grow on their way through a model.
    analysis = Analysis(model, opsets, facts, max(bounds, default=2 * max([32, *sizes])))
    facts.update({name: _with_guessed_value(fact, analysis.guess) for name, fact in inputs.items()})

    declared = {value.name: value for value in (*graph.value_info, *graph.output)}
    for step in sorted_steps(graph, facts):
        step.node.domain = domain_of(step.node.domain)
        with blame(step):
            node = _size(analysis, sizer, step, declared)
        if all(facts[name].constant for name in step.node.output if name):
            analysis.constant_steps |= dict.fromkeys(filter(None, step.node.output), step)
        else:
            analysis.nodes.append(node)
    for value in graph.output:
        if value.name not in facts:
            raise ModelError(f"nothing defines the output '{value.name}'")
    _drop_unused(analysis)
    _measure_early(analysis)
    _find_layouts(analysis)
    _find_in_place(analysis)
    return analysis


def _with_guessed_value(fact: Fact, guess: int) -> Fact:
    """A short list of integers may be sizes."""
    is_list = fact.exact and fact.length is None and fact.most <= _MAX_SIZES_IN_A_LIST
    if (
        fact.known is not None
        or fact.constant
        or fact.dtype != onnx.TensorProto.INT64
        or not is_list
    ):
        return fact if fact.known is not None else replace(fact, value=None)
    return replace(fact, value=np.full([int(high(dim)) for dim in fact.shape or ()], guess))


def _size(
    analysis: Analysis, sizer: Sizer, step: Step, declared: Mapping[str, onnx.ValueInfoProto]
) -> Node:
    """What cannot be sized has no rank, and ends a region as an unknown operator does."""
    facts, node = analysis.facts, Node(step)
    found: list[Fact | None] = []
    call = analysis.call(step.node)
    with contextlib.suppress(ModelError), blame(step):
        outputs, node.scratch = sizer.outputs(step, call, facts)
        found = list(outputs)
    constant = is_deterministic(step.node) and all(facts[name].constant for name in step.reads)
    node.is_predictable = is_deterministic(step.node) and not any(subgraphs(step.node))
    for index, name in enumerate(step.node.output):
        fact = found[index] if index < len(found) else None
        if name and (fact is None or not fact.exact):
            node.is_predictable = False
            if fact is None:
                with contextlib.suppress(ModelError):
                    fact = sizer.declared(call, name, declared)
            fact = _guess_shape(analysis, name, fact or Fact(0, None))
        if name and fact is not None:
            facts[name] = _with_guessed_value(replace(fact, constant=constant), analysis.guess)
    return node


def _guess_shape(analysis: Analysis, name: str, fact: Fact) -> Fact:
    if fact.shape is None or fact.length is not None:
        return Fact(fact.dtype, None)
    analysis.guessed += [f"{name}:{i}" for i, dim in enumerate(fact.shape) if high(dim) > 2**31]
    sizes = (
        high(dim) if high(dim) <= 2**31 else max(low(dim), analysis.guess) for dim in fact.shape
    )
    return Fact(fact.dtype, tuple(max(0, int(size)) for size in sizes))


def _drop_unused(analysis: Analysis) -> None:
    """A node that leads to no output would keep what it reads from being tiled."""
    needed = {value.name for value in analysis.model.graph.output}
    used = []
    for node in reversed(analysis.nodes):
        if not needed.isdisjoint(node.step.node.output):
            needed.update(node.step.reads)
            used.append(node)
    analysis.nodes = used[::-1]


def _measure_early(analysis: Analysis) -> None:
    """Puts each Shape node right after its tensor, which then need not outlast a loop for it."""
    places = {name: at for at, node in enumerate(analysis.nodes) for name in node.step.node.output}

    def key(entry: tuple[int, Node]) -> tuple[int, int]:
        at, node = entry
        is_moved = is_shape(node.step.node) and node.step.node.input[0] in places
        source = analysis.nodes[places[node.step.node.input[0]]] if is_moved else node
        if not is_moved or is_shape(source.step.node):
            return at, 0
        return places[node.step.node.input[0]], 1

    analysis.nodes = [node for _, node in sorted(enumerate(analysis.nodes), key=key)]


def is_shape(node: onnx.NodeProto) -> bool:
    return bool(node.op_type == "Shape" and not node.domain)


def _find_layouts(analysis: Analysis) -> None:
    dequantised: set[str] = set()
    for node in analysis.nodes:
        proto = node.step.node
        call = analysis.call(proto)
        outputs = [analysis.shape(name) if name else None for name in proto.output]
        if proto.op_type == "DequantizeLinear":
            dequantised.update(proto.output)
        rule = rule_for(call)
        # An engine fuses these into integer kernels, which round otherwise.
        if rule and dequantised.isdisjoint(proto.input) and None not in outputs:
            shapes = [analysis.shape(name) if name else None for name in proto.input]
            values = [analysis.integers(name) if name else None for name in proto.input]
            with contextlib.suppress(NoRuleError, ModelError), blame(node.step):
                layout = rule(Operands(call, shapes, values, {}))
                # ONNX's own inference must agree.
                node.layout = layout if layout.shapes == outputs else None
        if node.layout is None and not is_shape(proto) and not _computes_sizes(analysis, node):
            node.obstacle = f"{node.step} {_why_whole(proto.op_type, rule is not None)}"


def _find_in_place(analysis: Analysis) -> None:
    """ONNX Runtime gives a function of two large tensors new bytes, unless it fuses it."""
    fusing: set[str] = set()
    blocked: set[str] = set()
    for node in analysis.nodes:
        proto = node.step.node
        if node.layout is None:
            continue
        size = analysis.bytes(proto.output[0])
        large = [name for name in node.step.reads if analysis.bytes(name) == size]
        node.is_in_place = proto.op_type in _VIEWS or (
            proto.op_type in ELEMENTWISE and (len(large) < 2 or not fusing.isdisjoint(large))
        )
        is_in_chain = node.is_in_place and proto.op_type in ("Add", "BatchNormalization", "Erf")
        if (
            is_in_chain
            or proto.op_type == "Sigmoid"
            or (proto.op_type == "Conv" and len(node.layout.shapes[0]) == 4)
        ):
            fusing.update(proto.output)
        # It keeps images in a layout of its own, into which a convolution first copies any other.
        if proto.op_type == "Conv" and proto.output[0] in fusing:
            copy = 0 if proto.input[0] in blocked else analysis.bytes(proto.input[0])
            node.scratch += max(0, copy - size)
            blocked.update(proto.output)
        elif proto.op_type in _KEEP_LAYOUT and blocked.issuperset(large or proto.input):
            blocked.update(proto.output)


def _computes_sizes(analysis: Analysis, node: Node) -> bool:
    return all(analysis.facts[name].value is not None for name in node.step.node.output if name)


def _why_whole(op_type: str, has_rule: bool) -> str:
    if op_type == "DynamicQuantizeLinear":
        return "takes one scale for its whole input, so tiles would change the results"
    if "quantizelinear" in op_type.lower():
        return "belongs to a quantised layer, whose rounding a cut would change"
    return "cannot be split as it is used here" if has_rule else "has no rule for splitting it"


def describe(analysis: Analysis) -> tuple[dict[str, Any], list[str]]:
    """The dataflow as src/engines/onnx/exchange.cpp reads it, and the names of its values."""
    graph, facts = analysis.model.graph, analysis.facts
    written = {name for node in analysis.nodes for name in node.step.node.output}
    read = [name for node in analysis.nodes for name in (*node.step.reads, *node.step.node.output)]
    ids = {name: index for index, name in enumerate(dict.fromkeys(filter(None, read)))}
    outputs = {value.name for value in graph.output}

    def role(name: str) -> str:
        if name not in written:
            return "constant" if facts[name].constant else "input"
        return "output" if name in outputs else "temporary"

    values = [
        {
            "name": printable(name),
            "bytes": analysis.bytes(name),
            "shape": [min(planned(dim), 2**40) for dim in analysis.shape(name) or ()],
            "role": role(name),
        }
        for name in ids
    ]
    operators = [_describe_node(analysis, node, ids) for node in analysis.nodes]
    weights = sum(analysis.bytes(name) for name in ids if role(name) == "constant")
    return {"values": values, "operators": operators, "weight_bytes": weights}, list(ids)


def _describe_node(analysis: Analysis, node: Node, ids: Mapping[str, int]) -> dict[str, Any]:
    proto, layout = node.step.node, node.layout or Layout([])
    places = [place for place, name in enumerate(proto.input) if name]
    outputs = [name for name in proto.output if name]
    splits = [
        {
            "axis": axis,
            "reads": [
                [split.reads[place].axis, *split.reads[place].window]
                if place in split.reads
                else []
                for place in places
            ],
        }
        for axis, split in sorted(layout.splits.items())
        if all(planned(shape[axis]) > 1 for shape in layout.shapes)
        and not _computes_sizes(analysis, node)
    ]
    is_free = proto.op_type in _VIEWS or is_shape(proto)
    written = sum(map(analysis.bytes, outputs))
    scratch = layout.scratch and layout.scratch * bits_of(analysis.facts[outputs[0]].dtype) // 8
    return {
        "name": printable(node.step.name),
        "inputs": [ids[name] for name in node.step.reads],
        "outputs": [ids[name] for name in outputs],
        "macs": min(layout.macs, _MAX_COUNT >> 8),
        "moved": 0 if is_free else written + sum(map(analysis.bytes, node.step.reads)),
        "scratch": min(node.scratch + scratch, _MAX_COUNT >> 16),
        "is_in_place": node.is_in_place,
        "reads_only_shape": is_shape(proto),
        "may_repeat": node.is_predictable,
        "splits": splits,
        "obstacle": printable(node.obstacle),
    }
