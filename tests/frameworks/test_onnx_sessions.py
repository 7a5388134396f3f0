"""Real models give the same bits in arenaplan's session as in ONNX Runtime's own."""

import math
from concurrent.futures import ThreadPoolExecutor

import arenaplan.onnxruntime
import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
from onnx import numpy_helper

# Batch and length: they repeat, shrink, grow past every plan so far, and come back.
SHAPES = [(1, 24), (1, 24), (1, 7), (1, 40), (1, 40), (2, 13), (1, 1), (1, 24), (1, 40)]
MOST_RANDOM_WEIGHTS = 1 << 22


def open_session(module, model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return module.InferenceSession(model, options)


def bits(outputs):
    return [(each.dtype, each.shape, each.tobytes()) for each in outputs]


def with_random_weights(name):
    """A light graph's weights are all alike, so its output would hide a corrupted tensor.

    The largest matrices stay so, to save time: what they sum still depends on every input.
    """
    model = onnx.load(onnx_models.path(name))
    graph, random = model.graph, np.random.default_rng(0)
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in [each for each in graph.node if each.op_type == "ConstantOfShape"]:
        shape = constants[node.input[0]]
        if math.prod(shape) > MOST_RANDOM_WEIGHTS:
            continue
        weights = random.random(shape, np.float32)
        # A vector may be a variance, which must be positive.
        weights = weights + 0.5 if len(shape) == 1 else (weights - 0.5) * 4
        weights /= math.sqrt(math.prod(shape[1:]))
        graph.initializer.append(numpy_helper.from_array(weights, node.output[0]))
        graph.node.remove(node)
    model.ir_version = 4  # From here on an initializer need not be an input.
    for value in [each for each in graph.input if each.name in constants]:
        graph.input.remove(value)
    if graph.node[-1].op_type == "Softmax":  # It may saturate.
        graph.output.add().name = graph.node[-1].input[0]
    return model.SerializeToString()


def assert_same_bits(name, model, shapes):
    """Every output is kept to the end, so that a later run cannot overwrite one unseen."""
    stock, ours = open_session(onnxruntime, model), open_session(arenaplan.onnxruntime, model)
    feeds = [onnx_models.feed(name, stock, seed, *shape) for seed, shape in enumerate(shapes)]
    expected = [stock.run(None, feed) for feed in feeds]
    assert all(np.isfinite(each).all() for outputs in expected for each in outputs)
    assert len({outputs[-1].tobytes() for outputs in expected}) == len(feeds)

    found = [ours.run(None, feed) for feed in feeds]
    for run, (outputs, wanted) in enumerate(zip(found, expected, strict=True)):
        assert bits(outputs) == bits(wanted), f"run {run}"
    assert_replays(ours, feeds[-1], expected[-1])


def assert_replays(session, feed, expected):
    before = session.statistics()
    assert bits(session.run(None, feed)) == bits(expected)
    after = session.statistics()
    assert after.hits > before.hits
    assert after.misses == before.misses


def test_onnx_ships_its_light_graphs():
    assert {"densenet121", "inception_v2", "resnet50", "vgg19"} <= set(onnx_models.LIGHT)


@pytest.mark.parametrize("name", onnx_models.LIGHT)
def test_a_light_graph_gives_the_stock_bits_when_recorded_and_replayed(name):
    assert_same_bits(name, with_random_weights(name), [()] * 3)


@pytest.mark.parametrize("name", [*onnx_models.TRANSFORMERS, "piper"])
def test_a_real_model_gives_the_stock_bits_as_shapes_change(name):
    assert_same_bits(name, onnx_models.path(name), SHAPES)


def test_a_saved_plan_serves_the_first_run_of_a_shorter_input(tmp_path):
    model, plan = onnx_models.path("minilm"), tmp_path / "plan.json"
    recorder = open_session(arenaplan.onnxruntime, model)
    recorder.run(None, onnx_models.feed("minilm", recorder, 0, 2, 64))
    recorder.save_plan(plan)

    feed = onnx_models.feed("minilm", recorder, 1, 2, 40)
    expected = open_session(onnxruntime, model).run(None, feed)
    session = open_session(arenaplan.onnxruntime, model)
    session.load_plan(plan)
    assert_replays(session, feed, expected)


def test_threads_that_share_a_session_get_the_stock_bits():
    model = onnx_models.path("minilm")
    stock, ours = open_session(onnxruntime, model), open_session(arenaplan.onnxruntime, model)
    lengths = np.random.default_rng(0).integers(1, 48, 40)
    feeds = [onnx_models.feed("minilm", stock, seed, 1, n) for seed, n in enumerate(lengths)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda feed: ours.run(None, feed), feeds))
    for feed, outputs in zip(feeds, found, strict=True):
        assert bits(outputs) == bits(stock.run(None, feed))
    assert ours.statistics().hits > 0


def test_speech_whose_length_is_random_is_still_served_from_plans():
    session = open_session(arenaplan.onnxruntime, onnx_models.path("piper"))
    feed = onnx_models.feed("piper", session, 0, 1, 16)
    feed["scales"] = np.array([0.667, 1, 0.8], np.float32)
    sounds = [session.run(None, feed)[0] for _ in range(8)]
    assert len({sound.shape for sound in sounds}) > 1
    assert all(np.abs(sound).max() <= 1 for sound in sounds)  # It ends in Tanh.
    assert session.statistics().hits > 0
