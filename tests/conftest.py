"""Fixtures for the tests that drive the built command."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# GCC 12's leak check can misread the thread-local storage of a library from dlopen, and crash.
os.environ.setdefault("ASAN_OPTIONS", "intercept_tls_get_addr=0")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def command():
    """The path of the command under test: $ARENAPLAN_COMMAND, or the release build."""
    built = ROOT / "build/release" / ("arenaplan.exe" if os.name == "nt" else "arenaplan")
    return Path(os.environ.get("ARENAPLAN_COMMAND", built)).resolve()


@pytest.fixture(scope="session")
def cli(command):
    """Runs the command, and asserts that it exits with `status`."""

    def run(*args, status=0, **options):
        done = subprocess.run(
            [command, *map(str, args)],
            capture_output=True,
            encoding="utf-8",
            check=False,
            **options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def data():
    """The folder of real models and tables, which are not part of the project."""
    folder = Path(os.environ.get("ARENAPLAN_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"{folder} is missing; set ARENAPLAN_DATA to have it")
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With ARENAPLAN_NO_SKIPS set, as in CI, only the want of a GPU excuses a skip."""
    report = yield
    if report.skipped and "ARENAPLAN_NO_SKIPS" in os.environ and "GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "command" in item.fixturenames:
            item.add_marker("command")
