"""Signals, the progress line and time limits, on searches that would not end by themselves."""

import json
import os
import pty
import random
import re
import select
import signal
import subprocess
from contextlib import suppress
from itertools import permutations

import pytest

ERASE = "\r\x1b[K"
PATIENCE = 120  # Seconds until a hang fails the test.


def hard_rows(count=300):
    """Odd alignments waste bytes that no bound counts, so the search never reaches one."""
    dice = random.Random(1)
    for _ in range(count):
        lower = dice.randrange(100)
        yield (
            lower,
            lower + dice.randrange(1, 40),
            dice.randrange(1, 1000),
            dice.choice([7, 97, 251]),
        )


def write_table(path, rows):
    lines = (",".join(map(str, (index, *row))) for index, row in enumerate(rows))
    path.write_text("\n".join(["id,lower,upper,size,alignment", *lines, ""]))
    return path


@pytest.fixture
def hard(tmp_path):
    return write_table(tmp_path / "hard.csv", hard_rows())


class OnTerminal:
    """The command, with a pseudo-terminal as its standard error."""

    def __init__(self, arguments, term):
        self.terminal, its_end = pty.openpty()
        self.shown = ""
        self.process = subprocess.Popen(
            list(map(str, arguments)),
            stdout=subprocess.PIPE,
            stderr=its_end,
            env={**os.environ, "TERM": term},
            # Tests that a shell started in the background would hand down an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(its_end)

    def read(self):
        assert select.select([self.terminal], [], [], PATIENCE)[0], self.shown
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            more = os.read(self.terminal, 4096).decode()
            self.shown += more
            return bool(more)
        return False

    def wait_for(self, pattern):
        while not re.search(pattern, self.shown):
            assert self.read(), self.shown

    def finish(self):
        while self.read():
            pass
        output, _ = self.process.communicate(timeout=PATIENCE)
        return self.process.returncode, output


@pytest.fixture
def start(command):
    started = []

    def run(*arguments, term="xterm"):
        started.append(OnTerminal([command, "plan", *arguments], term))
        return started[-1]

    yield run
    for each in started:
        each.process.kill()
        each.process.communicate()
        os.close(each.terminal)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_the_best_plan_so_far_proved_and_written(start, cli, hard, tmp_path, number):
    placed = tmp_path / "placed.csv"
    search = start(hard, "--time-limit", 3600, "--json", "-o", placed)
    search.wait_for(r"planning, \d+ s: best [\d,]+ bytes, lower bound [\d,]+")
    shown = re.findall(r"best ([\d,]+) bytes", search.shown)[-1]
    search.process.send_signal(number)
    status, output = search.finish()

    summary = json.loads(output)
    assert (status, summary["safe"]) == (0, True)
    assert "interrupted" in summary["notes"][0]
    (checked,) = json.loads(cli("check", placed, "--json").stdout)["arenas"]
    assert checked["bytes"] == summary["arenas"][0]["bytes"] <= int(shown.replace(",", ""))
    assert search.shown.endswith(ERASE)
    assert "\n" not in search.shown


def test_an_interrupted_plan_that_does_not_fit_exits_1_unwritten(start, cli, hard, tmp_path):
    bound = json.loads(cli("plan", hard, "--json", "--time-limit", 0).stdout)["arenas"][0]
    capacity = (7 * bound["lower_bound"] + bound["bytes"]) // 8
    search = start(hard, "--time-limit", 3600, "--capacity", capacity, "-o", tmp_path / "plan.json")
    search.wait_for("planning")
    search.process.send_signal(signal.SIGINT)
    assert search.finish()[0] == 1
    assert f"{ERASE}error: the cpu arena does not fit" in search.shown
    assert os.listdir(tmp_path) == [hard.name]


def test_a_second_signal_ends_a_blocked_write_and_leaves_no_file(start, hard, tmp_path):
    unread = tmp_path / "pipe.json"
    os.mkfifo(unread)
    search = start(hard, "--time-limit", 3600, "-o", tmp_path / "placed.csv", "-o", unread)
    search.wait_for("planning")
    search.process.send_signal(signal.SIGINT)
    search.wait_for(re.escape(ERASE))
    for _ in range(5 * PATIENCE):
        with suppress(subprocess.TimeoutExpired):
            search.process.wait(0.2)
            break
        search.process.send_signal(signal.SIGINT)
    assert search.finish() == (-signal.SIGINT, b"")
    assert sorted(os.listdir(tmp_path)) == [hard.name, unread.name]


def test_a_dumb_terminal_and_a_pipe_get_no_progress(start, cli, hard):
    search = start(hard, "--time-limit", 1.4, term="dumb")
    piped = cli("plan", hard, "--time-limit", 1.4, timeout=PATIENCE)
    assert (search.finish()[0], search.shown, piped.stderr) == (0, "", "")
    assert "interrupted" not in piped.stdout


def test_a_capacity_above_the_live_bytes_can_be_proved_impossible(cli, tmp_path):
    rows = [(0, 1, 3, 4), (0, 1, 5, 7), (0, 1, 2, 6), (0, 1, 4, 5), (0, 1, 1, 9)]

    def stacked(order):
        top = 0
        for *_, size, alignment in order:
            top += -top % alignment + size
        return top

    least = min(map(stacked, permutations(rows)))
    assert least - 1 >= sum(size for _, _, size, _ in rows)
    table = write_table(tmp_path / "tight.csv", rows)
    done = cli(
        "plan", table, "--capacity", least - 1, "--time-limit", 3600, status=1, timeout=PATIENCE
    )
    assert f"no placement can fit: the lower bound is {least} bytes" in done.stderr
