"""arenaplan_plan_model(), from the moved prefix."""

import json
import shutil

import pytest
from as_a_user import (
    MODEL,
    MODEL_BYTES,
    ROOT,
    Block,
    build,
    checked_bytes,
    configure,
    path_with,
    run,
    write_project,
)

EXAMPLE = ROOT / "examples/firmware"
BARE_METAL = {"CMAKE_SYSTEM_NAME": "Generic", "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc"}
ONE_CALL = """
find_package(arenaplan REQUIRED COMPONENTS cli)
arenaplan_plan_model(net {})
"""

each_generator = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])


def arena_bytes(folder):
    return int(run(folder / "firmware").split()[0])


def total_bytes(prefix):
    report = json.loads(run(prefix / "bin/arenaplan", "plan", MODEL, "--json"))
    return report["arenas"][0]["total_bytes"]


def test_the_page_quotes_the_example():
    assert Block.FIRMWARE.text in (EXAMPLE / "CMakeLists.txt").read_text()


@each_generator
def test_the_build_plans_once_and_again_when_the_model_changes(generator, prefix, tmp_path):
    model, folder = tmp_path / "a model.tflite", tmp_path / "a build"
    shutil.copy(MODEL, model)
    configure(EXAMPLE, folder, generator, CMAKE_PREFIX_PATH=prefix, MODEL=model)
    assert "Planning net" in build(folder)
    assert arena_bytes(folder) == total_bytes(prefix) > MODEL_BYTES
    assert checked_bytes(prefix / "bin/arenaplan", folder / "net.tflite") == MODEL_BYTES
    run(prefix / "bin/arenaplan", "check", folder / "net.tflite", folder / "net.json")
    assert "Planning net" not in build(folder)

    # The step writes net.tflite, so the new model must be of that format too.
    model.write_bytes((folder / "net.tflite").read_bytes())
    output = build(folder)
    assert "Planning net" in output
    assert "Building C object" in output


@each_generator
def test_the_build_fails_for_as_long_as_the_model_does_not_fit(generator, prefix, tmp_path):
    total = total_bytes(prefix)
    configure(EXAMPLE, tmp_path, generator, CMAKE_PREFIX_PATH=prefix, ARENA_CAPACITY=total)
    build(tmp_path)
    configure(EXAMPLE, tmp_path, generator, ARENA_CAPACITY=total - 1)
    for _ in range(2):
        assert "does not fit" in build(tmp_path, fails=True)


def test_paths_are_relative_to_the_source_and_the_build_and_options_reach_the_command(
    prefix, tmp_path
):
    shutil.copy(MODEL, tmp_path / "model.tflite")
    call = "MODEL model.tflite OUTPUTS new/plan.json OPTIONS --json"
    write_project(tmp_path, ONE_CALL.format(call))
    configure(tmp_path, tmp_path / "build", CMAKE_PREFIX_PATH=prefix)
    assert '"safe"' in build(tmp_path / "build")
    assert json.loads((tmp_path / "build/new/plan.json").read_text())


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("MODEL m.tflite", "needs MODEL and OUTPUTS"),
        ("MODEL m.tflite n.tflite OUTPUTS m.h", "unknown argument 'n.tflite'"),
        ("MODEL m.tflite OUTPUTS m.h CAPACITY ${UNSET}", "CAPACITY has no value"),
        ('MODEL m.tflite OUTPUTS m.h CAPACITY ""', "CAPACITY has no value"),
        ("MODEL m.tflite OUTPUTS ../m.tflite", "would replace the model"),
    ],
)
def test_a_wrong_call_stops_cmake(call, complaint, prefix, tmp_path):
    write_project(tmp_path, ONE_CALL.format(call))
    output = configure(tmp_path, tmp_path / "build", fails=True, CMAKE_PREFIX_PATH=prefix)
    assert complaint in " ".join(output.split())


def test_a_cross_build_plans_with_the_build_machines_package(prefix, tmp_path):
    configure(
        EXAMPLE,
        tmp_path,
        arenaplan_DIR=prefix / "lib/cmake/arenaplan",
        CMAKE_FIND_ROOT_PATH=tmp_path / "sysroot",
        CMAKE_FIND_ROOT_PATH_MODE_PACKAGE="ONLY",
        **BARE_METAL,
    )
    build(tmp_path)
    assert "AArch64" in run("readelf", "-h", tmp_path / "firmware")
    assert checked_bytes(prefix / "bin/arenaplan", tmp_path / "net.tflite") == MODEL_BYTES


@pytest.mark.parametrize("way", ["PATH", "ARENAPLAN_COMMAND"])
def test_a_cross_build_passes_over_a_command_for_another_machine(
    way, prefix, tmp_path, monkeypatch
):
    foreign = shutil.copytree(prefix, tmp_path / "foreign", symlinks=True)
    (foreign / "bin/arenaplan").write_text("#!/bin/sh\nexit 126\n")
    with (foreign / "lib/cmake/arenaplan/arenaplan-command.cmake").open("a") as file:
        file.write("set_property(TARGET arenaplan::cli PROPERTY ARENAPLAN_BUILT_FOR Linux-other)\n")

    cache = {"CMAKE_PREFIX_PATH": foreign, **BARE_METAL}
    if way == "PATH":
        monkeypatch.setenv("PATH", path_with(prefix / "bin"))
    else:
        cache[way] = prefix / "bin/arenaplan"
    configure(EXAMPLE, tmp_path / "build", **cache)
    build(tmp_path / "build")
    assert checked_bytes(prefix / "bin/arenaplan", tmp_path / "build/net.tflite") == MODEL_BYTES


def test_a_32_bit_project_gets_the_command_and_is_refused_the_libraries(prefix, tmp_path):
    cache = {"CMAKE_C_FLAGS": "-m32", "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY"}
    configure(EXAMPLE, tmp_path / "command", CMAKE_PREFIX_PATH=prefix, **cache)

    write_project(tmp_path, "find_package(arenaplan REQUIRED)")
    cache["CMAKE_CXX_FLAGS"] = "-m32"
    output = configure(tmp_path, tmp_path / "build", fails=True, CMAKE_PREFIX_PATH=prefix, **cache)
    assert "8-byte pointers" in " ".join(output.split())
