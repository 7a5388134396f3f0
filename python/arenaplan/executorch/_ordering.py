"""A new order for a method's nodes, just before their lifetimes are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._graph import Graph
from .._planning import plan
from ._calls import (
    is_getitem,
    is_higher_order,
    is_pytorch_operator,
    is_random,
    schema_of,
    written_by,
)
from ._in_place import Lifetimes, Overlap, allowed_overlaps, ending_overlaps
from ._packing import pack_in_place
from ._specs import Module, Node, Spec, exporter, nodes_of, owner_of, specs_of


@dataclass(frozen=True)
class _Memory:
    """The planned owners that each call touches, and those live at the method's two ends."""

    touched: dict[Node, list[Spec]]
    inputs: set[Spec]
    outputs: set[Spec]


def reorder(module: Module, signature: Any, planning: Any, in_place: bool) -> None:
    """Moves the nodes of the method's own graph, if an order that takes fewer bytes is found."""
    calls = [node for node in nodes_of(module) if _is_call(node)]
    if len(calls) < 2:
        return
    memory = _memory_of(module, calls, planning)
    overlaps = allowed_overlaps(module, signature) if in_place else []
    by_name = {node.name: node for node in calls}
    order = [by_name[name] for name in plan(_graph(memory, overlaps), reorder=True).order()]
    # The search does not know about parts of a `cat`, so its order may yet be the worse one.
    if order != calls and _packed(order, memory, overlaps) < _packed(calls, memory, overlaps):
        _rearrange(module, order)


def _is_alloc(node: Node) -> bool:
    return node.target is exporter("memory").alloc


def _is_call(node: Node) -> bool:
    """The other nodes only name a value, and go where they are needed."""
    names_only = is_getitem(node) or _is_alloc(node) or node.target is exporter("memory").view
    return node.op == "call_function" and not names_only


def _is_barrier(node: Node) -> bool:
    """Whether it may write what others read. No call then changes sides with it."""
    return (
        is_higher_order(node)
        or "_share_alloc_with_arg_idx" in node.meta
        or any(not _is_alloc(each) for each in written_by(node))
        or any(_is_alloc(each) and len(each.users) > 1 for each in node.all_input_nodes)
    )


def _may_have_effects(node: Node) -> bool:
    """Random operators, delegates and unknown kernels may keep state, so they keep their order."""
    if schema := schema_of(node):
        is_quantized = schema.name.startswith("quantized_decomposed::")
        return not (is_pytorch_operator(node) or is_quantized) or is_random(node) or not node.users
    return getattr(node.target, "__module__", "") not in ("_operator", "builtins", "math")


def _producers(node: Node) -> Iterator[Node]:
    for each in node.all_input_nodes:
        yield from [each] if _is_call(each) else _producers(each)


def _waits(calls: list[Node]) -> dict[Node, list[Node]]:
    waits: dict[Node, list[Node]] = {}
    barrier: list[Node] = []
    effect: list[Node] = []
    since_barrier: list[Node] = []
    for node in calls:
        waits[node] = [*_producers(node), *barrier]
        if _is_barrier(node):
            waits[node] += since_barrier
            barrier, since_barrier = [node], []
            continue
        since_barrier.append(node)
        if _may_have_effects(node):
            waits[node] += effect
            effect = [node]
    return waits


def _memory_of(module: Module, calls: list[Node], planning: Any) -> _Memory:
    def owners(*nodes: Node) -> list[Spec]:
        specs = (owner_of(spec)[0] for node in nodes for spec in specs_of(node))
        return [s for s in dict.fromkeys(specs) if not s.const and not s.is_dynamic_unbound_tensor]

    inputs = set(owners(*(node for node in nodes_of(module) if node.op == "placeholder")))
    outputs = set(owners(module.graph.output_node()))
    outside = set() if planning.alloc_graph_input else set(inputs)
    outside |= set() if planning.alloc_graph_output else outputs
    touched = {
        node: [spec for spec in owners(*node.all_input_nodes, node) if spec not in outside]
        for node in calls
    }
    return _Memory(touched, inputs, outputs)


def _graph(memory: _Memory, overlaps: list[Overlap]) -> Graph:
    graph = Graph()
    method = graph.method()
    in_place: dict[Node, list[Overlap]] = {}
    for overlap in overlaps:
        if overlap.argument.nbytes() == overlap.result.nbytes():
            in_place.setdefault(overlap.node, []).append(overlap)

    names: dict[Spec, str] = {}
    for node, waits in _waits(list(memory.touched)).items():
        made = []
        for spec in (spec for spec in memory.touched[node] if spec not in names):
            name = names[spec] = f"t{len(names)}"
            if spec in memory.inputs:
                ends = spec not in memory.outputs
                method.tensor(
                    name, spec.allocated_memory, alignment=1, role="input", overwritable=ends
                )
            else:
                made.append(spec)
                role: Any = "output" if spec in memory.outputs else None
                method.tensor(name, spec.allocated_memory, alignment=1, role=role)
        read = [spec for spec in memory.touched[node] if spec not in made]
        pairs = dict.fromkeys(
            (names[each.argument], names[each.result])
            for each in in_place.get(node, [])
            if each.argument in read and each.result in made
        )
        method.op(
            node.name,
            [names[spec] for spec in read],
            [names[spec] for spec in made],
            after=[each.name for each in dict.fromkeys(waits)],
            may_overwrite=[{"input": argument, "output": result} for argument, result in pairs],
        )
    return graph


def _packed(order: list[Node], memory: _Memory, overlaps: list[Overlap]) -> int:
    """The bytes that this order takes, were all its tensors in one arena."""
    times = {node: time for time, node in enumerate(order)}
    lifetimes: Lifetimes = {}
    for node, time in times.items():
        for spec in memory.touched[node]:
            first = 0 if spec in memory.inputs else lifetimes.get(spec, (time, time))[0]
            lifetimes[spec] = first, len(order) if spec in memory.outputs else time
    return pack_in_place(lifetimes, ending_overlaps(overlaps, lifetimes, times), 1).bytes


def _rearrange(module: Module, order: list[Node]) -> None:
    output = module.graph.output_node()
    placed = {node for node in nodes_of(module) if node.op == "placeholder"}

    def place(node: Node) -> None:
        if node in placed:
            return
        # A result's life starts at its `alloc`, so those come last.
        for needed in sorted(node.all_input_nodes, key=_is_alloc):
            place(needed)
        if node not in placed:
            placed.add(node)
            output.prepend(node)
            # All the results of a call are live until the last of them is named.
            for user in filter(is_getitem, list(node.users)):
                place(user)

    for node in [*order, *list(nodes_of(module))[:-1]]:
        place(node)
    module.graph.lint()
    module.recompile()
