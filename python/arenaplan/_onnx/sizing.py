"""Walks a model node by node, and gives every tensor a size or says why it has none."""

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import contrib, control, sequences
from .control import Outcome
from .corrections import CORRECTIONS
from .dimensions import Dimensions
from .facts import SMALL, Call, Fact, bits_of, dtype_name, with_unknown_value
from .folding import folded
from .inference import infer, schema_of
from .loading import load, opsets_of
from .ordering import Step, domain_of, is_sorted, sorted_steps, subgraphs
from .quantity import between, high
from .sized import ModelError, ShapeError, SizedModel, SizedNode, SizedTensor, blame
from .weights import stored_fact

_MAX_BYTES = 2**60
_MAX_NAMED = 8
_RANDOM = {
    *("Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"),
    "RandomUniformLike",
}


def size_model(path: str | os.PathLike[str], dims: Mapping[str, int]) -> SizedModel:
    """Sizes every tensor of the model, given values or bounds for its open dimensions.

    Raises:
        ModelError: For anything that is wrong with the file or with `dims`.
    """
    with blame(os.fspath(path)):
        model = load(Path(path))
        return Sizer(Path(path), opsets_of(model), Dimensions(dims)).size(model)


class Sizer:
    def __init__(self, path: Path, opsets: dict[str, int], dimensions: Dimensions) -> None:
        self._path = path
        self._opsets = opsets
        self._dimensions = dimensions
        self._taken_on_trust: dict[str, None] = {}
        self._untaken: dict[str, str] = {}
        self._visits = 0

    def size(self, model: onnx.ModelProto) -> SizedModel:
        graph = model.graph
        facts = ChainMap(self.initializers(graph))
        inputs = self._dimensions.bind_inputs([x for x in graph.input if x.name not in facts])
        for name, fact in inputs.items():
            with blame(f"input '{name}'"):
                facts[name] = _checked(fact)
        try:
            nodes = self._walk(graph, facts)
        finally:  # An error that follows a missing bound may only be its consequence.
            self._dimensions.check_bounds()
        self._dimensions.check_names()
        return SizedModel(
            tuple(nodes),
            {name: _sized(fact) for name, fact in facts.items()},
            tuple(inputs),
            tuple(value.name for value in graph.output),
            self._opsets[""],
            tuple(self._assumed(model, facts)),
        )

    def _assumed(self, model: onnx.ModelProto, facts: Mapping[str, Fact]) -> Iterator[str]:
        # Before version 4 every initializer had to be an input, and engines take it for a constant.
        if model.ir_version >= 4:
            defaults = [x.name for x in model.graph.input if facts[x.name].constant]
            # The small ones are those that decide sizes.
            defaults.sort(key=lambda name: facts[name].bytes)
            if defaults:
                yield f"no run overrides {_initializers_in_words(defaults)}"
        if not is_sorted(model.graph):
            yield "the nodes run in the plan's order, since the file has one before what it reads"
        for name, most in self._dimensions.trusted.items():
            yield f"'{name}' is at most {most} in every run"
        for branch, cause in self._untaken.items():
            yield f"no run takes {branch} with shapes that it fails on ({cause})"
        if self._taken_on_trust:
            ops = ", ".join(self._taken_on_trust)
            yield f"the outputs of {ops} have the shapes that the file declares"

    def initializers(self, graph: onnx.GraphProto) -> dict[str, Fact]:
        stored: list[tuple[str, onnx.TensorProto | onnx.SparseTensorProto]]
        stored = [(tensor.name, tensor) for tensor in graph.initializer]
        stored += [(tensor.values.name, tensor) for tensor in graph.sparse_initializer]
        facts = {}
        for name, tensor in stored:
            with blame(f"initializer '{name}'"):
                facts[name] = _checked(stored_fact(tensor, self._path))
        return facts

    def _walk(self, graph: onnx.GraphProto, facts: ChainMap[str, Fact]) -> list[SizedNode]:
        """Adds the outputs of the graph's nodes to `facts`."""
        declared = {value.name: value for value in (*graph.value_info, *graph.output)}
        nodes = []
        for step in sorted_steps(graph, facts):
            self._visits += 1
            node = step.node
            node.domain = domain_of(node.domain)
            with blame(step):
                body_bytes = self._define_outputs(step, facts, declared)
            inputs, outputs = tuple(node.input), tuple(node.output)
            nodes.append(
                SizedNode(
                    step.name, node.op_type, node.domain, inputs, outputs, step.captures, body_bytes
                )
            )
        for value in graph.output:
            if value.name not in facts:
                raise ModelError(f"nothing defines the output '{value.name}'")
        return nodes

    def _define_outputs(
        self, step: Step, facts: ChainMap[str, Fact], declared: Mapping[str, onnx.ValueInfoProto]
    ) -> int:
        node = step.node
        call = Call(node, [facts[name] if name else None for name in node.input], self._opsets)
        found, body_bytes = self.outputs(step, call, facts)
        read = [facts[name] for name in step.reads]
        constant = is_deterministic(node) and all(fact.constant for fact in read)
        unread = next((fact.unread for fact in read if fact.unread), "")
        for index, name in enumerate(node.output):
            if not name:
                continue
            fact = found[index] if index < len(found) else None
            is_open = not fact.exact if fact else schema_of(call) is not None
            if unread and is_open and all(x.exact for x in read):
                raise ModelError(f"the shape of '{name}' needs a value, but {unread}", "io")
            fact = fact or self.declared(call, name, declared)
            fact = self._dimensions.bounded(name, fact, str(step))
            passes_on = fact.known is None and fact.most <= SMALL and constant
            inherited = unread if passes_on else ""
            fact = replace(fact, constant=constant, unread=fact.unread or inherited)
            with blame(f"output '{name}'"):
                facts[name] = _checked(fact)
        return body_bytes

    def outputs(
        self, step: Step, call: Call, facts: ChainMap[str, Fact]
    ) -> tuple[Sequence[Fact | None], int]:
        domain, op = call.node.domain, call.node.op_type
        if domain == "" and (op in control.RULES or op in sequences.RULES or op == "Constant"):
            _check_attributes(call)
        if domain == "" and op in control.RULES:
            scope = control.Scope(
                lambda graph, inputs: self._run(graph, inputs, facts),
                lambda index, fact: self._dimensions.bounded(
                    call.node.output[index] or f"{step.name}:{index}", fact, str(step)
                ),
                lambda: self._visits,
                lambda name, cause: self._untaken.setdefault(f"the {name} of {step}", cause),
            )
            return control.RULES[op](call, scope)
        if domain == "" and op == "Constant":
            return [self._constant(call)], 0
        if domain == "" and op in sequences.RULES:
            return [sequences.RULES[op](call)], 0
        if (domain, op) in contrib.RULES and (domain or schema_of(call) is None):
            return contrib.RULES[domain, op](call), 0
        if list(subgraphs(call.node)):
            raise ModelError("nothing bounds the memory of its subgraph", "unsupported")
        found = infer(call)
        complete = [fact for fact in found if fact is not None]
        # Where engines differ on a shape, the evaluator's value is only one of their answers.
        disputed = op in CORRECTIONS and not all(fact.exact for fact in complete)
        if domain or disputed or len(complete) < len(found):
            return found, 0
        return folded(call, complete), 0

    def _constant(self, call: Call) -> Fact:
        if len(call.node.attribute) != 1:
            raise ModelError("it needs exactly one attribute")
        name = call.node.attribute[0].name
        if not name.startswith(("value", "sparse_value")):
            raise ModelError(f"its attribute '{name}' is not one that holds a value")
        value = call.attribute(name)
        if not isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            dtype = np.int64 if "int" in name else np.float32 if "float" in name else object
            value = onnx.numpy_helper.from_array(np.array(value, dtype))
        return stored_fact(value, self._path)

    def declared(self, call: Call, name: str, declared: Mapping[str, onnx.ValueInfoProto]) -> Fact:
        op = ".".join(filter(None, (call.node.domain, call.node.op_type)))
        known = schema_of(call) is not None
        ranked = all(operand.shape is not None for operand in call.given)
        fact = self._dimensions.declared(declared[name]) if name in declared and ranked else None
        if fact is None:
            cause = "cannot be inferred" if known else f"follows from no rule that we have for {op}"
            raise ModelError(
                f"the shape of '{name}' {cause}, and the file declares no tensor shape that holds",
                "unsupported",
            )
        self._taken_on_trust[op] = None
        # Sizes recorded in one run say nothing where an operand's shape changes from run to run,
        # or the short list of integers that ONNX lacked to infer them.
        if any(not x.exact or (known and x.value is not x.known) for x in call.given):
            return replace(fact, shape=tuple(between(0) for _ in fact.shape or ()))
        return fact

    def _run(
        self, graph: onnx.GraphProto, inputs: Sequence[Fact], outer: ChainMap[str, Fact]
    ) -> Outcome:
        facts = outer.new_child(self.initializers(graph))
        if len(graph.input) < len(inputs) or any(
            value.name not in facts.maps[0] for value in graph.input[len(inputs) :]
        ):
            raise ModelError(f"its subgraph has {len(graph.input)} inputs, not {len(inputs)}")
        for value, fact in zip(graph.input, inputs, strict=False):
            facts[value.name] = with_unknown_value(replace(fact, constant=False))
        nodes = self._walk(graph, facts)
        own = {name: fact.bytes for name, fact in facts.maps[0].items() if not fact.constant}
        outputs = [value.name for value in graph.output]
        return Outcome(
            [facts[name] for name in outputs], control.bytes_of_body(nodes, own, outputs)
        )


def _check_attributes(call: Call) -> None:
    """For the operators that ONNX's inference, which would do this, never sees."""
    schema = schema_of(call)
    formals: Mapping[str, Any] = schema.attributes if schema else {}
    for attribute in call.node.attribute:
        formal = formals.get(attribute.name)
        if formal and attribute.type != int(formal.type):
            found = onnx.AttributeProto.AttributeType.Name(attribute.type)
            raise ModelError(
                f"its attribute '{attribute.name}' is of type {found}, not {formal.type.name}"
            )


def _initializers_in_words(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"the initializer '{names[0]}', which is also an input"
    named = ", ".join(f"'{name}'" for name in names[:_MAX_NAMED])
    rest = ", …" if len(names) > _MAX_NAMED else ""
    return f"any of the {len(names):,} initializers that are also inputs ({named}{rest})"


def is_deterministic(node: onnx.NodeProto) -> bool:
    # What an unknown operator or a subgraph does may be random.
    has_body = node.op_type in control.RULES
    known = node.domain == "" or (node.domain, node.op_type) in contrib.RULES
    return known and node.op_type not in _RANDOM and not has_body


def _checked(fact: Fact) -> Fact:
    if any(high(dim) < 0 for dim in fact.shape or ()):
        raise ShapeError("it has a negative dimension: an input may be too small for the model")
    if fact.bytes > _MAX_BYTES:
        raise ModelError("it can take more than 2^60 bytes")
    return with_unknown_value(fact)


def _sized(fact: Fact) -> SizedTensor:
    shape = None
    if fact.shape is not None and fact.length is None:
        shape = tuple(int(high(dim)) for dim in fact.shape)
    dtype, bits = dtype_name(fact.dtype), bits_of(fact.dtype)
    return SizedTensor(dtype, bits, shape, fact.bytes, fact.exact, fact.constant)
