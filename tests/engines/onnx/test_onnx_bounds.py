"""Sizes that depend on data, and sizes on which ONNX's inference is not the last word."""

import random
import re

import onnx
import pytest
from arenaplan._onnx.sized import ModelError
from arenaplan._onnx.sizing import size_model
from onnx_judge import ints, judge, write_model

INPUTS = "float[6] x, float[2,6] grid, float[1] unit, bool[6] mask, int64[1] k, int64[2] pair"
# `kept` has from 0 to 6 elements, and `n` holds how many.
START = ints(zero=[0], one=[1], two=[2], nine=[9], back=[-1], far=[2**63 - 1])
START += " kept = Compress<axis = 0>(x, mask) n = Shape(kept) "
K = [-7, -2, 0, 1, 3, 6]


@pytest.mark.parametrize(
    "nodes",
    [
        "y = NonZero(grid)",
        "y, first, inverse, counts = Unique(grid)",
        "y, first, inverse, counts = Unique<axis = 1>(grid)",
        "y = Compress(grid, mask)",
        "y = Compress<axis = -1>(grid, mask)",
        "y, places = TopK(grid, k)",
        "y = Slice(grid, k, far, one)",
        "y = Slice(x, k, far, zero, two)",
        "y = Slice(x, back, k, zero, back)",
        "y = Slice(x, zero, far, zero, k)",
        "end = Add(k, two) y = Slice(x, k, end)",
        "y = Squeeze(kept)",
        "found = NonZero(x) flat = Squeeze(found) y = Reshape(flat, back)",
        "left = Sub(nine, n) y = ConstantOfShape(left)",
        "less = Max(n, one) ratio = Div(nine, less) y = ConstantOfShape(ratio)",
        "rest = Mod(n, two) y = ConstantOfShape(rest)",
        "none = Equal(n, zero) size = Where(none, nine, n) y = ConstantOfShape(size)",
        "from = Neg(n) y = Slice(x, from, far)",
        "y = Slice(x, n, far)",
        "y = Slice(kept, zero, back)",
        "y = Add(kept, unit)",
        "y = Add(kept, grid)",
        "y = Expand(unit, n)",
        "y = Tile(kept, n)",
        "y = Concat<axis = 0>(kept, x, kept)",
        "shape = Concat<axis = 0>(n, back) y = Reshape(grid, shape)",
        "y = Reshape(grid, pair)",
        "any = Reshape(grid, pair) y = Unique(any)",
        "row = Unsqueeze(kept, zero) column = Unsqueeze(kept, one) y = MatMul(column, row)",
        'y = Einsum<equation = "i,j">(kept, kept)',
    ],
)
def test_a_bound_holds_in_every_run_and_some_run_reaches_it(tmp_path, nodes):
    path = write_model(tmp_path, INPUTS, START + nodes)
    tensors, most = judge(path, pair=[[3, -1]], k=K)
    assert tensors["y"].bytes == most["y"]


def test_a_reduction_is_bounded_even_if_an_axis_repeats(tmp_path):
    path = write_model(tmp_path, INPUTS, "y = ReduceSum<keepdims = 0>(grid, pair)")
    _, most = judge(path, pair=[[0, 1], [0, 0]])
    assert most["y"] == 6 * 4


def test_suppression_keeps_at_most_its_limit_for_each_class(tmp_path):
    inputs = "float[1,5,4] boxes, float[1,2,5] scores, int64[1] k"
    nodes = "y = NonMaxSuppression(boxes, scores, k) z = NonMaxSuppression(boxes, scores, two)"
    tensors, most = judge(write_model(tmp_path, inputs, ints(two=[2]) + nodes), k=[0, 1, 9])
    assert (tensors["y"].bytes, tensors["z"].bytes) == (most["y"], most["z"]) == (240, 96)


def random_chain(rng):
    """Arithmetic on sizes, and vectors cut and grown by it."""
    vectors, numbers, nodes = ["x", "kept", "kept"], ["n", "n", "one", "two", "nine", "back"], []
    for step in range(8):
        v, w = rng.choices(vectors, k=2)
        a, b, c = rng.choices(numbers, k=3)
        arithmetic = [f"{op}({a}, {b})" for op in ("Add", "Sub", "Sub", "Min", "Max", "Mul")]
        arithmetic += [f"Where(less{step}, {c}, {a})", f"Mod(size{step}, two)"]
        arithmetic += [f"Div(size{step}, two)"]
        moves = [f"Slice({v}, {a}, {b}, zero, {stride})" for stride in ("one", "two", "back")]
        moves += [f"Concat<axis = 0>({v}, {w})", f"ConstantOfShape(size{step})", f"Unique({v})"]
        nodes += [f"less{step} = {rng.choice(['Less', 'Equal'])}({a}, {b}) size{step} = Abs({c})"]
        nodes += [f"a{step} = {rng.choice(arithmetic)} v{step} = {rng.choice(moves)}"]
        nodes += [f"n{step} = Shape(v{step})"]
        vectors.append(f"v{step}")
        numbers += [f"a{step}", f"n{step}"]
    return " ".join(nodes)


@pytest.mark.parametrize("seed", range(30))
def test_bounds_hold_through_a_random_chain_that_is_not_monotone(tmp_path, seed):
    path = write_model(tmp_path, INPUTS, START + random_chain(random.Random(seed)))
    judge(path, mask=[[1] * count + [0] * (6 - count) for count in range(7)])


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Constant<value_floats = [1.0, 1.0, 0.9]>() y = Resize(x, , s)",
        "s = Constant<value_floats = [1.8]>() y = Resize<axes = [2]>(x, , s)",
        'y = Einsum<equation = "abc,abc->abc">(unit, x)',
        'y = Einsum<equation = "...c,...c->...c">(unit, x)',
        "y = PRelu(unit, x)",
        "y = Slice(x, back, far, two, back)",
        "c = Constant<value_ints = [1, 2, 3]>() y = Slice(c, back, far, back, back)",
        "few = Compress<axis = 2>(x, mask) y = Slice(few, k, front, two, back)",
        "y = MaxPool<kernel_shape = [1], strides = [5], ceil_mode = 1>(x)",
        'y = AveragePool<kernel_shape = [3], dilations = [2], auto_pad = "SAME_LOWER">(x)',
        'y = ConvTranspose<strides = [2], output_padding = [1], auto_pad = "SAME_UPPER">(x, w)',
    ],
)
def test_a_size_on_which_onnx_and_the_engine_differ_is_bounded_on_both_sides(tmp_path, nodes):
    inputs = "float[1,1,10] x, float[1,1,1] unit, float[1,1,3] w, bool[10] mask, int64[1] k"
    start = ints(two=[2], back=[-1], far=[2**63 - 1], front=[-99], room=[40])
    rest = " n = Shape<start = -1>(y) left = Sub(room, n) z = ConstantOfShape(left)"
    judge(write_model(tmp_path, inputs, f"{start} {nodes} {rest}", opset=19), k=K)


def test_a_size_on_which_they_agree_stays_exact(tmp_path):
    nodes = """s = Constant<value_floats = [1.0, 1.0, 1.5]>() a = Resize(x, , s)
        b = MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1, pads = [1, 0]>(a)
        c = ConvTranspose<strides = [2], auto_pad = "SAME_UPPER">(b, w)
        d = Einsum<equation = "...i,...j->...ji">(c, w)"""
    tensors, _ = judge(write_model(tmp_path, "float[1,1,10] x, float[1,1,3] w", nodes))
    assert all(tensor.exact for tensor in tensors.values())


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ConstantOfShape(k)",
        "y = Expand(unit, k)",
        "y = Tile(unit, k)",
        "pads = Concat<axis = 0>(k, zero) y = Pad(unit, pads)",
        "y = Resize(unit, , , k)",
        "a = Squeeze(zero) b = Squeeze(k) c = Squeeze(one) y = Range(a, b, c)",
    ],
)
def test_a_size_without_a_bound_names_its_node_and_takes_the_users(tmp_path, nodes):
    path = write_model(tmp_path, INPUTS, START + nodes)
    with pytest.raises(ModelError, match="node 'Y'") as refusal:
        size_model(path, {})
    assert refusal.value.dims == ("y:0",)
    tensors, _ = judge(path, {"y:0": 5}, k=[1, 4])
    assert tensors["y"].shape == (5,)


def test_an_operator_that_needs_a_rank_known_only_at_run_time_is_refused_by_name(tmp_path):
    path = write_model(tmp_path, INPUTS, START + "flat = Squeeze(kept) y = Add(flat, grid)")
    with pytest.raises(ModelError, match=r"node 'Y'.*rank of 'flat'"):
        size_model(path, {})


@pytest.mark.parametrize("nodes", ["y = CenterCropPad(x, k)", "y = com.microsoft.Unheard(kept)"])
def test_a_declared_size_is_no_bound_where_the_operands_change_from_run_to_run(tmp_path, nodes):
    path = write_model(tmp_path, INPUTS, START + nodes, outputs=["y"])
    model = onnx.load(path)
    recorded = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [2])
    model.graph.output[0].type.CopyFrom(recorded)
    onnx.save(model, path)
    with pytest.raises(ModelError, match="node 'Y'") as refusal:
        size_model(path, {})
    assert refusal.value.dims == ("y:0",)


def test_a_declared_shape_needs_no_weights(tmp_path):
    path = write_model(tmp_path, INPUTS, "y = com.microsoft.Unheard(x, bias)")
    model = onnx.load(path)
    declared = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [6])
    model.graph.output[0].type.CopyFrom(declared)
    bias = model.graph.initializer.add(name="bias", dims=[6], data_type=onnx.TensorProto.FLOAT)
    bias.data_location = onnx.TensorProto.EXTERNAL
    bias.external_data.add(key="location", value="absent")
    path.write_bytes(model.SerializeToString())
    assert size_model(path, {}).tensors["y"].shape == (6,)


HIDDEN = "float[2,3,16] x, float[16] g"
QUANTISED = "uint8[2,3] a, uint8[3,5] b, uint8[1,1,7] row, uint8[2,1] column, float s, uint8 z"
CACHED = f"{HIDDEN}, float[2,2,4,8] past"


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (HIDDEN, "y = BiasGelu(x, g)"),
        (HIDDEN, "y, mean, scale, sum = SkipLayerNormalization(x, x, g)"),
        (
            "int32[1,3] ids, float[9,4] table, float[4] g",
            "y, mask, sum = EmbedLayerNormalization(ids, , table, table, , g, g)",
        ),
        ("float[3,2,4] a, float[2,3,5] b", "y = FusedMatMul<transA = 1, transBatchA = 1>(a, b)"),
        ("float[4,2] a, float[5,4] b", 'y = FusedGemm<transA=1,transB=1,activation="Relu">(a, b)'),
        ("float[1,2,5,5] x, float[3,2,2,2] w", 'y = FusedConv<activation = "Relu">(x, w)'),
        (
            f"{HIDDEN}, uint8[5,1,8] w, float[5] s",
            "y = MatMulNBits<K = 16, N = 5, bits = 4, block_size = 16>(x, w, s)",
        ),
        (
            f"{HIDDEN}, float[16,48] w, float[48] b, float[2,2,2,4,8] past",
            "y, present = Attention<num_heads = 2>(x, w, b, , past)",
        ),
        (CACHED, "y, k, v = MultiHeadAttention<num_heads = 2>(x, x, x, , , , past, past)"),
        (
            "float[1,1,16] q, float[1,1,8] kv, float[1,1,4,8] past",
            "last = Constant<value = int32[1] {4}>() n = Constant<value = int32 {5}>() y, k, v = "
            "GroupQueryAttention<num_heads=2, kv_num_heads=1>(q, kv, kv, past, past, last, n)",
        ),
        (
            "float[2,5] x, uint8[40] w, float[5] s",
            "y = MatMulBnb4<K = 16, N = 5, block_size = 16, quant_type = 1, transB = 0>(x, w, s)",
        ),
        (
            "uint8[4,8] table, int64[3] ids, float[4,1] s",
            "y = GatherBlockQuantized<block_size = 16>(table, ids, s)",
        ),
        (QUANTISED, "y = QLinearAdd(column, s, z, a, s, z, s, z)"),
        (QUANTISED, "y = QGemm(a, s, z, b, s, z)"),
        (QUANTISED, "y = QGemm(a, s, z, b, s, z, , s, z)"),
        (QUANTISED, "y = MatMulIntegerToFloat(a, b, s, s)"),
        (QUANTISED, "y = QLinearConcat<axis = 1>(s, z, a, s, z, column, s, z)"),
        (QUANTISED, "y = QLinearAveragePool<kernel_shape = [2], strides = [2]>(row, s, z, s, z)"),
    ],
)
def test_onnx_runtimes_own_operators_get_their_exact_shapes(tmp_path, inputs, node):
    node = re.sub(r"= (?!Constant)(?=[A-Z])", "= com.microsoft.", node)
    tensors, _ = judge(write_model(tmp_path, inputs, node))
    assert all(tensor.exact for tensor in tensors.values())
