"""What is known of a value before the model runs, and of a node's operands."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from .quantity import Dim, between, either, high, low
from .sized import ModelError, ShapeError

#: Tensors of more elements than this are neither read nor computed.
SMALL = 1024

#: The element types that shapes are computed in.
INTEGRAL = (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL)

_MAX_BITS = 256

Shape: TypeAlias = tuple[Dim, ...]
Array: TypeAlias = NDArray[Any]

# By name, since an older onnx lacks the newer types.
_BITS = {
    name: bits
    for bits, names in {
        2: "uint2 int2",
        4: "uint4 int4 float4e2m1",
        6: "float6e2m3 float6e3m2",
        8: "bool uint8 int8 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz float8e8m0",
        16: "uint16 int16 float16 bfloat16",
        32: "uint32 int32 float",
        64: "uint64 int64 double complex64",
        128: "complex128",
    }.items()
    for name in names.split()
}
_NAMES = {number: str(name).lower() for name, number in TensorProto.DataType.items()}


def dtype_name(dtype: int) -> str:
    return _NAMES.get(dtype, f"number {dtype}")


def bits_of(dtype: int) -> int:
    name = dtype_name(dtype)
    if name == "string":
        raise ModelError("it holds strings, whose bytes no shape bounds", "unsupported")
    if name not in _BITS:
        raise ModelError(f"its element type ({name}) has no known size", "unsupported")
    return _BITS[name]


@dataclass(frozen=True, eq=False)
class Fact:
    """A tensor, or a sequence of tensors. An optional is described by what it may hold.

    Attributes:
        shape: None if the rank is not known. For a sequence, it covers every element.
        value: Of a small tensor. Its dtype is `object` if some elements are a `Quantity`.
        limit: On the number of elements, where the shape alone would allow more.
        length: Of a sequence, and None for a tensor.
        items: The elements of a sequence, if each is known.
        unread: Why the value is missing, if it depends on external data that was not read.
    """

    dtype: int
    shape: Shape | None
    value: Array | None = None
    constant: bool = False
    limit: float = math.inf
    length: Dim | None = None
    items: tuple["Fact", ...] | None = None
    unread: str = ""

    @property
    def exact(self) -> bool:
        if self.items is not None:
            return all(item.exact for item in self.items)
        return self.shape is not None and all(
            isinstance(dim, int) for dim in (*self.shape, self.length or 0)
        )

    @property
    def known(self) -> Array | None:
        """The value, if every element of it is known."""
        return None if self.value is None or self.value.dtype == object else self.value

    @property
    def most(self) -> float:
        """The most elements that the tensor, or one tensor of the sequence, can have."""
        if self.shape is None:
            return self.limit
        highs = [max(0, high(dim)) for dim in self.shape]
        return 0 if 0 in highs else min(self.limit, math.prod(highs))

    @property
    def bytes(self) -> int:
        if self.items is not None:
            return sum(item.bytes for item in self.items)
        one = (int(self.most) * bits_of(self.dtype) + 7) // 8
        return one if self.length is None else one * int(high(self.length))


def cover(facts: Sequence[Fact]) -> Fact:
    """What holds of a value that may be any of these."""
    first = facts[0]
    if len(facts) == 1:
        return first
    if any(fact.dtype != first.dtype for fact in facts):
        raise ModelError("a value has different element types on different paths")
    lengths = [fact.length for fact in facts if fact.length is not None]
    # An empty sequence says nothing about the shape of elements.
    filled = [fact for fact in facts if fact.length != 0] or [first]
    shapes = [fact.shape for fact in filled if fact.shape is not None]
    ranked = len(shapes) == len(filled) and len(set(map(len, shapes))) == 1
    return Fact(
        first.dtype,
        tuple(either(*dims) for dims in zip(*shapes, strict=True)) if ranked else None,
        limit=max(fact.most for fact in filled),
        length=either(*lengths) if lengths else None,
    )


def with_unknown_value(fact: Fact) -> Fact:
    """Gives each element of a short list of integers an unknown, which a shape may then use."""
    if fact.value is not None or fact.dtype not in INTEGRAL or fact.length is not None:
        return fact
    if not fact.exact or fact.most > 16:
        return fact
    limits = (0, 1) if fact.dtype == TensorProto.BOOL else ()
    elements = [between(*limits) for _ in range(int(fact.most))]
    return replace(fact, value=array_of(elements, fact))


def array_of(elements: Sequence[Any], like: Fact) -> Array:
    """The value of a tensor of exact shape, from numbers and quantities."""
    plain = all(isinstance(element, int | float) for element in elements)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(like.dtype) if plain else object
    if not plain:
        elements = [between() if _is_vast(element) else element for element in elements]
    return np.array(elements, dtype).reshape([int(high(dim)) for dim in like.shape or ()])


def _is_vast(element: Any) -> bool:
    """Far past any integer type. Each product of such numbers would take twice their digits."""
    limits = (low(element), high(element))
    return any(isinstance(limit, int) and limit.bit_length() > _MAX_BITS for limit in limits)


@dataclass(frozen=True)
class Call:
    """A node with its operands. `inputs` has None for one that is left out."""

    node: onnx.NodeProto
    inputs: Sequence[Fact | None]
    opsets: Mapping[str, int]

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def input(self, index: int) -> Fact:
        fact = self.inputs[index] if index < len(self.inputs) else None
        if fact is None:
            raise ModelError(f"its input {index} is missing")
        return fact

    @property
    def given(self) -> list[Fact]:
        return [fact for fact in self.inputs if fact is not None]

    def shape(self, index: int = 0) -> Shape:
        shape = self.input(index).shape
        if shape is None:
            name = self.node.input[index]
            raise ModelError(f"the rank of '{name}' is known only at run time", "unsupported")
        return shape

    def attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.node.attribute:
            if attribute.name == name and attribute.ref_attr_name:
                raise ModelError(f"its attribute '{name}' refers to another, outside a function")
            if attribute.name == name:
                return onnx.helper.get_attribute_value(attribute)
        return default

    def required(self, name: str) -> Any:
        value = self.attribute(name)
        if value is None:
            raise ModelError(f"its attribute '{name}' is missing")
        return value

    def axis(self, rank: int, default: int = 0) -> int:
        return normal_axis(self.attribute("axis", default), rank)

    def integers(self, index: int, attribute: str = "") -> list[Dim] | None:
        """An input's elements, or the attribute that older opsets have for it; None if absent."""
        if not self.has(index):
            listed = self.attribute(attribute)
            return [listed] if isinstance(listed, int) else listed
        fact = self.input(index)
        if not fact.exact or fact.most > SMALL:
            name = self.node.input[index]
            raise ModelError(f"the length of '{name}' is not a small constant", "unsupported")
        if fact.value is None:
            return [between() for _ in range(int(fact.most))]
        return [_integer(element) for element in fact.value.ravel().tolist()]

    def scalar(self, index: int, attribute: str = "") -> Dim:
        elements = self.integers(index, attribute)
        if not elements:
            raise ModelError(f"its input {index} is missing or empty")
        return elements[0]


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank


def replaced(shape: Shape, axis: int, *dims: Dim) -> Shape:
    """The shape with these dimensions, or none, in place of one."""
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def _integer(element: Any) -> Dim:
    if isinstance(element, float):
        return int(element) if element.is_integer() else between()
    return int(element) if isinstance(element, bool) else element
