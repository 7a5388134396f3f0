"""Where the command's outputs may go."""

import json
import subprocess

TABLE = "id,lower,upper,size\na,0,1,8\n"


def test_the_output_may_be_the_input(cli, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text(TABLE)

    cli("plan", table, "-o", table)

    assert table.read_text() == "id,lower,upper,size,offset\na,0,1,8,0\n"
    assert list(tmp_path.iterdir()) == [table]


def test_a_link_to_standard_output_adds_to_the_file_that_it_is_redirected_to(command, tmp_path):
    (tmp_path / "out.csv").symlink_to("/dev/stdout")
    with (tmp_path / "log").open("w") as log:
        subprocess.run(
            [command, "plan", "/dev/stdin", "-o", "out.csv", "--json"],
            input=TABLE.encode(),
            stdout=log,
            cwd=tmp_path,
            check=True,
        )

    header, row, summary = (tmp_path / "log").read_text().split("\n", 2)
    assert (header, row) == ("id,lower,upper,size,offset", "a,0,1,8,0")
    assert json.loads(summary)["safe"] is True
