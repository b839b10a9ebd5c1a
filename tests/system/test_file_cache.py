import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ae.system.file_cache import PROGRAMS, RECORDS, STAGES, hash_values, read_private_bytes

KEY = hash_values(0)


def write_entry(cache, key, size=10):
    cache.write(key, lambda path: path.write_bytes(bytes(size)))


@given(st.lists(st.integers(1, 20), max_size=6), st.integers(0, 60))
def test_eviction_keeps_the_most_recent_entries_that_fit(sizes, max_bytes):
    PROGRAMS.clear()
    for age, size in enumerate(sizes):
        write_entry(PROGRAMS, hash_values(age), size)
        os.utime(PROGRAMS.get_path(hash_values(age)), (100 - age, 100 - age))
    PROGRAMS.evict(max_bytes)
    expected = {hash_values(i) for i in range(len(sizes)) if sum(sizes[: i + 1]) <= max_bytes}
    assert {path.stem for path in PROGRAMS.directory.glob("*")} == expected


def test_write_evicts_temporary_files_but_not_user_files():
    cache = replace(PROGRAMS, max_bytes=15)
    cache.directory.mkdir(parents=True)
    for name in ("notes.xla", ".tmpAb12Cd", ".0123456789ab.xla"):
        (cache.directory / name).write_bytes(bytes(10))
        os.utime(cache.directory / name, (1, 1))
    write_entry(cache, KEY)
    assert {path.name for path in cache.directory.iterdir()} == {"notes.xla", f"{KEY}.xla"}


def test_directories_and_entries_are_private():
    write_entry(STAGES, KEY)
    paths = Path("cache"), STAGES.directory, STAGES.get_path(KEY)
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o700, 0o600]


@pytest.mark.parametrize(("mode", "uid_offset"), [(0o620, 0), (0o602, 0), (0o600, 1)])
def test_program_writable_by_another_user_is_not_read(mode, uid_offset, monkeypatch):
    write_entry(PROGRAMS, KEY)
    assert PROGRAMS.read(KEY, read_private_bytes) == bytes(10)
    PROGRAMS.get_path(KEY).chmod(mode)
    monkeypatch.setattr(os, "geteuid", lambda uid=os.geteuid(): uid + uid_offset)  # noqa: B008
    assert PROGRAMS.read(KEY, read_private_bytes) is None


def test_clear_keeps_user_files_and_by_default_records(cli):
    def list_names():
        return {path.name for path in Path("cache").rglob("*") if path.is_file()}

    for cache, key in ((STAGES, KEY), (RECORDS, f"mnist-{KEY}"), (PROGRAMS, KEY)):
        write_entry(cache, key)
        (cache.directory / f"mine{cache.suffix}").touch()
    user_files = {"mine.safetensors", "mine.json", "mine.xla"}
    assert cli("cache --records").exit_code == 2
    cli("cache --clear")
    assert list_names() == user_files | {f"mnist-{KEY}.json"}
    cli("cache --clear --records")
    assert list_names() == user_files
