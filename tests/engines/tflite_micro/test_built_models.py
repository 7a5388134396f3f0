"""Control flow, state and scratch, in models of our own that run on the stock runtime."""

import json

import numpy as np
import pytest
from tflite_builder import Model, Subgraph, function, schema, unpack
from tflite_judge import plan_and_compare, run

ROW = [1, 8]


@pytest.fixture
def judge(cli, capfd, tmp_path):
    def plan(model, *flags):
        source = model.save(tmp_path / "in.tflite")
        return plan_and_compare(cli, capfd, source, tmp_path / "out.tflite", *flags)

    return plan


def test_branches_are_reordered_in_the_file_unless_the_order_is_kept(judge, tmp_path):
    def order(name):
        return [op.opcodeIndex for op in unpack(tmp_path / name).subgraphs[0].operators]

    model = Model()
    model.main.output(model.main.two_branches(model.main.input(ROW)))
    assert judge(model)["bytes"] == 4 * (256 + 8 + 8)
    assert order("out.tflite") != order("in.tflite")
    assert judge(model, "--keep-order")["bytes"] == 4 * (256 + 256 + 8)
    assert order("out.tflite") == order("in.tflite")


def test_both_branches_of_an_if_share_bytes_and_are_reordered(judge):
    model = Model()
    main = model.main
    branches = [function(model, 8, Subgraph.two_branches) for _ in range(2)]
    x = main.input(ROW)
    main.output(main.add(x, main.branch(main.input([1], "BOOL"), main.dense(x, 8), *branches)))
    assert judge(model)["bytes"] < 4 * 2 * 256


def test_nested_loops_keep_what_their_callers_still_need(judge):
    model = Model()
    main = model.main
    x = main.input(ROW)
    looped = main.loop(x, 3, lambda body, y: body.add(y, body.loop(y, 2, Subgraph.two_branches)))
    main.output(main.add(main.dense(x, 8), looped))
    assert judge(model)["bytes"] < 4 * 2 * 256


def test_a_subgraph_may_be_called_from_several_places(judge):
    model = Model()
    main = model.main
    shared = function(model, 8, Subgraph.two_branches)
    other = function(model, 8, lambda subgraph, x: subgraph.dense(x, 8))
    condition = main.input([1], "BOOL")
    x = main.branch(condition, main.input(ROW), shared, other)
    main.output(main.branch(condition, main.two_branches(x), other, shared))
    judge(model)


def test_reads_and_assignments_of_one_variable_stay_in_order_through_any_handle(judge):
    model = Model()
    main, start = model.main, Subgraph(model)
    start.assign(start.handle("sum"), start.weights(1, 256))
    main.op("CALL_ONCE", [], [], schema.CallOnceOptionsT(start.index))
    # Reading as late as possible would save the most, and would see the new value.
    old = main.read(main.handle("sum"), [1, 256])
    x = main.input(ROW)
    main.assign(main.handle("sum"), main.dense(x, 256))
    y = main.two_branches(x)
    main.output(main.dense(main.add(old, main.dense(y, 256)), 8))
    judge(model)


def test_variables_keep_their_memory_in_every_subgraph(judge):
    model = Model()
    main = model.main
    x = main.svdf(main.input(ROW), 8)
    # The variable of each branch has the index of an activation of the first subgraph.
    branches = [function(model, 8, lambda s, y: s.svdf(s.dense(y, 8), 8)) for _ in range(2)]
    main.table.tensors[x], main.table.tensors[3] = main.table.tensors[3], main.table.tensors[x]
    svdf = main.table.operators[0]
    svdf.inputs, svdf.outputs = [x if index == 3 else index for index in svdf.inputs], [3]
    assert branches[0].table.tensors[3].isVariable
    main.output(main.branch(main.input([1], "BOOL"), main.two_branches(3), *branches))
    judge(model)


def test_an_input_may_be_unused_an_output_or_only_reshaped(judge):
    model = Model()
    main = model.main
    main.input([1, 64])
    main.tensor([1, 32])
    echoed, reshaped = main.input(ROW), main.input([4, 2])
    flat = main.reshape(reshaped, ROW)
    main.output(echoed, flat, main.two_branches(flat), main.reshape(main.weights(8), ROW))
    judge(model)


def test_a_subgraph_that_nothing_calls_costs_no_more_than_before(judge):
    model = Model()
    model.main.output(model.main.two_branches(model.main.input(ROW)))
    function(model, 8, Subgraph.two_branches)
    judge(model)


def reduction(name, kind):
    def build(main):
        scale = 0.5 if kind.startswith("INT") else None
        inputs = [main.input([2, 3, 2, 2, 20], kind, scale), main.constant([1, 2], np.int32)]
        return main.op(
            name, inputs, [main.tensor([2, 2, 20], kind, scale)], schema.ReducerOptionsT()
        )

    return build


def add_n(main):
    return main.op("ADD_N", [main.input(ROW) for _ in range(5)], [main.tensor(ROW)])


def mirror_pad(main):
    inputs = [main.input([3, 3]), main.constant([[1, 1], [1, 1]], np.int32)]
    return main.op("MIRROR_PAD", inputs, [main.tensor([5, 5])], schema.MirrorPadOptionsT())


def transposed_convolution(kind, bias_type):
    def build(main):
        inputs = [
            main.constant([1, 8, 8, 3], np.int32),
            main.constant(main.model.rng.integers(-9, 9, (3, 2, 2, 2)), np.int8, 0.125),
            main.input([1, 4, 4, 2], kind, 0.5),
            main.constant([1, 2, 3], bias_type, 0.0625),
        ]
        options = schema.TransposeConvOptionsT(strideW=2, strideH=2)
        return main.op("TRANSPOSE_CONV", inputs, [main.tensor([1, 8, 8, 3], kind, 2.0)], options)

    return build


def four_bit_weights(main):
    weights = main.constant(main.model.rng.integers(-9, 9, (6, 10)), np.int8, 0.125)
    main.table.tensors[weights].type = schema.TensorType.INT4
    main.table.tensors[weights].shape = [6, 20]
    inputs = [main.input([1, 20], "INT8", 0.5), weights, -1]
    output = main.tensor([1, 6], "INT8", 4.0)
    return main.op("FULLY_CONNECTED", inputs, [output], schema.FullyConnectedOptionsT())


def rfft(main):
    options = {"T": schema.TensorType.INT16, "fft_length": 64}
    output = main.tensor([1, 66], "INT16")
    return main.op("SignalRfft", [main.input([1, 50], "INT16")], [output], custom=options)


def detection(main):
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 5}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    options |= {f"{axis}_scale": 5.0 for axis in "xyhw"}
    anchors = main.constant(main.model.rng.uniform(0.1, 1, (20, 4)))
    inputs = [main.input([1, 20, 4]), main.input([1, 20, 6]), anchors]
    outputs = [main.tensor(shape) for shape in ([1, 3, 4], [1, 3], [1, 3], [1])]
    main.output(*outputs[1:])
    return main.op("TFLite_Detection_PostProcess", inputs, outputs, custom=options)


ASKS_FOR_SCRATCH = {
    "add_n": add_n,
    "detection": detection,
    "four_bit_weights": four_bit_weights,
    "mean_float": reduction("MEAN", "FLOAT32"),
    "mean_int8": reduction("MEAN", "INT8"),
    "mirror_pad": mirror_pad,
    "reduce_all": reduction("REDUCE_ALL", "BOOL"),
    "reduce_max": reduction("REDUCE_MAX", "INT8"),
    "reduce_min": reduction("REDUCE_MIN", "FLOAT32"),
    "rfft": rfft,
    "sum_int16": reduction("SUM", "INT16"),
    "svdf_float": lambda main: main.svdf(main.input(ROW), 12),
    "transpose_conv_int8": transposed_convolution("INT8", np.int32),
    "transpose_conv_int16": transposed_convolution("INT16", np.int16),
}


@pytest.mark.parametrize("name", ASKS_FOR_SCRATCH)
def test_the_head_counts_the_scratch_that_the_kernel_asks_for(judge, name):
    model = Model()
    model.main.output(ASKS_FOR_SCRATCH[name](model.main))
    judge(model)


def stale_gather(main):
    inputs = [main.input([3, 5, 8]), main.constant([[4, 0], [1, 2]], np.int32)]
    return main.op("GATHER", inputs, [main.tensor([1] * 4)], schema.GatherOptionsT(axis=-2))


def stale_gather_nd(main):
    inputs = [main.input([3, 5, 8]), main.constant([[2, 0], [1, 4], [0, 0]], np.int32)]
    return main.op("GATHER_ND", inputs, [main.tensor([1, 1])])


def stale_image(name, options):
    return lambda main: main.op(name, [main.input([1, 6, 8, 4])], [main.tensor([1] * 4)], options)


STALE_SHAPES = {
    "depth_to_space": stale_image("DEPTH_TO_SPACE", schema.DepthToSpaceOptionsT(2)),
    "gather": stale_gather,
    "gather_nd": stale_gather_nd,
    "l2_pool_same": stale_image("L2_POOL_2D", schema.Pool2DOptionsT(0, 3, 2, 2, 3)),
    "l2_pool_valid": stale_image("L2_POOL_2D", schema.Pool2DOptionsT(1, 3, 2, 2, 3)),
    "reshape": lambda main: main.reshape(main.weights(8, 6), [-1, 4]),
    "space_to_depth": stale_image("SPACE_TO_DEPTH", schema.SpaceToDepthOptionsT(2)),
}


@pytest.mark.parametrize("name", STALE_SHAPES)
def test_an_output_whose_shape_the_kernel_works_out_gets_the_room_that_it_needs(judge, name):
    model = Model()
    main = model.main
    flat = main.reshape(STALE_SHAPES[name](main), [1, -1])
    main.output(main.op("SHAPE", [flat], [main.tensor([2], "INT32")]))
    judge(model)


def grow(subgraph, x, operators, depth):
    """Adds random operators on x and on each other's results, and returns a row like x."""
    rng = subgraph.model.rng
    rows = [x]
    for _ in range(operators):
        y, width = rows[rng.integers(len(rows))], int(rng.integers(1, 100))
        match rng.integers(7 if depth else 5):
            case 0:
                y = subgraph.svdf(y, width)
            case 1:
                y = subgraph.reshape(subgraph.reshape(y, subgraph.shape(y)[1:]), subgraph.shape(y))
            case 2:
                y = subgraph.add(subgraph.dense(rows[-1], subgraph.shape(y)[1]), y)
            case 3:
                inputs = [y, subgraph.constant([0], np.int32)]
                output = subgraph.tensor(subgraph.shape(y))
                y = subgraph.op("MEAN", inputs, [output], schema.ReducerOptionsT(keepDims=True))
            case 5:
                y = subgraph.loop(y, 2, lambda body, z: grow(body, z, 4, depth - 1))
            case _:
                y = subgraph.dense(y, width)
        rows.append(y)
    # Everything reaches the result, so that no corruption goes unseen.
    for row in rows[1:]:
        x = subgraph.add(x, subgraph.dense(row, subgraph.shape(x)[1]))
    return x


# The best plan for seed 139 is found only by searching again from a new order.
@pytest.mark.parametrize("seed", [*range(25), 139])
def test_random_networks_keep_their_outputs_and_report_the_head_that_they_get(judge, seed):
    model = Model(seed)
    model.main.output(grow(model.main, model.main.input(ROW), operators=10, depth=2))
    judge(model)


def tangle(layers):
    """Layers of odd widths that each read a recent one, so that there are many orders to search."""
    model = Model()
    main, dice = model.main, np.random.default_rng(1)
    made = [main.input(ROW)]
    for _ in range(layers):
        made.append(main.dense(int(dice.choice(made[-60:])), int(dice.integers(4, 200))))
    main.output(*made[-4:])
    return model


@pytest.mark.parametrize("seconds", [0, 0.1])
def test_a_search_that_runs_out_of_time_still_gives_a_model_that_runs(
    cli, capfd, tmp_path, seconds
):
    source, target = tangle(300).save(tmp_path / "in.tflite"), tmp_path / "out.tflite"
    done = cli("plan", source, "-o", target, "--json", "--time-limit", seconds)
    [arena] = json.loads(done.stdout)["arenas"]
    before, after = run(source, capfd, 1), run(target, capfd, 1)
    assert (after.outputs, after.head) == (before.outputs, arena["bytes"])
    assert arena["lower_bound"] <= arena["bytes"] <= arena["baseline_bytes"]
