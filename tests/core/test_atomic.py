from pathlib import Path

import pytest

from starloom import atomic_write


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    return tmp_path / "a.txt"


def test_the_file_changes_only_when_the_block_ends(file):
    with atomic_write(file) as new:
        new.write_text("new")
        assert file.read_text() == "old"
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {"a.txt": "new"}


def test_a_failure_leaves_the_old_file_and_no_other(file):
    with pytest.raises(ZeroDivisionError), atomic_write(file) as new:
        new.write_text(str(1 / 0))
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {"a.txt": "old"}


def test_what_a_killed_writer_left_is_not_used(file):
    (file.parent / ".a.txt.new").write_text("half")
    with atomic_write(file) as new, new.open("a") as opened:
        opened.write("new")
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {"a.txt": "new"}


@pytest.mark.posix
@pytest.mark.parametrize(("mode", "expected"), [(None, 0o640), (0o600, 0o600)])
def test_permissions(file, mode, expected):
    file.chmod(0o640)
    with atomic_write(file, mode=mode) as new:
        assert new.stat().st_mode & 0o777 == 0o600
    assert file.stat().st_mode & 0o777 == expected


def test_it_waits_while_windows_refuses_to_replace_an_open_file(file, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr("starloom.atomic.sleep", lambda _: monkeypatch.undo())
    with atomic_write(file) as new:
        new.write_text("new")
    assert file.read_text() == "new"
