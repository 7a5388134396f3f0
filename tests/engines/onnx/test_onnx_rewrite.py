"""`plan --rewrite` on an ONNX model: what it tiles, what it says, and the files that it writes."""

import json

import arenaplan
import numpy as np
import onnx
import pytest
from onnx_layers import LAYERS, largest_error, loop_bodies, network, parse, session

IMAGE = ["--dim=n=1", "--dim=h=512", "--dim=w=128"]
ATTENTION = """g (float[b,t,8] x, float[mb,1,mt] mask) => (float[b,t,8] y) {
    k = Transpose<perm = [0, 2, 1]>(x)
    q = MatMul(x, w8x8)
    scores = MatMul(q, k)
    masked = Add(scores, mask)
    weights = Softmax<axis = 2>(masked)
    y = MatMul(weights, x) }"""
SKIP = """g (float[1,1,h,64] x) => (float[1,1,h,64] y) {
    skip = Conv<pads = [1, 1, 1, 1]>(x, w32x1x3x3)
    narrow = Conv(skip, w4x32x1x1)
    whole = InstanceNormalization(narrow, w4, w4)
    wide = Conv(whole, w32x4x1x1)
    both = Mul(wide, skip)
    y = Conv(both, w1x32x1x1) }"""


def heavy():
    """It has a filter that is large enough to be external."""
    return network(["$c = Conv<pads = [2, 2, 2, 2]>($x, w16x16x5x5)\n$y = Relu($c)"], 18)


@pytest.fixture
def model(tmp_path):
    onnx.save(heavy(), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def assert_same(original, small, **shapes):
    random = np.random.default_rng(0)
    feed = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    assert largest_error(session(original).run(None, feed), session(small).run(None, feed)) < 1e-5


def rewrite(made, folder, **settings):
    onnx.save(made, folder / "model.onnx")
    plan = arenaplan.plan(folder / "model.onnx", rewrite=True, **settings)
    plan.save(folder / "small.onnx")
    return plan, folder / "model.onnx", folder / "small.onnx"


def test_the_command_saves_a_smaller_model_with_its_weights_beside_it(cli, model, tmp_path):
    flags = ["--rewrite", *IMAGE, "-o", "small.onnx", "--report", "small.html"]
    found = json.loads(cli("plan", model, *flags, "--json", cwd=tmp_path).stdout)
    (arena,) = found["arenas"]
    assert arena["baseline_bytes"] == 2 * 16 * 512 * 128 * 4
    assert arena["bytes"] < arena["baseline_bytes"] / 4
    assert found["rewrite"]["weight_bytes"] == 4 * (16 + 16 * 16 * 25 + 16)
    assert (tmp_path / "small.onnx.data").stat().st_size == 4 * 16 * 16 * 25
    assert "(a tile)" in (tmp_path / "small.html").read_text()
    assert "These sizes are estimates" in (tmp_path / "small.html").read_text()
    assert_same(model, tmp_path / "small.onnx", x=(2, 1, 301, 17))
    cli("verify", model, tmp_path / "small.onnx")

    first = (tmp_path / "small.onnx").read_bytes()
    said = cli("plan", model, *flags, cwd=tmp_path).stdout
    assert all(word in said for word in ("activations", "weights", "more work", "estimates"))
    assert (tmp_path / "small.onnx").read_bytes() == first


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("flags", [[], ["--single-file"]])
@pytest.mark.parametrize("output", ["elsewhere/small.onnx", "copy.onnx"])
def test_weights_survive_from_either_place_to_either(cli, model, is_external, flags, output):
    folder = model.parent
    (folder / "elsewhere").mkdir()
    settings = {"location": "copy.onnx.data", "size_threshold": 0}
    onnx.save(heavy(), folder / "copy.onnx", save_as_external_data=is_external, **settings)
    cli("plan", "copy.onnx", "--rewrite", *IMAGE, *flags, "-o", output, cwd=folder)
    saved = folder / output
    if flags:
        saved = saved.rename(folder / "elsewhere/alone.onnx")
    assert_same(model, saved, x=(1, 1, 300, 20))


def test_no_file_is_written_if_one_cannot_be_or_would_replace_the_inputs_weights(cli, model):
    folder = model.parent
    (folder / "a.onnx.data").mkdir()
    cli("plan", model, "--rewrite", *IMAGE, "-o", folder / "a.onnx", status=2)
    assert not (folder / "a.onnx").exists()
    onnx.save(heavy(), model, save_as_external_data=True, location="b.onnx.data")
    refusal = cli("plan", model, "--rewrite", *IMAGE, "-o", folder / "b.onnx", status=2)
    assert "would be lost" in refusal.stderr


def test_a_rewrite_in_place_keeps_the_weights_that_a_copy_of_the_model_points_to(cli, model):
    settings = {"location": "model.onnx.data", "size_threshold": 0}
    onnx.save(heavy(), model, save_as_external_data=True, **settings)
    weights = model.with_name("model.onnx.data")
    before = weights.read_bytes()
    cli("plan", model, "--rewrite", *IMAGE, "-o", model)
    assert weights.read_bytes() == before


def test_a_capacity_that_takes_more_work_is_advised_the_flag_that_allows_it(cli, model):
    flags = ["--rewrite", *IMAGE, "--max-extra-work=0"]
    limit = ["--capacity=6MiB", "--json"]
    [advice] = json.loads(cli("plan", model, *flags, *limit, status=1).stdout)["advice"]
    assert advice["fits"]
    [arena] = json.loads(cli("plan", model, *advice["flags"], *limit).stdout)["arenas"]
    assert arena["bytes"] == advice["total_bytes"]


def test_a_model_that_changed_since_it_was_planned_is_not_saved(model, tmp_path):
    plan = arenaplan.plan(model, rewrite=True, dims={"n": 1, "h": 512, "w": 128})
    onnx.save(network([LAYERS["Conv"]]), model)
    with pytest.raises(arenaplan.Error, match="changed"):
        plan.save(tmp_path / "small.onnx")


@pytest.mark.parametrize(("opset", "ir_version", "raised"), [(9, 4, 13), (11, 6, 13), (17, 8, 17)])
def test_the_interface_and_metadata_stay_and_the_opset_rises_only_to_13(
    opset, ir_version, raised, tmp_path
):
    made = parse(ATTENTION, opset, ir_version)
    made.doc_string, made.producer_name, made.graph.doc_string = "about", "maker", "the graph"
    onnx.helper.set_model_props(made, {"licence": "free"})
    _, original, small = rewrite(made, tmp_path, dims={"b": 1, "t": 1024, "mb": 1, "mt": 1024})
    saved = onnx.load(small)
    assert list(loop_bodies(saved.graph))
    assert [each.version for each in saved.opset_import] == [raised]
    for field in ("doc_string", "producer_name", "metadata_props"):
        assert getattr(saved, field) == getattr(made, field)
    for field in ("name", "doc_string", "input", "output"):
        assert getattr(saved.graph, field) == getattr(made.graph, field)
    assert_same(original, small, x=(2, 777, 8), mask=(2, 1, 777))


def test_an_input_may_be_broadcast_where_the_planned_one_was_not(tmp_path):
    dims = {"b": 64, "t": 128, "mb": 64, "mt": 128}
    plan, original, small = rewrite(parse(ATTENTION), tmp_path, dims=dims)
    assert plan.arenas[0].bytes < plan.arenas[0].baseline_bytes / 4
    for x, mask in [((70, 130, 8), (1, 1, 130)), ((1, 130, 8), (70, 1, 1)), ((0, 5, 8), (1, 1, 5))]:
        assert_same(original, small, x=x, mask=mask)


def test_a_skip_connection_is_computed_again_rather_than_held(tmp_path):
    plan, original, small = rewrite(parse(SKIP), tmp_path, dims={"h": 2048}, max_extra_work=200)
    assert plan.arenas[0].bytes < 32 * 2048 * 64 * 4
    assert_same(original, small, x=(1, 1, 1001, 64))


def test_a_capacity_takes_the_cheapest_rewrite_that_fits(cli, model):
    def planned(*flags, status=0):
        said = cli("plan", model, "--rewrite", *IMAGE, "--json", *flags, status=status)
        found = json.loads(said.stdout)
        return found["arenas"][0]["bytes"], found["rewrite"]["extra_work"]

    least, most_work = planned()
    size, work = planned("--capacity=6MiB")
    assert least < size <= 6 << 20
    assert 0 < work < most_work
    assert planned("--capacity=1GiB")[1] == 0
    planned("--capacity=1KiB", status=1)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ("q, s, z = DynamicQuantizeLinear(t) y = Cast<to = 1>(q)", "one scale for its whole input"),
        ("y = MeanVarianceNormalization(t)", "has no rule"),
    ],
)
def test_where_nothing_is_gained_it_says_why_and_returns_the_model(layer, cause, tmp_path):
    made = parse(f"g (float[4,8,64,64] x) => (float[4,8,64,64] y) {{ t = Relu(x) {layer} }}")
    plan, original, small = rewrite(made, tmp_path)
    assert cause in plan.notes[0]
    assert small.read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([*IMAGE, "-o", "a.onnx"], "add --rewrite"),
        ([*IMAGE, "--single-file"], "add --rewrite"),
        ([*IMAGE, "--rewrite", "-o", "a.json"], "must end in .onnx"),
        ([*IMAGE, "--rewrite", "--assign", "Conv=cuda:0"], "is for a plan"),
        ([*IMAGE, "--rewrite", "--max-extra-work", "lots"], "give a percentage"),
        ([*IMAGE, "--rewrite", "--dim", "height=3"], "no dimension 'height'"),
        (["--rewrite"], "--dim h=N"),
    ],
)
def test_a_mistake_is_named(cli, model, flags, cause):
    assert cause in cli("plan", model, *flags, status=2, cwd=model.parent).stderr


def test_a_model_that_is_cut_short_anywhere_is_refused(model):
    content = model.read_bytes()
    for size in range(40, len(content) - 1, len(content) // 50):
        model.write_bytes(content[:size])
        with pytest.raises(arenaplan.Error, match="truncated"):
            arenaplan.plan(model, rewrite=True, dims={"n": 1, "h": 8, "w": 8})


@pytest.mark.parametrize(("opset", "is_inside"), [(13, True), (17, False)])
def test_a_filter_that_an_old_engine_would_scale_wrongly_stays_inside(opset, is_inside, tmp_path):
    layer = "$c = Conv($x, w16x16x5x5)\n$k = Constant<value_float = 0.2>()\n$y = Mul($c, $k)"
    dims = {"n": 1, "h": 512, "w": 128}
    _, original, small = rewrite(network([layer], opset), tmp_path, dims=dims)
    assert (tmp_path / "small.onnx.data").exists() != is_inside
    assert_same(original, small, x=(1, 1, 300, 20))
    with pytest.raises(arenaplan.Error, match="rewritten already"):
        arenaplan.plan(small, rewrite=True, dims=dims)
