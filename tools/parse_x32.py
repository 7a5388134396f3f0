"""Parses the C++ sources for the x32 ABI, with the flags of a build:  parse_x32.py BUILD

There `int64_t` is neither `long` nor `ptrdiff_t`, as on macOS and in WebAssembly, whose own builds
take too long for CI. So a template that mixes those types fails here as it would there.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The kernel's headers for x86-64 serve x32 too.
FLAGS = ["-mx32", "-fsyntax-only", "-w", "-idirafter", "/usr/include/x86_64-linux-gnu"]


def parse(entry: dict[str, str]) -> bool:
    command = [*shlex.split(entry["command"]), *FLAGS]
    return subprocess.run(command, cwd=entry["directory"], check=False).returncode == 0


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    units = [each for each in entries if Path(each["file"]).is_relative_to(build / "src")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        parsed = list(pool.map(parse, units))
    if not parsed or not all(parsed):
        sys.exit(f"{sum(parsed)} of {len(units)} units compile for x32")


if __name__ == "__main__":
    main()
