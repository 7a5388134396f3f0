import arenaplan
import numpy as np
import pytest

LOWER, UPPER, SIZE = [0, 1, 2], [2, 3, 4], [100, 50, 100]


@pytest.mark.parametrize("dtype", [*np.typecodes["AllInteger"], *np.typecodes["Float"], ">i4", "O"])
def test_any_type_and_stride_of_whole_numbers_is_read(dtype):
    columns = np.array([LOWER, UPPER, SIZE], dtype).T.copy()[::-1]
    packing = arenaplan.pack(columns[:, 0], columns[:, 1], columns[:, 2])
    assert (packing.bytes, packing.lower_bound, packing.optimal) == (150, 150, True)
    assert packing.offsets.dtype == np.int64
    assert packing.offsets.tolist() in ([0, 100, 0], [50, 0, 50])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("streams", [1, 3])
def test_buffers_that_can_be_live_together_share_no_byte(seed, streams):
    random = np.random.default_rng(seed)
    lower = np.asfortranarray(random.integers(-10, 10, (12, streams)))
    upper = lower + random.integers(1, 6, lower.shape)
    size, alignment = random.integers(1, 50, 12), random.choice([1, 3, 8], 12)
    packing = arenaplan.pack(lower, upper, size, alignment=alignment, time_limit=0.05)

    start, end = packing.offsets, packing.offsets + size
    before = (upper[:, None] <= lower[None]).all(axis=2)
    below = end[:, None] <= start[None]
    assert (before | before.T | below | below.T | np.eye(12, dtype=bool)).all()
    assert (start % alignment == 0).all()
    assert packing.lower_bound <= packing.bytes == end.max()


def test_buffers_share_bytes_only_if_every_stream_orders_them():
    assert arenaplan.pack([[0, 0], [1, 1]], [[1, 1], [2, 2]], [8, 8]).bytes == 8
    assert arenaplan.pack([[0, 0], [1, 0]], [[1, 1], [2, 2]], [8, 8]).bytes == 16


def test_pins_are_kept_and_those_that_collide_are_unsafe():
    assert arenaplan.pack(LOWER, UPPER, SIZE, offset=[-1, 0, -1]).offsets.tolist() == [50, 0, 50]
    with pytest.raises(arenaplan.Error) as caught:
        arenaplan.pack(LOWER, UPPER, SIZE, offset=[0, 99, -1])
    assert caught.value.code == "unsafe"
    assert set(caught.value.violations[0].tensors) == {"0", "1"}


def test_a_packing_past_its_capacity_raises():
    with pytest.raises(arenaplan.Error) as caught:
        arenaplan.pack(LOWER, UPPER, SIZE, capacity=149)
    assert caught.value.code == "does_not_fit"


def test_no_buffers_take_no_bytes():
    packing = arenaplan.pack([], [], [])
    assert (packing.offsets.shape, packing.bytes) == ((0,), 0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"size": [1, 1.5, 1]}, r"size\[1\] is 1.5, which is not a whole number"),
        ({"size": [1, 1, np.nan]}, r"size\[2\] is nan"),
        ({"upper": [2, np.inf, 4]}, r"upper\[1\] is inf"),
        ({"size": [1.0, 2**53 + 1, 1]}, "too large for float64"),
        ({"size": np.float32([1, 2**24 + 1, 1])}, "too large for float32"),
        ({"offset": np.uint64([0, 2**64 - 1, 0])}, r"offset\[1\] .* overflows"),
        ({"size": [1, 1, 2**64 + 1]}, r"size\[2\] .* overflows"),
        ({"alignment": 2**70}, "alignment is .* overflows"),
        ({"size": [1, None, 1]}, r"size\[1\] is None"),
        ({"size": ["1", "1", "1"]}, "not integers"),
        ({"size": [True, True, True]}, "not integers"),
        ({"size": np.ma.array(SIZE, mask=[0, 1, 0])}, "masked"),
        ({"size": [1, 1]}, "there are 3 buffers"),
        ({"upper": [[2], [3], [4]]}, "shape"),
        ({"lower": 0, "upper": 1}, "shape"),
        ({"lower": [[0], [1, 1], [2]]}, "rectangular"),
        ({"lower": np.empty((3, 0)), "upper": np.empty((3, 0))}, "stream"),
        ({"size": [1, -1, 1]}, "'1'"),
        ({"upper": [2, 0, 4]}, "'1'"),
        ({"offset": [-1, -2, -1]}, "'1'"),
        ({"alignment": 0}, "alignment"),
        ({"size": [2**60] * 3}, r"2\^60"),
    ],
)
def test_a_wrong_array_is_refused_with_its_place(change, words):
    with pytest.raises(arenaplan.Error, match=words) as caught:
        arenaplan.pack(**{"lower": LOWER, "upper": UPPER, "size": SIZE, **change})
    assert caught.value.code in ("invalid_argument", "unsupported")
