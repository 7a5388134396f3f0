"""A name from a user's file stays text, in a terminal and in a spreadsheet."""

import csv
import io
import json
import random
import re
import unicodedata

import pytest

#: What a terminal obeys, a line that could pass for the command's own, and what formats expand.
HOSTILE = "\x1b]0;x\x07\x9b2J\r\x08\u202e\u200f\u2028\nFORGED {0} %n"


def assert_is_text(done):
    shown = done.stdout + done.stderr
    assert not [c for c in shown if c != "\n" and unicodedata.category(c) in ("Cc", "Cf", "Zl")]
    assert not re.search(r"^FORGED", shown, re.MULTILINE)
    return shown


def named(word):
    return word + HOSTILE


def two_streams():
    a, view, b, c = map(named, ["a", "view", "b", "c"])
    tensors = [{"name": name, "bytes": 64} for name in (a, b, c)]
    tensors.append({"name": view, "bytes": 64, "view_of": a})
    ops = [
        {"name": named("make"), "stream": named("one"), "outputs": [a]},
        {"name": named("slice"), "stream": named("one"), "inputs": [a], "outputs": [view]},
        {"name": named("read"), "stream": named("two"), "inputs": [view]},
        {"name": named("race"), "stream": named("one"), "outputs": [b]},
        {"name": named("last"), "stream": named("one"), "inputs": [b], "outputs": [c]},
    ]
    return {"name": named("method"), "tensors": tensors, "ops": ops}


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue()


def write_graph(path, method):
    path.write_text(json.dumps({"arenaplan_graph": 1, "methods": [method]}))
    return path


@pytest.fixture(params=["graph", "table"])
def unsafe(request, tmp_path):
    """An input, and a plan that puts all of it at offset 0."""
    source, plan = tmp_path / named("input"), tmp_path / named("plan")
    method = two_streams()
    names = [tensor["name"] for tensor in method["tensors"]]
    if request.param == "graph":
        write_graph(source, method)
    else:
        # A table refuses the other controls, and reads a line break in a cell as LF.
        names = [re.sub("[\x07\x08\r]", "", name) for name in names]
        rows = [["id", "lower", "upper", "size"], *([name, 0, 1, 64] for name in names)]
        source.write_text(as_csv(rows))
    places = {name: {"arena": 0, "offset": 0} for name in names}
    methods = [{"name": method["name"], "tensors": places}]
    plan.write_text(
        json.dumps({"arenaplan_plan": 1, "arenas": [{"bytes": 64}], "methods": methods})
    )
    return source, plan


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
def test_no_command_lets_a_name_drive_the_terminal(cli, tmp_path, unsafe, flags):
    source, plan = unsafe
    for call, status in [
        (["plan", source, "-o", tmp_path / f"{HOSTILE}.h"], 0),
        (["plan", source, "--capacity", "1"], 1),
        (["plan", source, "--capacity", f"{HOSTILE}=1"], 2),
        (["plan", source, "-o", tmp_path / HOSTILE / "plan.json"], 2),
        (["check", source, plan], 1),
        (["check", plan, source], 2),
        (["rehearse", source, plan], 1),
    ]:
        assert "FORGED" in assert_is_text(cli(*call, *flags, status=status))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        *(("tensors", {key: HOSTILE}) for key in [HOSTILE, "bytes", "device", "role", "view_of"]),
        ("tensors", {"shape": [], "dtype": HOSTILE}),
        ("tensors", {"name": named("b")}),
        ("tensors", {"reuses": named("view")}),
        ("tensors", {"piecewise": True}),
        ("ops", {"after": [named("last")]}),
        ("ops", {"outputs": [named("a"), named("b")]}),
        ("ops", {"outputs": []}),
    ],
)
def test_an_error_in_a_graph_shows_its_names_as_text(cli, tmp_path, kind, change):
    method = two_streams()
    method[kind][0].update(change)
    graph = write_graph(tmp_path / "graph.json", method)
    assert "FORGED" in assert_is_text(cli("plan", graph, status=2))


def test_no_spreadsheet_finds_a_formula_in_a_table_whose_ids_read_back_the_same(cli, tmp_path):
    dice = random.Random(1)
    pieces = [*"=+-@＝'\";,\t\n 1", "A1"]  # noqa: RUF001
    cells = ["".join(dice.choices(pieces, k=dice.randint(0, 5))) for _ in range(2000)]
    ids = sorted({cell + "z" for cell in cells})
    # Each of these has a reading without its apostrophe, and could then be another id.
    ids = [name for name in ids if not re.search("(^|[;\t\n])'", name)]
    rows = [
        [i, i + 1, 8, name, dice.choice(cells), dice.choice(cells)] for i, name in enumerate(ids)
    ]
    header = ["lower", "upper", "size", "id", "=own;@column", "hint"]
    (tmp_path / "in.csv").write_text(as_csv([header, *rows]))

    cli("plan", "in.csv", "-o", "out.csv", cwd=tmp_path)
    cli("plan", "out.csv", "-o", "again.csv", "-o", "plan.json", cwd=tmp_path)

    written = (tmp_path / "out.csv").read_text()
    assert (tmp_path / "again.csv").read_text() == written
    assert list(json.loads((tmp_path / "plan.json").read_text())["methods"][0]["tensors"]) == ids
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(written), delimiter=delimiter):
            formulas = [cell for cell in row if re.match(r"\s*([=@＝]|[+-][\d.]*[^\d.])", cell)]  # noqa: RUF001
            assert not formulas
