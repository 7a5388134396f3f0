"""Whatever bytes a file holds, the readers in Python give a result or a readable error.

ARENAPLAN_SEED_FACTOR multiplies the number of files. One that fails stays in the test's folder.
"""

import functools
import os
import random
import re
import resource
import signal
from contextlib import contextmanager

import arenaplan
import numpy as np
import onnx
import pytest
import test_onnx_control as control
import test_onnx_loading as loading
import test_onnx_rewrite as rewrite
from arenaplan._onnx import storage
from arenaplan._onnx.ordering import all_nodes
from arenaplan._onnx.sized import ModelError
from arenaplan._verify import onnx_inputs, onnx_model
from arenaplan._verify.words import Failure
from google.protobuf.message import DecodeError
from onnx_layers import LAYERS, network, parse
from onnx_mutants import mutant, npz_mutant, one_node

pytestmark = pytest.mark.heavy

SEEDS = range(int(os.environ.get("ARENAPLAN_SEED_FACTOR", "1")))
HANG_SECONDS = 30  # Of CPU time, where a file takes a hundredth of a second.
HUGE_KIB = 2**20
IMAGE = {"n": 1, "h": 512, "w": 128}
DATA = "model.onnx.data"
FLOWS = [
    control.branches("p = Compress(x, mask)", "q = Concat<axis = 0>(x, x)") + control.REST,
    control.loop("three, flag, x", control.GROW, "row = Neg(grid)") + control.REST,
    """kept = Unique<axis = 1>(grid) last, y = Scan(x, kept) <num_scan_inputs = 1,
        scan_input_axes = [1], body = b (state, column) => (next, row)
        { next = Neg(state) row = Concat<axis = 0>(column, x) }>""",
    """s = SplitToSequence(x, three) t = SequenceInsert(s, x, one)
        u = SequenceMap(t) <body = b (e) => (f) { f = Neg(e) }>
        y = ConcatFromSequence<axis = 0>(u)""",
    """to = Constant<value_ints = [2, -1]>() r = Reshape(x, to) t = Tile(r, pair)
        s = Constant<value_ints = [1]>() v, i = TopK(t, s)
        y = Einsum<equation = "ij,ik">(v, grid)""",
    "e = Pad(grid, sparse) y = com.microsoft.FusedGemm<transB = 1>(e, e)",
]
PORTS = """g (int64[n,t] ids, bool[n,t] mask, int64[n] lengths, float[n,"2*t+1"] x, string[1] s,
    seq(float[2]) list, uint8[3] b, int32[n,t] positions) => (y) { y = Gather(w9x4, ids) }"""
ARRAYS = {"ids": np.ones((2, 3), "i8"), "x": np.ones((2, 7), "f"), "s": np.array(["one"])}


def text_model(graph):
    imports = 'opset_import: ["" : 18, "local" : 1, "com.microsoft" : 1]'
    functions = (loading.FLAT, loading.PASS_ON, loading.BRANCH) if "local." in graph else ()
    texts = (f'<{imports}, domain: "local"> {function}' for function in functions)
    return onnx.parser.parse_model(f"<ir_version: 10, {imports}> {graph} {' '.join(texts)}")


def with_flow(nodes):
    stored = "<int64[2] pair = {1, 2}>"
    model = text_model(f"g ({control.INPUTS}) => (y) {stored} {{ {control.START} {nodes} }}")
    parts = map(onnx.numpy_helper.from_array, np.array([[1, 2], [0, 3]]), ["sparse", ""])
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [4]))
    return model


def stored_as(kind):
    """The model's large filter is in a typed field, in a Constant, or beside the file."""
    model = rewrite.heavy()
    large = next(tensor for tensor in model.graph.initializer if len(tensor.raw_data) > 20_000)
    if kind == "typed":
        large.float_data.extend(np.frombuffer(large.raw_data, "f"))
        large.ClearField("raw_data")
    elif kind == "constant":
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [large.name], value=large))
        model.graph.initializer.remove(large)
    elif kind == "external":
        for tensor in model.graph.initializer:
            place = {"location": DATA, "offset": 64, "length": len(tensor.raw_data)}
            tensor.CopyFrom(loading.external(tensor.name, 1, tensor.dims, **place))
    return model


@functools.cache
def originals():
    """Groups of files that are picked equally often, each file with its dimensions."""
    calls = "t = local.branch<axis = 2>(x) y = local.pass_on(t)"
    lengths = {"b": 1, "t": 1024, "mb": 1, "mt": 1024}
    groups = {
        "layers": [(network([layer]), IMAGE) for layer in list(LAYERS.values())[:48]],
        "weights": [(stored_as(k), IMAGE) for k in ("raw", "typed", "constant", "external")],
        "flows": [(with_flow(nodes), {}) for nodes in FLOWS],
        "others": [
            (text_model(f"g (float[n,3,4] x) => (float[] y) {{ {calls} }}"), {"n": 2}),
            *((parse(rewrite.ATTENTION, *each), lengths) for each in ((9, 4), (11, 6), (17, 8))),
            (parse(rewrite.SKIP, 11), {"h": 2048}),
            (onnx.shape_inference.infer_shapes(parse(rewrite.SKIP.replace(",h,", ",2048,"))), {}),
        ],
    }
    return {k: [(m.SerializeToString(), dims) for m, dims in v] for k, v in groups.items()}


def damaged_model(folder, dice, group=None, **options):
    content, dims = dice.choice(originals()[group or dice.choice(list(originals()))])
    for file in folder.iterdir():
        file.unlink()
    (folder / DATA).write_bytes(np.linspace(0, 1, 8000, dtype="f").tobytes())
    (folder / "model.onnx").write_bytes(mutant(content, dice, **options))
    return folder / "model.onnx", dims


def assert_readable(text):
    assert text.replace("\n", "").isprintable(), text


def assert_expected(error):
    assert_readable(str(error))
    assert error.code != "unsafe", error
    # These are the words for an exception that no reader expected.
    assert not re.search(r"cannot be imported|\.onnx: (is malformed|out of memory)", str(error))


@contextmanager
def result_or_error(kind):
    def give_up(*_):
        pytest.fail("it hangs")

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    handler = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    except kind as error:
        assert_expected(error)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak < HUGE_KIB


def is_valid(path):
    try:
        onnx.checker.check_model(path)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError):
        return False
    return True


def try_plan(folder, dice):
    path, dims = damaged_model(folder, dice)
    with result_or_error(arenaplan.Error):
        assert_readable(str(arenaplan.plan(path, dims=dims, threads=1)))
        return True


def try_rewrite(folder, dice):
    (path, dims), small = damaged_model(folder, dice), folder / "small.onnx"
    with result_or_error(arenaplan.Error):
        settings = {"dims": dims, "single_file": dice.random() < 0.3, "threads": 1}
        plan = arenaplan.plan(path, rewrite=True, **settings)
        assert_readable(str(plan))
        plan.save(small)
    if not small.exists():
        assert sorted(file.name for file in folder.iterdir()) == ["model.onnx", DATA]
    elif small.read_bytes() != path.read_bytes():
        saved = onnx.load(small, load_external_data=False)
        onnx.load_external_data_for_model(saved, str(folder))
        if is_valid(path):
            onnx.checker.check_model(small)
        if any(node.op_type == "Loop" for node in all_nodes(saved.graph.node)) and dims:
            assert onnx_model.read("small", str(small)).recorded_dims == dims
        return True


def try_operator(folder, dice):
    content = one_node(dice)
    (folder / "model.onnx").write_bytes(mutant(content, dice) if dice.random() < 0.2 else content)
    with result_or_error(arenaplan.Error):
        return arenaplan.plan(folder / "model.onnx", rewrite=dice.random() < 0.4, threads=1)


def try_refill(folder, dice):
    path, _ = damaged_model(folder, dice, "weights", encoding_share=0.8)
    try:
        expected = onnx.ModelProto.FromString(path.read_bytes())
    except DecodeError:
        expected = None
    try:
        cut = storage.read_without_weights(path)
    except (DecodeError, ModelError) as error:
        is_unparsed = isinstance(error, DecodeError) or "truncated" in str(error)
        assert expected is None or not is_unparsed
        return False
    assert expected is not None
    with result_or_error(ModelError):
        refilled = b"".join(
            piece
            if isinstance(piece, bytes)
            else piece.path.read_bytes()[piece.offset :][: piece.length]
            for piece in storage.encode(cut, path, lambda _: True)
        )
        found = onnx.ModelProto.FromString(refilled)
        pairs = zip(
            storage.tensors_of(found.graph), storage.tensors_of(expected.graph), strict=True
        )
        for ours, theirs in pairs:
            if theirs.data_location == theirs.EXTERNAL:  # The parser does not read those.
                theirs.CopyFrom(ours)
            for tensor in (ours, theirs):
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
        assert found.SerializeToString() == expected.SerializeToString()
        return True


def feeds_of(path, dims, arrays=None):
    """As `verify` makes them, unless they are large: then the model has asked for that."""
    model = onnx_model.read(path.name, str(path))
    request = onnx_inputs.Request(dims, arrays and str(arrays), is_command=True)
    inputs = onnx_inputs.Inputs(model, model.recorded_dims, request)
    onnx_model.with_seeds(model)
    sizes = (np.prod([max(n, 1) for n in shape], dtype=object) for shape in inputs.shapes.values())
    return all(not 2**20 < size < 2**48 for size in sizes) and inputs.make((0, 8), True)


@functools.cache
def model_of_ports():
    model = parse(PORTS)
    model.graph.node[0].doc_string = 'arenaplan: {"dims": {"n": 2, "t": 3, "list:length": 2}}'
    return model.SerializeToString()


def try_ports(folder, dice):
    (folder / "model.onnx").write_bytes(mutant(model_of_ports(), dice))
    with result_or_error(Failure):
        return bool(feeds_of(folder / "model.onnx", []))


def try_arrays(folder, dice):
    (folder / "model.onnx").write_bytes(model_of_ports())
    (folder / "inputs.npz").write_bytes(npz_mutant(ARRAYS, dice))
    with result_or_error(Failure):
        return bool(feeds_of(folder / "model.onnx", [], folder / "inputs.npz"))


TARGETS = {
    try_operator: 500,
    try_plan: 300,
    try_rewrite: 200,
    try_refill: 300,
    try_ports: 300,
    try_arrays: 300,
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_gives_a_result_or_a_readable_error(target, seed, tmp_path):
    count = TARGETS[target]
    results = sum(bool(target(tmp_path, random.Random(f"{seed} {n}"))) for n in range(count))
    assert count / 50 < results < count, "the damage is too heavy or too light to show anything"
