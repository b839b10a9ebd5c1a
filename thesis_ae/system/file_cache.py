"""The on-disk caches of training stages, records and compiled programs."""

import hashlib
import json
import logging
import math
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thesis_ae.system.atomic import TEMPORARY_NAME_PATTERN, atomic_write
from thesis_ae.system.paths import get_cache_directory

_warned_directories: set[Path] = set()


def hash_values(*values: Any) -> str:
    """Return a key of 24 hexadecimal digits for JSON-serialisable `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class FileCache:
    """A directory of files named by key, with least-recently-used eviction.

    Directories and files are created for their owner only. A failed write logs one warning and
    raises nothing. Files with other names may belong to the user, and are never deleted.

    Parameters
    ----------
    name : str
        The subdirectory of the cache directory.
    suffix : str
        The file name extension of the entries.
    key_pattern : str
        A regular expression that matches every key.
    max_bytes : float, default=inf
        The total size above which entries are evicted.
    root : Path, default=None
        The cache directory. If None, `get_cache_directory()` at the time of each call.
    """

    name: str
    suffix: str
    key_pattern: str
    max_bytes: float = math.inf
    root: Path | None = None

    @property
    def directory(self) -> Path:
        return (self.root or get_cache_directory()) / self.name

    def get_path(self, key: str) -> Path:
        """Return the path of an entry, which need not exist."""
        return self.directory / f"{key}{self.suffix}"

    def read[T](self, key: str, reader: Callable[[Path], T]) -> T | None:
        """Return `reader(path)` and mark the entry as used, or return None on an OSError."""
        path = self.get_path(key)
        try:
            value = reader(path)
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def write(self, key: str, writer: Callable[[Path], object]) -> None:
        """Store the file that `writer(path)` writes, then evict entries beyond `max_bytes`."""
        root = self.directory.parent
        try:
            for directory in (root, self.directory):
                directory.mkdir(0o700, parents=True, exist_ok=True)
            with atomic_write(self.get_path(key), 0o600) as temporary_path:
                writer(temporary_path)
            if self.max_bytes < math.inf:
                self.evict(self.max_bytes)
        except OSError as error:
            if root not in _warned_directories:
                _warned_directories.add(root)
                logging.getLogger("thesis_ae").warning(
                    "%s. Continuing without the cache, so interrupted work cannot be resumed. "
                    "Set THESIS_AE_CACHE to use another directory.",
                    str(error).rstrip("."),
                )

    def delete(self, key: str) -> None:
        """Delete an entry if it exists and can be deleted."""
        with suppress(OSError):
            self.get_path(key).unlink()

    def list_files(self) -> list[tuple[Path, os.stat_result]]:
        """Return the entries and leftover temporary files, most recently used first."""
        pattern = f"(?:{self.key_pattern}){re.escape(self.suffix)}|{TEMPORARY_NAME_PATTERN}"
        files = []
        for path in self.directory.glob("*"):
            with suppress(FileNotFoundError):  # another process may have evicted it
                if re.fullmatch(pattern, path.name) and path.is_file():
                    files.append((path, path.stat()))
        return sorted(files, key=lambda file: file[1].st_mtime, reverse=True)

    def get_size(self) -> int:
        """Return the total size of `list_files()` in bytes."""
        return sum(status.st_size for _, status in self.list_files())

    def evict(self, max_bytes: float) -> None:
        """Delete the least recently used files until at most `max_bytes` remain."""
        total_bytes = 0
        for path, status in self.list_files():
            total_bytes += status.st_size
            if total_bytes > max_bytes:
                path.unlink(missing_ok=True)

    def clear(self) -> None:
        """Delete every entry, and the directory if that leaves it empty."""
        self.evict(-1)
        with suppress(OSError):
            self.directory.rmdir()


def read_private_bytes(path: Path) -> bytes:
    """Return the contents of a file that only the current user can have written.

    Raises PermissionError for any other file. Use it for data that is executed or unpickled.
    """
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"{path} is writable by another user.")
        return file.read()


_KEY = "[0-9a-f]{24}"
STAGES = FileCache("stages", ".safetensors", f"{_KEY}(-checkpoint)?", max_bytes=10e9)
RECORDS = FileCache("records", ".json", f"[a-z0-9-]+-{_KEY}")
PROGRAMS = FileCache("programs", ".xla", _KEY, max_bytes=1e9)
