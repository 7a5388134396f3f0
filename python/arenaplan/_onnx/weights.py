"""The tensors that a model stores, inside its file or beside it. Only the small ones are read."""

import codecs
import math
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from .facts import SMALL, Fact, bits_of
from .sized import ModelError

LFS_POINTER = "a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`"


def is_lfs_pointer(start: bytes) -> bool:
    """By the first 64 bytes of a file, or more."""
    return start.removeprefix(codecs.BOM_UTF8).startswith(
        b"version https://git-lfs.github.com/spec/"
    )


def stored_fact(tensor: TensorProto | onnx.SparseTensorProto, model_path: Path) -> Fact:
    """An initializer, or the tensor of a Constant node. A sparse one is sized as if dense."""
    shape = tuple(tensor.dims)
    if any(dim < 0 for dim in shape):
        raise ModelError(f"its shape {list(shape)} has a negative dimension")
    if isinstance(tensor, onnx.SparseTensorProto):
        return _densified(tensor, model_path)
    size = (math.prod(shape) * bits_of(tensor.data_type) + 7) // 8
    external = tensor.data_location == TensorProto.EXTERNAL
    place = {entry.key: entry.value for entry in tensor.external_data}
    if external:
        _check_location(place.get("location", ""))
    if math.prod(shape) > SMALL:
        return Fact(tensor.data_type, shape, constant=True)
    name = tensor.name
    if external:
        try:
            data = _read_external(place, size, model_path)
        except (OSError, ValueError, OverflowError, RuntimeError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            unread = f"'{name}' cannot be read from '{place['location']}': {cause}"
            return Fact(tensor.data_type, shape, constant=True, unread=unread)
        tensor = TensorProto(data_type=tensor.data_type, dims=shape, raw_data=data)
    try:
        return Fact(tensor.data_type, shape, onnx.numpy_helper.to_array(tensor), constant=True)
    except (ValueError, TypeError) as error:
        unread = f"the data of '{name}' does not fill its shape {list(shape)}: {error}"
        return Fact(tensor.data_type, shape, constant=True, unread=unread)


def _densified(tensor: onnx.SparseTensorProto, model_path: Path) -> Fact:
    shape = tuple(tensor.dims)
    fact = Fact(tensor.values.data_type, shape, constant=True)
    if fact.most > SMALL:
        return fact
    values, indices = (stored_fact(part, model_path) for part in (tensor.values, tensor.indices))
    if values.value is None or indices.value is None:
        return replace(fact, unread=values.unread or indices.unread)
    try:
        dense = np.zeros(shape, values.value.dtype)
        # Each index is a position in the flattened tensor, or a row of coordinates.
        flat = indices.value.ndim == 1
        where = np.unravel_index(indices.value, shape) if flat else tuple(indices.value.T)
        dense[where] = values.value
    except (IndexError, TypeError, ValueError) as error:
        return replace(fact, unread=f"the indices of '{tensor.values.name}' are wrong: {error}")
    return replace(fact, value=dense)


def _check_location(location: str | bytes) -> None:
    if isinstance(location, bytes):  # As protobuf hands over a string that is not valid.
        raise ModelError("the location of its external data is not UTF-8")
    if not location:
        raise ModelError("its external data has no location")
    if Path(location).anchor or Path(os.path.normpath(location)).parts[:1] == ("..",):
        raise ModelError(f"its external data '{location}' lies outside the model's folder")


def _read_external(place: dict[str, str], size: int, model_path: Path) -> bytes:
    path, offset = external_range(place, size, model_path)
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def external_range(place: dict[str, str], size: int, model_path: Path) -> tuple[Path, int]:
    """The file and the offset of external data, which has that many bytes there."""
    _check_location(place.get("location", ""))
    path = (model_path.parent / place["location"]).resolve()
    # In Hugging Face's cache, the model and its data are both links into one other folder.
    beside_model = path.parent == model_path.resolve().parent
    if not beside_model and not path.is_relative_to(model_path.parent.resolve()):
        raise ValueError("it is a link that leads outside the model's folder")
    if path.exists() and not path.is_file():
        raise ValueError("it is not a regular file")
    for key in ("offset", "length"):
        if not re.fullmatch("[0-9]{1,18}", str(place.get(key, "0"))):  # Bytes, if not UTF-8.
            raise ValueError(f"its {key} {place[key]!r} is not a number of bytes")
    if int(place.get("length", size)) < size:
        raise ValueError(f"its length is {place['length']} bytes, and its shape needs {size}")
    with path.open("rb") as file:
        if is_lfs_pointer(file.read(64)):
            raise ValueError(f"it is {LFS_POINTER}")
    offset = int(place.get("offset", 0))
    if path.stat().st_size < offset + size:
        raise ValueError("the file is too short")
    return path, offset
