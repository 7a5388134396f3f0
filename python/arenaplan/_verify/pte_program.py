"""What a .pte file says about its methods. src/engines/executorch/file/pte.fbs has the fields."""

import hashlib
import math
from dataclasses import dataclass

from .flatbuffer import Table

# The name and the size of each ScalarType.
SCALAR_TYPES = {
    **{0: ("uint8", 1), 1: ("int8", 1), 2: ("int16", 2), 3: ("int32", 4), 4: ("int64", 8)},
    **{5: ("float16", 2), 6: ("float32", 4), 7: ("float64", 8), 11: ("bool", 1)},
    **{9: ("complex64", 8), 10: ("complex128", 16), 15: ("bfloat16", 2)},
    **{27: ("uint16", 2), 28: ("uint32", 4), 29: ("uint64", 8)},
}
# The engine's trace is unreadable once it has met a tensor of any other type.
TRACED_TYPES = {"uint8", "int8", "int16", "int32", "int64", "float32", "float64", "bool"}
INTEGER, FLAG, REAL, TENSOR, TEXT, TENSORS = 2, 3, 4, 5, 6, 10
KERNEL, DELEGATE, JUMP = 1, 2, 4
EXTERNAL = 1
SHARED_STATE_ARENA = 2
COPY_ALIGNMENT = 64  # Of each tensor in the engine's debug buffer.
MOST_REPEATS = 64  # Of a loop, as far as the debug buffer is sized.


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]  # The largest, if it is dynamic.
    dim_order: tuple[int, ...]
    size: int
    external_name: str | None  # Its key in a .ptd file, if its data lies there.


@dataclass(frozen=True)
class Call:
    name: str
    results: tuple[int, ...]  # The values that the engine logs after it, in that order.
    is_defined: bool  # False if they may hold bytes that nothing wrote.


Value = Tensor | int | float | str | tuple[int, ...] | None


class Method:
    def __init__(self, table: Table) -> None:
        self.name = table.text(0)
        self.values = [_read_value(value) for value in table.tables(2)]
        self.inputs, self.outputs = table.numbers(3, "i"), table.numbers(4, "i")
        self.arenas = table.numbers(8, "q")
        self.calls: dict[tuple[int, int], Call] = {}  # By chain and instruction.
        self.has_loop = False
        self._undefined: set[int] = set()
        callees = {
            KERNEL: [f"{op.text(0)}.{op.text(1)}".removesuffix(".") for op in table.tables(6)],
            DELEGATE: [delegate.text(0) for delegate in table.tables(7)],
        }
        for number, chain in enumerate(table.tables(5)):
            for place, instruction in enumerate(chain.tables(2)):
                kind, action = instruction.number(0, "B"), instruction.table(1)
                if action and kind in callees:
                    name = callees[kind][action.number(0, "i")]
                    self.calls[number, place] = self._read_call(kind, name, action.numbers(1, "i"))
                elif action and kind == JUMP:
                    self.has_loop |= action.number(1, "i") <= place

    def _read_call(self, kind: int, name: str, arguments: tuple[int, ...]) -> Call:
        results = self._tensors_in(arguments[-1:] if kind == KERNEL else arguments)
        # `copy` does not read the tensor that it replaces.
        read = self._tensors_in(arguments[1:-1] if name.startswith("aten::copy") else arguments)
        is_empty = name.partition("::")[2].lstrip("_").startswith("empty")
        is_empty |= name.startswith("llama::update_cache")  # Its result is only a placeholder.
        if is_empty or not self._undefined.isdisjoint(read):
            self._undefined.update(results)
            return Call(name, results, is_defined=False)
        return Call(name, results, is_defined=True)

    def _tensors_in(self, ids: tuple[int, ...]) -> tuple[int, ...]:
        lists = (value if isinstance(value := self.values[i], tuple) else (i,) for i in ids)
        return tuple(i for each in lists for i in each if isinstance(self.values[i], Tensor))

    def fingerprint(self) -> bytes:
        """Equal for two methods whose instructions compute the same values."""
        return hashlib.sha256(repr(self.calls).encode()).digest()

    def _logged(self) -> list[Tensor]:
        ids = [
            *self._tensors_in(self.outputs),
            *(i for c in self.calls.values() for i in c.results),
        ]
        return [value for i in ids if isinstance(value := self.values[i], Tensor)]

    def logged_bytes(self) -> int:
        """The most that the engine writes to its debug buffer in a call, unless it loops long."""
        once = sum(tensor.size + COPY_ALIGNMENT for tensor in self._logged())
        return once * (MOST_REPEATS if self.has_loop else 1)

    def untraced_types(self) -> set[str]:
        return {tensor.dtype for tensor in self._logged()} - TRACED_TYPES


def _read_value(value: Table) -> Value:
    kind, content = value.number(0, "B"), value.table(1)
    if content is None:
        return None
    if kind == TENSOR:
        code, shape = content.number(0, "b"), content.numbers(2, "i")
        dtype, width = SCALAR_TYPES.get(code, (f"type {code}", 4))
        extras = content.table(9)
        name = extras.text(1) if extras and extras.number(2, "b") == EXTERNAL else None
        return Tensor(dtype, shape, content.numbers(3, "B"), math.prod(shape) * width, name)
    if kind == TENSORS:
        return content.numbers(0, "i")
    if kind == TEXT:
        return content.text(0)
    if kind == INTEGER:
        return int(content.number(0, "q"))
    if kind == FLAG:
        return bool(content.number(0, "?"))
    return float(content.number(0, "d")) if kind == REAL else None


def read_methods(content: bytes) -> list[Method]:
    return sorted(map(Method, Table(content, 0).tables(1)), key=lambda method: method.name)


def external_tensors(methods: list[Method]) -> dict[str, Tensor]:
    tensors = (value for method in methods for value in method.values if isinstance(value, Tensor))
    return {each.external_name: each for each in tensors if each.external_name is not None}


def shares_state(methods: list[Method]) -> bool:
    """Whether they are laid out as the exporter does with share_mutable_buffers."""
    sizes = [m.arenas[-1] for m in methods if len(m.arenas) == SHARED_STATE_ARENA + 1]
    return len(sizes) > 1 and len(set(sizes)) == 1
