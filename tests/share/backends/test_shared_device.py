"""The device `shared` and the heap's back ends, as the command shows them."""

import json


def test_devices_lists_shared_and_each_heap_back_end_or_why_it_is_missing(cli):
    listed = json.loads(cli("devices", "--json").stdout)
    shared = next(backend for backend in listed["backends"] if backend["type"] == "shared")
    assert shared["devices"] == [{"device": "shared", "description": "shared buffers, from memfd"}]
    heaps = {heap["name"]: heap for heap in listed["heap_backends"]}
    assert list(heaps) == ["rpcmem", "dma-heap", "udmabuf", "memfd"]
    assert heaps["memfd"] == {"name": "memfd", "available": True, "missing": None}

    lines = cli("devices").stdout.splitlines()
    for name, heap in heaps.items():
        state = "available" if heap["available"] else f"missing: {heap['missing']}"
        assert f"{name:<9} {state}" in lines


def test_a_graph_with_shared_tensors_rehearses_and_shows_a_plan_that_overlaps_them(cli, tmp_path):
    graph, path = tmp_path / "graph.json", tmp_path / "plan.json"
    tensors = [
        {"name": "x", "bytes": 4096, "device": "shared", "role": "input"},
        {"name": "a", "bytes": 4096, "device": "shared"},
        {"name": "y", "bytes": 64, "role": "output"},
    ]
    ops = [
        {"name": "first", "stream": "npu", "inputs": ["x"], "outputs": ["a"]},
        {"name": "second", "stream": "cpu", "inputs": ["x", "a"], "outputs": ["y"]},
    ]
    method = {"name": "forward", "tensors": tensors, "ops": ops}
    graph.write_text(json.dumps({"arenaplan_graph": 1, "methods": [method]}))
    cli("plan", graph, "-o", path)
    assert json.loads(cli("rehearse", graph, path, "--json").stdout)["safe"] is True

    plan = json.loads(path.read_text())
    places = plan["methods"][0]["tensors"]
    places["a"]["offset"] = places["x"]["offset"]
    path.write_text(json.dumps(plan))
    assert json.loads(cli("rehearse", graph, path, "--json", status=1).stdout)["corruptions"]
