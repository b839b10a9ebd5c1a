from pathlib import Path

import pytest

from thesis_ae.model.tensor_file import load_arrays, save_arrays
from thesis_ae.system.atomic import atomic_write


def test_failed_write_leaves_only_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as temporary_path:
        temporary_path.write_text("half")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_overwrite_keeps_permissions_and_follows_links():
    private, link = Path("private"), Path("link")
    private.touch(0o600)
    link.symlink_to(private)
    save_arrays(link, {}, {"new": 1})
    assert link.is_symlink()
    assert (load_arrays(private)[1], private.stat().st_mode & 0o777) == ({"new": 1}, 0o600)
