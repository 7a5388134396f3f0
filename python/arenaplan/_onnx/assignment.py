"""On which device and stream each node runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .operators import yields_on_host
from .sized import ModelError, SizedModel, SizedNode, SizedTensor

HOST = "cpu"

_RULE = re.compile(
    r"(?P<nodes>.+)=(?P<type>[\w.-]{1,64})(?::(?P<index>\d{1,9}))?(?P<stream>@[\w.-]+)?",
    re.ASCII | re.DOTALL,
)
_MOST_SHAPE_BYTES = 512


@dataclass(frozen=True)
class Place:
    """A stream's name starts with its device's, so no two devices share one."""

    device: str = HOST
    stream: str = HOST


@dataclass(frozen=True)
class Rule:
    """Sends the nodes whose operator type or name matches `nodes` to a place."""

    nodes: str
    place: Place

    def matches(self, node: SizedNode) -> bool:
        return _matches(self.nodes, node.op_type) or _matches(self.nodes, node.name)


def parse_rule(text: str, flag: str) -> Rule:
    """Reads NODES=DEVICE[@STREAM]."""
    parts = _RULE.fullmatch(text)
    if not parts:
        raise ModelError(
            f"{flag} {text!r}: give an operator type or a node's name, a device and maybe a "
            "stream, as in Conv=cuda:0 or 'encoder/*=cuda:0@side'"
        )
    # One spelling for each device, or a tensor would be copied from cuda to cuda:0.
    device, index = parts["type"], int(parts["index"] or 0)
    if index or device in ("cuda", "opencl"):
        device += f":{index}"
    return Rule(parts["nodes"], Place(device, device + (parts["stream"] or "")))


def assign(model: SizedModel, rules: Sequence[Rule], flag: str) -> list[tuple[SizedNode, Place]]:
    """The nodes that run, in order. The rest only make constants, once, when the model loads."""
    outputs = set(model.outputs)
    nodes = [
        node
        for node in model.nodes
        if not any(node.outputs)
        or any(name in outputs or not model.tensors[name].constant for name in node.outputs if name)
    ]
    for rule in rules:
        if not any(map(rule.matches, nodes)):
            raise ModelError(
                f"{flag}: {rule.nodes!r} matches no node that runs", details=_choices(nodes)
            )

    placed = []
    shapes: set[str] = set()
    for node in nodes:
        rule = next((each for each in reversed(rules) if each.matches(node)), Rule("", Place()))
        place = rule.place
        if yields_on_host(node):
            shapes.update(node.outputs)
        elif _is_shape_arithmetic(node, model, shapes):
            if place.device != HOST and rule.nodes != node.name:
                place = Place()
            if place.device == HOST:
                shapes.update(node.outputs)
        placed.append((node, place))
    return placed


def _matches(pattern: str, text: str) -> bool:
    """Only * is special, since exporters put brackets and the like in names."""
    first, *rest = pattern.split("*")
    if not rest:
        return text == pattern
    *middle, last = rest
    if not text.startswith(first):
        return False
    text = text[len(first) :]
    for piece in middle:
        if piece not in text:
            return False
        text = text[text.index(piece) + len(piece) :]
    return text.endswith(last)


def _choices(nodes: Sequence[SizedNode]) -> list[str]:
    if not nodes:
        return []
    types = ", ".join(sorted({node.op_type for node in nodes}))
    return [f"the operator types are {types}", f"a name looks like {nodes[len(nodes) // 2].name!r}"]


def _is_shape_arithmetic(node: SizedNode, model: SizedModel, shapes: set[str]) -> bool:
    """Whether it makes a few integers of shapes and constants, which is no work for a device."""
    reads = [n for n in (*node.inputs, *node.captures) if n and not model.tensors[n].constant]
    return (
        bool(reads)
        and shapes.issuperset(reads)
        and all(_is_like_a_shape(model.tensors[name]) for name in node.outputs if name)
    )


def _is_like_a_shape(tensor: SizedTensor) -> bool:
    return (
        tensor.dtype in ("int64", "int32", "bool")
        and tensor.shape is not None
        and tensor.bytes <= _MOST_SHAPE_BYTES
    )
