"""Runs models on PyPI's TensorFlow Lite Micro, which is the judge of every plan."""

import json
import re
from dataclasses import dataclass

import numpy as np
from tflite_builder import schema
from tflite_micro import runtime

ARENA_BYTES = 8 << 20


@dataclass
class Run:
    head: int
    tail: int
    outputs: list


def random_input(rng, details):
    shape, dtype = details["shape"], np.dtype(details["dtype"])
    if dtype.kind == "f":
        return rng.uniform(-1, 1, shape).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def results(interpreter, content, invocations):
    """Feeds one interpreter a seeded series of inputs, so that its state carries over."""
    main = schema.Model.GetRootAs(content).Subgraphs(0)
    rng = np.random.default_rng(1)
    for _ in range(invocations):
        for index in range(main.InputsLength()):
            interpreter.set_input(random_input(rng, interpreter.get_input_details(index)), index)
        interpreter.invoke()
        yield [interpreter.get_output(index) for index in range(main.OutputsLength())]


def run(path, capfd, invocations):
    content = path.read_bytes()
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=ARENA_BYTES)
    capfd.readouterr()
    interpreter.print_allocations()
    printed = capfd.readouterr().err
    head, tail = (int(re.search(rf"{part} (\d+) bytes", printed)[1]) for part in ("head", "tail"))
    outputs = results(interpreter, content, invocations)
    return Run(head, tail, [output.tobytes() for each in outputs for output in each])


def plan_and_compare(cli, capfd, source, target, *flags, invocations=6):
    """Plans `source`, holds the result against the runtime, and returns the reported arena."""
    flags = ("--target-bits", 64, *flags)
    report = json.loads(cli("plan", source, "-o", target, "--json", *flags).stdout)
    [arena] = report["arenas"]
    before, after = run(source, capfd, invocations), run(target, capfd, invocations)
    assert report["safe"] is True
    assert after.outputs == before.outputs
    assert arena["baseline_bytes"] == before.head
    assert arena["lower_bound"] <= arena["bytes"] == after.head
    assert after.head + after.tail <= before.head + before.tail
    assert json.loads(cli("check", target, "--json").stdout)["safe"] is True

    again = target.with_name("again.tflite")
    cli("plan", target, "-o", again, *flags)
    assert again.read_bytes() == target.read_bytes()
    return arena
