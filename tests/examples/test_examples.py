import json
import subprocess

import numpy as np


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def dense(x, outputs, steps=(31, 17)):
    rows, columns = np.indices((outputs, len(x)))
    y = ((rows * steps[0] + columns * steps[1]) % 101 - 50) / 200 @ x
    return np.maximum(y, y / 8)


def test_a_network_on_two_streams_and_two_devices_equals_a_plain_computation(command):
    lines = output_of(command.parent / "examples/two_devices").splitlines()
    assert len(lines) == 3
    for run, line in enumerate(lines):
        x = (np.arange(64) * 7 + run * 3) % 13 - 6.0
        left = dense(dense(x, 256), 128)
        right = dense(dense(x, 256, (29, 13)), 128, (29, 13))
        scores = [float(word) for word in line.split()]
        np.testing.assert_allclose(scores, dense(left + right, 10), rtol=1e-4, atol=1e-4)


def test_a_generated_table_places_tensors_in_a_static_array(cli, command, root, tmp_path):
    cli("plan", root / "examples/two_streams.json", "-o", tmp_path / "plan.json")
    plan = json.loads((tmp_path / "plan.json").read_text())
    offset, size = plan["methods"][0]["tensors"]["scores"]["offset"], plan["arenas"][0]["bytes"]
    printed = output_of(command.parent / "examples/static_arena")
    assert printed == f"scores: 10 floats at byte {offset} of {size}\n"


def test_a_static_array_needs_no_threads_dlopen_parser_or_solver(command):
    symbols = output_of("nm", "--demangle", command.parent / "examples/static_arena")
    assert "ProgramMemory::over" in symbols
    for word in ["pthread_", "std::thread", "dlopen", "json", "read_table", "packing::"]:
        assert word not in symbols


def test_one_process_sees_what_another_wrote_into_a_shared_tensor(command):
    assert output_of(command.parent / "examples/two_processes").startswith("2 4 6 8 10 12 through")
