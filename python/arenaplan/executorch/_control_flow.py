"""What the emitted code does with the values that cross the edge of a subgraph.

A `cond` copies nothing: its result becomes another name for what the branch returned. The exporter
plans as if it were copied, and gives all subgraphs the same bytes, so under its own algorithms the
next subgraph to run overwrites the result.
"""

from collections.abc import Iterator

from .._errors import Error
from ._specs import Module, Node, Spec, exporter, nodes_of, owner_of, specs_of, subgraph, viewed

_CONTROL_FLOW = ("cond", "map_impl", "scan", "while_loop")


def _calls(module: Module, *names: str) -> list[Node]:
    return [node for node in nodes_of(module) if getattr(node.target, "__name__", "") in names]


def _placeholders(module: Module) -> list[Node]:
    return [node for node in nodes_of(module) if node.op == "placeholder"]


def subgraph_times(module: Module) -> list[int]:
    """The nodes that run a subgraph, numbered as in a spec's lifetime."""
    calls = set(_calls(module, *_CONTROL_FLOW))
    return [time for time, node in enumerate(nodes_of(module)) if node in calls]


def branch_results(module: Module) -> dict[Spec, tuple[Node, int]]:
    """Each tensor that a `cond` of this graph yields, with that node and its place in the tuple."""
    conds = _calls(module, "cond")
    branches = [subgraph(branch) for cond in conds for branch in set(cond.args[1:3])]
    if len(set(branches)) < len(branches):
        raise Error("two conds share one branch module, whose results can lie in only one place")
    return {
        spec: (cond, index)
        for cond in conds
        for index, spec in enumerate(cond.meta["spec"])
        if hasattr(spec, "lifetime")
    }


def sources(module: Module, spec: Spec) -> Iterator[tuple[Spec, bool]]:
    """The owners whose bytes `spec` may name at run time.

    With each comes False if a branch only hands it on. Of those that come with True, a run of the
    graph writes at most one.
    """
    owner, _ = owner_of(spec)
    if (made := branch_results(module).get(owner)) is None:
        yield owner, True
        return
    cond, index = made
    for branch in map(subgraph, cond.args[1:3]):
        operands = {
            inner: operand
            for placeholder, operand in zip(_placeholders(branch), cond.args[3], strict=True)
            for inner in specs_of(placeholder)
        }
        (returned,) = specs_of(branch.graph.output_node().args[0][index])
        for source, written in sources(branch, returned):
            if source in operands:
                (outer,) = specs_of(operands[source])
                yield from ((each, False) for each, _ in sources(module, outer))
            else:
                yield source, written


def resolve_views_at_run_time(module: Module) -> None:
    """Mends the static views of values that are not where their own specs say.

    Such a view is emitted as its base's planned address, which is wrong for the result of a `cond`
    and for what a subgraph is handed. A view with no place is emitted as an instruction instead.
    """
    _unplace_views(module, set(branch_results(module)))
    for call in _calls(module, *_CONTROL_FLOW):
        for body in (subgraph(node) for node in call.all_input_nodes if node.op == "get_attr"):
            _unplace_views(body, {spec for node in _placeholders(body) for spec in specs_of(node)})


def _unplace_views(module: Module, bases: set[Spec]) -> None:
    for node in nodes_of(module):
        if node.target is exporter("memory").view and viewed(view := node.meta["spec"]) in bases:
            unplaced = exporter("tensor").TensorSpec(view.dtype, view.shape)
            unplaced.stride, unplaced.dim_order = view.stride, view.dim_order
            unplaced.shape_dynamism = view.shape_dynamism
            node.meta["spec"] = unplaced
