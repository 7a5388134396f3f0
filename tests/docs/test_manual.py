"""Runs every example of the manual.

Those of docs/installing.md are run by tests/install, and of docs/executorch.md by tests/frameworks.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_HERE = [page for page in PAGES if page.name not in ("installing.md", "executorch.md")]


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    pages = [page for page in RUN_HERE if blocks(page, language)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def run(command, tmp_path):
    """Runs a program in a scratch folder that looks like the checkout, with arenaplan on PATH."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/release").symlink_to(command.parent)
    environment = {**os.environ, "PATH": f"{command.parent}:{os.environ['PATH']}"}

    def run_program(*program, **options):
        return subprocess.check_output(program, text=True, cwd=tmp_path, env=environment, **options)

    return run_program


def test_no_example_is_in_a_language_that_goes_untested():
    for page in RUN_HERE:
        languages = set(re.findall(r"^```(\w+)", page.read_text(), re.MULTILINE))
        assert languages <= {"sh", "console", "python", "cpp", "c", "json"}, page.name


@pages_with("sh")
def test_shell_examples_succeed(run, page):
    for block in blocks(page, "sh"):
        if block.startswith("make "):
            # This test runs inside them.
            in_ci = (ROOT / ".ci/run").read_text().splitlines()
            assert all(line.split("#")[0].strip() in in_ci for line in block.splitlines())
        else:
            run("bash", "-euc", block)


@pages_with("console")
def test_transcripts_show_what_the_command_prints(run, page):
    for block in blocks(page, "console"):
        typed, printed = block.removeprefix("$ ").split("\n", 1)
        assert run("bash", "-euc", typed) == printed


@pages_with("python")
def test_python_examples_succeed(run, page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")))
    run(sys.executable, "-W", "error", "example.py")


@pages_with("cpp")
def test_cpp_examples_compile_and_succeed(run, command, page):
    layers = ["runtime", "share", "memory", "planner", "pack", "check", "model", "core"]
    libraries = [command.parent / f"src/libarenaplan_{layer}.a" for layer in layers]
    for block in blocks(page, "cpp"):
        includes, body = block.split("\n\n", 1)
        source = f'{includes}\n#include "must.h"\nusing namespace arenaplan;\nint main() {{{body}}}'
        flags = ["-std=c++20", "-Wall", "-Werror", "-I", ROOT / "include", "-I", ROOT / "examples"]
        run("c++", *flags, "-x", "c++", "-", "-x", "none", *libraries, input=source)
        run("./a.out")


def test_the_graph_plan_and_header_of_the_formats_page_belong_together(run, tmp_path):
    page = ROOT / "docs/formats.md"
    graph, plan = blocks(page, "json")
    (tmp_path / "graph.json").write_text(graph)
    (tmp_path / "plan.json").write_text(plan)
    assert "proved safe" in run("arenaplan", "check", "graph.json", "plan.json")

    run("arenaplan", "plan", "graph.json", "-o", "net.h")
    (use,) = blocks(page, "c")
    source = use + "int main(void) { return x + 4096 != arena + sizeof arena; }"
    run("cc", "-std=c99", "-Wall", "-Werror", "-I.", "-x", "c", "-", input=source)
    run("./a.out")


def test_the_json_of_the_command_page_is_the_demos(run):
    (shown,) = blocks(ROOT / "docs/command.md", "json")
    printed = run("arenaplan", "plan", "examples/demo/shapes.tflite", "--json")
    assert json.loads(shown) == json.loads(printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", prose):
        assert (page.parent / target).exists(), target
