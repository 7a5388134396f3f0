"""A fast and a slow memory. PyPI's runtime judges the two laid end to end as one offline plan."""

import itertools
import json
import pickle

import arenaplan
import pytest
from tflite_builder import Model, Subgraph, offline_offsets, pack, unpack
from tflite_judge import run
from tflite_networks import plain_network, random_network

HOST = ("--kernels", "reference", "--target-bits", 64)


def capacities(fast, slow="1MiB"):
    return "--capacity", f"fast={fast}", "--capacity", f"slow={slow}"


@pytest.fixture
def demo(root):
    return root / "examples/demo/shapes.tflite"


@pytest.fixture
def plan(cli, tmp_path):
    def into_three_files(source, *flags, status=0):
        files = [f"-o{tmp_path / name}" for name in ("model.h", "model.json", "model.tflite")]
        return json.loads(cli("plan", source, *files, "--json", *flags, status=status).stdout)

    return into_three_files


def end_to_end(folder):
    """The saved model, with the places in the header's table as its plan."""
    header = (folder / "model.h").read_text()
    table = header.split("model_tensors_0[] = {\n")[1].split("\n};")[0]
    fast_bytes = json.loads((folder / "model.json").read_text())["arenas"][0]["bytes"]
    model = unpack(folder / "model.tflite")
    count = sum(len(subgraph.tensors) for subgraph in model.subgraphs)
    places = [map(int, row.rsplit('"', 1)[1].split(",")[1:3]) for row in table.splitlines()]
    offsets = [-1 if arena < 0 else arena * fast_bytes + at for arena, at in places[:count]]
    if offline_offsets(model) is None:
        builder = Model()
        builder.table = model
        builder.set_plan(offsets)
    offline_offsets(model)[:] = offsets
    (folder / "joined.tflite").write_bytes(pack(model))
    return folder / "joined.tflite"


@pytest.mark.parametrize("seed", range(9))
def test_random_networks_compute_the_same_in_two_memories_and_in_one(plan, tmp_path, capfd, seed):
    source = random_network(seed, ("INT8", "FLOAT32")[seed % 2]).save(tmp_path / "in.tflite")
    before = run(source, capfd, 2)
    fast = before.head // (2, 4, 8)[seed % 3]
    summary = plan(source, *HOST, *capacities(fast), *(["--rewrite"] if seed > 2 else []))
    assert summary["safe"] is True
    assert 0 < summary["arenas"][0]["bytes"] <= fast
    assert run(end_to_end(tmp_path), capfd, 2).outputs == before.outputs
    alone = run(tmp_path / "model.tflite", capfd, 2)
    assert alone.outputs == before.outputs
    assert summary["arenas"][1]["total_bytes"] >= summary["arenas"][1]["bytes"] + alone.tail


def test_subgraphs_and_variables_compute_the_same(plan, tmp_path, capfd):
    model = Model()
    main = model.main
    x = main.loop(main.svdf(main.input([1, 32]), 32), 3, Subgraph.two_branches)
    main.output(main.add(x, main.dense(x, 32)))
    source = model.save(tmp_path / "in.tflite")
    traffic = plan(source, *HOST, *capacities(1200))["traffic"]
    assert 0 < traffic["fast_bytes"] < traffic["bytes"]
    assert run(end_to_end(tmp_path), capfd, 3).outputs == run(source, capfd, 3).outputs


@pytest.mark.parametrize("fast", [0, 256, 448, 640, 800])
def test_a_chain_has_the_most_traffic_in_fast_memory_that_any_choice_has(plan, tmp_path, fast):
    widths = [48, 112, 64, 160, 32, 96, 128, 16]
    model = Model()
    x = model.main.input([1, widths[0]])
    for width in widths[1:]:
        x = model.main.dense(x, width)
    model.main.output(x)
    sizes = [4 * width for width in widths]
    uses = [1, *[2] * (len(sizes) - 2), 1]
    best = 0
    for chosen in itertools.product((0, 1), repeat=len(sizes)):
        held = [size * is_fast for size, is_fast in zip(sizes, chosen, strict=True)]
        # In a chain only neighbours are live together, and they can take opposite ends.
        if all(a + b <= fast for a, b in itertools.pairwise(held)):
            best = max(best, sum(size * count for size, count in zip(held, uses, strict=True)))
    traffic = plan(model.save(tmp_path / "in.tflite"), *capacities(fast))["traffic"]
    assert traffic["fast_bytes"] == traffic["fast_operand_bytes"] == best
    assert traffic["bytes"] == 2 * sum(sizes) - sizes[0] - sizes[-1]


def test_a_loop_that_works_in_its_operands_bytes_moves_with_them(plan, data, tmp_path, capfd):
    source = data / "faults/looped_resnet.tflite"
    summary = plan(source, *HOST, *capacities("12KiB"))
    assert any("a loop is in slow memory" in note for note in summary["notes"])
    assert summary["traffic"]["fast_bytes"] > 0
    assert run(end_to_end(tmp_path), capfd, 1).outputs == run(source, capfd, 1).outputs


def test_a_copy_onto_itself_counts_only_among_the_operands(plan, tmp_path):
    model = Model()
    main = model.main
    main.output(main.dense(main.reshape(main.dense(main.input([1, 4]), 256), [1, 256]), 4))
    traffic = plan(model.save(tmp_path / "in.tflite"), *capacities(32))["traffic"]
    assert traffic == {
        "bytes": 32 + 2 * 1024,
        "fast_bytes": 32,
        "operand_bytes": 32 + 4 * 1024,
        "fast_operand_bytes": 32,
    }


def test_a_tight_slow_memory_costs_traffic_and_a_smaller_one_does_not_fit(cli, plan, tmp_path):
    model = Model()
    main = model.main
    wide, narrow = main.input([1, 2048]), main.input([1, 1024])
    main.output(main.dense(wide, 4), *(main.dense(narrow, 4) for _ in range(6)))
    source = model.save(tmp_path / "in.tflite")
    flags = (*HOST, "--keep-order")
    roomy = plan(source, *flags, *capacities(8192))
    tail = roomy["arenas"][1]["tail_bytes"]
    assert roomy["arenas"][1]["bytes"] >= 8192
    tight = plan(source, *flags, *capacities(8192, tail + 4400))
    assert tight["arenas"][1]["total_bytes"] <= tail + 4400
    assert tight["traffic"]["fast_bytes"] < roomy["traffic"]["fast_bytes"]

    header, page = tmp_path / "none.h", tmp_path / "page.html"
    too_small = capacities(8192, tail + 4000)
    done = cli("plan", source, *flags, *too_small, "-o", header, "--report", page, status=1)
    assert "the slow arena does not fit" in done.stderr
    assert "Does not fit" in page.read_text()
    assert not header.exists()


def test_bands_are_cut_for_the_fast_memory_where_the_smallest_rewrite_has_none(
    cli, plan, tmp_path, capfd
):
    net, x = plain_network([1, 48, 48, 16])
    for channels in (8, 8, 2):
        x = net.convolve(x, channels, (1, 1))
    net.main.output(x)
    source = net.model.save(tmp_path / "in.tflite")
    assert "rewrite" not in json.loads(cli("plan", source, *HOST, "--rewrite", "--json").stdout)
    traffic = plan(source, *HOST, "--rewrite", *capacities(4096))["traffic"]
    assert traffic["bytes"] - traffic["fast_bytes"] == 48 * 48 * (16 + 2)
    assert run(end_to_end(tmp_path), capfd, 1).outputs == run(source, capfd, 1).outputs


@pytest.mark.heavy
def test_a_slow_memory_that_fits_with_a_limit_on_flash_fits_without_one(plan, demo):
    flags = ("--target", "cortex-m7", "--rewrite", *capacities("40KiB", "10KiB"))
    for limit in (("--flash", 26000), ()):
        assert plan(demo, *flags, *limit)["arenas"][1]["total_bytes"] <= 10240


def test_the_summary_and_the_page_cover_both_memories(cli, demo, tmp_path):
    flags = ("--target", "cortex-m4", *capacities("40KiB"))
    summary = json.loads(cli("plan", demo, *flags, "--json").stdout)
    fast, slow = summary["arenas"]
    assert (fast["device"], slow["device"], "tail_bytes" in fast) == ("fast", "slow", False)
    share = f"{summary['traffic']['fast_bytes'] / summary['traffic']['bytes']:.1%}"
    brief = cli("plan", demo, *flags, "--report", tmp_path / "page.html").stdout
    assert len(brief.splitlines()) <= 8
    full = cli("plan", demo, *flags, "--explain").stdout
    for text in (brief, full, (tmp_path / "page.html").read_text()):
        assert all(part in text for part in (share, f"{fast['bytes']:,}", "tail"))
        assert f"{slow['total_bytes']:,}" in text
    assert "one arena is enough" not in brief
    assert "one arena is enough" in cli("plan", demo, *flags[:2], *capacities("64KiB")).stdout


def test_check_proves_the_plan_file_and_refutes_a_tensor_in_the_wrong_memory(
    cli, plan, demo, tmp_path
):
    plan(demo, "--target", "esp32s3", *capacities("20KiB"))
    files = (tmp_path / "model.tflite", tmp_path / "model.json")
    assert "fast memory serves" in cli("check", *files).stdout
    assert "cannot be rehearsed" in cli("rehearse", *files, status=2).stderr
    saved = json.loads(files[1].read_text())
    saved["methods"][0]["tensors"]["image"] = {"arena": 0, "offset": 0}
    files[1].write_text(json.dumps(saved))
    assert "outside its arena" in cli("check", *files, status=1).stderr


@pytest.mark.heavy
def test_python_gives_the_same_header_even_after_pickling(plan, demo, tmp_path):
    traffic = plan(demo, "--target", "cortex-m4", "--rewrite", *capacities("8KiB"))["traffic"]
    sizes = {"fast": "8KiB", "slow": "1MiB"}
    made = arenaplan.plan(demo, target="cortex-m4", rewrite=True, capacity=sizes)
    assert made.fast_share == traffic["fast_bytes"] / traffic["bytes"]
    (tmp_path / "python").mkdir()
    pickle.loads(pickle.dumps(made)).save(tmp_path / "python/model.h")
    assert (tmp_path / "python/model.h").read_text() == (tmp_path / "model.h").read_text()
    assert arenaplan.plan(demo).fast_share is None
    with pytest.raises(arenaplan.Error, match="slow arena does not fit"):
        arenaplan.plan(demo, capacity={"fast": 1024, "slow": 1024})


def test_what_cannot_lie_in_two_memories_is_refused_with_the_reason(cli, demo, tmp_path):
    model = Model()
    model.main.output(model.main.dense(model.main.input([1, 8]), 8))
    spare = Subgraph(model)
    spare.output(spare.dense(spare.input([1, 8]), 8))
    uncalled = model.save(tmp_path / "uncalled.tflite")
    both = capacities("8KiB")
    for arguments, reason in [
        ((demo, *both[:2]), "a capacity each"),
        ((demo, *both[2:]), "a capacity each"),
        ((demo, *both, "--capacity", "1MiB"), "a capacity each"),
        ((demo, *both, "-o", tmp_path / "out.tflite"), "is in the C header"),
        ((demo, uncalled, *both), "cannot share two memories"),
        ((uncalled, *both), "nothing calls subgraph 1"),
    ]:
        assert reason in cli("plan", *arguments, status=2).stderr
    assert list(tmp_path.iterdir()) == [uncalled]
