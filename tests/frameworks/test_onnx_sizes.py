"""Real models import, and their tensors have the sizes that ONNX Runtime gives them in a run."""

import json

import arenaplan
import onnx
import onnx_models
import onnxruntime
import pytest

# How many frames Piper speaks for follows from the durations that it predicts.
FRAMES = "/Range_output_0"


def run_exposing_every_tensor(name, batch=1, length=1):
    """By name, all that the model's nodes yield when none is fused, folded or dropped."""
    path = onnx_models.path(name)
    model = onnx.load(path)
    names = [output for node in model.graph.node for output in node.output if output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=each) for each in names)
    del model.graph.value_info[:]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = onnx_models.feed(name, session, 0, batch, length)
    return feed | dict(zip(names, session.run(names, feed), strict=True))


def computed_from_inputs(name, real):
    graph = onnx.load(onnx_models.path(name), load_external_data=False).graph
    reached = {each.name for each in graph.input} & real.keys()
    for node in graph.node:
        if reached.intersection(node.input):
            reached.update(filter(None, node.output))
    return reached


@pytest.fixture
def bounded_tensors(cli, tmp_path):
    """Plans a model and holds every size to a real run's. Gives the names of mere bounds."""

    def compare(name, real, dims):
        model, saved = onnx_models.path(name), tmp_path / "graph.json"
        flags = [f"--dim={dim}={value}" for dim, value in dims.items()]
        summary = json.loads(cli("plan", model, *flags, "--save-graph", saved, "--json").stdout)
        assert summary["safe"] is True
        (method,) = json.loads(saved.read_text())["methods"]
        tensors = {each["name"]: each for each in method["tensors"] if each["name"] in real}
        assert computed_from_inputs(name, real) <= tensors.keys()

        bounded = {key for key, tensor in tensors.items() if "shape" not in tensor}
        assert not {key for key in bounded if tensors[key]["bytes"] < real[key].nbytes}
        exact = tensors.keys() - bounded
        assert {
            k: (tensors[k]["dtype"], tensors[k]["shape"], tensors[k]["bytes"]) for k in exact
        } == {k: (real[k].dtype.name, list(real[k].shape), real[k].nbytes) for k in exact}
        return bounded

    return compare


@pytest.mark.parametrize("name", onnx_models.LIGHT)
def test_every_size_of_a_light_graph_is_that_of_a_real_run(name, bounded_tensors):
    assert not bounded_tensors(name, run_exposing_every_tensor(name), {})


@pytest.mark.parametrize(("batch", "length"), [(1, 1), (3, 37)])
@pytest.mark.parametrize("name", onnx_models.TRANSFORMERS)
def test_every_size_of_a_transformer_is_that_of_a_real_run(name, batch, length, bounded_tensors):
    real = run_exposing_every_tensor(name, batch, length)
    assert not bounded_tensors(name, real, {"batch_size": batch, "sequence_length": length})


@pytest.mark.parametrize(("batch", "length", "spare_frames"), [(1, 19, 0), (2, 3, 10)])
def test_no_tensor_of_piper_passes_its_bound(batch, length, spare_frames, bounded_tensors):
    real = run_exposing_every_tensor("piper", batch, length)
    frames = len(real[FRAMES]) + spare_frames
    dims = {"batch_size": batch, "phonemes": length, f"{FRAMES}:0": frames}
    bounded = bounded_tensors("piper", real, dims)
    assert "output" in bounded
    assert not [name for name in bounded if name.startswith("/enc_p/")]


def test_piper_names_the_node_whose_size_only_a_run_can_tell(cli):
    dims = ["--dim=batch_size=1", "--dim=phonemes=19"]
    error = cli("plan", onnx_models.path("piper"), *dims, status=2).stderr
    assert "node '/Range'" in error
    assert f"--dim {FRAMES}:0=" in error


@pytest.mark.parametrize("name", onnx_models.TRANSFORMERS)
def test_python_lists_the_unbound_dimensions_and_then_plans_as_the_command_does(name, cli):
    model = onnx_models.path(name)
    with pytest.raises(arenaplan.Error, match=r"(?s)batch_size.*sequence_length"):
        arenaplan.plan(model)
    plan = arenaplan.plan(model, dims={"batch_size": 2, "sequence_length": 64})
    done = cli("plan", model, "--dim=batch_size=2", "--dim=sequence_length=64", "--json")
    (arena,) = json.loads(done.stdout)["arenas"]
    assert plan.safe
    assert plan.arenas[0].bytes == arena["bytes"]
