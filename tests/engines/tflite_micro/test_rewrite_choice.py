"""When --rewrite leaves the graph as it is."""

import json

import numpy as np
import pytest
from tflite_networks import VALID, Network

MAX_OPERANDS = 4_000_000


@pytest.fixture
def report(cli, tmp_path):
    def plan(net, *flags):
        return json.loads(
            cli("plan", net.model.save(tmp_path / "in.tflite"), "--json", *flags).stdout
        )

    return plan


def total(report):
    return report["arenas"][0]["total_bytes"]


def start(shape):
    """An int8 network with no dilation and no activation, and its input."""
    net = Network(0, "INT8")
    net.pick = lambda *choices: choices[0]
    net.main.table.inputs.append(net.image(shape))
    return net, net.main.table.inputs[0]


def test_a_rewrite_that_would_pass_a_limit_gives_way_to_the_plain_plan(report):
    net, x = start([1, 32, 32, 1])
    net.main.output(net.convolve(net.convolve(x, 16, (1, 1)), 1, (1, 1)))
    assert "rewrite" in report(net, "--rewrite")

    # Each band of the operator would list them again.
    net.main.table.operators[0].intermediates = np.zeros(MAX_OPERANDS // 2, np.int32)
    fallen_back = report(net, "--rewrite")
    assert "rewrite" not in fallen_back
    assert total(fallen_back) == total(report(net))
    [note] = fallen_back["notes"]
    assert note.startswith("the model cannot be rewritten: ")
    assert "limit of 4,000,000" in note


def test_a_model_that_cannot_be_changed_says_why_its_inputs_cannot_be_preserved(cli, tmp_path):
    net, x = start([1, 8, 8, 4])
    x = net.convolve(net.convolve(x, 1, (1, 1)), 64, (1, 1))
    net.main.output(net.combine("ADD", x, net.image([1])))
    model = net.model.save(tmp_path / "in.tflite")
    done = cli("plan", model, "--rewrite", "--preserve-inputs", status=1)
    assert "the inputs cannot be preserved, since ADD_2 reads" in done.stderr


def test_a_few_bytes_are_worth_more_multiplies_only_if_the_capacity_needs_them(report):
    # A wider filter saves the first PAD's tail, but the second PAD is the peak either way.
    net, x = start([1, 64, 64, 8])
    x = net.convolve(net.pad(x, (1, 1), (1, 1)), 1, (3, 3), (2, 2), VALID)
    batches = net.main.constant([(0, 66), (0, 0), (0, 0), (0, 0)], np.int32)
    net.main.output(net.main.op("PAD", [x, batches], [net.image([67, 32, 32, 1], x)]))
    flags = ["--rewrite", "--max-extra-macs", 100]
    assert "rewrite" not in report(net, *flags)
    assert report(net, *flags, "--capacity", total(report(net)) - 1)["rewrite"]["extra_macs"] > 0
