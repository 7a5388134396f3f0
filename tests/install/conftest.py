"""`make installs` runs this folder, which a plain pytest leaves out."""

import pytest

pytest.register_assert_rewrite("as_a_user")

from as_a_user import Block, shell  # noqa: E402


@pytest.fixture(scope="session")
def build_folder(command):
    return command.parent


@pytest.fixture(scope="session")
def prefix(build_folder, tmp_path_factory):
    """An installed prefix that is no longer where it was installed."""
    folder = tmp_path_factory.mktemp("prefix")
    shell(Block.PREFIX.text, folder, BUILD=build_folder, PREFIX=folder / "first")
    return (folder / "first").rename(folder / "moved")
