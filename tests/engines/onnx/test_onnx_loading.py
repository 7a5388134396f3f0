"""Reading a model: its external data, local functions, stored tensors, and damage."""

import os
import random
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from arenaplan._onnx import inlining
from arenaplan._onnx.importer import AS_FLAGS, ModelError, import_model
from arenaplan._onnx.sizing import size_model
from onnx import TensorProto, helper, numpy_helper
from onnx_text import BATCHED, save_model

RESHAPE = "g (float[24] x) => (float[?,?] y) <int64[2] to = {4, 6}> { y = Reshape(x, to) }"
TO = np.array([4, 6], "<i8").tobytes()


def shapes(path):
    return {name: tensor.shape for name, tensor in size_model(path, {}).tensors.items()}


def refusal(path):
    with pytest.raises(ModelError) as caught:
        import_model(str(path), [], [], AS_FLAGS)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def write(path, model):
    """As it is, whereas `onnx.save` has opinions on external data."""
    path.write_bytes(model.SerializeToString())
    return path


def external(name, dtype, shape, **place):
    tensor = TensorProto(name=name, data_type=dtype, dims=shape, data_location=TensorProto.EXTERNAL)
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def reshape_by_external(folder, **place):
    folder.mkdir(parents=True, exist_ok=True)
    path = save_model(folder, RESHAPE)
    model = onnx.load(path)
    model.graph.initializer[0].CopyFrom(external("to", TensorProto.INT64, [2], **place))
    return write(path, model)


def peak_bytes(function, *args):
    tracemalloc.start()
    try:
        return function(*args), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("one_file", [True, False])
def test_shape_constants_that_onnx_stored_externally_still_fold(tmp_path, one_file):
    text = """g (float[24] x) => (float[?,?] y) <int64[1] rows = {4}> {
        columns = Constant<value = int64[1] {6}>()
        to = Concat<axis = 0>(rows, columns)
        y = Reshape(x, to)
    }"""
    path = save_model(tmp_path, text)
    model = onnx.load(path)
    for tensor in (model.graph.initializer[0], model.graph.node[0].attribute[0].t):
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name or "c"))
    options = {"size_threshold": 0, "convert_attribute": True, "all_tensors_to_one_file": one_file}
    onnx.save(model, path, save_as_external_data=True, **options)
    assert sum(file.stat().st_size for file in tmp_path.iterdir() if file != path) >= 16
    assert shapes(path)["y"] == (4, 6)


def test_of_a_large_data_file_only_the_small_tensors_are_read(tmp_path):
    weights = 2**28
    path = reshape_by_external(tmp_path, location="data", offset=weights)
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer.append(external("w", TensorProto.UINT8, [weights], location="data"))
    with (tmp_path / "data").open("wb") as file:
        file.seek(weights)
        file.write(TO)
        file.truncate(2 * weights)
    found, peak = peak_bytes(shapes, write(path, model))
    assert (found["y"], found["w"]) == ((4, 6), (weights,))
    assert peak < weights / 16


def test_a_model_whose_shapes_need_no_weights_is_sized_without_its_data_file(tmp_path):
    text = "g (float[2,64] x) => (float[?,?] y) { t = MatMul(x, w) y = Add(t, bias) }"
    path = save_model(tmp_path, text)
    model = onnx.load(path)
    for name, shape in {"w": [64, 100], "bias": [100]}.items():
        model.graph.initializer.append(external(name, TensorProto.FLOAT, shape, location="gone"))
    assert shapes(write(path, model))["y"] == (2, 100)


@pytest.mark.parametrize("location", ["../data", "sub/../../data", "./../data", "{}/data"])
def test_a_location_outside_the_folder_is_refused(tmp_path, location):
    (tmp_path / "data").write_bytes(TO)
    path = reshape_by_external(tmp_path / "model", location=location.format(tmp_path))
    (tmp_path / "model/sub").mkdir()
    assert "initializer 'to'" in refusal(path)
    assert "outside the model's folder" in refusal(path)


@pytest.mark.parametrize(
    ("location", "target"), [("link", "data"), ("link/data", "."), ("link/../data", "sub")]
)
def test_a_link_that_leads_out_of_the_folder_is_not_followed(tmp_path, location, target):
    outside = tmp_path / "model-too"
    (outside / "sub").mkdir(parents=True)
    (outside / "data").write_bytes(TO)
    path = reshape_by_external(tmp_path / "model", location=location)
    (path.parent / "link").symlink_to(outside / target)
    assert (path.parent / location).read_bytes() == TO
    assert "a link that leads outside the model's folder" in refusal(path)


@pytest.mark.parametrize("location", ["sub/data", "sub/../sub/data", "link"])
def test_data_below_the_folder_is_read_however_the_folder_is_reached(
    tmp_path, monkeypatch, location
):
    path = reshape_by_external(tmp_path / "model", location=location)
    (path.parent / "sub").mkdir()
    (path.parent / "sub/data").write_bytes(TO)
    (path.parent / "link").symlink_to("sub/data")
    (tmp_path / "alias").symlink_to("model")
    monkeypatch.chdir(path.parent)
    for spelling in (path, path.name, tmp_path / "alias" / path.name):
        assert shapes(spelling)["y"] == (4, 6)


def test_in_hugging_faces_cache_the_data_may_link_into_the_blobs_and_nowhere_else(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    reshape_by_external(blobs, location="model.onnx_data").rename(blobs / "1a")
    (blobs / "2b").write_bytes(TO)
    snapshot.mkdir(parents=True)
    model, data = snapshot / "model.onnx", snapshot / "model.onnx_data"
    model.symlink_to("../../../blobs/1a")
    data.symlink_to("../../../blobs/2b")
    assert shapes(model)["y"] == (4, 6)

    (blobs / "2b").rename(tmp_path / "2b")
    data.unlink()
    data.symlink_to("../../../2b")
    assert "outside the model's folder" in refusal(model)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"location": "gone"}, "No such file"),
        ({"location": "data", "offset": 1}, "too short"),
        ({"location": "data", "offset": 10**6}, "too short"),
        ({"location": "data", "length": 8}, "its length is 8 bytes, and its shape needs 16"),
        ({"location": "data", "offset": -16}, "its offset '-16' is not a number of bytes"),
        ({"location": "data", "length": "all"}, "its length 'all' is not a number of bytes"),
        ({"location": "."}, "not a regular file"),
        ({"location": "pipe"}, "not a regular file"),
    ],
)
def test_a_shape_constant_that_cannot_be_read_is_named_with_the_cause(tmp_path, place, cause):
    (tmp_path / "data").write_bytes(TO)
    os.mkfifo(tmp_path / "pipe")
    message = refusal(reshape_by_external(tmp_path, **place))
    assert f"'to' cannot be read from '{place['location']}'" in message
    assert "node 'Y' (Reshape)" in message
    assert cause in message


def test_external_data_needs_a_location_in_utf8(tmp_path):
    assert "has no location" in refusal(reshape_by_external(tmp_path))
    path = reshape_by_external(tmp_path, location="data")
    path.write_bytes(path.read_bytes().replace(b"data", b"dat\xff"))
    assert "location of its external data is not UTF-8" in refusal(path)


def test_a_shape_constant_with_too_little_data_is_named(tmp_path):
    path = save_model(tmp_path, RESHAPE)
    model = onnx.load(path)
    model.graph.initializer[0].int64_data.pop()
    assert "the data of 'to' does not fill its shape [2]" in refusal(write(path, model))


def test_an_initializer_that_is_also_an_input_is_a_constant_and_needs_no_dimension(tmp_path):
    sized = size_model(save_model(tmp_path, RESHAPE.replace("x)", "x, int64[rank] to)", 1)), {})
    assert (sized.inputs, sized.tensors["to"].constant) == (("x",), True)
    assert sized.tensors["y"].shape == (4, 6)


def with_sparse(path, shape, values, indices):
    model = onnx.load(path)
    parts = numpy_helper.from_array(values, "sparse"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, shape))
    return write(path, model)


@pytest.mark.parametrize("indices", [[1, 2], [[1], [2]]])
def test_a_small_sparse_initializer_folds_with_either_kind_of_index(tmp_path, indices):
    path = save_model(tmp_path, "g (float[2,3] x) => (float[?,?] y) { y = Pad(x, sparse) }")
    assert shapes(with_sparse(path, [4], np.array([10, 20]), indices))["y"] == (22, 13)


def test_a_sparse_index_outside_its_tensor_is_named(tmp_path):
    path = save_model(tmp_path, "g (float[2,3] x) => (float[?,?] y) { y = Pad(x, sparse) }")
    assert "indices of 'sparse'" in refusal(with_sparse(path, [4], np.array([10]), [4]))


def test_a_large_sparse_initializer_is_sized_as_dense_and_never_made_so(tmp_path):
    path = save_model(
        tmp_path, "g (float[1,1048576] x) => (float[?,?] y) { y = MatMul(x, sparse) }"
    )
    sized = size_model(with_sparse(path, [2**20, 2**20], np.ones(1, "f"), [7]), {})
    assert (sized.tensors["sparse"].bytes, sized.tensors["y"].shape) == (2**42, (1, 2**20))


# onnx.proto packs n elements of b bits into ceil(n * b / 8) bytes, with no padding between rows.
@pytest.mark.parametrize(
    ("dtype", "size"),
    [("INT4", 8), ("UINT4", 8), ("FLOAT4E2M1", 8), ("INT2", 4), ("UINT2", 4), ("FLOAT8E8M0", 15)],
)
def test_fifteen_narrow_elements_are_packed_as_the_format_says(tmp_path, dtype, size):
    number = getattr(TensorProto, dtype)
    text = f"""g (float[3,5] x) => (float[3,5] y) {{
        narrow = Cast<to = {number}>(x)
        y = Cast<to = 1>(narrow)
        widened = Cast<to = 1>(stored)
    }}"""
    path = save_model(tmp_path, text, opset=25)
    model = onnx.load(path)
    model.graph.initializer.append(external("stored", number, [3, 5], location="data"))
    (tmp_path / "data").write_bytes(bytes(size))
    tensors = size_model(write(path, model), {}).tensors
    found = [tensors[name].bytes for name in ("narrow", "stored", "y", "widened")]
    assert found == [size, size, 60, 60]


def test_a_shape_stored_in_four_bits_is_unpacked_low_half_first(tmp_path):
    text = "g (float[24] x) => (float[?,?,?] y) { to = Cast<to = 7>(packed) y = Reshape(x, to) }"
    path = save_model(tmp_path, text, opset=21)
    model = onnx.load(path)
    model.graph.initializer.append(external("packed", TensorProto.INT4, [3], location="data"))
    (tmp_path / "data").write_bytes(b"\x32\x0f")  # 2, 3, -1
    assert shapes(write(path, model))["y"] == (2, 3, 4)


def with_functions(folder, body, *functions):
    imports = 'opset_import: ["" : 18, "local" : 1]'
    text = f"<ir_version: 10, {imports}> g (float[2,3,4] x) => (float[] y) {{ {body} }}"
    text += "".join(f'<domain: "local", {imports}> {function}' for function in functions)
    return write(folder / "model.onnx", onnx.parser.parse_model(text))


FLAT = "flat <axis: int = 2> (a) => (b) { b = Flatten<axis: int = @axis>(a) }"
PASS_ON = "pass_on <at> (a) => (b) { t = Neg(a) b = local.flat<axis: int = @at>(t) }"
TWICE = "twice (a) => (b) { t = Concat<axis = 0>(a, a) b = Relu(t) }"
CLIP = "clip (a, least) => (b, t) { t = Concat<axis = 1>(a, a) b = Clip(t, least) }"
BRANCH = """branch <axis> (a) => (b) {
    yes = Constant<value = bool {1}>()
    t = Neg(a)
    b = If(yes) <
        then_branch = one () => (float[] u) { u = Concat<axis: int = @axis>(t, a) },
        else_branch = two () => (float[] v) { v = Concat<axis: int = @axis>(a, t) }>
}"""
REPEAT = """repeat (a) => (b) {
    count = Constant<value = int64 {3}>()
    b = Loop(count, "") <body = step (int64 i, bool x) => (bool y, float[] t) <int64[1] to = {-1}> {
        y = Identity(x)
        t = Reshape(a, to)
    }>
}"""
IN_BRANCH = """yes = Constant<value = bool {1}>()
    y = If(yes) <then_branch = one () => (float[] u) { u = local.twice(x) },
                 else_branch = two () => (float[] v) { v = local.twice(x) }>"""


@pytest.mark.parametrize(
    ("body", "functions"),
    [
        ("y = local.flat(x)", [FLAT]),
        ("y = local.flat<axis = 0>(x)", [FLAT]),
        ("y = local.pass_on<at = 3>(x)", [FLAT, PASS_ON]),
        ("t = local.twice(x) a = local.twice(t) y = local.twice(a)", [TWICE]),
        ("y, t = local.clip(x)", [CLIP]),
        ("t = local.branch<axis = 2>(x) y = local.branch<axis = 1>(t)", [BRANCH]),
        ("t = local.repeat(x) y = local.repeat(t)", [REPEAT]),
        (IN_BRANCH, [TWICE]),
    ],
    ids=["default", "given", "nested", "same names", "omitted", "If", "Loop", "in a branch"],
)
def test_a_local_function_yields_the_shape_that_onnx_runtime_computes(tmp_path, body, functions):
    path = with_functions(tmp_path, body, *functions)
    (y,) = onnxruntime.InferenceSession(path).run(None, {"x": np.ones((2, 3, 4), "f")})
    assert shapes(path)["y"] == y.shape


def test_an_attribute_that_is_passed_on_but_not_given_has_the_inner_functions_default(tmp_path):
    assert shapes(with_functions(tmp_path, "y = local.pass_on(x)", FLAT, PASS_ON))["y"] == (6, 4)


def test_a_function_may_return_its_input_or_one_value_twice_or_more_than_is_wanted(tmp_path):
    function = "f (a) => (a, t, t, u) { t = Flatten(a) u = Neg(t) }"
    found = shapes(with_functions(tmp_path, "p, q, y = local.f(x)", function))
    assert [found[name] for name in "pqy"] == [(2, 3, 4), (2, 12), (2, 12)]


def test_a_call_gets_the_overload_that_it_names(tmp_path):
    other = TWICE.replace("axis = 0", "axis = 2")
    path = with_functions(tmp_path, "t = local.twice(x) y = local.twice(x)", TWICE, other)
    model = onnx.load(path)
    model.functions[1].overload = model.graph.node[1].overload = "last"
    found = shapes(write(path, model))
    assert (found["t"], found["y"]) == ((4, 3, 4), (2, 3, 8))


def test_what_a_function_holds_is_named_after_the_call_and_takes_no_name_in_use(tmp_path):
    path = with_functions(tmp_path, "y = local.twice(x) other = Flatten(x)", TWICE)
    model = onnx.load(path)
    model.graph.node[0].name, model.graph.node[1].output[0] = "/block", "/block/t"
    sized = size_model(write(path, model), {})
    assert [node.name for node in sized.nodes[:2]] == ["/block/Concat", "/block/Relu"]
    assert sized.tensors[sized.nodes[0].outputs[0]].shape == (4, 3, 4)
    assert sized.tensors["/block/t"].shape == (2, 12)


def test_the_shape_that_a_function_declares_serves_an_operator_without_a_rule(tmp_path):
    function = "f (a) => (b) { t = local.mystery(a) b = Neg(t) }"
    path = with_functions(tmp_path, "y = local.f(x)", function)
    model = onnx.load(path)
    model.functions[0].value_info.append(helper.make_tensor_value_info("t", TensorProto.FLOAT, [7]))
    assert shapes(write(path, model))["y"] == (7,)


def test_a_functions_operator_set_does_not_replace_the_models(tmp_path):
    path = with_functions(tmp_path, "y = local.twice(x)", TWICE)
    model = onnx.load(path)
    model.functions[0].opset_import[0].CopyFrom(helper.make_opsetid("ai.onnx", 14))
    assert size_model(write(path, model), {}).opset == 18


DOUBLING = [f"f{i} (a) => (b) {{ t = local.f{i + 1}(a) b = local.f{i + 1}(t) }}" for i in range(40)]


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        (["f0 (a) => (b) { b = local.f0(a) }"], "local function 'f0' calls itself"),
        ([f"f{i} (a) => (b) {{ b = local.f{1 - i}(a) }}" for i in (0, 1)], "calls itself"),
        (DOUBLING, "expand to over 2,000,000 nodes"),
        (["f0 () => (b) { b = Constant<value_int = 1>() }"], "local function 'f0' only 0 and 1"),
        (["f0 (a) => (b) { b = Neg(x) }"], "reads 'f0_0/x', which nothing defines"),
    ],
)
def test_a_function_that_cannot_be_inlined_is_refused_with_the_cause(tmp_path, functions, cause):
    assert cause in refusal(with_functions(tmp_path, "y = local.f0(x)", *functions))


def test_graphs_that_a_function_copies_count_towards_the_limit_on_nodes(tmp_path, monkeypatch):
    monkeypatch.setattr(inlining, "_MAX_INLINED_NODES", 100)
    function = """either <g> (c) => (b) {
        b = If(c) <then_branch: graph = @g, else_branch: graph = @g>
    }"""
    body = "y0 = Neg(x)"
    for depth in range(10):
        body = f"y{depth + 1} = local.either<g = g{depth} () => (float[] y{depth}) {{ {body} }}>(c)"
    body = f"c = Constant<value = bool {{1}}>() {body} y = Neg(y10)"
    assert "expand to over 100 nodes" in refusal(with_functions(tmp_path, body, function))


def test_a_model_that_is_cut_anywhere_is_said_to_be_truncated(tmp_path):
    path = save_model(tmp_path, RESHAPE)
    model = onnx.load(path)
    model.opset_import.insert(0, helper.make_opsetid("com.microsoft", 1))
    whole = model.SerializeToString()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path), length


def test_a_model_with_damaged_bytes_is_sized_or_refused_by_name(tmp_path):
    body = "t = local.branch<axis = 2>(x) y = local.pass_on(t)"
    path = with_functions(tmp_path, body, FLAT, PASS_ON, BRANCH)
    whole, chance, messages = path.read_bytes(), random.Random(1), []
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        path.write_bytes(damaged)
        try:
            size_model(path, {})
        except ModelError as error:
            messages.append(str(error))
    assert len(messages) > 100
    assert all(message.startswith(f"{path}: ") for message in messages)


@pytest.mark.parametrize("version", [-1, 2**40])
def test_an_impossible_version_of_the_operators_is_named(tmp_path, version):
    path = save_model(tmp_path, RESHAPE, opset=version)
    assert f"imports version {version} of operator set 'ai.onnx'" in refusal(path)


def test_a_missing_file_is_an_error_of_input_and_output(tmp_path):
    with pytest.raises(ModelError, match=r"gone\.onnx: cannot be read: No such file") as caught:
        size_model(tmp_path / "gone.onnx", {})
    assert caught.value.code == "io"


def test_the_command_reports_a_truncated_model_without_a_traceback(cli, tmp_path):
    path = save_model(tmp_path, BATCHED)
    path.write_bytes(path.read_bytes()[:-20])
    (line,) = cli("plan", path, status=2).stderr.splitlines()
    assert f"{path}: is truncated" in line
