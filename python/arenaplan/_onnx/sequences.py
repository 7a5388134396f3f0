"""Sequences and optionals, whose sizes ONNX's inference does not follow."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from onnx import TensorProto

from .facts import SMALL, Call, Fact, array_of, cover, replaced
from .quantity import Dim, afresh, ceil_divide, high, maximum, up_to
from .sized import ModelError


def element_of(sequence: Fact) -> Fact:
    """Any one element. Its unknowns are its own, since the elements may differ."""
    shape = sequence.shape and tuple(map(afresh, sequence.shape))
    return Fact(sequence.dtype, shape, limit=sequence.limit)


def length_of(call: Call) -> Dim:
    length = call.input(0).length
    if length is None:
        raise ModelError(f"'{call.node.input[0]}' is not a sequence")
    return length


def _listing(dtype: int, items: Sequence[Fact]) -> Fact:
    if not items:
        return Fact(dtype, (0,), length=0, items=())
    kept = tuple(items) if len(items) <= SMALL else None
    return replace(cover(items), value=None, length=len(items), items=kept)


def _insert(call: Call) -> Fact:
    sequence, item, length = call.input(0), call.input(1), length_of(call)
    position = call.scalar(2) if call.has(2) else length
    if sequence.items is not None and isinstance(position, int):
        return _listing(item.dtype, [*sequence.items[:position], item, *sequence.items[position:]])
    return replace(cover([sequence, item]), length=length + 1)


def _erase(call: Call) -> Fact:
    sequence, position = call.input(0), call.scalar(1) if call.has(1) else -1
    if sequence.items is not None and isinstance(position, int):
        items = list(sequence.items)
        del items[position]
        return _listing(sequence.dtype, items)
    return replace(sequence, length=maximum(length_of(call) - 1, 0), items=None)


def _at(call: Call) -> Fact:
    sequence, position = call.input(0), call.scalar(1)
    if sequence.items is not None and isinstance(position, int):
        return sequence.items[position]
    return element_of(sequence)


def _length(call: Call) -> Fact:
    scalar = Fact(TensorProto.INT64, ())
    return replace(scalar, value=array_of([length_of(call)], scalar))


def _split(call: Call) -> Fact:
    dtype, shape = call.input(0).dtype, call.shape()
    axis = call.axis(len(shape))
    size = shape[axis]
    kept = (1,) if call.attribute("keepdims", 1) else ()
    # The specification ignores `keepdims` beside a split, but exporters and engines unbind so.
    unbinds = call.has(1) and not kept and not call.shape(1)
    if unbinds and call.scalar(1) != 1:
        raise ModelError("with keepdims=0, a scalar split must be the constant 1", "unsupported")
    if unbinds or not call.has(1):
        return Fact(dtype, replaced(shape, axis, *kept), length=size)
    if call.shape(1):
        if call.input(1).known is None:
            return Fact(dtype, replaced(shape, axis, up_to(size)), length=call.shape(1)[0])
        parts = call.integers(1) or []
    else:
        part = call.scalar(1)
        count = ceil_divide(size, maximum(part, 1))
        if not isinstance(size, int) or not isinstance(part, int) or high(count) > SMALL:
            each = part if part * count == size else up_to(min(high(part), high(size)))
            return Fact(dtype, replaced(shape, axis, each), length=count)
        parts = [min(part, size - start) for start in range(0, size, part)]
    return _listing(dtype, [Fact(dtype, replaced(shape, axis, part)) for part in parts])


def _concat(call: Call) -> Fact:
    sequence, shape, length = call.input(0), call.shape(), length_of(call)
    if call.attribute("new_axis"):
        axis = call.axis(len(shape) + 1)
        return Fact(sequence.dtype, (*shape[:axis], length, *shape[axis:]))
    axis = call.axis(len(shape))
    if sequence.items is not None:
        total = sum((item.shape or shape)[axis] for item in sequence.items)
    else:
        total = length * shape[axis] if sequence.exact else afresh(length * shape[axis])
    return Fact(sequence.dtype, replaced(shape, axis, total))


def _optional(call: Call) -> Fact:
    if call.has(0):
        return call.input(0)
    content = call.required("type")
    if content.HasField("sequence_type"):
        return _listing(content.sequence_type.elem_type.tensor_type.elem_type, [])
    return Fact(content.tensor_type.elem_type, None, limit=0)


RULES: dict[str, Callable[[Call], Fact]] = {
    "SequenceEmpty": lambda call: _listing(call.attribute("dtype", TensorProto.FLOAT), []),
    "SequenceConstruct": lambda call: _listing(call.input(0).dtype, call.given),
    "SequenceInsert": _insert,
    "SequenceErase": _erase,
    "SequenceAt": _at,
    "SequenceLength": _length,
    "SplitToSequence": _split,
    "ConcatFromSequence": _concat,
    "Identity": lambda call: call.input(0),
    "Optional": _optional,
    "OptionalGetElement": lambda call: call.input(0),
    "OptionalHasElement": lambda call: Fact(TensorProto.BOOL, ()),
}
