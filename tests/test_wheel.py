import sysconfig

from tests import installs


def test_the_wheel_runs_a_chapter_from_an_empty_folder(tmp_path):
    python = installs.environment(tmp_path / "env")
    installs.pip(python, "install", "--no-deps", installs.wheel(tmp_path))
    # Borrowing the dependencies saves minutes. `make verify` installs them afresh.
    packages = next((tmp_path / "env").glob("**/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert "Exercise 5.1: not attempted" in installs.run_chapter(python, "05", tmp_path / "empty")
