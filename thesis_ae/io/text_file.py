"""A text file as a UTF-8 byte stream that can be read more than once."""

import io
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TextIO

import pyarrow as pa

from thesis_ae.errors import UserError
from thesis_ae.io.table import wrap_read_errors

STANDARD_INPUT = Path("-")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of precedence
_BLOCK_BYTES = 2**18


@dataclass(frozen=True)
class TextFile:
    """The content of `path`, or of its temporary `copy`, which is deleted with this object."""

    path: Path
    copy: IO[Any] | None = None

    def __post_init__(self) -> None:
        if self.copy:  # also runs at exit, in case a traceback still refers to this object
            weakref.finalize(self, self.copy.close)

    def open_bytes(self) -> pa.NativeFile:
        """Open the decompressed bytes."""
        if self.copy:
            return pa.input_stream(self.copy.name, compression=None)
        with wrap_read_errors(self.path):
            return pa.input_stream(self.path, COMPRESSIONS.get(self.path.suffix.lower()))

    @contextmanager
    def open_text(self, encoding: str = "utf-8") -> Iterator[TextIO]:
        """Open the decoded text, with its line endings unchanged."""
        with io.TextIOWrapper(self.open_bytes(), encoding, newline="") as text:
            try:
                yield text
            except UnicodeError as error:
                raise UserError(f"{self.path} is not {encoding} text. Set `encoding`.") from error
            except OSError as error:
                raise UserError(f"Cannot read {self.path}: {error}") from error


def create_temporary_file(mode: str = "w") -> IO[Any]:
    """Create a file that only its owner can read, and that is deleted when it is closed."""
    text_options: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    return tempfile.NamedTemporaryFile(mode, prefix="thesis-ae-", **text_options)


def open_text_file(path: Path, encoding: str | None) -> TextFile:
    """Open `path` as UTF-8. Pipes and files in other encodings are copied to a temporary file.

    Parameters
    ----------
    path : Path
        A file, a pipe, or `STANDARD_INPUT`.
    encoding : str or None
        If None, the first of UTF-8, UTF-16 and Windows-1252 in which the file is valid.

    Returns
    -------
    TextFile
    """
    file = TextFile(path)
    if path == STANDARD_INPUT or not path.is_file():
        copy = create_temporary_file("wb")
        with wrap_read_errors(path):
            pipe = sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb")
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        file = TextFile(path, copy)
    encoding = encoding or _infer_encoding(file)
    if encoding == "utf_8":
        return file
    try:
        "".encode(encoding)
    except LookupError as error:
        raise UserError(f"`encoding` is {encoding!r}, which is not a text encoding.") from error
    copy = create_temporary_file()
    with file.open_text(encoding) as text:
        shutil.copyfileobj(text, copy)
    copy.flush()
    return TextFile(path, copy)


def _infer_encoding(file: TextFile) -> str:
    """Infer the encoding from the first block of lines that is not ASCII."""
    with io.BufferedReader(file.open_bytes()) as stream, wrap_read_errors(file.path):
        blocks = iter(lambda: stream.read(_BLOCK_BYTES) + stream.readline(), b"")
        block = next((block for block in blocks if not block.isascii()), None)
    if block is None:
        return "utf_8"
    from charset_normalizer import from_bytes

    if len(block) % 2:  # in UTF-16, a line feed is two bytes
        block = block.removesuffix(b"\n")
    matches = from_bytes(
        block, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    valid = [name for match in matches for name in match.could_be_from_charset]
    if not valid:
        raise UserError(f"{file.path} is not UTF-8, UTF-16 or Windows-1252 text. Set `encoding`.")
    return min(valid, key=_ENCODINGS.index)
