"""Round trips with PyTorch."""

import arenaplan
import pytest
import torch

DTYPES = [
    *["bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"],
    *["float8_e4m3fn", "float8_e5m2"],
    *[f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)],
]
LAYOUTS = {
    "dense": lambda tensor: tensor,
    "transposed": lambda tensor: tensor.T,
    "stepped": lambda tensor: tensor[1::2, ::3],
    "broadcast": lambda tensor: tensor[1].expand(3, 6),
    "0-d": lambda tensor: tensor[1, 1],
    "empty": lambda tensor: tensor[:0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_round_trip_with_torch_shares_memory(dtype, layout):
    source = LAYOUTS[layout]((torch.arange(24) % 5).to(getattr(torch, dtype)).reshape(4, 6))
    tensor = arenaplan.from_dlpack(source)
    assert (tensor.shape, tensor.dtype) == (source.shape, dtype)
    back, copy = torch.from_dlpack(tensor), torch.from_dlpack(tensor, copy=True)
    for result in [back, copy]:
        assert (result.shape, result.dtype) == (source.shape, source.dtype)
        assert result.tolist() == source.tolist()
    if source.numel():
        assert back.data_ptr() == tensor.address == source.data_ptr() != copy.data_ptr()
        assert back.stride() == tensor.strides == source.stride()


def test_torch_computes_into_a_shared_buffer_that_has_been_closed():
    with arenaplan.SharedHeap() as heap, heap.allocate(16) as buffer:
        tensor = buffer.tensor(torch.Size([2, 2]), torch.int32)
    torch.add(torch.ones(2, 2, dtype=torch.int32), 2, out=torch.from_dlpack(tensor))
    assert memoryview(tensor.tobytes()).cast("i").tolist() == [3] * 4


def test_torch_holds_a_pools_tensor_until_its_last_view_goes():
    pool = arenaplan.Pool()
    row = torch.from_dlpack(pool.tensor((4, 4), "float32"))[1]
    assert pool.statistics().live_bytes == 64
    del row
    assert pool.statistics().live_bytes == 0


def test_legacy_capsules_pass_both_ways():
    source = torch.arange(4)
    tensor = arenaplan.from_dlpack(torch.utils.dlpack.to_dlpack(source))
    assert torch.from_dlpack(tensor.__dlpack__()).data_ptr() == source.data_ptr()


def test_torch_gets_a_copy_of_an_opencl_tensor_on_the_cpu():
    tensor = arenaplan.from_dlpack(torch.arange(4), device="opencl:0")
    # Given device="cpu", PyTorch would move the tensor itself, and it knows no OpenCL.
    assert torch.from_dlpack(tensor.__dlpack__(dl_device=(1, 0))).tolist() == [0, 1, 2, 3]
