"""Replaces each call of a local function with that function's nodes."""

import graphlib
import itertools
from collections.abc import Callable, Mapping

import onnx

from .ordering import all_nodes, domain_of, given_names, subgraphs
from .sized import ModelError

_MAX_INLINED_NODES = 2_000_000

_Key = tuple[str, str, str]  # A function's domain, name and overload.


def inline_functions(model: onnx.ModelProto) -> None:
    functions = {(domain_of(f.domain), f.name, f.overload): f for f in model.functions}
    _check_calls(model.graph, functions)
    # A function's versions may differ from the model's only where they select the same operators.
    imported = {domain_of(opset.domain) for opset in model.opset_import}
    for function in model.functions:
        for opset in function.opset_import:
            if domain_of(opset.domain) not in imported:
                imported.add(domain_of(opset.domain))
                model.opset_import.append(opset)
    _Inliner(model.graph, functions).expand(model.graph)


def _callee(node: onnx.NodeProto) -> _Key:
    return domain_of(node.domain), node.op_type, node.overload


def _check_calls(graph: onnx.GraphProto, functions: Mapping[_Key, onnx.FunctionProto]) -> None:
    calls = {key: list(map(_callee, all_nodes(f.node))) for key, f in functions.items()}
    sizes: dict[_Key, int] = {}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            sizes[key] = 1 + sum(sizes[callee] for callee in calls.get(key, ()))
    except graphlib.CycleError as error:
        raise ModelError(f"local function '{error.args[1][0][1]}' calls itself") from error
    _check_size(sum(sizes.get(_callee(node), 1) for node in all_nodes(graph.node)))


def _check_size(nodes: int) -> None:
    if nodes > _MAX_INLINED_NODES:
        raise ModelError(
            f"its local functions expand to over {_MAX_INLINED_NODES:,} nodes", "unsupported"
        )


class _Inliner:
    """onnx's own copies all the weights, and loses the default of an attribute that is passed on.

    The nodes and values of a function are named `<call>/<name>`, so that a pattern finds them.
    """

    def __init__(self, graph: onnx.GraphProto, functions: Mapping[_Key, onnx.FunctionProto]):
        self._functions = functions
        self._serials = itertools.count()
        self._visits = 0
        self._taken = given_names(graph)
        for node in all_nodes(graph.node):
            self._taken.update(node.input, node.output, *map(given_names, subgraphs(node)))

    def expand(self, graph: onnx.GraphProto) -> None:
        pending = list(reversed(graph.node))
        del graph.node[:]
        while pending:
            node = pending.pop()
            # A graph that is passed as an attribute is copied for each use, which no call shows.
            self._visits += 1
            _check_size(self._visits)
            if _callee(node) in self._functions:
                pending += reversed(self._body(node, graph))
                continue
            for inner in subgraphs(node):
                self.expand(inner)
            graph.node.append(node)

    def _body(self, call: onnx.NodeProto, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
        function = onnx.FunctionProto()
        function.CopyFrom(self._functions[_callee(call)])
        scope = call.name or f"{function.name}_{next(self._serials)}"
        if len(call.input) > len(function.input) or len(call.output) > len(function.output):
            raise ModelError(
                f"node '{scope}' has {len(call.input)} inputs and {len(call.output)} outputs, and "
                f"local function '{function.name}' only {len(function.input)} and "
                f"{len(function.output)}"
            )
        names = {"": ""} | dict(itertools.zip_longest(function.input, call.input, fillvalue=""))
        for formal, actual in zip(function.output, call.output, strict=False):
            if actual and formal in names:  # It returns an input, or one value twice.
                alias = self._fresh(f"{scope}/{formal}")
                function.node.add(op_type="Identity", input=[formal], output=[alias])
                names[alias] = actual
            elif actual:
                names[formal] = actual

        def renamed(name: str) -> str:
            if name not in names:
                names[name] = self._fresh(f"{scope}/{name}")
            return names[name]

        attributes = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
        for node in function.node:
            node.name = f"{scope}/{node.name or node.op_type}"
            _substitute(node, renamed, attributes)
        for value in function.value_info:
            if value.name not in function.input:
                value.name = renamed(value.name)
                graph.value_info.append(value)
        return list(function.node)

    def _fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{next(self._serials)}"
        self._taken.add(name)
        return name


def _substitute(
    node: onnx.NodeProto,
    renamed: Callable[[str], str],
    attributes: Mapping[str, onnx.AttributeProto],
) -> None:
    node.input[:] = list(map(renamed, node.input))
    node.output[:] = list(map(renamed, node.output))
    # Subgraphs come first, since one that the call passes in has the caller's names already.
    for graph in subgraphs(node):
        stored = (*graph.initializer, *(tensor.values for tensor in graph.sparse_initializer))
        for value in (*graph.input, *graph.output, *graph.value_info, *stored):
            value.name = renamed(value.name)
        for inner in graph.node:
            _substitute(inner, renamed, attributes)
    for index, attribute in reversed(list(enumerate(node.attribute))):
        name, reference = attribute.name, attribute.ref_attr_name
        if reference and reference in attributes:
            attribute.CopyFrom(attributes[reference])
            attribute.name = name
        elif reference:
            del node.attribute[index]
