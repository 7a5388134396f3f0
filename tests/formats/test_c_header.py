"""The header that the command writes, as C and C++ compilers take it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parent / "samples/graph_v1.json"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
C99 = [os.environ.get("CC", "cc"), "-x", "c", "-std=c99", *STRICT]
CPP = [os.environ.get("CXX", "c++"), "-x", "c++", "-std=c++11", *STRICT]

DUMP = r"""
#include <stdio.h>
#include "plan.h"
static void name(const char* text) {
  for (printf("x"); *text; ++text) printf("%02x", (unsigned)(unsigned char)*text);
}
int main(void) {
  uint32_t i, j;
  for (i = 0; i < plan_table.arena_count; ++i) {
    const arenaplan_table_arena* a = &plan_table.arenas[i];
    printf("%s %lld %lld\n", a->device_type, (long long)a->bytes, (long long)a->alignment);
  }
  for (i = 0; i < plan_table.method_count; ++i) {
    const arenaplan_table_method* m = &plan_table.methods[i];
    for (j = 0; j < m->tensor_count; ++j) {
      const arenaplan_table_tensor* t = &m->tensors[j];
      name(t->name);
      printf(" %d %lld %d\n", (int)t->arena, (long long)t->offset, t->is_state);
    }
    for (j = 0; j < m->op_count; ++j) {
      const arenaplan_table_op* op = &m->ops[m->order[j]];
      name(op->name);
      printf(" %d %lld\n", (int)op->scratch_arena, (long long)op->scratch_offset);
    }
  }
  return 0;
}
"""


def run_program(compiler, folder, source):
    (folder / "main.c").write_text(source)
    subprocess.run([*compiler, "main.c", "-o", "main"], cwd=folder, check=True)
    return subprocess.check_output([folder / "main"], text=True).splitlines()


def expected_dump(graph, plan):
    def line(name, place):
        place = place or {"arena": -1, "offset": 0}
        return f"x{name.encode().hex()} {place['arena']} {place['offset']}"

    lines = [f"{a['device']} {a['bytes']} {a['alignment']}" for a in plan["arenas"]]
    for method, planned in zip(graph["methods"], plan["methods"], strict=True):
        for tensor in method["tensors"]:
            state = int(tensor.get("role") == "state")
            lines.append(f"{line(tensor['name'], planned['tensors'].get(tensor['name']))} {state}")
        lines += [line(op, planned.get("scratch", {}).get(op)) for op in planned["order"]]
    return lines


def code_of(source):
    return re.sub(r"/\*.*?\*/|\s", "", source)


def awkward_graph():
    names = ["a.b", "a_b", "A/B", "a_b_2", "*/ int x; /*", 'q"\\', "??/", "two\nlines", "形状"]
    names += ["0", "___", "\x017", "n" * 5000]
    tensors = [{"name": n, "bytes": 2**33 + i, "role": "input"} for i, n in enumerate(names)]
    ops = [{"name": name, "stream": name} for name in names]
    methods = [
        {"name": name, "tensors": tensors, "ops": ops} for name in ["arena", "arena_0", "*/"]
    ]
    return {"arenaplan_graph": 1, "methods": [*methods, {"name": "arena_a_b", "tensors": []}]}


@pytest.mark.parametrize("compiler", [C99, CPP], ids=["c99", "c++"])
@pytest.mark.parametrize(
    "graph", [json.loads(SAMPLE.read_text()), awkward_graph()], ids=["sample", "awkward names"]
)
def test_the_compiled_table_is_the_plan(cli, tmp_path, compiler, graph):
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    cli("plan", "graph.json", "-o", "plan.h", "-o", "plan.json", cwd=tmp_path)
    plan = json.loads((tmp_path / "plan.json").read_text())

    assert run_program(compiler, tmp_path, DUMP) == expected_dump(graph, plan)
    subprocess.run([*compiler, "-fsyntax-only", "plan.h"], cwd=tmp_path, check=True)


def test_two_headers_and_the_librarys_own_go_together(cli, root, tmp_path):
    (tmp_path / "table.csv").write_text("id,lower,upper,size,offset\nb1,0,1,8,32\n")
    cli("plan", SAMPLE, "-o", "my-net.h", "-o", "plan.json", cwd=tmp_path)
    cli("plan", "table.csv", "-o", "2nd.h", cwd=tmp_path)
    plan = json.loads((tmp_path / "plan.json").read_text())
    source = r"""
    #include <stdio.h>
    #include "my-net.h"
    #include "arenaplan/core/plan_table.h"
    #include "2nd.h"
    #include "my-net.h"
    static char arena[PLAN_2ND_ARENA_0_BYTES];
    int main(void) {
      const arenaplan_table_tensor* token =
          &my_net_table.methods[MY_NET_STEP_INDEX].tensors[MY_NET_STEP_TOKEN_INDEX];
      printf("%d %d %d %d\n", token->dtype_code, token->dtype_bits, (int)token->rank,
             (int)token->shape[1]);
      printf("%d %d\n", MY_NET_STEP_TAIL_OFFSET, MY_NET_STEP_TAIL_BYTES);
      printf("%d %d\n", (int)sizeof arena, PLAN_2ND_FORWARD_B1_OFFSET);
      return 0;
    }
    """

    lines = run_program([*C99, "-I", root / "include"], tmp_path, source)

    tail = plan["methods"][0]["tensors"]["tail"]["offset"]
    assert lines == ["2 32 2 16", f"{tail} 32", "40 32"]


def test_a_numbered_macro_never_takes_the_name_of_another_tensor(cli, tmp_path):
    rows = "conv,0,1,1\nConv,0,1,2\nconv_2,0,1,3\n"
    (tmp_path / "table.csv").write_text("id,lower,upper,size\n" + rows)
    cli("plan", "table.csv", "-o", "net.h", cwd=tmp_path)

    sizes = re.findall(r"NET_FORWARD_(\w+)_BYTES (\d+)", (tmp_path / "net.h").read_text())

    assert sizes == [("CONV", "1"), ("CONV_3", "2"), ("CONV_2", "3")]


def test_a_header_of_version_one_reads_the_same_with_todays_declarations(root, tmp_path):
    graph = json.loads(SAMPLE.read_text())
    plan = json.loads(SAMPLE.with_name("plan_v1.json").read_text())
    stored = SAMPLE.with_name("plan_v1.h.txt").read_text()
    (tmp_path / "plan.h").write_text(stored)
    library = root / "include/arenaplan/core/plan_table.h"

    lines = run_program([*C99, "-include", library], tmp_path, DUMP)

    assert lines == expected_dump(graph, plan)
    assert code_of(library.read_text().partition("#ifndef")[2]) in code_of(stored)
