"""When `--report` writes its page, and when it refuses. tests/browser looks inside."""

import json

import pytest

HEAD = "id,lower,upper,size,offset\n"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "buffers.csv"
    path.write_text(HEAD + "first,0,2,1024,\nsecond,1,3,512,\n")
    return path


def test_the_report_is_written_beside_the_outputs(cli, table, tmp_path):
    done = cli("plan", table, "--report", "plan.html", "-o", "out.csv", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["safe"] is True
    assert "1,536" in (tmp_path / "plan.html").read_text()
    assert (tmp_path / "out.csv").exists()


def test_a_plan_that_does_not_fit_gets_its_report_and_no_other_file(cli, table, tmp_path):
    flags = ["--capacity", "1KiB", "--report", "plan.html", "-o", "out.csv"]
    done = cli("plan", table, *flags, status=1, cwd=tmp_path)
    assert "only the report was written" in done.stdout
    assert "does not fit" in (tmp_path / "plan.html").read_text().lower()
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("verb", ["plan", "check"])
def test_a_refused_plan_gets_its_report(cli, table, tmp_path, verb):
    table.write_text(HEAD + "first,0,2,1024,0\nsecond,1,3,512,1000\n")
    cli(verb, table, "--report", "plan.html", status=1, cwd=tmp_path)
    assert "unsafe" in (tmp_path / "plan.html").read_text().lower()


@pytest.mark.parametrize("verb", ["plan", "check"])
def test_a_report_must_be_named_as_one(cli, table, tmp_path, verb):
    done = cli(verb, table, "--report", "plan.csv", status=2, cwd=tmp_path)
    assert "must end in .html" in done.stderr
    assert list(tmp_path.iterdir()) == [table]


def test_a_report_replaces_neither_the_input_nor_its_plan(cli, table, tmp_path):
    placed = tmp_path / "placed.html"
    content = HEAD + "first,0,2,1024,0\nsecond,1,3,512,1024\n"
    placed.write_text(content)
    for inputs in (["plan", placed], ["check", placed], ["check", table, placed]):
        assert "would be lost" in cli(*inputs, "--report", placed, status=2).stderr
    assert placed.read_text() == content


def test_a_report_that_cannot_be_written_leaves_no_output(cli, table, tmp_path):
    cli("plan", table, "--report", "missing/plan.html", "-o", "out.csv", status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.parametrize("verb", ["plan", "check", "rehearse"])
def test_the_help_of_each_command_has_its_own_examples(cli, verb):
    examples = cli(verb, "--help").stdout.partition("Examples:")[2].split("\n")
    assert {line.split()[1] for line in examples if line.strip()} == {verb}
