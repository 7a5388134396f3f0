"""The header's op resolver, compiled against one that prints what it is asked for."""

import json
import subprocess

from tflite_builder import Model, function, kind_of, unpack

METHODS = {
    "ADD": "AddAdd",
    "IF": "AddIf",
    "PADV2": "AddPadV2",
    "FULLY_CONNECTED": "AddFullyConnected",
    "AVERAGE_POOL_2D": "AddAveragePool2D",
    "CONCATENATION": "AddConcatenation",
    "CONV_2D": "AddConv2D",
    "DEPTHWISE_CONV_2D": "AddDepthwiseConv2D",
    "MAX_POOL_2D": "AddMaxPool2D",
    "MEAN": "AddMean",
    "PAD": "AddPad",
    "RESHAPE": "AddReshape",
    "SLICE": "AddSlice",
    "SOFTMAX": "AddSoftmax",
    "STRIDED_SLICE": "AddStridedSlice",
}


def registered(header, failing=""):
    """The count, the calls in order, and the status."""
    methods = "".join(
        f'int {name}() {{ puts("{name}"); return {int(name == failing)}; }}'
        for name in [*METHODS.values(), "AddEthosU"]
    )
    main = f"""#include <stdio.h>
        #include "{header}"
        enum {{ kTfLiteOk, kTfLiteError }};
        struct {{ {methods} }} resolver;
        int main() {{ printf("%d\\n", NET_OP_COUNT); printf("%d", NET_ADD_OPS(resolver)); }}"""
    program = header.with_name("calls")
    subprocess.run(["c++", "-x", "c++", "-", "-o", program], input=main, text=True, check=True)
    count, *calls, status = subprocess.check_output([program], text=True).split()
    return int(count), calls, int(status)


def methods_of(*paths):
    models = [unpack(path) for path in paths]
    return sorted(
        {METHODS[kind_of(m, op)] for m in models for graph in m.subgraphs for op in graph.operators}
    )


def branching(path):
    model = Model()
    main = model.main
    then = function(model, 8, lambda graph, x: graph.add(x, x))
    otherwise = function(model, 8, lambda graph, x: graph.dense(x, 8))
    x = main.branch(main.input([1], "BOOL"), main.input([1, 8]), then, otherwise)
    main.output(main.add(x, x))
    return model.save(path)


def test_each_operator_of_every_subgraph_is_registered_once(cli, tmp_path):
    header = tmp_path / "net.h"
    cli("plan", branching(tmp_path / "in.tflite"), "-o", header)
    assert registered(header) == (3, ["AddAdd", "AddFullyConnected", "AddIf"], 0)
    assert registered(header, "AddFullyConnected") == (3, ["AddAdd", "AddFullyConnected"], 1)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only"]
    subprocess.run(["cc", *strict, "-x", "c", header], check=True)


def test_the_resolver_is_that_of_the_rewritten_models_together(cli, root, tmp_path):
    inputs = [root / "examples/demo/shapes.tflite", branching(tmp_path / "in.tflite")]
    first, second, header = (tmp_path / name for name in ("a.tflite", "b.tflite", "net.h"))
    cli("plan", *inputs, "--rewrite", "-o", first, "-o", second, "-o", header)
    wanted = methods_of(first, second)
    assert wanted != methods_of(*inputs)
    assert registered(header) == (len(wanted), wanted, 0)


def test_the_count_has_room_for_a_custom_operator_whose_name_stays_text(cli, tmp_path):
    model = Model()
    x = model.main.input([1, 8])
    for name in ("ethos-u", 'mine*/"'):
        x = model.main.op(name, [x], [model.main.tensor([1, 8])], custom={"a": 1})
    model.main.output(x)
    header = tmp_path / "net.h"
    cli("plan", model.save(tmp_path / "in.tflite"), "-o", header)
    assert registered(header) == (2, ["AddEthosU"], 0)
    assert '#define NET_OWN_OP_0_TEXT "mine*/\\042"' in header.read_text()


def test_the_header_counts_resource_variables_by_container_and_name(cli, tmp_path):
    def planned(*handles):
        model = Model()
        x = model.main.input([1, 64])
        for name, container in handles:
            handle = model.main.handle(name, container)
            model.main.assign(handle, x)
            x = model.main.read(handle, [1, 64])
        model.main.output(x)
        header = tmp_path / "net.h"
        done = cli("plan", model.save(tmp_path / "in.tflite"), "-o", header, "--json")
        count = header.read_text().split("#define NET_RESOURCE_VARIABLE_COUNT ")[1].split()[0]
        return int(count), json.loads(done.stdout)["arenas"][0]["tail_bytes"]

    one, two = planned(("a", ""), ("a", "")), planned(("a", ""), ("b", ""))
    assert (one[0], two[0]) == (1, 2)
    assert planned(("a", "left"), ("a", "right")) == two
