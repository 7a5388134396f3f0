"""Explanations and the report, from Python."""

from html.parser import HTMLParser

import arenaplan
import pytest


def chain(hidden="hidden"):
    graph = arenaplan.Graph()
    forward = graph.method()
    forward.tensor("x", 1024, role="input")
    forward.tensor(hidden, 4096)
    forward.tensor("y", 64, role="output")
    forward.op("expand", ["x"], [hidden])
    forward.op("reduce", [hidden], ["y"])
    return graph


def test_a_plan_explains_itself_as_the_command_does(cli, tmp_path):
    chain().save(tmp_path / "graph.json")
    printed = cli("plan", tmp_path / "graph.json", "--explain").stdout
    assert arenaplan.plan(tmp_path / "graph.json").explain() + "\n" == printed
    assert "hidden" in printed


def test_a_saved_report_is_the_one_that_planning_writes(tmp_path):
    plan = arenaplan.plan(chain(), report=tmp_path / "early.html")
    plan.save(tmp_path / "late.html")
    assert (tmp_path / "late.html").read_text() == (tmp_path / "early.html").read_text()
    assert "5,184" in (tmp_path / "late.html").read_text()


def test_a_plan_that_does_not_fit_says_why_and_still_gets_its_report(tmp_path):
    with pytest.raises(arenaplan.Error, match="hidden") as raised:
        arenaplan.plan(chain(), capacity=4096, report=tmp_path / "plan.html")
    assert raised.value.code == "does_not_fit"
    assert "does not fit" in (tmp_path / "plan.html").read_text().lower()


def test_a_refused_plan_still_gets_its_report(tmp_path):
    (tmp_path / "table.csv").write_text("id,lower,upper,size,offset\na,0,2,8,0\nb,1,3,8,4\n")
    with pytest.raises(arenaplan.Error) as raised:
        arenaplan.check(tmp_path / "table.csv", report=tmp_path / "plan.html")
    assert raised.value.code == "unsafe"
    assert "unsafe" in (tmp_path / "plan.html").read_text().lower()


def test_a_report_must_be_named_as_one(tmp_path):
    with pytest.raises(arenaplan.Error, match=r"must end in \.html"):
        arenaplan.plan(chain(), report=tmp_path / "plan.json")
    assert list(tmp_path.iterdir()) == []


def test_a_notebook_gets_the_whole_page_in_one_frame_apart_from_its_own(tmp_path):
    plan = arenaplan.plan(chain('"></iframe><script>{}'), report=tmp_path / "plan.html")
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(plan._repr_html_())
    ((tag, attributes),) = tags
    assert tag == "iframe"
    assert "allow-same-origin" not in attributes["sandbox"]
    assert attributes["srcdoc"] == (tmp_path / "plan.html").read_text()
