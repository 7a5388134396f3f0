"""Standard operators whose shapes in a run can differ from those that ONNX infers."""

import math
from collections.abc import Callable

import numpy as np

from .bounds import RULES, broadcast_shapes, may_run_to_front
from .facts import Call, Shape
from .quantity import either, minimum


def _correct_slice(call: Call, inferred: Shape) -> Shape:
    pairs = zip(call.integers(2) or [], call.integers(4) or [], strict=False)
    return RULES["Slice"](call)[0] if any(may_run_to_front(*pair) for pair in pairs) else inferred


def _correct_resize(call: Call, inferred: Shape) -> Shape:
    """ONNX scales in double precision and ONNX Runtime in single: 10 * 0.9 is 8 or 9."""
    if call.has(3) and call.input(3).most > 0:
        return inferred
    scales = call.input(2 if call.has(2) else 1).known if len(call.inputs) > 1 else None
    shape = list(inferred)
    factors = call.attribute("scales", []) if scales is None else scales.tolist()
    for axis, scale in zip(call.attribute("axes", range(len(shape))), factors, strict=False):
        if isinstance(size := call.shape()[axis], int):
            single = int(np.float32(size) * np.float32(scale))
            shape[axis] = either(shape[axis], single, int(size * scale))
    return tuple(shape)


def _correct_pool(call: Call, inferred: Shape) -> Shape:
    """ONNX Runtime drops a last window that starts in the padding, and pads as if not dilated."""
    shape, kernel = list(inferred), call.required("kernel_shape")
    rank, mode = len(kernel), call.attribute("auto_pad", b"NOTSET")
    pads = call.attribute("pads", [0] * 2 * rank) if mode == b"NOTSET" else [0] * 2 * rank
    for axis, size in enumerate(call.shape()[2:]):
        if not isinstance(size, int):
            continue
        stride = call.attribute("strides", [1] * rank)[axis]
        before, padding = pads[axis], pads[axis] + pads[axis + rank]
        if mode.startswith(b"SAME"):
            padding = (size - 1) // stride * stride + kernel[axis] - size
            before = math.trunc((padding + (mode == b"SAME_LOWER")) / 2)
        reach = (kernel[axis] - 1) * call.attribute("dilations", [1] * rank)[axis] + 1
        moves = (size + padding - reach) / stride
        count = math.trunc(moves) + 1
        if call.attribute("ceil_mode"):
            count = math.ceil(moves) + (math.ceil(moves) * stride < size + before)
        if count >= 0:
            shape[axis + 2] = either(shape[axis + 2], count)
    return tuple(shape)


def _correct_conv_transpose(call: Call, inferred: Shape) -> Shape:
    """With SAME padding, ONNX adds `output_padding` to size * stride and ONNX Runtime does not."""
    if call.attribute("output_shape") or not call.attribute("auto_pad", b"").startswith(b"SAME"):
        return inferred
    sizes = call.shape()[2:]
    strides = call.attribute("strides", [1] * len(sizes))
    dims = zip(inferred[2:], sizes, strides, strict=True)
    return (*inferred[:2], *(either(x, minimum(x, size * stride)) for x, size, stride in dims))


def _correct_einsum(call: Call, _: Shape) -> Shape:
    """ONNX takes a label's size from its first operand, though that may be a 1 that broadcasts."""
    equation = call.required("equation").decode().replace(" ", "").replace("...", ".")
    operands, arrow, result = equation.partition("->")
    sizes: dict[str, Shape] = {".": ()}
    for index, labels in enumerate(operands.split(",")):
        shape = call.shape(index)
        spare = len(shape) - len(labels) + 1
        for label in labels:
            taken = spare if label == "." else 1
            sizes[label] = broadcast_shapes(sizes.get(label, ()), shape[:taken])
            shape = shape[taken:]
    if not arrow:
        result = "".join(sorted(x for x in sizes if x == "." or operands.count(x) == 1))
    return tuple(dim for label in result for dim in sizes[label])


def _correct_prelu(call: Call, inferred: Shape) -> Shape:
    """ONNX Runtime also broadcasts the input to the slope. Before opset 7 nothing was broadcast."""
    return inferred if call.opsets[""] < 7 else broadcast_shapes(call.shape(0), call.shape(1))


#: From the shape that was inferred for an output, to one that covers every engine.
CORRECTIONS: dict[str, Callable[[Call, Shape], Shape]] = {
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _correct_pool),
    **dict.fromkeys(("Resize", "Upsample"), _correct_resize),
    "ConvTranspose": _correct_conv_transpose,
    "Einsum": _correct_einsum,
    "PRelu": _correct_prelu,
    "Slice": _correct_slice,
}
