"""Past a limit, the command says so and changes no file."""

import json
import resource
import subprocess

import pytest

HEAD = "id,lower,upper,size\n"


def graph(tensors=(), ops=()):
    return json.dumps({"arenaplan_graph": 1, "methods": [{"tensors": tensors, "ops": ops}]})


def streams(count):
    return graph(ops=[{"name": f"op{i}", "stream": f"s{i}"} for i in range(count)])


def clocks(count):
    return f"{HEAD}a,{':'.join('0' * count)},{':'.join('1' * count)},8\n"


@pytest.fixture
def plan(command, tmp_path):
    """Plans `content` over an older output, under caps. A failure must leave all as it was."""

    def run(content, *flags, **caps):
        def apply_caps():
            for name, value in caps.items():
                resource.setrlimit(getattr(resource, name), (value, value))

        (tmp_path / "input").write_text(content)
        (tmp_path / "plan.json").write_text("old")
        done = subprocess.run(
            [command, "plan", "input", "-o", "plan.json", *flags],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=apply_caps,
        )
        assert done.returncode in (0, 2), done.stderr
        assert sorted(path.name for path in tmp_path.iterdir()) == ["input", "plan.json"]
        assert ((tmp_path / "plan.json").read_text() == "old") == (done.returncode == 2)
        return done

    return run


@pytest.mark.parametrize(
    ("content", "most", "cause"),
    [
        (streams, 1024, "limit of 1024"),
        (clocks, 1024, "limit is 1024"),
        (lambda size: graph([{"name": "x", "bytes": size}]), 2**60 - 64, "2^60"),
        (lambda size: f"{HEAD}a,0,1,{size}\n", 2**60 - 1, "2^60"),
        (lambda time: f"{HEAD}a,{-time},{time},8\nb,0,{time},8\n", 2**62 - 1, "too large"),
        (lambda n: graph([{"name": "x", "bytes": 8, "device": "d" * n}]), 64, "up to 64"),
    ],
    ids=["streams", "clocks", "tensor", "buffer", "time", "device"],
)
def test_a_limit_can_be_reached_but_not_passed(plan, content, most, cause):
    assert plan(content(most)).returncode == 0
    assert cause in plan(content(most + 1)).stderr


def test_a_file_past_4_gib_is_refused_unread(cli, tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate((4 << 30) + 1)
    assert "4,294,967,296" in cli("plan", tmp_path / "sparse", status=2).stderr


def test_an_output_that_cannot_be_written_whole_leaves_the_old_one(plan):
    assert "cannot write 'plan.json'" in plan(HEAD + "a,0,1,8\n", RLIMIT_FSIZE=64).stderr
