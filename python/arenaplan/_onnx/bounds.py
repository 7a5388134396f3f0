"""Shapes of standard operators whose operands are known only in part.

A rule is asked only where ONNX's own inference leaves a dimension open. It gives a shape for each
output, or none at all.
"""

import itertools
import math
from collections.abc import Callable
from functools import reduce

from .facts import Call, Shape, normal_axis, replaced
from .quantity import (
    Dim,
    between,
    broadcast,
    ceil_divide,
    divide_exactly,
    either,
    floor_divide,
    high,
    low,
    maximum,
    minimum,
    product,
    up_to,
)

# As the end of a backward Slice, these select nothing by the specification and all in ONNX Runtime.
_OPEN_ENDS = (2**31 - 1, 2**63 - 1)


def broadcast_shapes(*shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(reduce(broadcast, column) for column in columns)[::-1]


def matmul_shape(a: Shape, b: Shape) -> Shape:
    columns = b[-1:] if len(b) > 1 else ()
    return (*broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *columns)


def _size(x: Dim) -> Dim:
    """A value that is used as a dimension, so that a run fails if it is negative."""
    return x if low(x) >= 0 or isinstance(x, int) else maximum(x, 0)


def _sizes(call: Call, index: int) -> Shape:
    return tuple(map(_size, call.integers(index) or ()))


def _at_most(x: Dim, limit: Dim) -> Dim:
    """`x`, where a run fails if it exceeds the limit."""
    return x if high(x) <= high(limit) else minimum(x, limit)


def _axes(call: Call, index: int, default: int) -> list[int] | None:
    """By default the first so many. None if they are known only at run time."""
    axes = call.integers(index, "axes")
    if axes is None:
        return list(range(default))
    known = [normal_axis(axis, len(call.shape())) for axis in axes if isinstance(axis, int)]
    return known if len(known) == len(axes) else None


def _elementwise(call: Call) -> list[Shape]:
    if call.attribute("broadcast"):  # Before opset 7, the first operand gave the shape.
        return [call.shape()]
    return [broadcast_shapes(*map(call.shape, range(len(call.inputs))))]


def _concat(call: Call) -> list[Shape]:
    shapes = [call.shape(index) for index in range(len(call.inputs))]
    axis = call.axis(len(shapes[0]), 1)
    tightest = tuple(min(dims, key=high) for dims in zip(*shapes, strict=True))
    return [replaced(tightest, axis, sum(shape[axis] for shape in shapes))]


def _reshape(call: Call) -> list[Shape]:
    data, wanted = call.input(0), call.integers(1, "shape") or []
    old = data.shape
    count = up_to(data.most) if old is None else product(old)
    # Where there are no elements, the other dimensions can be anything.
    free = between(1, data.most) if low(count) > 0 else between(0)
    dims: list[Dim] = []
    for axis, dim in enumerate(wanted):
        copies = low(dim) <= 0 and not call.attribute("allowzero")
        if dim == -1:
            dims.append(1)
        elif low(dim) < 0:
            most = max(data.most, high(dim)) if high(dim) < math.inf else high(free)
            dims.append(between(low(free), max([most, *map(high, call.shape()[axis : axis + 1])])))
        elif not copies or axis >= len(call.shape()):
            dims.append(dim)
        elif dim == 0:
            dims.append(call.shape()[axis])
        else:
            # If this is 0 and empties the data, only a 0 that it copies lets the run succeed.
            others = wanted[:axis] + wanted[axis + 1 :]
            safe = divide_exactly(count, dim) is not None and all(low(x) > 0 for x in others)
            dims.append(dim if safe else either(dim, call.shape()[axis]))
    if -1 in wanted:
        rest = floor_divide(count, product(dims))
        dims[wanted.index(-1)] = rest if high(rest) <= data.most else up_to(data.most)
    return [tuple(dims)]


def may_run_to_front(end: Dim, step: Dim) -> bool:
    return low(step) < 0 and any(low(end) <= mark <= high(end) for mark in _OPEN_ENDS)


def _slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    if not isinstance(step, int):
        return up_to(size)

    def clamped(index: Dim, least: int, most: Dim) -> Dim:
        if low(index) < 0 <= high(index):
            return between(min(least, low(most)), high(most))
        return minimum(maximum(index + size if low(index) < 0 else index, least), most)

    if step > 0:
        span = clamped(end, 0, size) - clamped(start, 0, size)
    else:
        stop = clamped(end, -1, size - 1)
        stop = either(stop, -1) if may_run_to_front(end, step) else stop
        span = clamped(start, 0, size - 1) - stop
    # A window is no longer than `end - start`, unless only its end counts from the back.
    is_window = step > 0 and (low(end - start) >= 0 or min(low(start), low(end)) >= 0)
    if is_window and high(span) > high(end - start):
        span = up_to(end - start)
    return ceil_divide(_at_most(maximum(span, 0), size), abs(step))


def _slice(call: Call) -> list[Shape]:
    starts, ends = call.integers(1, "starts") or [], call.integers(2, "ends") or []
    axes, shape = _axes(call, 3, len(starts)), list(call.shape())
    if axes is None:
        return [tuple(map(up_to, shape))]
    steps = call.integers(4) or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        shape[axis] = _slice_length(shape[axis], start, end, step)
    return [tuple(shape)]


def _split(call: Call) -> list[Shape]:
    shape, count = call.shape(), len(call.node.output)
    axis = call.axis(len(shape))
    parts = call.integers(1, "split")
    if parts is None:
        part = ceil_divide(shape[axis], count)
        parts = [*[part] * (count - 1), part if part * count == shape[axis] else up_to(part)]
    return [replaced(shape, axis, _at_most(_size(part), shape[axis])) for part in parts]


def _pad(call: Call) -> list[Shape]:
    shape = list(call.shape())
    pads = call.integers(1, "pads") or call.required("paddings")
    axes = _axes(call, 3, len(shape))
    if axes is None:
        most = 2 * max(0, *map(high, pads))
        return [tuple(up_to(high(dim) + most) for dim in shape)]
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        shape[axis] = _size(shape[axis] + before + after)
    return [tuple(shape)]


def _range(call: Call) -> list[Shape]:
    start, limit, step = map(call.scalar, range(3))
    if low(step) <= 0 <= high(step):
        return [(between(0),)]
    span, stride = (limit - start, step) if low(step) > 0 else (start - limit, -step)
    return [(ceil_divide(maximum(span, 0), stride),)]


def _resize(call: Call) -> list[Shape]:
    shape = list(call.shape())
    axes = [normal_axis(axis, len(shape)) for axis in call.attribute("axes", range(len(shape)))]
    if call.has(3) and call.input(3).most > 0:
        policy = call.attribute("keep_aspect_ratio_policy", b"stretch")
        for axis, size in zip(axes, _sizes(call, 3), strict=True):
            shape[axis] = {b"stretch": size, b"not_larger": up_to(size)}.get(policy, between(0))
        return [tuple(shape)]
    scales = call.input(2 if call.has(2) else 1).known
    if scales is None:
        return [tuple(between(0) for _ in shape)]
    for axis, scale in zip(axes, scales.tolist(), strict=True):
        # Engines multiply in single precision, which can round up to the next integer.
        most = math.floor(high(shape[axis]) * scale * (1 + 2**-22))
        shape[axis] = shape[axis] * int(scale) if scale.is_integer() else up_to(most)
    return [tuple(shape)]


def _conv(call: Call) -> list[Shape]:
    if call.attribute("auto_pad", b"NOTSET") != b"NOTSET" or call.attribute("output_shape"):
        return []
    (batch, _, *sizes), (first, second, *kernel) = call.shape(0), call.shape(1)
    rank = len(sizes)
    transposed = call.node.op_type == "ConvTranspose"
    pads, extra = call.attribute("pads", [0] * 2 * rank), call.attribute("output_padding")
    dims = [batch, second * call.attribute("group", 1) if transposed else first]
    for axis, size in enumerate(sizes):
        stride = call.attribute("strides", [1] * rank)[axis]
        reach = (kernel[axis] - 1) * call.attribute("dilations", [1] * rank)[axis] + 1
        overhang = reach - pads[axis] - pads[axis + rank]
        if transposed:
            dims.append(_size((size - 1) * stride + overhang + (extra[axis] if extra else 0)))
        else:
            dims.append(floor_divide(_size(size - overhang + stride), stride))
    return [tuple(dims)]


def _flatten(call: Call) -> list[Shape]:
    shape, axis = call.shape(), call.attribute("axis", 1)
    return [(product(shape[:axis]), product(shape[axis:]))]


def _with_run_time_axes(call: Call) -> list[Shape]:
    """Squeeze, Unsqueeze and the reductions: each dimension is one of the operand's, or 1."""
    shape, axes, op = call.input(0).shape, call.integers(1, "axes"), call.node.op_type
    if shape is None:
        return []
    if op.startswith("Reduce") and call.attribute("keepdims", 1):
        return [tuple(either(dim, 1) for dim in shape)]
    if not axes:
        # Without axes, Squeeze drops whatever is 1 in that run.
        settled = all(isinstance(dim, int) or low(dim) > 1 for dim in shape)
        return [tuple(dim for dim in shape if dim != 1)] if op == "Squeeze" and settled else []
    if op.startswith("Reduce") and len(axes) > 1:  # An axis may repeat, so the rank is open.
        return []
    rank = len(shape) + (len(axes) if op == "Unsqueeze" else -len(axes))
    return [tuple(either(1, *shape) for _ in range(rank))]


def _non_zero(call: Call) -> list[Shape]:
    # For a scalar, the specification has no row and ONNX Runtime has one.
    return [(len(call.shape()) or between(0, 1), up_to(call.input(0).most))]


def _along_axis(call: Call) -> tuple[Shape, int]:
    """The operand and its axis, for operators that flatten it if they are given none."""
    if call.attribute("axis") is None:
        data = call.input(0)
        count = up_to(data.most) if data.shape is None else product(data.shape)
        return (count if high(count) <= data.most else up_to(data.most),), 0
    return call.shape(), call.axis(len(call.shape()))


def _unique(call: Call) -> list[Shape]:
    shape, axis = _along_axis(call)
    found = between(min(1, low(shape[axis])), high(shape[axis]))
    return [replaced(shape, axis, found), (found,), (shape[axis],), (found,)]


def _compress(call: Call) -> list[Shape]:
    shape, axis = _along_axis(call)
    return [replaced(shape, axis, up_to(min(high(shape[axis]), call.input(1).most)))]


def _top_k(call: Call) -> list[Shape]:
    shape = call.shape()
    axis = call.axis(len(shape), -1)
    return [replaced(shape, axis, _at_most(_size(call.scalar(1, "k")), shape[axis]))] * 2


def _non_max_suppression(call: Call) -> list[Shape]:
    batch, classes, boxes = call.shape(1)
    each = minimum(boxes, maximum(call.scalar(2), 0)) if call.has(2) else 0
    return [(up_to(batch * classes * each), 3)]


def _one_hot(call: Call) -> list[Shape]:
    shape = call.shape()
    axis = call.axis(len(shape) + 1, -1)
    return [(*shape[:axis], _size(call.scalar(1)), *shape[axis:])]


def _stft(call: Call) -> list[Shape]:
    batch, samples, *_ = call.shape()
    frame = call.shape(2)[0] if call.has(2) else _size(call.scalar(3))
    frames = floor_divide(maximum(samples - frame, 0), maximum(call.scalar(1), 1)) + 1
    return [
        (batch, frames, floor_divide(frame, 2) + 1 if call.attribute("onesided", 1) else frame, 2)
    ]


RULES: dict[str, Callable[[Call], list[Shape]]] = {
    op: rule
    for ops, rule in {
        "Add Sub Mul Div Mod Pow Min Max Sum Mean Where And Or Xor Equal Less Greater LessOrEqual "
        "GreaterOrEqual BitShift BitwiseAnd BitwiseOr BitwiseXor": _elementwise,
        "Squeeze Unsqueeze ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 "
        "ReduceLogSum ReduceLogSumExp ReduceSumSquare": _with_run_time_axes,
        "MatMul MatMulInteger": lambda call: [matmul_shape(call.shape(0), call.shape(1))],
        "QLinearMatMul": lambda call: [matmul_shape(call.shape(0), call.shape(3))],
        "ConstantOfShape": lambda call: [_sizes(call, 0)],
        "HannWindow HammingWindow BlackmanWindow": lambda call: [_sizes(call, 0)],
        "Expand": lambda call: [broadcast_shapes(call.shape(), _sizes(call, 1))],
        "Tile": lambda call: [tuple(map(product, zip(call.shape(), _sizes(call, 1), strict=True)))],
        "Conv ConvInteger ConvTranspose": _conv,
        "Resize Upsample": _resize,
        "Concat": _concat,
        "Reshape": _reshape,
        "Slice": _slice,
        "Split": _split,
        "Pad": _pad,
        "Range": _range,
        "Flatten": _flatten,
        "NonZero": _non_zero,
        "Unique": _unique,
        "Compress": _compress,
        "TopK": _top_k,
        "NonMaxSuppression": _non_max_suppression,
        "OneHot": _one_hot,
        "STFT": _stft,
    }.items()
    for op in ops.split()
}
