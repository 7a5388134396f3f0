"""Computes at export what a method would compute from constants on every run.

The exporter's own folding cannot be told what to leave. It would store a quantised weight as
floats, or freeze a buffer that another method writes.
"""

import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ._calls import is_getitem, is_higher_order, is_pytorch_operator, is_random, torch, written_by
from ._specs import Module, Node, nodes_of
from ._state import methods_being_exported, mutated_nodes, state_names, tensors_of

# The key, in a folded constant's `meta`, of the external file that its weights were meant for.
EXTERNAL_TAG = "arenaplan_external_tag"
# The exporter keeps a constant with this in its name out of the external files.
_LITERAL = "_lifted_tensor"
# Small tables are folded even in a method that has no weights.
_FREE_BYTES = 4096


@dataclass(frozen=True)
class Folding:
    max_growth: float  # The fraction by which the bytes of a method's constants may grow.
    shares_buffers: bool  # Another method may write a buffer that this one only reads.
    tag: Callable[[Node], str | None] | None  # The user's choice of a file for each constant.


def fold_constants(program: Any, module: Module, folding: Folding) -> None:
    """Changes `module`, which is the program's graph by now, and the program's signature."""
    signature = program.graph_signature
    kinds = {each.kind.name for each in signature.output_specs}
    if "GRADIENT_TO_PARAMETER" in kinds:  # Training changes the weights.
        return
    mutated = mutated_nodes(module)
    stored = _stored_constants(program, module, folding, mutated)
    weights = _weights_behind(module, stored, mutated, folding)
    allowance = _FREE_BYTES + folding.max_growth * sum(map(_bytes, stored))
    placeholders = [node for node in nodes_of(module) if node.op == "placeholder"]
    inputs = dict(zip(placeholders, signature.input_specs, strict=True))
    sources = {node: _identity(node, inputs[node].target, stored[node]) for node in stored}
    names = _names([node for node in weights if node not in stored], weights, sources)
    chosen = _within(allowance, names)
    folded = [node for node in weights if node in chosen]
    if not folded:
        return

    kept = _results(folded)
    values = _evaluate(folded, stored, set(kept))
    first_input = next(
        (node for node, spec in inputs.items() if spec.kind.name == "USER_INPUT"),
        placeholders[-1].next if placeholders else next(nodes_of(module)),
    )
    made: dict[str, Node] = {}
    for node in kept:
        if (name := names[node]) not in made:
            with module.graph.inserting_before(first_input):
                constant = made[name] = module.graph.placeholder(name)
            constant.target = constant.name
            constant.meta["val"] = node.meta["val"]
            if folding.tag and weights[node]:
                constant.meta[EXTERNAL_TAG] = folding.tag(weights[node][0])
            program.constants[name] = values[node]
            inputs[constant] = _input_spec(constant.name, name)
        node.replace_all_uses_with(made[name])

    read = {each for node in folded for each in node.all_input_nodes if each in stored}
    for node in reversed(folded):
        module.graph.erase_node(node)
    for node in (node for node in read if not node.users):
        module.graph.erase_node(node)
    # The exporter holds a second signature with this same list.
    signature.input_specs[:] = [inputs[node] for node in nodes_of(module) if node in inputs]
    module.recompile()


def _input_spec(name: str, target: str) -> Any:
    types = torch().export.graph_signature
    return types.InputSpec(types.InputKind.CONSTANT_TENSOR, types.TensorArgument(name), target)


def _stored_constants(
    program: Any, module: Module, folding: Folding, mutated: set[Node]
) -> dict[Node, Any]:
    signature = program.graph_signature
    methods = methods_being_exported()
    state = state_names(program, methods or [])
    may_be_written = folding.shares_buffers or methods is None
    kinds = {"PARAMETER", "CONSTANT_TENSOR", *([] if may_be_written else ["BUFFER"])}
    tensors = tensors_of(program)
    placeholders = (node for node in nodes_of(module) if node.op == "placeholder")
    return {
        node: tensors[spec.target]
        for node, spec in zip(placeholders, signature.input_specs, strict=True)
        if spec.kind.name in kinds and spec.target in tensors and spec.target not in state
        if node not in mutated and _is_plain(node.meta.get("val"))
        if tensors[spec.target].device.type == "cpu"
    }


def _weights_behind(
    module: Module, stored: Iterable[Node], mutated: set[Node], folding: Folding
) -> dict[Node, list[Node]]:
    """The constants and the nodes that may be folded, in order, with the weights in each."""
    weights = {node: [] if _LITERAL in node.name else [node] for node in stored}
    for node in nodes_of(module):
        arguments = node.all_input_nodes
        if node in mutated or any(each not in weights for each in arguments):
            continue
        behind = list(dict.fromkeys(weight for each in arguments for weight in weights[each]))
        mixes_files = folding.tag is not None and len(set(map(folding.tag, behind))) > 1
        if _may_fold(node) and not mixes_files and not _widens(node, weights):
            weights[node] = behind
    return weights


def _may_fold(node: Node) -> bool:
    # An output needs bytes in the arena anyway, and control flow may write what it is handed.
    if any(user.op == "output" or is_higher_order(user) for user in node.users):
        return False
    if not is_getitem(node):
        if not is_pytorch_operator(node) or is_random(node) or written_by(node):
            return False
        # The exporter's folding leaves `full` too, so its results and ours are the same.
        name = node.target._schema.name.partition("::")[2].lstrip("_")
        if name == "full" or name.startswith("empty"):
            return False
    return bool(node.users) and all(map(_is_plain, _values(node)))


def _widens(node: Node, weights: dict[Node, list[Node]]) -> bool:
    """Whether it turns a weight into a wider type, as a hand-written dequantisation does."""
    width = max(value.dtype.itemsize for value in _values(node))
    widths = [
        value.dtype.itemsize
        for each in node.all_input_nodes
        for value in _values(each)
        if weights[each] and value.numel() >= max(result.numel() for result in _values(node))
    ]
    return not is_getitem(node) and bool(widths) and min(widths) < width


def _values(node: Node) -> list[Any]:
    value = node.meta.get("val")
    return list(value) if isinstance(value, list | tuple) and value else [value]


def _is_plain(value: Any) -> bool:
    """A static tensor in a layout that the file stores as it is."""
    return (
        isinstance(value, torch().Tensor)
        and value.layout == torch().strided
        and all(type(size) is int for size in value.shape)
        and (value.is_contiguous() or value.is_contiguous(memory_format=torch().channels_last))
    )


def _bytes(node: Node) -> int:
    return sum(math.prod(value.shape) * value.dtype.itemsize for value in _values(node))


def _results(folded: list[Node]) -> list[Node]:
    """Those that the remaining graph reads."""
    inside = set(folded)
    return [node for node in folded if not inside.issuperset(node.users)]


def _growth(folded: list[Node], names: dict[Node, str]) -> int:
    """Results of one name are stored once."""
    inside = set(folded)
    read = {each for node in folded for each in node.all_input_nodes} - inside
    dropped = (node for node in read if inside.issuperset(node.users))
    results = {names[node]: _bytes(node) for node in _results(folded)}
    return sum(results.values()) - sum(map(_bytes, dropped))


def _without(folded: list[Node], left: set[Node]) -> list[Node]:
    """Leaves those to run time, with what follows from them. Several results go together."""
    while True:
        for node in folded:
            if not left.isdisjoint(node.all_input_nodes):
                left.add(node)
        folded = [node for node in folded if node not in left]
        left = {node for node in _results(folded) if isinstance(node.meta["val"], list | tuple)}
        if not left:
            return folded


def _within(allowance: float, names: dict[Node, str]) -> set[Node]:
    """Takes the expressions that add the fewest bytes first, and of the others what still fits."""
    chosen: set[Node] = set()
    growth = partial(_growth, names=names)
    for group in sorted(_connected(_without(list(names), set())), key=growth):
        while group and growth(group) > max(allowance, 0):
            group = _without(group, {max(reversed(_results(group)), key=_bytes)})
        # What one expression saves is not for another to spend.
        allowance -= max(growth(group), 0)
        chosen.update(group)
    return chosen


def _connected(nodes: list[Node]) -> list[list[Node]]:
    """The groups that share no node and no constant, each in order."""
    links: dict[Node, Node] = {}

    def root(node: Node) -> Node:
        while (above := links.setdefault(node, node)) is not node:
            links[node] = links[above]
            node = above
        return node

    for node in nodes:
        for each in node.all_input_nodes:
            links[root(each)] = root(node)
    groups: dict[Node, list[Node]] = {}
    for node in nodes:
        groups.setdefault(root(node), []).append(node)
    return list(groups.values())


def _identity(node: Node, name: str, tensor: Any) -> str:
    """Each method numbers its literals from 0, so only their values tell them apart."""
    return f"{tensor.dtype}{tensor.tolist()}" if _LITERAL in node.name else name


def _names(
    folded: list[Node], weights: dict[Node, list[Node]], sources: dict[Node, str]
) -> dict[Node, str]:
    """A name depends on the expression alone, since all methods share the external files."""
    digests = dict(sources)
    for node in folded:
        given = torch().fx.map_arg((node.args, node.kwargs), digests.__getitem__)
        schema = getattr(node.target, "_schema", "getitem")
        digests[node] = hashlib.sha256(f"{schema}{given}".encode()).hexdigest()[:16]
    return {
        node: f"{weights[node][0].target if weights[node] else _LITERAL}_folded_{digests[node]}"
        for node in folded
    }


def _evaluate(folded: list[Node], stored: dict[Node, Any], kept: set[Node]) -> dict[Node, Any]:
    values = {node: tensor.detach() for node, tensor in stored.items()}
    results = {}
    last_reader = {each: node for node in folded for each in node.all_input_nodes}
    with torch().no_grad():
        for node in folded:
            args, kwargs = torch().fx.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)
            if node in kept:
                like = node.meta["val"]
                # The graph's readers expect the layout that it records.
                laid_out = torch().empty_strided(like.shape, like.stride(), dtype=like.dtype)
                results[node] = laid_out.copy_(values[node])
            for each in node.all_input_nodes:
                if last_reader[each] is node:
                    del values[each]
            if node not in last_reader:
                del values[node]
    return results
