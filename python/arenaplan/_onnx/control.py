"""If, Loop, Scan and SequenceMap: the shapes of their outputs, and the memory of their bodies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import onnx
from onnx import TensorProto

from .facts import Call, Fact, array_of, cover, normal_axis, replaced, with_unknown_value
from .quantity import Dim, between, high, low, maximum, up_to
from .sequences import element_of, length_of
from .sized import ModelError, ShapeError, SizedNode

# How many nodes to infer while following a loop whose state changes shape, before asking the user.
_PATIENCE = 20_000
# Where that would not do, a state that is still growing after so many trips is taken to go on.
_OPEN_TRIPS = 4
# Exporters write a `while` as a Loop of as many trips as an int32 or an int64 can count.
_ENDLESS = 2**31 - 1
_BODY_ALIGNMENT = 64


class Outcome(NamedTuple):
    outputs: list[Fact]
    body_bytes: int = 0


@dataclass(frozen=True)
class Scope:
    """What a rule may ask of the graph around its node.

    Attributes:
        run: Sizes a subgraph for these inputs.
        bounded: Applies the user's bounds to the node's output of this index.
        visits: How many nodes have been sized so far, at any depth.
        leave_out: Records that the subgraph of this name was not sized, and why it cannot run.
    """

    run: Callable[[onnx.GraphProto, Sequence[Fact]], Outcome]
    bounded: Callable[[int, Fact], Fact]
    visits: Callable[[], int]
    leave_out: Callable[[str, str], object]


def _if(call: Call, scope: Scope) -> Outcome:
    test = call.scalar(0)
    possible = {"then_branch": test != 0, "else_branch": low(test) <= 0}
    branches, failures = [], {}
    for name in (name for name, can in possible.items() if can):
        try:
            branches.append(scope.run(call.required(name), []))
        except ShapeError as error:  # As when each branch is for another sample rate.
            failures[name] = error.message
    if not branches:
        raise ShapeError("; and in the other branch, ".join(failures.values()))
    for name, cause in failures.items():
        scope.leave_out(name, cause)
    outputs = [cover(facts) for facts in zip(*(b.outputs for b in branches), strict=True)]
    return Outcome(outputs, max(branch.body_bytes for branch in branches))


def _loop(call: Call, scope: Scope) -> Outcome:
    body = call.required("body")
    limit = maximum(call.scalar(0), 0) if call.has(0) else between(0)
    if high(limit) >= _ENDLESS:
        limit = between(0)
    counter = _single(TensorProto.INT64, body.input[0])
    counter = replace(counter, value=array_of([up_to(limit - 1)], counter))
    flag = with_unknown_value(_single(TensorProto.BOOL, body.input[1]))
    if call.has(1):  # The body runs only while the condition holds.
        flag = replace(flag, value=array_of([True], flag))
    stays_true = True

    def trip(state: list[Fact]) -> Outcome:
        nonlocal stays_true
        (condition, *outputs), body_bytes = scope.run(body, [counter, flag, *state])
        stays_true &= _elements(condition) in ([True], _elements(flag))
        return Outcome(outputs, body_bytes)

    initial = [call.input(index) for index in range(2, len(call.inputs))]
    try:
        state, last = _settle(initial, trip, high(limit), scope)
    except ShapeError:
        if high(limit) > 0 and not (call.has(1) and call.scalar(1) == 0):
            raise
        rows = body.output[1 + len(initial) :]  # The body never runs, so these stay empty.
        return Outcome(initial + [_no_rows(row) for row in rows])
    runs_out = stays_true and (not call.has(1) or call.scalar(1) == 1)
    trips = limit if runs_out else up_to(limit)
    stacked = [_stacked(fact, 0, trips) for fact in last.outputs[len(state) :]]
    return Outcome(state + stacked, last.body_bytes)


def _no_rows(declared: onnx.ValueInfoProto) -> Fact:
    tensor = declared.type.tensor_type
    return Fact(tensor.elem_type, (0, *(max(dim.dim_value, 0) for dim in tensor.shape.dim)))


def _single(dtype: int, declared: onnx.ValueInfoProto) -> Fact:
    """The counter and the condition have one element, at the rank that the body declares."""
    return Fact(dtype, (1,) * len(declared.type.tensor_type.shape.dim))


def _elements(fact: Fact) -> list[object]:
    return [] if fact.value is None else list(fact.value.ravel().tolist())


def _scan(call: Call, scope: Scope) -> Outcome:
    if call.opsets[""] < 9:
        raise ModelError("Scan is supported from opset 9", "unsupported")
    body, count = call.required("body"), call.required("num_scan_inputs")
    if not 0 < count <= len(call.inputs):
        raise ModelError(f"its num_scan_inputs is {count}, and it has {len(call.inputs)} inputs")
    carried = len(call.inputs) - count
    slices = []
    trips: Dim = 0
    for index, axis in enumerate(call.attribute("scan_input_axes", [0] * count), carried):
        shape = call.shape(index)
        axis = normal_axis(axis, len(shape))
        trips = shape[axis]
        slices.append(Fact(call.input(index).dtype, replaced(shape, axis)))
    initial = [call.input(index) for index in range(carried)]
    state, last = _settle(
        initial, lambda state: scope.run(body, state + slices), high(trips), scope
    )
    rows = last.outputs[carried:]
    axes = call.attribute("scan_output_axes", [0] * len(rows))
    stacked = [_stacked(fact, axis, trips) for fact, axis in zip(rows, axes, strict=True)]
    return Outcome(state + stacked, last.body_bytes)


def _sequence_map(call: Call, scope: Scope) -> Outcome:
    inputs = [fact if fact.length is None else element_of(fact) for fact in call.given]
    outputs, body_bytes = scope.run(call.required("body"), inputs)
    length = length_of(call)
    return Outcome([replace(element_of(fact), length=length) for fact in outputs], body_bytes)


def _stacked(row: Fact, axis: int, trips: Dim) -> Fact:
    if row.shape is None:
        raise ModelError("the rank of a scan output is known only at run time", "unsupported")
    axis = normal_axis(axis, len(row.shape) + 1)
    # After no trip at all, an engine has 0 for each size that a trip would have told it.
    shape = [dim if isinstance(dim, int) or low(trips) > 0 else up_to(dim) for dim in row.shape]
    return Fact(row.dtype, (*shape[:axis], trips, *shape[axis:]))


def _settle(
    initial: list[Fact],
    trip: Callable[[list[Fact]], Outcome],
    trips: float,
    scope: Scope,
) -> tuple[list[Fact], Outcome]:
    """A state that covers the start and the end of every trip, and a trip that covers all."""
    state = [cover([fact, fact]) for fact in initial]
    given_up: set[int] = set()
    done, hurry = 0, False
    while True:
        before = scope.visits()
        outcome = trip(state)
        cost = scope.visits() - before + 1
        done += 1
        ends = outcome.outputs[: len(state)]
        grown = [cover(pair) for pair in zip(state, ends, strict=True)]
        changed = [
            index
            for index, start in enumerate(initial)
            if _outline(grown[index], start) != _outline(state[index], start)
        ]
        if not changed or done >= trips:
            return grown, outcome
        hurry |= done >= _OPEN_TRIPS and trips * cost > _PATIENCE
        settled = True
        for index in changed:
            if hurry:
                # The user's bound holds at every trip, so it is not checked against the body.
                wide = scope.bounded(index, _widened(state[index], grown[index]))
                same = _outline(wide, initial[index]) == _outline(state[index], initial[index])
                settled &= same and index in given_up
                given_up.add(index)
                grown[index] = wide
        if hurry and settled:
            return grown, outcome
        state = grown


def _outline(fact: Fact, start: Fact) -> list[object]:
    """Equal for two states that allow the same shapes, with the same ties to the first state."""
    tied = {*(start.shape or ()), start.length}
    dims = (*(fact.shape or ()), fact.length or 0)
    return [fact.most, *(dim if dim in tied else (low(dim), high(dim)) for dim in dims)]


def _widened(before: Fact, after: Fact) -> Fact:
    """Lifts each limit that is still moving."""
    if before.shape is None or after.shape is None:
        raise ModelError("a value that it carries changes its rank and grows", "unsupported")

    def widen(old: Dim, new: Dim) -> Dim:
        if old == new:
            return old
        least = 0 if low(new) < low(old) else low(old)
        return between(least) if high(new) > high(old) else between(least, high(old))

    # An empty sequence says nothing about the shape of elements.
    shape = after.shape if before.length == 0 else tuple(map(widen, before.shape, after.shape))
    length = None if after.length is None else widen(before.length or 0, after.length)
    return Fact(after.dtype, shape, length=length)


def bytes_of_body(nodes: list[SizedNode], sizes: dict[str, int], outputs: list[str]) -> int:
    """The height of a first-fit layout of a subgraph's own tensors, run in order."""
    last = {name: at for at, node in enumerate(nodes) for name in (*node.inputs, *node.captures)}
    last |= dict.fromkeys(outputs, len(nodes))
    made = {name for node in nodes for name in node.outputs}
    live: list[tuple[int, int, int]] = []  # Offset, end, and the last step that needs it.
    height = 0

    def place(size: int, until: int) -> None:
        nonlocal height
        size, offset = size + -size % _BODY_ALIGNMENT, 0
        for start, end, _ in sorted(live):
            if start - offset >= size:
                break
            offset = max(offset, end)
        live.append((offset, offset + size, until))
        height = max(height, offset + size)

    for name in sorted(sizes.keys() - made):
        place(sizes[name], len(nodes))
    for at, node in enumerate(nodes):
        live[:] = [block for block in live if block[2] >= at]
        for name in node.outputs:
            place(sizes.get(name, 0), last.get(name, at))
        place(node.body_bytes, at)
    return height


RULES: dict[str, Callable[[Call, Scope], Outcome]] = {
    "If": _if,
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
}
