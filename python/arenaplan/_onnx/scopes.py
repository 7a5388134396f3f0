"""Puts the rewritten graph together, in the scopes that keep ONNX Runtime fast and small."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import onnx
from onnx import TensorProto, helper

from .analysis import Analysis
from .arithmetic import Writer, fresh_names
from .loops import LoopWriter, Region
from .ordering import all_names, captures_of, given_names, subgraphs

# A larger constant stays at the top, unless it is a filter. In an inner graph, ONNX Runtime would
# hold it twice: as it is, and packed.
_MAX_COPIED_BYTES = 1 << 16


def assemble(analysis: Analysis, regions: Sequence[Region], record: str) -> None:
    """Changes the analysis's model. `record` is for `verify`."""
    graph = analysis.model.graph
    names = fresh_names(all_names(graph) | set(analysis.facts))
    top, inner = Writer(analysis, names), Writer(analysis, names)
    dtypes = [analysis.facts[v.name].dtype for r in regions for v in r.tiled if v.is_joined]
    empty = {dtype: top.node("SequenceEmpty", dtype=dtype) for dtype in dtypes}
    declared, bodies = _write_nodes(analysis, regions, inner, empty)

    made = {name for node in inner.nodes for name in node.output}
    outputs = list({value.name: value for value in graph.output if value.name in made}.values())
    nodes = _copies(inner.nodes)
    if all(value.type.HasField("tensor_type") for value in outputs):
        outputs = [_as_output_of_branch(value, analysis) for value in outputs]
        branch = helper.make_graph(
            nodes, next(names), [], outputs, inner.initializers, None, declared
        )
        _rename(branch, {value.name: next(names) for value in outputs})
        top.nodes.append(_always(branch, outputs, top, next(iter(empty.values()))))
        branch = next(each.g for each in top.nodes[-1].attribute if each.name == "then_branch")
        scopes, nodes, declared = [branch], list(top.nodes), []
        loops = branch.node
    else:
        top.initializers += inner.initializers
        scopes, nodes, loops = [], [*top.nodes, *nodes], nodes
    scopes += [loop.attribute[0].g for loop in loops if loop.name in bodies]
    nodes[-1].doc_string = record

    constants = _Constants(analysis, names)
    kept, stored = constants.share_out(scopes, nodes)
    result = helper.make_graph([*kept, *nodes], "", [], [], [*stored, *top.initializers])
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)
    graph.node.extend(result.node)
    graph.initializer.extend(result.initializer)
    graph.value_info.extend(x for x in declared if x.name not in {y.name for y in outputs})


def _write_nodes(
    analysis: Analysis, regions: Sequence[Region], writer: Writer, empty: dict[int, str]
) -> tuple[list[onnx.ValueInfoProto], set[str]]:
    """Gives the types of the loops' results, and the names of the loops."""
    by_first = {id(region.nodes[0][0]): region for region in regions}
    outputs = {value.name for value in analysis.model.graph.output}
    declared, loops, at = [], set(), 0
    while at < len(analysis.nodes):
        region = by_first.get(id(analysis.nodes[at]))
        if region is None:
            writer.nodes.append(analysis.nodes[at].step.node)
            at += 1
            continue
        at += len(region.nodes)
        later = outputs.union(*(node.step.reads for node in analysis.nodes[at:]))
        loop = LoopWriter(analysis, region, writer)
        loop.write(empty, later)
        declared += [value for value in loop.declared if value.name not in outputs]
        loops.add(next(node.name for node in reversed(writer.nodes) if node.op_type == "Loop"))
    return declared, loops


def _as_output_of_branch(value: onnx.ValueInfoProto, analysis: Analysis) -> onnx.ValueInfoProto:
    """ONNX Runtime only warns of a model's output whose fixed shape is wrong, but fails on a
    branch's. Such a shape is often left from before the inputs were made dynamic."""
    tensor, shape = value.type.tensor_type, analysis.shape(value.name)
    if not tensor.HasField("shape") or not all(
        dim.HasField("dim_value") for dim in tensor.shape.dim
    ):
        return value
    declared = tuple(dim.dim_value for dim in tensor.shape.dim)
    inputs = (each.type.tensor_type.shape.dim for each in analysis.model.graph.input)
    if declared == shape and all(dim.dim_value > 0 for dims in inputs for dim in dims):
        return value
    sizes = None if shape is None else [None] * len(shape)
    return helper.make_tensor_value_info(value.name, tensor.elem_type, sizes)


def _always(
    branch: onnx.GraphProto, outputs: Sequence[onnx.ValueInfoProto], top: Writer, sequence: str
) -> onnx.NodeProto:
    """An If that always takes this branch.

    From its second run on, ONNX Runtime takes one more block for all of a graph's tensors, beside
    those that it holds. It does not for a graph that reads a sequence, as the branch does.
    """
    other = helper.make_graph([], next(top.names), [], [])
    for value in outputs:
        name, tensor = next(top.names), value.type.tensor_type
        other.output.append(helper.make_value_info(name, value.type))
        sizes = helper.make_tensor(
            name,
            TensorProto.INT64,
            [len(tensor.shape.dim)],
            [max(dim.dim_value, 0) for dim in tensor.shape.dim],
        )
        shape, zeros = next(top.names), next(top.names)
        other.node.extend(
            [
                helper.make_node("Constant", [], [shape], value=sizes),
                # A size that is not a constant keeps the engine from making this when it loads.
                helper.make_node(
                    "Add", [shape, top.node("SequenceLength", sequence)], [shape + "s"]
                ),
                helper.make_node("ConstantOfShape", [shape + "s"], [zeros]),
                helper.make_node("Cast", [zeros], [name], to=tensor.elem_type),
            ]
        )
    is_empty = top.node("Equal", top.node("SequenceLength", sequence), 0)
    results = [value.name for value in outputs]
    name = next(top.names)
    return helper.make_node("If", [is_empty], results, name, then_branch=branch, else_branch=other)


class _Constants:
    """An engine fuses and repacks an operator only if its weights are in its own graph."""

    def __init__(self, analysis: Analysis, names: Iterator[str]) -> None:
        self._analysis = analysis
        self._names = names
        self._stored = {tensor.name: tensor for tensor in analysis.model.graph.initializer}
        self._order = {name: at for at, name in enumerate(analysis.constant_steps)}

    def share_out(
        self, scopes: Sequence[onnx.GraphProto], top: Sequence[onnx.NodeProto]
    ) -> tuple[list[onnx.NodeProto], list[TensorProto]]:
        """Gives each scope its own. Returns the nodes and initializers that the top still needs."""
        graph = self._analysis.model.graph
        direct = [self._constants(name for n in scope.node for name in n.input) for scope in scopes]
        readers = Counter(name for names in direct for name in self._sources(names))
        for scope, names in reversed(list(zip(scopes, direct, strict=True))):
            filters = {name for node in scope.node if node.op_type == "Conv" for name in node.input}
            own = [
                name
                for name in names
                if all(
                    self._analysis.bytes(each) <= _MAX_COPIED_BYTES
                    or (name in filters and readers[each] <= 2)
                    for each in self._sources([name])
                )
            ]
            self._move_into(scope, own)
        read = [name for node in top for name in (*node.input, *captures_of(node))]
        nodes, stored = self._parts(self._constants([*read, *(x.name for x in graph.output)]))
        return nodes, stored + [self._stored[x.name] for x in graph.input if x.name in self._stored]

    def _constants(self, names: Iterable[str]) -> list[str]:
        facts, steps = self._analysis.facts, self._analysis.constant_steps
        known = (name for name in dict.fromkeys(names) if name in self._stored or name in steps)
        return [name for name in known if facts[name].constant]

    def _sources(self, names: Iterable[str]) -> list[str]:
        """These, and all that they are computed from."""
        found = dict.fromkeys(names)
        waiting = list(found)
        while waiting:
            step = self._analysis.constant_steps.get(waiting.pop())
            new = [name for name in (step.reads if step else ()) if name not in found]
            found |= dict.fromkeys(new)
            waiting += new
        return list(found)

    def _parts(self, names: Iterable[str]) -> tuple[list[onnx.NodeProto], list[TensorProto]]:
        sources = self._sources(names)
        computed = sorted(
            (name for name in sources if name in self._order), key=self._order.__getitem__
        )
        steps = {
            id(step): step for step in map(self._analysis.constant_steps.__getitem__, computed)
        }
        stored = [self._stored[name] for name in sources if name in self._stored]
        return _copies(step.node for step in steps.values()), stored

    def _move_into(self, scope: onnx.GraphProto, names: Iterable[str]) -> None:
        nodes, stored = self._parts(names)
        defined = [*(tensor.name for tensor in stored), *(x for node in nodes for x in node.output)]
        # No name may hide one of a graph around it.
        renamed = {name: next(self._names) for name in defined if name}
        for node in nodes:
            node.name = next(self._names)
        nodes += _copies(scope.node)
        scope.ClearField("node")
        scope.node.extend(nodes)
        scope.initializer.extend(stored)
        _rename(scope, renamed)


def _copies(nodes: Iterable[onnx.NodeProto]) -> list[onnx.NodeProto]:
    return list(helper.make_graph(list(nodes), "", [], []).node)


def _rename(graph: onnx.GraphProto, renamed: Mapping[str, str]) -> None:
    for value in (*graph.output, *graph.value_info, *graph.initializer):
        value.name = renamed.get(value.name, value.name)
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [renamed.get(name, name) for name in names]
        for inner in subgraphs(node):
            hidden = given_names(inner).union(*(each.output for each in inner.node))
            _rename(inner, {old: new for old, new in renamed.items() if old not in hidden})
