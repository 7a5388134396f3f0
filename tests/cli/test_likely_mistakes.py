"""Inputs that people give by mistake, and what they are told."""

import json
import zipfile

import pytest


def test_a_workbook_is_to_be_saved_as_csv(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "buffers.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    assert "save a workbook as CSV" in cli("plan", tmp_path / "buffers.xlsx", status=2).stderr


@pytest.mark.parametrize("verb", ["plan", "check"])
def test_a_last_use_typed_as_upper_gets_a_note(cli, tmp_path, verb):
    table = tmp_path / "buffers.csv"
    rows = "empty,1,1,0,0\nin,0,1,8,0\nscratch,1,1,8,8\nout,2,2,8,16\n"
    table.write_text("id,lower,upper,size,offset\n" + rows)
    (note,) = json.loads(cli(verb, table, "--json").stdout)["notes"]
    assert note.startswith("'scratch' and 1 more")
    assert "'end'" in note

    table.write_text("id,lower,end,size,offset\n" + rows)
    assert "notes" not in json.loads(cli(verb, table, "--json").stdout)
