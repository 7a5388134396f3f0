import re
import subprocess


def output_of(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def test_the_library_exports_the_headers_functions_and_nothing_else(command, root):
    header = output_of(
        *("cc", "-std=c99", "-pedantic-errors", "-E", "-x", "c", "-I", root / "include", "-"),
        input="#include <arenaplan/arenaplan.h>",
    )
    declared = set(re.findall(r"\b(arenaplan_\w+)\(", header))
    symbols = output_of("nm", "--dynamic", "--defined-only", command.parent / "libarenaplan.so")
    assert {line.split()[-1] for line in symbols.splitlines()} == declared
    assert {"arenaplan_version", "arenaplan_shared_allocate", "arenaplan_last_error"} < declared


def test_the_c99_example_runs(command):
    assert output_of(command.parent / "examples/plan_in_c") == "2048 bytes on cpu\n"
