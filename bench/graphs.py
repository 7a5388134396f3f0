"""Times `arenaplan plan` on large random graphs, reading, checking and writing included."""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def random_graph(op_count: int, streams: int, reach: int) -> dict[str, Any]:
    """Each op reads one to three of the last `reach` tensors. A tenth of the ops yield views."""
    rng = random.Random(1)
    tensors: list[dict[str, Any]] = [{"name": "t0", "bytes": 4096, "role": "input"}]
    ops = []
    for index in range(1, op_count + 1):
        inputs = [tensors[rng.randrange(max(0, index - reach), index)] for _ in range(3)]
        inputs = inputs[: rng.randint(1, 3)]
        tensor: dict[str, Any] = {"name": f"t{index}", "bytes": 64 * rng.randint(1, 4096)}
        if rng.random() < 0.1:
            tensor.update(bytes=inputs[0]["bytes"], view_of=inputs[0]["name"])
        tensors.append(tensor)
        ops.append(
            {
                "name": f"op{index}",
                "stream": f"s{rng.randrange(streams)}",
                "inputs": [read["name"] for read in inputs],
                "outputs": [tensor["name"]],
            }
        )
    return {"arenaplan_graph": 1, "methods": [{"name": "forward", "tensors": tensors, "ops": ops}]}


def measure(command: Path, graph: Path) -> tuple[float, float, float]:
    """CPU seconds, peak megabytes, and the arena's size over its lower bound."""
    # A child of this process would inherit its peak memory, so GNU time stands between them.
    timed: list[str | Path] = ["/usr/bin/time", "-f", "%U %S %M"]
    plan: list[str | Path] = [command, "plan", graph, "--json", "-o", graph.with_name("plan.json")]
    done = subprocess.run([*timed, *plan], capture_output=True, text=True, check=True)
    user, system, kibibytes = map(float, done.stderr.split())
    (arena,) = json.loads(done.stdout)["arenas"]
    return user + system, kibibytes * 1024 / 1e6, arena["bytes"] / arena["lower_bound"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, default=ROOT / "build/release/arenaplan")
    command = parser.parse_args().command
    print("| Ops | Streams | Reach | CPU s | Peak MB | Size / bound |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "graph.json"
        for ops, streams, reach in [(100_000, 1, 50), (100_000, 8, 50), (100_000, 8, 5000)]:
            graph.write_text(json.dumps(random_graph(ops, streams, reach)))
            seconds, megabytes, ratio = measure(command, graph)
            print(f"| {ops:,} | {streams} | {reach:,} | {seconds:.1f} | {megabytes:.0f} |", end="")
            print(f" {ratio:.3f} |", flush=True)


if __name__ == "__main__":
    main()
