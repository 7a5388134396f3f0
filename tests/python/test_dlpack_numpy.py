"""Round trips with NumPy, on the host and through OpenCL."""

import gc
import weakref

import arenaplan
import numpy as np
import pytest

DTYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
LAYOUTS = {
    "dense": lambda array: array,
    "transposed": lambda array: array.T,
    "stepped": lambda array: array[1::2, ::3],
    "reversed": lambda array: array[::-1, ::-2],
    "broadcast": lambda array: np.broadcast_to(array[1], (3, 6)),
    "0-d": lambda array: array[1, 1, ...],
    "empty": lambda array: array[:0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_round_trip_shares_memory_and_a_copy_does_not(dtype, layout):
    array = LAYOUTS[layout]((np.arange(24) % 5).astype(dtype).reshape(4, 6))
    tensor = arenaplan.from_dlpack(array)
    assert (tensor.shape, tensor.dtype, tensor.device) == (array.shape, dtype, "cpu")
    assert (tensor.nbytes, tensor.tobytes()) == (array.nbytes, array.tobytes())

    back = np.from_dlpack(tensor)
    np.testing.assert_array_equal(back, array, strict=True)
    assert back.flags.writeable == array.flags.writeable == (not tensor.read_only)
    if array.size:
        assert back.ctypes.data == tensor.address == array.ctypes.data
        assert back.strides == tuple(s * array.itemsize for s in tensor.strides) == array.strides

    for copy in [
        np.from_dlpack(tensor, copy=True),
        np.from_dlpack(tensor.copy()),
        np.from_dlpack(arenaplan.from_dlpack(array, copy=True)),
    ]:
        np.testing.assert_array_equal(copy, array, strict=True)
        assert copy.flags.writeable
        assert not np.shares_memory(copy, array)


def test_read_only_stays_read_only():
    tensor = arenaplan.from_dlpack(np.frombuffer(b"abcd", np.uint8))
    for view in [tensor, tensor.reinterpret(2, "int16"), arenaplan.from_dlpack(tensor)]:
        assert not np.from_dlpack(view).flags.writeable
        with pytest.raises(arenaplan.Error, match="read-only"):
            view.copy_in(b"wxyz")


def test_an_array_lives_exactly_as_long_as_what_was_made_from_it():
    array = np.arange(4)
    alive = weakref.ref(array)
    back = np.from_dlpack(arenaplan.from_dlpack(array))
    del array
    gc.collect()
    assert alive() is not None
    del back
    assert alive() is None


def test_an_opencl_tensor_reaches_the_cpu_by_a_copy_alone():
    values = np.arange(12, dtype=np.float32).reshape(3, 4)
    pool = arenaplan.Pool("opencl:0")
    neighbour, tensor = pool.tensor(100, "uint8"), pool.tensor((3, 4), "float32")
    tensor.copy_in(values)
    neighbour.copy_in(bytes(100))
    assert (tensor.__dlpack_device__(), tensor.address) == ((4, 0), None)

    np.testing.assert_array_equal(np.from_dlpack(tensor, device="cpu"), values)
    assert arenaplan.from_dlpack(tensor, device="cpu").tobytes() == values.tobytes()
    assert arenaplan.from_dlpack(tensor.__dlpack__(copy=True)).device == "opencl:0"
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(tensor, device="cpu", copy=False)


def test_a_foreign_producer_on_another_device_is_asked_for_the_cpu():
    values = np.arange(6).reshape(2, 3).T
    tensor = arenaplan.from_dlpack(values, device="opencl:0")

    class Foreign:
        __dlpack__ = staticmethod(tensor.__dlpack__)
        __dlpack_device__ = staticmethod(tensor.__dlpack_device__)

    assert arenaplan.from_dlpack(Foreign()).device == "opencl:0"
    assert arenaplan.from_dlpack(Foreign(), device="cpu").tobytes() == values.tobytes()
    with pytest.raises(BufferError, match="without a copy"):
        arenaplan.from_dlpack(values, device="opencl:0", copy=False)
