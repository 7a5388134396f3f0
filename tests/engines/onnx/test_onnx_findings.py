"""Damaged and unusual files, such as test_onnx_fuzz.py makes, each with its right result."""

import io
import zipfile

import arenaplan
import numpy as np
import onnx
import pytest
from arenaplan._verify import onnx_inputs, onnx_model
from arenaplan._verify.words import Failure
from onnx import AttributeProto, TensorProto
from onnx_layers import loop_bodies, parse, session
from onnx_mutants import delimited, npy, varint
from test_onnx_loading import BRANCH, external, with_functions
from test_onnx_rewrite import SKIP, assert_same, heavy, rewrite

IMAGE = {"n": 1, "h": 512, "w": 128}
GRAPH, NODE, INITIALIZER, ATTRIBUTE, TENSOR, RAW_DATA = 7, 1, 5, 5, 5, 9
FILTER = "w16x16x5x5"
OTHER = np.linspace(-1, 1, 16 * 16 * 5 * 5, dtype="<f4").tobytes()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def refusal(path, **settings):
    with pytest.raises(arenaplan.Error) as caught:
        arenaplan.plan(path, **settings).save(path.with_name("small.onnx"))
    assert not path.with_name("small.onnx").exists()
    return str(caught.value).removeprefix(f"{path}: ")


def without_filter():
    model = heavy()
    (tensor,) = (each for each in model.graph.initializer if each.name == FILTER)
    content = tensor.SerializeToString()
    model.graph.initializer.remove(tensor)
    return model, content


def write_with_filter(path, change):
    """Protobuf merges a second graph into the first."""
    model, tensor = without_filter()
    extra = delimited(GRAPH, delimited(INITIALIZER, change(tensor)))
    path.write_bytes(model.SerializeToString() + extra)


def assert_rewritten(path, **settings):
    small = path.with_name("small.onnx")
    arenaplan.plan(path, rewrite=True, dims=IMAGE, **settings).save(small)
    assert list(loop_bodies(onnx.load(small).graph))
    onnx.checker.check_model(small)
    assert_same(path, small, x=(1, 1, 300, 9))


@pytest.mark.parametrize("single_file", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda tensor: tensor + delimited(RAW_DATA, OTHER),
        lambda tensor: (
            varint(99 << 3 | 3) + delimited(RAW_DATA, OTHER) + varint(99 << 3 | 4) + tensor
        ),
    ],
    ids=["the last data holds", "an unknown group"],
)
def test_a_rewrite_has_the_weights_that_protobuf_reads(path, change, single_file):
    write_with_filter(path, change)
    assert_rewritten(path, single_file=single_file)


def test_a_constant_whose_tensor_comes_in_two_parts_has_the_data_of_the_last(path):
    model, tensor = without_filter()
    attribute = AttributeProto(name="value", type=AttributeProto.TENSOR).SerializeToString()
    attribute += delimited(TENSOR, tensor) + delimited(TENSOR, delimited(RAW_DATA, OTHER[:8]))
    node = onnx.helper.make_node("Constant", [], [FILTER]).SerializeToString()
    first = delimited(GRAPH, delimited(NODE, node + delimited(ATTRIBUTE, attribute)))
    path.write_bytes(b"\x08\x0a" + first + model.SerializeToString())
    small = path.with_name("small.onnx")
    arenaplan.plan(path, rewrite=True, dims=IMAGE, single_file=True).save(small)
    assert OTHER[:8] in small.read_bytes()
    assert TensorProto.FromString(tensor).raw_data not in small.read_bytes()


def test_a_tensor_that_is_external_and_holds_data_too_has_the_external_data(path):
    (path.parent / "data").write_bytes(OTHER)
    place = external(FILTER, TensorProto.FLOAT, [], location="data").SerializeToString()
    write_with_filter(path, lambda tensor: place + tensor)
    small = path.with_name("small.onnx")
    arenaplan.plan(path, rewrite=True, dims=IMAGE).save(small)
    assert path.with_name("small.onnx.data").read_bytes() == OTHER
    onnx.checker.check_model(small)


def changed(**fields):
    def change(content):
        tensor = TensorProto.FromString(content)
        for name in fields:
            tensor.ClearField(name)
        tensor.MergeFrom(TensorProto(**{k: v for k, v in fields.items() if v is not None}))
        return tensor.SerializeToString()

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            changed(raw_data=OTHER * 2),
            "holds 51,200 bytes, and its shape [16, 16, 5, 5] needs 25,600",
        ),
        (changed(raw_data=None, float_data=[1] * 6000), "does not fill its shape [16, 16, 5, 5]"),
        (changed(int64_data=[1]), "has both int64_data and"),
        (changed(data_type=99), "its element type (number 99) has no known size"),
    ],
)
def test_weights_that_an_engine_would_refuse_are_not_rewritten(path, change, cause):
    write_with_filter(path, change)
    message = refusal(path, rewrite=True, dims=IMAGE)
    assert cause in message
    assert f"'{FILTER}'" in message


def test_a_tag_that_is_too_long_for_protobuf_is_refused_by_a_rewrite_too(path):
    path.write_bytes(heavy().SerializeToString() + varint(GRAPH << 3 | 2, padding=9) + b"\0")
    for is_rewrite in (False, True):
        assert refusal(path, rewrite=is_rewrite, dims=IMAGE).startswith("is truncated")


def test_a_constant_with_two_values_is_not_moved_into_a_loop(path):
    model = parse("g (float[2] x) => (y) { c = Constant<value_float = 2.0>() y = Mul(x, c) }")
    model.graph.node[0].attribute[0].ints.append(1)
    onnx.save(model, path)
    assert refusal(path, rewrite=True) == "the Constant that writes 'c' has more than one value"


def test_a_constant_with_an_input_is_not_moved_into_a_loop(path):
    onnx.save(parse("g (float[2] x) => (y) { y = Constant<value_float = 2.0>(x) }"), path)
    assert refusal(path, rewrite=True) == "the Constant that writes 'y' has an input"


@pytest.mark.parametrize("is_rewrite", [False, True])
def test_an_attribute_may_refer_to_another_only_in_a_function(path, is_rewrite):
    onnx.save(parse("g (float[2] x) => (y) { y = Constant<value_int: int = @a>() }"), path)
    message = refusal(path, rewrite=is_rewrite)
    assert message.endswith("its attribute 'value_int' refers to another, outside a function")


def test_an_offset_that_is_not_utf8_is_no_number(path):
    tensor = external(FILTER, TensorProto.FLOAT, [16, 16, 5, 5], location="data", offset="QQ")
    write_with_filter(path, lambda _: tensor.SerializeToString().replace(b"QQ", b"\xff\xff"))
    assert "is not a number of bytes" in refusal(path, rewrite=True, dims=IMAGE)


@pytest.mark.parametrize(
    "declared", ["float[1,1,2048,64]", "float[1,1,7,64]", "float[12]", "float"]
)
def test_a_rewrite_runs_wherever_the_original_does_despite_a_wrong_output_shape(declared, tmp_path):
    made = parse(SKIP.replace("float[1,1,h,64] y", f"{declared} y"))
    _, original, small = rewrite(made, tmp_path, dims={"h": 2048}, max_extra_work=200)
    assert list(loop_bodies(onnx.load(small).graph))
    assert_same(original, small, x=(1, 1, 1001, 64))


@pytest.mark.parametrize("is_rewrite", [False, True])
@pytest.mark.parametrize("name", [b"Concat", b"yes", b"then_branch", b"local"])
def test_a_name_that_is_not_utf8_is_refused_at_any_depth(tmp_path, name, is_rewrite):
    path = with_functions(tmp_path, "y = local.branch<axis = 1>(x)", BRANCH)
    path.write_bytes(path.read_bytes().replace(name, b"\xff" + name[1:]))
    assert refusal(path, rewrite=is_rewrite) == "has a name that is not UTF-8"


def test_a_description_need_not_be_utf8(path):
    model = heavy()
    model.graph.node[0].doc_string = "cafe au lait"
    path.write_bytes(model.SerializeToString().replace(b"cafe au", b"caf\xe9 au"))
    arenaplan.plan(path, rewrite=True, dims=IMAGE).save(path.with_name("small.onnx"))
    assert_same(path, path.with_name("small.onnx"), x=(1, 1, 300, 9))


BODY = "body = b (e) => (f) { f = Neg(e) }"


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (f"Scan<num_scan_inputs = {2**62}, {BODY}>(x)", f"its num_scan_inputs is {2**62}, and it"),
        ("Scan<num_scan_inputs = 1, body = 3>(x)", "'body' is of type INT, not GRAPH"),
        ("Optional<type = 3>()", "'type' is of type INT, not TYPE_PROTO"),
        ("Constant<value = 3>()", "'value' is of type INT, not TENSOR"),
        ("Constant<other = 3>()", "'other' is not one that holds a value"),
    ],
)
def test_a_malformed_node_is_named_by_a_plan_and_left_whole_by_a_rewrite(path, node, cause):
    onnx.save(parse(f"g (float[2] x) => (y) {{ t = {node} y = Add(t, x) }}"), path)
    message = refusal(path)
    assert message.startswith(f"node '{node.partition('<')[0]}_0'")
    assert cause in message
    assert "the model stays as it was" in arenaplan.plan(path, rewrite=True).notes[0]


def test_a_run_time_size_that_is_squared_again_and_again_is_planned(path):
    squares = " ".join(f"v{n + 1} = Mul(v{n}, v{n})" for n in range(64))
    nodes = f"kept = Unique(x) v0 = Shape(kept) {squares}"
    onnx.save(parse(f"g (float[9] x) => (v64) {{ {nodes} }}"), path)
    assert arenaplan.plan(path).arenas[0].bytes > 0


LONG_DIMENSIONS = ["-" * 499 + "n", "-" * 9000 + "n", "n+" * 3000 + "n", "n*" * 249 + "n"]


def test_a_dimension_that_is_too_deep_to_compute_is_a_name(path):
    onnx.save(parse(f'g (float["{LONG_DIMENSIONS[0]}"] x) => (y) {{ y = Neg(x) }}'), path)
    assert arenaplan.plan(path, dims={LONG_DIMENSIONS[0]: 4}).arenas


def feeds(path, inputs="float[n] x", record="", arrays=None):
    model = parse(f"g ({inputs}) => (y) {{ y = Identity(x) }}")
    model.graph.node[0].doc_string = f"arenaplan: {record}"
    path.write_bytes(model.SerializeToString().replace(b"QQ", b"\xff\xff"))
    if arrays is not None:
        path.with_name("in.npz").write_bytes(arrays)
    read = onnx_model.read("m", str(path))
    request = onnx_inputs.Request([], arrays and str(path.with_name("in.npz")), is_command=True)
    return onnx_inputs.Inputs(read, read.recorded_dims, request).make((0, 8), True)


@pytest.mark.parametrize(
    ("inputs", "record", "cause"),
    [
        *(
            (f'float["{d}"] x', f'{{"dims": {{"n": {2**62}}}}}', "need values")
            for d in LONG_DIMENSIONS[1:]
        ),
        ("float[n] x", "[" * 100_000, "need values"),
        ("float[n] x", f'{{"dims": {{"n": {2**63}}}}}', "need values"),
        ("seq(float[1]) x", f'{{"dims": {{"x:length": {2**62}}}}}', "too large to make"),
        ("float[1] x, float[1] QQ", "", "has a name that is not UTF-8"),
    ],
    ids=["signs", "sum", "product", "deep record", "vast record", "vast sequence", "name"],
)
def test_verify_says_what_is_wrong_with_an_input_or_a_record(path, inputs, record, cause):
    with pytest.raises(Failure, match=cause):
        feeds(path, inputs, record)


def npz(header, method=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        archive.writestr("x.npy", npy(header.encode(), bytes(8)))
    return content.getvalue()


def header(descr="'<f4'", shape=(2,)):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"


def with_damaged_stream(method):
    content = npz(header(), method)
    return content[:50] + b"\xff" * 8 + content[58:]


@pytest.mark.parametrize(
    "content",
    [
        npz(header()[:-1]),
        npz(header(shape=(2**70,))),
        npz(header(shape=(True,))),
        npz(header(descr="()")),
        npz(header(descr="'f4,('")),
        with_damaged_stream(zipfile.ZIP_LZMA),
        with_damaged_stream(zipfile.ZIP_BZIP2),
    ],
    ids=["cut", "vast", "flag", "no type", "broken type", "lzma", "bzip2"],
)
def test_a_damaged_file_of_inputs_is_said_to_be_none(path, content):
    with pytest.raises(Failure, match=r"in\.npz: is no \.npz file of inputs: \S") as caught:
        feeds(path, arrays=content)
    assert caught.value.code == "invalid_argument"


def test_an_array_that_claims_more_than_any_memory_is_refused(path):
    with pytest.raises(Failure, match="is damaged, or too large"):
        feeds(path, arrays=npz(header(shape=(2**58,))))


def test_a_big_endian_array_reaches_the_engine_with_its_values(path):
    content = io.BytesIO()
    np.savez(content, x=np.array([1, 2], ">f4"))
    given = feeds(path, arrays=content.getvalue())
    assert session(path).run(None, given)[0].tolist() == [1, 2]
