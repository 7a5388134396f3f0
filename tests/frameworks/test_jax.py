"""Round trips with JAX, on the CPU."""

import arenaplan
import jax
import jax.numpy as jnp
import numpy as np
import pytest

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

DTYPES = [
    *["bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"],
    *["float8_e4m3fn", "float8_e5m2"],
    *[f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)],
]


@pytest.mark.parametrize("shape", [(4, 6), (), (0, 3)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_round_trip_with_jax_shares_memory(dtype, shape):
    values = (np.arange(1, 1 + np.prod(shape)) % 5).astype(jnp.dtype(dtype)).reshape(shape)
    source = jnp.array(values)
    tensor = arenaplan.from_dlpack(source)
    assert (tensor.shape, tensor.dtype, tensor.tobytes()) == (shape, dtype, values.tobytes())
    back = jnp.from_dlpack(tensor)
    assert (back.shape, back.dtype, back.tolist()) == (shape, source.dtype, source.tolist())
    if source.size:
        assert back.unsafe_buffer_pointer() == tensor.address == source.unsafe_buffer_pointer()


def test_jax_reads_a_shared_buffer_in_place_after_it_is_closed():
    with arenaplan.SharedHeap() as heap, heap.allocate(16) as buffer:
        tensor = buffer.tensor(4, jnp.float32)
    tensor.copy_in(np.arange(4, dtype=np.float32))
    array = jnp.from_dlpack(tensor)
    assert array.unsafe_buffer_pointer() == tensor.address
    del tensor
    assert array.sum() == 6


def test_jax_takes_a_transposed_tensor_and_one_with_gaps_as_a_copy():
    values = np.arange(24.0).reshape(4, 6)
    assert jnp.from_dlpack(arenaplan.from_dlpack(values.T)).tolist() == values.T.tolist()
    stepped = values[:, ::2]
    assert jnp.from_dlpack(arenaplan.from_dlpack(stepped).copy()).tolist() == stepped.tolist()


def test_jax_asks_for_the_legacy_struct_and_so_is_refused_a_read_only_tensor():
    with pytest.raises(BufferError, match="read-only"):
        jnp.from_dlpack(arenaplan.Pool().tensor(4, "float32").as_read_only())
