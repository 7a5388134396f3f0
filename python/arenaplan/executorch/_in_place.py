"""Results that take the bytes of an argument, and arguments of `cat` that lie inside its result.

What a kernel allows comes from the table that `check` uses. This file decides what ends there.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .. import _native
from ._calls import arguments_of, is_higher_order, schema_of
from ._specs import Module, Node, Spec, arena_of, exporter, nodes_of, owner_of, specs_of

# The first and the last time at which each owner is live.
Lifetimes: TypeAlias = dict[Spec, tuple[int, int]]


@dataclass(frozen=True)
class Overlap:
    """If `argument` ends at `node`, it may start `shift` bytes into `result`."""

    node: Node
    argument: Spec
    result: Spec
    shift: int


def allowed_overlaps(module: Module, signature: Any) -> list[Overlap]:
    """In the order of the nodes."""
    operators = set(_native.executorch_in_place_operators())
    calls = [node for node in nodes_of(module) if _name(node) in operators]
    fixed = _fixed_specs(module, signature) if calls else set()
    return [
        overlap
        for node in calls
        for overlap in _ask_table(node)
        if overlap.argument not in fixed and overlap.result not in fixed
        if arena_of(overlap.argument) == arena_of(overlap.result)
        if overlap.shift % overlap.result.alignment == 0
    ]


def _name(node: Node) -> str:
    schema = schema_of(node)
    return f"{schema.name}.{schema.overload_name}" if schema else ""


def _fixed_specs(module: Module, signature: Any) -> set[Spec]:
    """Those whose bytes may go by another name at run time, so that no lifetime tells all."""
    nodes = list(nodes_of(module))
    names = [node.target for node in nodes if node.op == "placeholder"]
    is_method = signature is not None and names == [each.arg.name for each in signature.input_specs]
    fixed: set[Spec] = set()
    for node in nodes:
        if is_higher_order(node):
            fixed.update(spec for each in [node, *node.all_input_nodes] for spec in specs_of(each))
        elif node.op in ("placeholder", "output") and not is_method:
            fixed.update(specs_of(node))
        for spec in specs_of(node):
            if (owner := owner_of(spec)[0]) is not spec:
                fixed.update([spec, owner])
    return fixed


def _ask_table(node: Node) -> list[Overlap]:
    tensors, ints = [], []
    for parameter, given in arguments_of(node):
        if "Tensor" in str(parameter.type) and not parameter.is_out:
            tensors.append(given)
        elif type(given) is int:
            ints.append(given)
    results = specs_of(node)
    shapes = [getattr(each, "meta", {}).get("spec") for each in tensors]
    if not results or not all(map(_is_bounded_tensor, [results[0], *shapes])):
        return []

    result, bases = results[0], [specs_of(each)[0] for each in tensors]
    operands = [_operand(spec, id(base)) for spec, base in zip(shapes, bases, strict=True)]
    ints = [each for each in ints if -(2**63) <= each < 2**63]
    places = _native.executorch_in_place(_name(node), operands, _operand(result, 0), ints)
    return [
        Overlap(node, bases[index], result, elements * result.dtype.itemsize)
        for index, elements in places
    ]


def _is_bounded_tensor(spec: Any) -> bool:
    return (
        isinstance(spec, exporter("tensor").TensorSpec)
        and not spec.is_dynamic_unbound_tensor
        and all(type(size) is int and size < 2**31 for size in spec.shape)
    )


def _operand(spec: Spec, storage: int) -> tuple[int, list[int], list[int], bool, int]:
    code = int(exporter("tensor").scalar_type_enum(spec.dtype))
    return code, list(spec.shape), list(spec.dim_order), not spec.is_static_shape_tensor, storage


def live_bytes(lifetimes: Lifetimes) -> Any:
    """An array, by time."""
    import numpy as np

    live = np.zeros(max((last for _, last in lifetimes.values()), default=0) + 1, np.int64)
    for spec, (first, last) in lifetimes.items():
        live[first : last + 1] += spec.allocated_memory
    return live


def ending_overlaps(
    overlaps: Iterable[Overlap], lifetimes: Lifetimes, times: Mapping[Node, int]
) -> list[Overlap]:
    """Those between these owners whose argument is dead after the call."""
    return [
        each
        for each in overlaps
        if each.argument in lifetimes and each.result in lifetimes
        if lifetimes[each.argument][1] == times[each.node]
    ]


def join_overlaps(
    ending: list[Overlap], lifetimes: Lifetimes
) -> tuple[dict[Spec, Overlap], Lifetimes]:
    """A greedy choice of overlaps, by argument, and the lifetimes of the owners that remain.

    An argument is laid on its result, which is then live from when the argument was. Each tensor
    ends at one node only, so these links form trees.
    """
    chosen: dict[Spec, Overlap] = {}
    merged = dict(lifetimes)

    def root(spec: Spec) -> Spec:
        while spec in chosen:
            spec = chosen[spec].result
        return spec

    def take(overlap: Overlap) -> None:
        first, _ = merged.pop(overlap.argument)
        owner = root(overlap.result)
        merged[owner] = min(first, merged[owner][0]), merged[owner][1]
        chosen[overlap.argument] = overlap

    # Taking the place of an argument of the same size never adds to the live bytes.
    parts: dict[Node, dict[Spec, Overlap]] = {}
    done: set[Node] = set()
    for overlap in ending:
        if overlap.argument.nbytes() != overlap.result.nbytes():
            parts.setdefault(overlap.node, {})[overlap.argument] = overlap
        elif overlap.node not in done:
            done.add(overlap.node)
            take(overlap)

    # The whole of a concatenation is reserved from when its first part is written, which may cost
    # more than it saves. So the oldest parts are left out until it lowers the peak of that span.
    live = live_bytes(merged)
    for by_argument in parts.values():
        inside = sorted(by_argument.values(), key=lambda each: -merged[each.argument][0])
        owner, end = root(inside[0].result), lifetimes[inside[0].argument][1] + 1
        begin = min(merged[inside[-1].argument][0], merged[owner][0])
        trial, reserved_from = live[begin:end].copy(), merged[owner][0]
        best, count = trial.copy(), 0
        for taken, overlap in enumerate(inside, 1):
            first = merged[overlap.argument][0]
            trial[first - begin :] -= overlap.argument.allocated_memory
            trial[first - begin : reserved_from - begin] += owner.allocated_memory
            reserved_from = min(first, reserved_from)
            if trial.max() < best.max():
                best, count = trial.copy(), taken
        live[begin:end] = best
        for overlap in inside[:count]:
            take(overlap)
    return chosen, merged
