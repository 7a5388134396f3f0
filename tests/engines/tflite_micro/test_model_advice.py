"""Advice on a .tflite model is followed for real: by its flags, or by building the model anew."""

import json
import math

import pytest
from tflite_builder import unpack
from tflite_networks import Network

WIDTHS = {"stem": 8, "trunk": 8, "wide": 32, "head": 16}


def build(path, widths=WIDTHS, float_input=False):
    """A small MobileNet. Each tensor's name starts with that of its width, if it has one."""
    net = Network(0, "INT8")
    net.pick = lambda *choices: choices[0]

    def named(name, tensor):
        net.table(
            tensor
        ).name = f"{name} {net.main.shape(tensor)[1]} {len(net.main.table.operators)}"
        return tensor

    shape = [1, 32, 32, 1]
    if float_input:
        x = net.main.input(shape)
        net.table(x).name = "image"
        x = net.main.op("QUANTIZE", [x], [net.image(shape)])
    else:
        x = net.image(shape)
        net.main.table.inputs.append(x)
    x = named("stem", net.convolve(x, -widths["stem"], (3, 3), (4, 4) if float_input else (2, 2)))
    x = named("trunk", net.convolve(x, widths["trunk"], (1, 1)))
    y = named("wide", net.convolve(x, widths["wide"], (1, 1)))
    y = named("wide", net.convolve(y, -1, (3, 3)))
    y = named("trunk", net.convolve(y, widths["trunk"], (1, 1)))
    x = named("trunk", net.combine("ADD", x, y))
    x = named("head", net.convolve(x, widths["head"], (3, 3), (2, 2)))
    net.main.output(net.convolve(x, 2, (3, 3), (2, 2)))
    return net.model.save(path)


def new_widths(model, widths, advice):
    shapes = {(one.name or b"").decode(): one.shape for one in unpack(model).subgraphs[0].tensors}
    return widths | {
        change["name"].split()[0]: change["bytes"]
        // math.prod(map(int, shapes[change["name"]][:-1]))
        for change in advice["tensors"]
    }


@pytest.fixture
def report(cli):
    return lambda *args, **options: json.loads(cli(*args, "--json", **options).stdout)


@pytest.fixture
def advised(report, tmp_path):
    """The advice for the model of `build`, every piece of which has been followed and has held."""

    def run(*flags, capacity=None, widths=WIDTHS, float_input=False):
        model = build(tmp_path / "model.tflite", widths, float_input)
        limit = [] if capacity is None else ["--capacity", capacity]
        before = report("plan", model, "--explain", *flags, *limit, status=int(bool(limit)))
        for advice in before["advice"]:
            changed = tmp_path / "changed.tflite"
            if advice["kind"] == "smaller_tensor":
                build(changed, new_widths(model, widths, advice), float_input)
            else:
                changed = model
            status = int(advice.get("fits") is False)
            after = report("plan", changed, *advice.get("flags", flags), *limit, status=status)
            assert total(after) == advice["total_bytes"] == total(before) - advice["saved_bytes"]
        return before["advice"]

    return run


def total(report):
    return report["arenas"][0]["total_bytes"]


def narrowed(advice):
    return {change["name"].split()[0] for change in advice.get("tensors", [])}


@pytest.mark.heavy
def test_flags_and_narrower_layers_give_the_bytes_that_they_promise(advised):
    advice = advised("--target-bits", "64")
    assert {"wide"} in map(narrowed, advice)
    [kernels] = [
        piece
        for piece in advice
        if piece.get("flags") == ["--target", "cortex-m4", "--target-bits", "64"]
    ]
    assert "if that is your chip" in kernels["caveat"]


@pytest.mark.heavy
@pytest.mark.parametrize("width", ["stem", "trunk"])
def test_a_depth_multiplier_and_a_residual_trunk_can_be_narrowed(advised, width):
    advice = advised("--kernels", "reference", widths=WIDTHS | {"wide": 8, width: 64})
    assert {width} in map(narrowed, advice)


@pytest.mark.heavy
def test_a_model_that_no_flag_can_fit_is_told_the_widths_that_do(advised):
    advice = advised("--kernels", "reference", "--preserve-inputs", capacity=7000)
    [cheapest] = [piece for piece in advice if piece.get("cheapest")]
    assert "wide" in narrowed(cheapest)


@pytest.mark.heavy
def test_an_int8_input_takes_its_quantizer_away(advised):
    advice = advised(widths=dict.fromkeys(WIDTHS, 4), float_input=True)
    assert advice[0]["kind"] == "int8_input"
    assert "--int8-io" in advice[0]["flags"]
    assert advice[0]["tensors"] == [{"name": "image", "bytes": 32 * 32}]


@pytest.mark.heavy
def test_flags_that_cost_bytes_are_advised_away(advised):
    advice = advised("--preserve-inputs", "--kernels", "reference")
    assert ["--kernels", "reference"] in [piece.get("flags") for piece in advice]


@pytest.mark.heavy
def test_a_real_model_with_a_float_input_fits_as_promised(report, data):
    model, limit = data / "tflite/mcunet_vww.tflite", ["--capacity", "128KiB"]
    advice = report("plan", model, *limit, status=1)["advice"]
    [best] = [piece for piece in advice if piece["kind"] == "int8_input" and piece["fits"]]
    assert total(report("plan", model, *best["flags"], *limit)) == best["total_bytes"]


@pytest.mark.heavy
def test_no_kernel_library_is_added_to_a_rewrite_that_fits_without_one(report, data):
    done = report("plan", data / "tflite/tum_cifar10.tflite", "--capacity", "100KiB", status=1)
    fitting = [piece for piece in done["advice"] if piece["fits"] and piece["kind"] == "flag"]
    assert [(piece["flags"], piece["cheapest"]) for piece in fitting] == [(["--rewrite"], True)]


def test_a_checked_model_is_advised_to_be_planned_for_its_target(cli, report, tmp_path):
    model = build(tmp_path / "model.tflite")
    [advice] = report("check", model, "--explain", "--kernels", "reference")["advice"]
    assert total(report("plan", model, *advice["flags"])) == advice["total_bytes"]


@pytest.mark.heavy
def test_the_hint_is_not_shown_beside_advice(cli, tmp_path):
    model = build(tmp_path / "model.tflite")
    assert "next: save" in cli("plan", model).stdout
    printed = cli("plan", model, "--explain").stdout
    assert "what to change" in printed
    assert "% with" not in printed


@pytest.mark.heavy
def test_the_reference_kernels_are_not_advised_even_where_they_would_fit(report, root):
    model = root / "examples/demo/shapes.tflite"
    least = total(report("plan", model, "--kernels", "reference", "--rewrite"))
    advice = report("plan", model, "--capacity", least, status=1)["advice"]
    assert advice
    assert not any("reference" in piece.get("flags", []) for piece in advice)


@pytest.mark.heavy
def test_flags_that_fit_only_together_ask_less_than_a_new_model(report, root):
    model = root / "examples/demo/shapes.tflite"
    flags = ["--target", "cortex-m4", "--rewrite"]
    least = report("plan", model, *flags)["arenas"][0]["total_bytes"]
    for alone in (flags[:2], flags[2:]):
        assert report("plan", model, *alone)["arenas"][0]["total_bytes"] > least

    advice = report("plan", model, "--capacity", least, status=1)["advice"]
    (cheapest,) = (each for each in advice if each.get("cheapest"))
    assert cheapest["kind"] == "flag"
    (arena,) = report("plan", model, "--capacity", least, *cheapest["flags"])["arenas"]
    assert arena["total_bytes"] == cheapest["total_bytes"]


@pytest.mark.heavy
def test_a_limit_on_flash_that_keeps_a_rewrite_from_fitting_is_named(report, root):
    model, flags = root / "examples/demo/shapes.tflite", ["--target", "cortex-m4", "--rewrite"]
    free = report("plan", model, *flags)
    limits = ["--flash", model.stat().st_size + 1000, "--capacity", total(free)]
    advice = report("plan", model, *flags, *limits, status=1)["advice"]
    [piece] = [piece for piece in advice if piece["change"] == "drop --flash"]
    assert piece["fits"]
    assert total(report("plan", model, *piece["flags"])) == piece["total_bytes"]


@pytest.mark.heavy
def test_a_model_that_fits_its_capacity_is_given_no_change_as_its_next_step(cli, tmp_path):
    flags = [build(tmp_path / "model.tflite"), "--report", tmp_path / "plan.html"]
    assert "the arena becomes" in cli("plan", *flags).stdout
    assert "the arena becomes" not in cli("plan", *flags, "--capacity", "1MiB").stdout
