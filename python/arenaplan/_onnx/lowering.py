"""A sized model, whose nodes have places, to a method of a graph file."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import operators
from .assignment import HOST, Place
from .sized import SizedModel, SizedNode, SizedTensor

Json = dict[str, Any]

_DTYPES = {
    **{
        f"{kind}{bits}": f"{kind}{bits}"
        for kind in ("int", "uint")
        for bits in (2, 4, 8, 16, 32, 64)
    },
    **{name: name for name in ("bool", "float16", "bfloat16", "complex64", "complex128")},
    "float": "float32",
    "double": "float64",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float6e2m3": "float6_e2m3fn",
    "float6e3m2": "float6_e3m2fn",
    "float4e2m1": "float4_e2m1fn",
}


def lower(model: SizedModel, placed: Sequence[tuple[SizedNode, Place]]) -> Json:
    """The method `forward`, with an op for each node and for each copy between devices."""
    method = _Method(model)
    for node, place in placed:
        method.add(node, place)
    return {"name": "forward", "tensors": list(method.tensors.values()), "ops": method.ops}


class _Method:
    def __init__(self, model: SizedModel) -> None:
        self.tensors: dict[str, Json] = {}
        self.ops: list[Json] = []
        self._model = model
        self._outputs = set(model.outputs)
        self._names = {*model.tensors, *(node.name for node in model.nodes)}
        self._owners: dict[str, str] = {}
        self._streams: dict[str, str] = {}  # Of each tensor's producer.
        self._copies: dict[tuple[str, str], str] = {}
        for name in model.inputs:
            self._declare(name, model.tensors[name], role="input")

    def add(self, node: SizedNode, place: Place) -> None:
        inputs = [
            name and self._fetch(name, _wanted_on(node, position, place), place)
            for position, name in enumerate(node.inputs)
        ]
        captures = [self._fetch(name, place.device, place) for name in node.captures]
        outputs = [name for name in node.outputs if name]
        device = HOST if operators.yields_on_host(node) else place.device
        for name in outputs:
            role = "output" if name in self._outputs else "temporary"
            self._declare(name, self._model.tensors[name], role=role, device=device)
            self._streams[name] = place.stream

        op: Json = {
            "name": node.name,
            "stream": place.stream,
            "inputs": _distinct(inputs),
            "implicit_inputs": _distinct(captures),
            "outputs": outputs,
        }
        if node.body_bytes:
            op |= {"scratch_bytes": node.body_bytes, "scratch_device": place.device}
        if self._can_view(node, inputs):
            self.tensors[outputs[0]]["view_of"] = inputs[0]
            self._owners[outputs[0]] = self._owners[inputs[0]]
        else:
            op["may_overwrite"] = [
                {"input": name, "output": outputs[0]} for name in self._overwritable(node, inputs)
            ]
        self.ops.append(op)

    def _declare(self, name: str, tensor: SizedTensor, **keys: str) -> None:
        self.tensors[name] = {"name": name, "bytes": tensor.bytes, **keys}
        if tensor.exact and tensor.shape is not None and tensor.dtype in _DTYPES:
            self.tensors[name] |= {"shape": tensor.shape, "dtype": _DTYPES[tensor.dtype]}
        self._owners[name] = name

    def _fetch(self, name: str, device: str | None, reader: Place) -> str:
        """The name of this value on `device`, to which it is copied if need be."""
        sized = self._model.tensors[name]
        if name not in self.tensors:
            self._declare(name, sized, role="constant")
        tensor = self.tensors[name]
        # An input has no device until its first reader gives it one.
        if (
            not device
            or tensor["role"] == "constant"
            or tensor.setdefault("device", device) == device
        ):
            return name
        if (name, device) not in self._copies:
            copy = self._copies[name, device] = self._fresh(f"{name}@{device}")
            self._declare(copy, sized, role="temporary", device=device)
            # The host has no engine for copies, so a download runs on the device that has the data.
            stream = reader.stream if device != HOST else self._streams.get(name, tensor["device"])
            op = self._fresh(f"copy {name} to {device}")
            self.ops.append({"name": op, "stream": stream, "inputs": [name], "outputs": [copy]})
        return self._copies[name, device]

    def _fresh(self, name: str) -> str:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def _role_of_owner(self, name: str) -> str:
        return str(self.tensors[self._owners[name]]["role"])

    def _can_view(self, node: SizedNode, inputs: Sequence[str]) -> bool:
        """An output gets bytes of its own, so that filling an input does not change it."""
        if not operators.is_view(node, self._model.tensors, self._model.opset):
            return False
        role = self._role_of_owner(inputs[0])
        return role != "constant" and not (role == "input" and node.outputs[0] in self._outputs)

    def _overwritable(self, node: SizedNode, inputs: Sequence[str]) -> list[str]:
        """Never one that the node also reads under another name, and so maybe in another order."""
        positions = operators.overwritable_inputs(node, self._model.tensors)
        owners = [self._owners[name] for name in _distinct(inputs)]
        return [
            name
            for name in _distinct(inputs[position] for position in positions)
            if self._role_of_owner(name) == "temporary" and owners.count(self._owners[name]) == 1
        ]


def _wanted_on(node: SizedNode, position: int, place: Place) -> str | None:
    if operators.reads_no_content(node, position):
        return None
    return HOST if operators.reads_on_host(node, position) else place.device


def _distinct(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]
