"""The command on ONNX models, and the Python that it runs for them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import onnx
import pytest
from onnx_text import BATCHED, CROSS_STREAM, save_model

DIMS = ["--dim", "batch=2", "--dim", "width=16"]
ON_DEVICE = ["--assign", "Relu=cuda:0", "--assign", "Expand=cuda:0"]
PACKAGES = str(Path(onnx.__file__).parents[1])


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path, BATCHED)


@pytest.fixture
def installed(command, tmp_path):
    """Runs a copy of the command in <prefix>/bin, with these variables alone."""
    copy = tmp_path / "prefix/bin/arenaplan"
    copy.parent.mkdir(parents=True)
    shutil.copy(command, copy)

    def run(*args, **variables):
        variables["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"]
        return subprocess.run(
            [copy, *args], env=variables, cwd=tmp_path, capture_output=True, text=True, check=False
        )

    return run


def test_a_plan_that_ignores_streams_is_refused_and_ours_survives_rehearsal(cli, tmp_path):
    model = save_model(tmp_path, CROSS_STREAM)
    ours, saved, naive = (tmp_path / f"{name}.json" for name in ("ours", "graph", "naive"))
    cli("plan", model, *ON_DEVICE, "-o", ours, "--save-graph", saved)
    cli("rehearse", model, ours, *ON_DEVICE, "--map", "cuda:0=cpu")

    graph = json.loads(saved.read_text())
    for op in graph["methods"][0]["ops"]:
        op["stream"] = "one"
    saved.write_text(json.dumps(graph))
    cli("plan", saved, "--keep-order", "-o", naive)
    refused = json.loads(cli("check", model, naive, *ON_DEVICE, "--json", status=1).stdout)
    assert {"shape", "dims", "other"} in [
        set(violation["tensors"]) for violation in refused["violations"]
    ]
    cli("rehearse", model, naive, *ON_DEVICE, "--map", "cuda:0=cpu", status=1)


def test_the_saved_graph_has_the_models_plan_whatever_the_file_is_called(cli, model, tmp_path):
    model = model.rename(tmp_path / "-a model; $(x).csv")
    flags = ["-o", "plan.json", "-o", "plan.h", "--save-graph", "graph.json", "--json"]
    summary = json.loads(cli("plan", *DIMS, *flags, "--", model.name, cwd=tmp_path).stdout)
    assert (summary["arenas"][0]["bytes"], summary["arenas"][0]["baseline_bytes"]) == (384, None)
    assert "arenaplan.onnxruntime" in summary["notes"][-1]
    cli("plan", "graph.json", "-o", "again.json", cwd=tmp_path)
    assert (tmp_path / "again.json").read_text() == (tmp_path / "plan.json").read_text()


def test_unbound_dimensions_are_listed_as_the_flags_to_type(cli, model):
    assert "--dim batch=N --dim width=N" in cli("plan", model, status=2).stderr


def test_a_name_from_the_model_cannot_drive_the_terminal(cli, model):
    proto = onnx.load(model)
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "a\x1b[2J\0\u202e\nb"
    onnx.save(proto, model)
    shown = cli("plan", model, status=2).stderr
    assert "\n  a\\u001b[2J\\u0000\\u202e\\u000ab, of" in shown
    assert all(line.isprintable() and not line.startswith("b") for line in shown.split("\n"))


def test_a_name_in_a_note_cannot_pass_for_a_line_of_the_summary(cli, model):
    proto = onnx.load(model)
    proto.opset_import.append(onnx.helper.make_opsetid("own", 1))
    source = proto.graph.input[0].name
    proto.graph.node.append(onnx.helper.make_node("X\n\x1b[2J", [source], ["own"], domain="own"))
    proto.graph.output.append(
        onnx.helper.make_tensor_value_info("own", onnx.TensorProto.FLOAT, [1])
    )
    onnx.save(proto, model)
    assert "X\\u000a\\u001b[2J" in cli("plan", model, *DIMS).stdout


def test_the_graph_is_not_saved_if_another_output_fails(cli, model, tmp_path):
    flags = ["--save-graph", "graph.json", "-o", "missing/plan.json"]
    cli("plan", model, *DIMS, *flags, cwd=tmp_path, status=2)
    assert list(tmp_path.iterdir()) == [model]


def test_the_graph_is_never_saved_over_the_model(cli, model):
    model = model.rename(model.with_suffix(".json"))
    assert "this is the input" in cli("plan", model, "--save-graph", model, status=2).stderr


@pytest.mark.parametrize("flag", ["--dim=batch=1", "--assign=Conv=cpu", "--save-graph=g.json"])
def test_the_flags_are_errors_with_another_input(cli, root, flag):
    done = cli("plan", root / "examples/two_streams.json", flag, status=2)
    assert "only an ONNX model has use for" in done.stderr


def test_a_model_in_a_pipe_is_refused(command, model):
    done = subprocess.run(
        [command, "plan", "/dev/stdin"], input=model.read_bytes(), capture_output=True, check=False
    )
    assert (done.returncode, b"name its file" in done.stderr) == (2, True)


def test_an_installed_command_takes_python_from_path_and_nothing_from_here(installed, model):
    for name in ("onnx.py", "json.py", "linecache.py", "sitecustomize.py", "python3"):
        (model.parent / name).write_text("#!/bin/sh\n1/0; kill -9 $$")
        (model.parent / name).chmod(0o755)
    before = sorted(model.parent.rglob("*"))
    path = f".::{Path(sys.executable).parent}"
    done = installed("plan", model.name, *DIMS, PATH=path, PYTHONPATH=".:")
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(model.parent.rglob("*")) == before


def test_the_python_beside_the_command_is_used_or_named_for_installing(installed, model, tmp_path):
    done = installed("plan", model, *DIMS)
    assert (done.returncode, "no python3 on PATH" in done.stderr) == (2, True)

    venv.create(tmp_path / "prefix", symlinks=True)
    done = installed("plan", model, *DIMS)
    assert done.returncode == 2
    assert f"type: {tmp_path}/prefix/bin/python3 -m pip install -U onnx" in done.stderr
    assert installed("plan", model, *DIMS, PYTHONPATH=PACKAGES).returncode == 0


@pytest.mark.parametrize(
    ("python", "cause"),
    [("/missing/python", "cannot be run"), ("false", "status 1"), ("true", "gave no answer")],
)
def test_the_chosen_python_is_the_only_one_tried(cli, model, python, cause):
    environment = {**os.environ, "ARENAPLAN_PYTHON": python}
    assert cause in cli("plan", model, *DIMS, env=environment, status=2).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_importer_ends_quietly_with_the_command(command, model, tmp_path, stop):
    (tmp_path / "onnx.py").write_text("import os, time\nos.write(2, b'!')\ntime.sleep(600)")
    with subprocess.Popen(
        [command, "plan", model],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.read(1) == b"!"
        process.send_signal(stop)
        # The pipe closes only once both have gone.
        assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == -stop
