"""DLPack's structs in ctypes, to play a producer or a consumer whose every step a test sees."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from ctypes import c_void_p as pointer

READ_ONLY, IS_COPIED = 1, 2
Deleter = ctypes.CFUNCTYPE(None, pointer)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", pointer),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Legacy(ctypes.Structure):
    name = b"dltensor"
    _fields_ = (("tensor", DLTensor), ("context", pointer), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    name = b"dltensor_versioned"
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", pointer),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", DLTensor),
    )


def _python_call(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new = _python_call("PyCapsule_New", ctypes.py_object, pointer, c_char_p, pointer)
_pointer = _python_call("PyCapsule_GetPointer", pointer, ctypes.py_object, c_char_p)
_rename = _python_call("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, c_char_p)
name_of = _python_call("PyCapsule_GetName", c_char_p, ctypes.py_object)
_USED = {Legacy: b"used_dltensor", Versioned: b"used_dltensor_versioned"}


def look_into(capsule):
    """The struct in a capsule, which it keeps alive."""
    kind = Versioned if name_of(capsule) == Versioned.name else Legacy
    managed = kind.from_address(_pointer(capsule, kind.name))
    managed.capsule = capsule
    return managed


def take(capsule):
    """Takes a capsule's tensor as a consumer does. The caller must call its deleter."""
    managed = look_into(capsule)
    _rename(capsule, _USED[type(managed)])
    del managed.capsule
    return managed


class Producer:
    """Offers int32s from 0 up, and counts the calls of its deleter."""

    def __init__(self, kind=Versioned, shape=(2, 3), **fields):
        self.deleted = 0
        self.requests = []
        self.data = (c_int32 * 6)(*range(6))
        self.managed = kind(deleter=Deleter(self._delete))
        self.managed.tensor = DLTensor(
            ctypes.addressof(self.data), 1, 0, len(shape), 0, 32, 1, (c_int64 * len(shape))(*shape)
        )
        if kind is Versioned:
            self.managed.major = 1
        for field, value in fields.items():
            setattr(self.managed if hasattr(kind, field) else self.managed.tensor, field, value)
        self.capsule = _new(ctypes.addressof(self.managed), kind.name, None)

    def _delete(self, _managed):
        self.deleted += 1

    def __dlpack__(self, **keywords):
        self.requests.append(keywords)
        return self.capsule

    def __dlpack_device__(self):
        return self.managed.tensor.device_type, self.managed.tensor.device_id
