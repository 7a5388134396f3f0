"""Moves a model's large tensors between files, without reading them.

Protobuf's own parser holds a file and its weights at once. So the large `raw_data` fields are cut
out of the encoded message first, and each is named as external data at its place in the file.
"""

import hashlib
import math
import mmap
import os
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import onnx
from onnx import TensorProto

from .facts import SMALL, bits_of
from .ordering import all_nodes, subgraphs
from .sized import ModelError, blame
from .weights import external_range

_LARGE = 16 * SMALL  # More than any tensor whose value is worked with.
_ALIGNMENT = 64
_TOKEN_BYTES = 16
_MAX_TAG_BYTES = 5
_MAX_MESSAGE = 2**31 - 1
_RAW_DATA = TensorProto.RAW_DATA_FIELD_NUMBER
# The fields that lead from a model to its dense tensors.
_NESTED = {
    "model": {onnx.ModelProto.GRAPH_FIELD_NUMBER: "graph"},
    "graph": {
        onnx.GraphProto.NODE_FIELD_NUMBER: "node",
        onnx.GraphProto.INITIALIZER_FIELD_NUMBER: "tensor",
    },
    "node": {onnx.NodeProto.ATTRIBUTE_FIELD_NUMBER: "attribute"},
    "attribute": {
        onnx.AttributeProto.T_FIELD_NUMBER: "tensor",
        onnx.AttributeProto.G_FIELD_NUMBER: "graph",
    },
}


class Range(NamedTuple):
    path: Path
    offset: int
    length: int


Piece: TypeAlias = bytes | Range
_Buffer: TypeAlias = bytes | mmap.mmap


def size_of(pieces: list[Piece]) -> int:
    return sum(piece.length if isinstance(piece, Range) else len(piece) for piece in pieces)


def read_without_weights(path: Path) -> onnx.ModelProto:
    """Each large field gives way to a token, so that protobuf decides which of several holds."""
    places: dict[bytes, Range] = {}

    def cut(content: _Buffer, start: int, end: int) -> list[Piece]:
        pieces: list[Piece] = []
        for number, first, payload, last in _fields(content, start, end):
            if number == _RAW_DATA and payload > first and last - payload > _LARGE:
                token = os.urandom(_TOKEN_BYTES)
                places[token] = Range(path, payload, last - payload)
                pieces += [content[start:first], _header(number, len(token)), token]
                start = last
        return [*pieces, content[start:end]]

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            pieces = _replace_tensors(content, 0, len(content), "model", cut)
        except (IndexError, ValueError, RecursionError) as error:
            raise ModelError("is truncated, or is not an ONNX model") from error
    model = onnx.ModelProto()
    model.ParseFromString(b"".join(piece for piece in pieces if isinstance(piece, bytes)))
    for tensor in tensors_of(model.graph):
        if place := places.get(tensor.raw_data):
            tensor.ClearField("raw_data")
            if not _is_external(tensor):  # If it is, engines ignore what it holds.
                _check_size(tensor, place.length)
                _point(tensor, path.name, place.offset, place.length)
    return model


def tensors_of(graph: onnx.GraphProto) -> Iterator[TensorProto]:
    """All but those of sparse tensors."""
    yield from graph.initializer
    for node in all_nodes(graph.node):
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        for inner in subgraphs(node):
            yield from inner.initializer


def range_of(tensor: TensorProto, model_path: Path) -> Range:
    size = _bytes_of(tensor)
    place = {entry.key: entry.value for entry in tensor.external_data}
    try:
        return Range(*external_range(place, size, model_path), size)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        where = place.get("location", "")
        raise ModelError(f"'{tensor.name}' cannot be read from '{where}': {cause}", "io") from error


def check_data(tensor: TensorProto) -> None:
    """That it lies in one place, and that `move_weights` can take it from there."""
    fields = [field.name for field, _ in tensor.ListFields() if field.name.endswith("_data")]
    if "external_data" in fields and not _is_external(tensor):
        fields.remove("external_data")
    if "raw_data" in fields and not tensor.raw_data:
        fields.remove("raw_data")
    if len(fields) > 1:
        raise ModelError(f"tensor '{tensor.name}' has both {fields[0]} and {fields[1]}")
    if not _is_external(tensor) and _is_large(tensor):
        _raw_data_of(tensor)


def files_of(model: onnx.ModelProto, path: Path) -> list[Path]:
    """The model's own is first."""
    ranges = (range_of(tensor, path) for tensor in tensors_of(model.graph) if _is_external(tensor))
    return list(dict.fromkeys([path.resolve(), *(each.path for each in ranges)]))


def fingerprint(files: list[Path]) -> str:
    marks = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, files)]
    return hashlib.sha256(repr(marks).encode()).hexdigest()


def encode(model: onnx.ModelProto, source: Path, inside: Callable[[str], bool]) -> list[Piece]:
    """The model's file, with those of its external tensors in it that `inside` picks by name."""

    def fill(content: _Buffer, start: int, end: int) -> list[Piece]:
        tensor = TensorProto.FromString(content[start:end])
        if not _is_external(tensor) or not inside(tensor.name):
            return [content[start:end]]
        data = range_of(tensor, source)
        _forget_place(tensor)
        return [tensor.SerializeToString(), _header(_RAW_DATA, data.length), data]

    content = model.SerializeToString()
    pieces = _replace_tensors(content, 0, len(content), "model", fill)
    if size_of(pieces) > _MAX_MESSAGE:
        raise ModelError("it is past the 2 GiB that one file can hold; leave out --single-file")
    return pieces


def move_weights(
    model: onnx.ModelProto, source: Path, location: str, but: Container[str], kept: Path | None
) -> list[Piece]:
    """Points the model's large tensors into a new file, whose content this gives.

    It starts with all of `kept`, the file that it replaces, which other models may point into.
    """
    pieces: list[Piece] = [Range(kept, 0, kept.stat().st_size)] if kept else []
    offsets: dict[Piece, int] = {}
    size = size_of(pieces)
    for tensor in tensors_of(model.graph):
        data: Piece
        if tensor.name in but:
            continue
        if _is_external(tensor):
            data = range_of(tensor, source)
            if data.length <= _LARGE:  # Shape inference reads no external data.
                with data.path.open("rb") as file:
                    file.seek(data.offset)
                    tensor.raw_data = file.read(data.length)
                _forget_place(tensor)
                continue
            if data.path == kept:
                offsets[data] = data.offset
        elif _is_large(tensor):
            data = _raw_data_of(tensor)
            tensor.CopyFrom(
                TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
            )
        else:
            continue
        if data not in offsets:
            padding = bytes(-size % _ALIGNMENT)
            offsets[data] = size + len(padding)
            pieces += [padding, data]
            size += size_of([padding, data])
        _point(tensor, location, offsets[data], size_of([data]))
    return pieces


def _bytes_of(tensor: TensorProto) -> int:
    with blame(f"tensor '{tensor.name}'"):
        if any(dim < 0 for dim in tensor.dims):
            raise ModelError(f"its shape {list(tensor.dims)} has a negative dimension")
        return int(math.prod(tensor.dims) * bits_of(tensor.data_type) + 7) // 8


def _check_size(tensor: TensorProto, found: int) -> None:
    if found != (needed := _bytes_of(tensor)):
        raise ModelError(
            f"tensor '{tensor.name}' holds {found:,} bytes, and its shape {list(tensor.dims)} "
            f"needs {needed:,}"
        )


def _raw_data_of(tensor: TensorProto) -> bytes:
    _bytes_of(tensor)  # numpy would take a negative dimension for one that it is to work out.
    try:
        return bytes(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor)).raw_data)
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"the data of '{tensor.name}' does not fill its shape {list(tensor.dims)}"
        ) from error


def _is_large(tensor: TensorProto) -> bool:
    return bool(tensor.ByteSize() > _LARGE and tensor.data_type != TensorProto.STRING)


def _is_external(tensor: TensorProto) -> bool:
    return bool(tensor.data_location == TensorProto.EXTERNAL)


def _forget_place(tensor: TensorProto) -> None:
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def _point(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    _forget_place(tensor)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def _replace_tensors(
    content: _Buffer,
    start: int,
    end: int,
    kind: str,
    replace: Callable[[_Buffer, int, int], list[Piece]],
) -> list[Piece]:
    if kind == "tensor":
        return replace(content, start, end)
    pieces: list[Piece] = []
    for number, first, payload, last in _fields(content, start, end):
        if number in _NESTED[kind] and payload > first:
            inner = _replace_tensors(content, payload, last, _NESTED[kind][number], replace)
            pieces += [_header(number, size_of(inner)), *inner]
        else:
            pieces.append(content[first:last])
    return pieces


def _fields(content: _Buffer, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, start, payload and end. Only one with a length has a later payload."""
    groups = 0  # ONNX has none, so one is skipped with all that it holds.
    while at < end:
        if not groups:
            first = at
        payload = first
        tag, at = _varint(content, at, _MAX_TAG_BYTES)
        if tag & 7 == 0:
            at = _varint(content, at)[1]
        elif tag & 7 == 2:
            length, payload = _varint(content, at)
            at = payload + length
        elif tag & 7 in (3, 4):
            groups += 1 if tag & 7 == 3 else -1
        else:
            at += {1: 8, 5: 4}.get(tag & 7, end)
        if at > end or groups < 0 or (groups and at == end):
            raise ValueError("a field runs past its message")
        if not groups:
            yield tag >> 3, first, payload, at


def _varint(content: _Buffer, at: int, most_bytes: int = 10) -> tuple[int, int]:
    value = 0
    for count in range(most_bytes):
        value |= (content[at + count] & 0x7F) << 7 * count
        if content[at + count] < 0x80:
            return value, at + count + 1
    raise ValueError("a number has no end")


def _header(number: int, length: int) -> bytes:
    header = bytearray([number << 3 | 2])
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length])
