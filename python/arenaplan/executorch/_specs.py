"""The exporter's tensor specs: where to find them, and whose bytes each one uses."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, TypeAlias

from .._errors import Error

# The exporter's TensorSpec, and torch.fx's Node and GraphModule. Neither package is a dependency.
Spec: TypeAlias = Any
Node: TypeAlias = Any
Module: TypeAlias = Any


def exporter(name: str) -> Any:
    return import_module(f"executorch.exir.{name}")


def arena_of(spec: Spec) -> int:
    return 1 if spec.mem_id is None else int(spec.mem_id)


def specs_of(node: Node) -> list[Spec]:
    return [viewed(spec) for spec in exporter("memory_planning").get_node_tensor_specs(node)]


def viewed(spec: Spec) -> Spec:
    """A view's spec has no place of its own: reading or setting one goes to its base."""
    while hasattr(spec, "_base"):
        spec = spec._base
    return spec


def owner_of(spec: Spec, homes: Mapping[Spec, Spec] | None = None) -> tuple[Spec, int]:
    """The end of the chain of in-place bases and `homes`, and how far into it `spec` starts."""
    spec, shift, seen = viewed(spec), 0, set()
    while spec not in seen:
        seen.add(spec)
        base = getattr(spec, "storage_base", None) or getattr(spec, "inplace_base", None)
        base = base or (homes or {}).get(spec)
        if base is None:
            return spec, shift
        base, step = viewed(base), getattr(spec, "storage_base_offset", 0)
        if step < 0 or step % spec.alignment or step + spec.nbytes() > base.allocated_memory:
            raise Error(f"{spec} is misaligned or does not fit at byte {step} of its base, {base}")
        spec, shift = base, shift + step
    raise Error(f"the in-place bases of {spec} form a cycle")


def nodes_of(module: Module) -> Iterator[Node]:
    yield from getattr(getattr(module, "graph", None), "nodes", ())


def subgraph(node: Node) -> Module:
    """The module that a `get_attr` node names."""
    return getattr(node.graph.owning_module, node.target)


def nested_nodes(module: Module) -> Iterator[Node]:
    """The nodes of its subgraphs, at any depth."""
    for node in nodes_of(module):
        if node.op == "get_attr":
            yield from nodes_of(subgraph(node))
            yield from nested_nodes(subgraph(node))
