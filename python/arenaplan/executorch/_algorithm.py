"""From the exporter's specs to buffers, and from their proved offsets back to the specs."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from .._errors import Error
from .._pack import Packing, pack
from ._control_flow import branch_results, resolve_views_at_run_time, sources, subgraph_times
from ._in_place import Lifetimes, Overlap, allowed_overlaps, ending_overlaps, live_bytes
from ._packing import pack_in_place
from ._specs import (
    Module,
    Spec,
    arena_of,
    exporter,
    nested_nodes,
    nodes_of,
    owner_of,
    specs_of,
    subgraph,
)

# XNNPACK's kernels read past the end of a tensor, and the exporter allows them this much.
_XNNPACK_PADDING = 64


class _Sizes(list[int]):
    """The arenas' sizes for `MemoryPlanningPass`, with the members that a suite asks for."""

    bufsizes: list[int]
    spec_dict: dict[Spec, Any]


@dataclass
class _Buffers:
    """The owners to place, each with its first and last node, and the specs laid on others."""

    lifetimes: Lifetimes = field(default_factory=dict)
    homes: dict[Spec, Spec] = field(default_factory=dict)

    def keep(self, owner: Spec, first: int, last: int) -> None:
        before = self.lifetimes.get(owner, (first, last))
        self.lifetimes[owner] = min(first, before[0]), max(last, before[1])


def plan_memory(
    alignment: int,
    specs: Iterable[Any],
    graph_module: Any,
    graph_signature: Any = None,
    extra_padding: int = 0,
    *,
    in_place: bool = False,
) -> list[int]:
    """A planning algorithm for ExecuTorch: `MemoryPlanningPass(memory_planning_algo=plan_memory)`.

    It may also be listed in a `MemoryPlanningAlgorithmSuite`. Its offsets are proved safe, and no
    arena is larger than under the stock algorithm, unless the stock plan is unsafe.

    Args:
        alignment: Of every offset and size, in bytes.
        specs: The tensors of one graph on one device. Each gets its `mem_id` and `mem_offset`.
        graph_module: That graph, whose subgraphs are already planned.
        graph_signature: The method's signature.
        extra_padding: Bytes to leave at the end of each arena.
        in_place: A result takes the bytes of an argument that ends there, where the stock kernels
            allow it. That changes the specs, so it is not for a suite.

    Returns:
        The size of each arena, by memory id.

    Raises:
        Error: A tensor has no lifetime, or cannot lie on its in-place base.
    """
    specs = list(specs)
    for spec in specs:
        spec.realign(alignment)
    # The exporter reserves the subgraphs' bytes in the call for the host, and only in that one.
    reserved = list(getattr(graph_module, "input_mem_buffer_sizes", None) or [])
    nested = [spec for node in nested_nodes(graph_module) if reserved for spec in specs_of(node)]
    nested = [spec for spec in dict.fromkeys(nested) if spec.mem_offset is not None]

    buffers = _buffers_of(specs)
    _keep_branch_results(buffers, graph_module, set(nested))
    has_moved = any(spec in buffers.homes or spec in buffers.lifetimes for spec in nested)
    if has_moved and _delegates_to_xnnpack(graph_module):
        extra_padding = max(extra_padding, _XNNPACK_PADDING)

    @cache
    def stock() -> Any:
        greedy = exporter("memory_planning").greedy
        return greedy(alignment, specs, graph_module, graph_signature, extra_padding).spec_dict

    sizes = _Sizes(reserved)
    sizes += [0] * (max([1, *map(arena_of, buffers.lifetimes)]) + 1 - len(sizes))
    offsets: dict[Spec, int] = {}
    overlaps = allowed_overlaps(graph_module, graph_signature) if in_place else []
    times = {node: time for time, node in enumerate(nodes_of(graph_module))}
    taken: list[Overlap] = []
    for arena in sorted(set(map(arena_of, buffers.lifetimes))):
        owners = {spec: life for spec, life in buffers.lifetimes.items() if arena_of(spec) == arena}
        start = -(-sizes[arena] // alignment) * alignment
        ending = ending_overlaps(overlaps, owners, times)
        packing = pack_in_place(owners, ending, alignment) if ending else None
        # Overlaps make the search harder, so it may be better to leave the tensors apart.
        if packing is None or packing.bytes > live_bytes(owners).max():
            apart = _pack_arena(owners, alignment, start, stock)
            if packing is None or apart.bytes <= packing.bytes:
                packing, ending = apart, []
        offsets.update(zip(owners, (start + packing.offsets).tolist(), strict=True))
        taken += [
            each for each in ending if offsets[each.argument] == offsets[each.result] + each.shift
        ]
        sizes[arena] = start + packing.bytes + extra_padding

    sizes.spec_dict = _place([*specs, *nested], buffers, offsets)
    for each in taken:  # The exporter's verifier accepts an overlap only in these terms.
        each.argument.storage_base, each.argument.storage_base_offset = each.result, each.shift
    resolve_views_at_run_time(graph_module)
    sizes.bufsizes = list(sizes)
    if branch_results(graph_module):
        # No other algorithm knows what the branches need. A suite takes the least sum,
        # and the exporter then drops slot 0, so this makes ours the choice.
        sizes.bufsizes[0] = -sum(sizes) - 1
    return sizes


def _buffers_of(specs: list[Spec]) -> _Buffers:
    buffers, planned = _Buffers(), set(specs)
    for spec in specs:
        if None in spec.lifetime:
            raise Error(f"{spec} has no lifetime")
        owner, _ = owner_of(spec)
        if owner in planned:
            buffers.keep(owner, *spec.lifetime)
        elif not hasattr(spec, "_base"):
            raise Error(f"{spec} lies on {owner}, which is not planned with it")
    return buffers


def _keep_branch_results(buffers: _Buffers, module: Module, nested: set[Spec]) -> None:
    """Keeps what a branch returns for as long as the result of its `cond` is read.

    If another subgraph runs meanwhile, it must leave the subgraphs' bytes. Where it can, it goes
    into those that the exporter asks for the result and never uses.
    """
    calls = subgraph_times(module)
    for result in branch_results(module):
        first, last = buffers.lifetimes.get(result, result.lifetime)
        home = result if result in buffers.lifetimes else None
        for source, written in sorted(sources(module, result), key=lambda each: -each[0].nbytes()):
            owner, _ = owner_of(source, buffers.homes)
            if owner in buffers.lifetimes:
                buffers.keep(owner, first, last)
            elif owner in nested and any(first < time <= last for time in calls):
                if written and home is not None and _fits(owner, home):
                    buffers.homes[owner] = home
                else:
                    buffers.keep(owner, first, last)
                    home = owner if written else home


def _fits(spec: Spec, home: Spec) -> bool:
    return bool(spec.nbytes() <= home.allocated_memory) and arena_of(spec) == arena_of(home)


def _delegates_to_xnnpack(module: Module) -> bool:
    """Whether a subgraph does. The exporter pads only the graph that holds the call."""
    held = (subgraph(node) for node in nested_nodes(module) if node.op == "get_attr")
    return any("xnnpack" in getattr(each, "backend_id", "").lower() for each in held)


def _pack(owners: Lifetimes, alignment: int, **pins: Any) -> Packing:
    lower = [first for first, _ in owners.values()]
    upper = [last + 1 for _, last in owners.values()]
    size = [spec.allocated_memory for spec in owners]
    return pack(lower, upper, size, alignment=alignment, **pins)


def _pack_arena(owners: Lifetimes, alignment: int, start: int, stock: Callable[[], Any]) -> Packing:
    """The smaller of our packing and the stock one, if the checker accepts that."""
    best = _pack(owners, alignment)
    if not best.optimal:
        pins = [stock()[spec].mem_offset - start if spec in stock() else -1 for spec in owners]
        with suppress(Error):
            best = min(best, _pack(owners, alignment, offset=pins), key=lambda each: each.bytes)
    return best


def _place(specs: list[Spec], buffers: _Buffers, offsets: dict[Spec, int]) -> dict[Spec, Any]:
    """Writes each spec's place into it, and returns the same in the form that a suite takes."""
    places = {}
    for spec in specs:
        owner, shift = owner_of(spec, buffers.homes)
        if owner in offsets:
            # The exporter's verifier wants one object id for all that overlaps, or none at all.
            spec.mem_id, spec.mem_obj_id = arena_of(owner), None
            spec.mem_offset = offsets[owner] + shift
            places[spec] = exporter("memory_planning").SpecAllocResult(
                spec.mem_id, spec.mem_obj_id, spec.mem_offset
            )
    return places
