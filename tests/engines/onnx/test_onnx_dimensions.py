"""Symbolic dimensions, and the folding of the small values that shapes are made from."""

import json
import shlex
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from arenaplan._onnx.importer import AS_ARGUMENTS, AS_FLAGS, ModelError, import_model
from arenaplan._onnx.sizing import size_model
from onnx import TensorProto, helper
from onnx_text import BATCHED, save_model


def with_inputs(folder, **inputs):
    values = [helper.make_tensor_value_info(x, TensorProto.FLOAT, s) for x, s in inputs.items()]
    path = folder / "model.onnx"
    onnx.save(helper.make_model(helper.make_graph([], "g", values, values)), path)
    return path


def shapes(path, *dims):
    (method,) = json.loads(import_model(str(path), dims, [], AS_FLAGS)[0])["methods"]
    return {tensor["name"]: tensor.get("shape") for tensor in method["tensors"]}


def refusal(path, *dims, spelling=AS_FLAGS):
    with pytest.raises(ModelError) as caught:
        import_model(str(path), dims, [], spelling)
    return caught.value


def test_one_error_lists_every_unbound_dimension_and_its_flags_work_as_typed(tmp_path):
    path = with_inputs(tmp_path, a=["batch", "it's wide", None], b=["batch", "past + new", "k=v"])
    message = str(refusal(path))
    assert "batch, of 'a', 'b'" in message
    words = shlex.split(message.rpartition("for each N: ")[2])
    assert words[::2] == ["--dim"] * 6
    typed = [word.replace("=N", f"={size}") for size, word in enumerate(words[1::2], 2)]
    assert shapes(path, *typed) == {"a": [2, 3, 4], "b": [2, 5 + 6, 7]}


def test_python_is_told_the_argument_to_pass_and_only_for_what_is_missing(tmp_path):
    error = refusal(save_model(tmp_path, BATCHED), "batch=1", spelling=AS_ARGUMENTS)
    assert str(error).endswith("dims={'width': N}")


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("past + new", 13),
        ("past+new", 13),
        ("past-new", 7),
        ("2*past - 1", 19),
        ("past/2", 5),
        ("((past - 1)//2) + 1", 5),
        ("floor(past/new)", 3),
        ("ceiling(past/new)", 4),
        ("Max(1, new - past)", 1),
        ("Mod(past, new)", 1),
    ],
)
def test_an_expression_is_computed_from_its_names(tmp_path, text, size):
    path = with_inputs(tmp_path, x=["past", "new"], mask=[text])
    assert shapes(path, "past=10", "new=3")["mask"] == [size]


def test_an_expression_may_be_given_whole_since_exporters_write_wrong_ones(tmp_path):
    path = with_inputs(tmp_path, cache=["past"], mask=["past + 1"])
    assert shapes(path, "past=10", "past + 1=14") == {"cache": [10], "mask": [14]}


@pytest.mark.parametrize(
    "name",
    [
        "batch-size",
        "dim-1",
        "N/A",
        "batch#1",
        "batch size",
        "a.b",
        "in",
        "True",
        "0",
        "批",
        "9**9**9",
    ],
)
def test_text_that_only_resembles_arithmetic_is_one_name(tmp_path, name):
    path = with_inputs(tmp_path, x=["batch", name])
    assert refusal(path, "batch=9").dims == (name,)
    assert shapes(path, "batch=9", f"{name}=5")["x"] == [9, 5]


@pytest.mark.parametrize("text", ["n - 5", "n / 2", "n // (n - 3)", "n * 4611686018427387904"])
def test_an_expression_that_yields_no_size_is_named(tmp_path, text):
    message = str(refusal(with_inputs(tmp_path, x=[text]), "n=3"))
    assert f"input 'x': dimension '{text}' is not a whole number" in message


@pytest.mark.parametrize("dim", [None, -1, -7, "", " ", "?", "-1", "None"])
def test_axes_without_a_name_are_called_after_their_input_and_are_not_tied(tmp_path, dim):
    path = with_inputs(tmp_path, **{"in:0": [dim, 3, dim]})
    assert refusal(path).dims == ("in:0:0", "in:0:2")
    assert shapes(path, "in:0:0=2", "in:0:2=5")["in:0"] == [2, 3, 5]


def test_a_name_of_a_dimension_that_is_not_utf8_is_refused(tmp_path):
    path = with_inputs(tmp_path, x=["batch"])
    path.write_bytes(path.read_bytes().replace(b"batch", b"bat\xff\xff"))
    assert "not UTF-8" in str(refusal(path))


def test_a_misspelt_name_is_matched_with_the_one_that_is_missing(tmp_path):
    path = with_inputs(tmp_path, pixels=[None, "width"])
    message = str(refusal(path, "pixel:0=1", "widht=2"))
    assert "'pixel:0' was given; is it meant for 'pixels:0'?" in message
    assert "'widht' was given; is it meant for 'width'?" in message


def test_a_name_that_the_model_lacks_is_refused_with_those_that_it_has(tmp_path):
    error = refusal(save_model(tmp_path, BATCHED), "batch=1", "width=2", "depth=3")
    assert "has no dimension 'depth'; its dimensions are 'batch', 'width'" in str(error)
    assert "all its dimensions are fixed" in str(refusal(with_inputs(tmp_path, x=[1]), "batch=1"))


def test_a_name_that_only_a_declared_expression_uses_can_be_given(tmp_path):
    path = save_model(tmp_path, "g (float[2] x) => (float[n] y) { y = Mystery(x) }")
    model = onnx.load(path)
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "2*n + 1"
    onnx.save(model, path)
    assert shapes(path, "n=3")["y"] == [7]


@pytest.mark.parametrize("flag", ["batch", "=1", "batch=", "batch=-1", "batch=1.5", "batch=N"])
def test_a_flag_without_a_name_and_a_whole_number_is_refused(tmp_path, flag):
    message = str(refusal(save_model(tmp_path, BATCHED), flag))
    assert message == f"--dim '{flag}': give a name and a whole number, as in batch=1"


def test_a_name_may_repeat_only_with_the_same_value(tmp_path):
    path = with_inputs(tmp_path, x=["batch"])
    assert shapes(path, "batch=2", "batch=2")["x"] == [2]
    assert "both 2 and 3" in str(refusal(path, "batch=2", "batch=3"))


def test_a_dimension_may_be_zero_as_for_an_empty_cache(tmp_path):
    text = (
        "g (float[past,8] cache, float[1,8] x) => (float[?,8] y) { y = Concat<axis = 0>(cache, x) }"
    )
    assert shapes(save_model(tmp_path, text), "past=0") == {
        "cache": [0, 8],
        "x": [1, 8],
        "y": [1, 8],
    }


@pytest.mark.parametrize(
    ("size", "cause"),
    [(2**32, "input 'x': it can take more than 2^60 bytes"), (2**63, "must be less than 2^63")],
)
def test_a_size_that_would_overflow_is_refused(tmp_path, size, cause):
    assert cause in str(refusal(save_model(tmp_path, BATCHED), f"batch={size}", f"width={size}"))


ATTENTION = """g (float[batch,new,12] x, float[batch,past,12] cache) => (float[] y, float[] heads)
    <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1},
     int64[1] three = {3}, int64[1] rest = {-1}> {
    keys = Concat<axis = 1>(cache, x)
    shape = Shape(keys)
    total = Gather(shape, one)
    positions = Range(zero, total, one)
    rows = Slice(shape, first, second)
    wanted = Concat<axis = 0>(rows, rest)
    rank = Shape(wanted)
    ones = ConstantOfShape<value = int64[1] {1}>(rank)
    open = Equal(wanted, rest)
    target = Where(open, ones, wanted)
    spread = Expand(positions, target)
    y = Cast<to = 1>(spread)
    lead = Shape<end = 2>(keys)
    width = Shape<start = -1>(keys)
    each = Div(width, three)
    split = Concat<axis = 0>(lead, three, each)
    heads = Reshape(keys, split)
}"""


@pytest.mark.parametrize(("batch", "new", "past"), [(1, 1, 0), (2, 5, 7), (3, 1, 2000)])
def test_a_transformers_shape_arithmetic_gives_onnx_runtimes_shapes(tmp_path, batch, new, past):
    path = save_model(tmp_path, ATTENTION)
    feeds = {"x": np.ones((batch, new, 12), "f"), "cache": np.ones((batch, past, 12), "f")}
    y, heads = onnxruntime.InferenceSession(path).run(None, feeds)
    found = shapes(path, f"batch={batch}", f"new={new}", f"past={past}")
    assert (found["y"], found["heads"]) == (list(y.shape), list(heads.shape))


def test_a_folded_division_rounds_towards_zero_and_keeps_every_digit(tmp_path):
    text = f"""g () => (float[] y)
        <int64[3] a = {{-7, 7, {2**60 + 5}}}, int64[3] b = {{2, -2, 1}},
         int64[3] c = {{10, 20, {-(2**60)}}}> {{
        quotient = Div(a, b)
        shape = Add(quotient, c)
        y = ConstantOfShape(shape)
    }}"""
    assert shapes(save_model(tmp_path, text))["y"] == [7, 17, 5]


def test_values_are_folded_up_to_1024_elements_and_no_further(tmp_path):
    text = """g (float[n] x) => (float[] y) {
        shape = Shape(x)
        ones = ConstantOfShape<value = int64[1] {1}>(shape)
        count = ReduceSum(ones)
        y = ConstantOfShape(count)
    }"""
    path = save_model(tmp_path, text)
    assert shapes(path, "n=1024")["y"] == [1024]
    assert refusal(path, "n=1025").dims == ("y:0",)


BIG = 2**24


@pytest.mark.parametrize(
    ("constants", "node", "shape"),
    [
        (f"int64[1] a = {{{BIG}}}", "ConstantOfShape(a)", (BIG,)),
        (f"int64 a = {{0}}, int64 b = {{{BIG}}}, int64 c = {{1}}", "Range(a, b, c)", (BIG,)),
        (f"int64[1,1] a = {{1}}, int64[2] b = {{{BIG}, 0}}", "Tile(a, b)", (BIG, 0)),
        (f"int64[1,0] a = {{}}, int64[2] b = {{{BIG}, 1}}", "Expand(a, b)", (BIG, 0)),
        (f"int64[2] a = {{1, 2}}, int64[2] b = {{{BIG}, -{BIG}}}", "Pad(a, b)", (2,)),
    ],
    ids=["ConstantOfShape", "Range", "Tile", "Expand", "Pad"],
)
def test_folding_makes_no_large_array_even_on_the_way_to_a_small_one(
    tmp_path, constants, node, shape
):
    size_model(save_model(tmp_path, ATTENTION), {"batch": 1, "new": 1, "past": 1})  # Its imports.
    path = save_model(tmp_path, f"g () => (int64[] y) <{constants}> {{ y = {node} }}")
    tracemalloc.start()
    try:
        assert size_model(path, {}).tensors["y"].shape == shape
        assert tracemalloc.get_traced_memory()[1] < BIG
    finally:
        tracemalloc.stop()
