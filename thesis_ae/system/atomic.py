"""Atomic writes: a reader sees the old file or the complete new one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The names of temporary files, ours and safetensors', which a killed process leaves behind.
TEMPORARY_NAME_PATTERN = r"\.[0-9a-f]{12}\.\w+|\.tmp\w{6}"


@contextmanager
def atomic_write(path: Path, mode: int | None = None) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds.

    Parameters
    ----------
    path : Path
        The file to write. A symbolic link is followed, and missing directories are created.
    mode : int, default=None
        The file's permissions. If None, an existing file keeps its own.

    Raises
    ------
    OSError
        If the write fails. The message names `path`, and an existing file is unchanged.
    """
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.touch(mode or 0o666)
        if mode is None and target.exists():
            shutil.copymode(target, temporary_path)
        mode = temporary_path.stat().st_mode
        yield temporary_path
        temporary_path.chmod(mode)  # safetensors replaces the file with one of its own
        temporary_path.replace(target)
    except OSError as error:
        reason = error.strerror or getattr(error.__cause__, "strerror", None) or error
        raise OSError(f"Cannot write {path}: {reason}.") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
