"""The core install, with no extras, is enough to run a chapter."""

import pytest

from tests import installs
from tests.notebooks import book

pytestmark = pytest.mark.verify


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_fresh_environment_runs_the_project(route, tmp_path):
    python, pinned = installs.environment(tmp_path / "env"), book.ROOT / "requirements.txt"
    package = installs.wheel(tmp_path) if route == "wheel" else f"git+{book.ROOT.as_uri()}"
    for wanted in ("torch", package):
        installs.pip(python, "install", "--no-compile", "--constraint", pinned, wanted)
    assert "Exercise 15.1: not attempted" in installs.run_chapter(python, "15", tmp_path / "empty")
