"""A prefix that has been moved, and the Debian package."""

import shutil

import pytest
from as_a_user import (
    MODEL,
    MODEL_BYTES,
    ROOT,
    Block,
    assert_needs_only_system_libraries,
    build,
    checked_bytes,
    configure,
    page_blocks,
    run,
    shell,
    write_project,
)

THIRD_PARTY = ("fmt", "CLI11", "FlatBuffers", "Python")


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}


def test_every_block_of_the_page_is_one_that_these_tests_use():
    assert sorted(page_blocks()) == sorted(block.text for block in Block)


def test_a_project_finds_the_moved_package_and_plans_a_model(prefix, tmp_path):
    write_project(tmp_path, Block.FIND_PACKAGE.text, "plan_and_place.cpp")
    hidden = {f"CMAKE_DISABLE_FIND_PACKAGE_{name}": "ON" for name in THIRD_PARTY}
    configure(tmp_path, tmp_path / "build", CMAKE_PREFIX_PATH=prefix, **hidden)
    build(tmp_path / "build")
    assert int(run(tmp_path / "build/app", MODEL)) == MODEL_BYTES


def test_a_c_project_links_the_c_api_through_cmake(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.25)
project(app C)
find_package(arenaplan REQUIRED COMPONENTS capi)
add_executable(app "{ROOT}/examples/plan_in_c.c")
target_link_libraries(app PRIVATE arenaplan::capi)
""")
    configure(tmp_path, tmp_path / "build", CMAKE_PREFIX_PATH=prefix)
    build(tmp_path / "build")
    assert run(tmp_path / "build/app") == "2048 bytes on cpu\n"


def test_a_c_program_built_with_pkg_config_runs(prefix, tmp_path):
    shutil.copy(ROOT / "examples/plan_in_c.c", tmp_path)
    # Each op has two tensors of 1,024 bytes live.
    assert shell(Block.PKG_CONFIG.text, tmp_path, PREFIX=prefix) == "2048 bytes on cpu\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [("COMPONENTS driver", "no target arenaplan::driver"), ("1.0", "requested version")],
)
def test_a_private_layer_or_a_later_version_is_not_found(arguments, complaint, prefix, tmp_path):
    write_project(tmp_path, f"find_package(arenaplan {arguments} REQUIRED)")
    output = configure(tmp_path, tmp_path / "build", fails=True, CMAKE_PREFIX_PATH=prefix)
    assert complaint in " ".join(output.split())


def test_every_public_header_is_installed_and_needs_no_other_library(prefix, tmp_path):
    headers = files_under(prefix / "include")
    assert headers == files_under(ROOT / "include")

    # The adapter includes ExecuTorch's own headers, against which tests/frameworks compiles it.
    ours = [header for header in headers if not str(header).endswith("executorch/planned_memory.h")]
    (tmp_path / "all.cpp").write_text("".join(f"#include <{header}>\n" for header in ours))
    used = run("c++", "-std=c++20", "-M", "-I", prefix / "include", tmp_path / "all.cpp")
    for library in ("fmt", "rapidjson", "CLI", "flatbuffers", "dlpack"):
        assert f"include/{library}/" not in used


def test_the_prefix_names_no_folder_of_the_build(prefix):
    descriptions = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert descriptions
    for file in descriptions:
        assert str(ROOT) not in file.read_text(), file
        assert str(prefix.parent) not in file.read_text(), file
    assert_needs_only_system_libraries(prefix / "bin/arenaplan")
    assert_needs_only_system_libraries(prefix / "lib/libarenaplan.so")


def test_the_debian_package_has_the_same_files_and_plans_a_model(build_folder, prefix, tmp_path):
    shell(Block.DEB.text, tmp_path, BUILD=build_folder)
    (package,) = tmp_path.glob("packages/arenaplan_*.deb")
    run("dpkg", "-x", package, tmp_path / "unpacked")
    assert files_under(tmp_path / "unpacked/usr") == files_under(prefix)
    depends = run("dpkg", "-f", package, "Depends").split(",")
    assert {entry.split()[0] for entry in depends} == {"libc6", "libgcc-s1", "libstdc++6"}

    command = tmp_path / "unpacked/usr/bin/arenaplan"
    run(command, "plan", MODEL, "-o", tmp_path / "small.tflite")
    assert checked_bytes(command, tmp_path / "small.tflite") == MODEL_BYTES
