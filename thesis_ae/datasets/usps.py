"""The USPS digits (LeCun et al., AT&T), as Hastie, Tibshirani and Friedman distribute them."""

import zlib
from pathlib import Path

import numpy as np

from thesis_ae.data.types import Array
from thesis_ae.datasets import files
from thesis_ae.datasets.dataset import Split

MIRRORS = ("https://hastie.su.domains/ElemStatLearn/datasets/",)
FILES = {
    "zip.train.gz": (7291, "66ebf231ab51f2cf6ac1a892d0f98ccffee1079d7a5db638c1f11f366046ca16"),
    "zip.test.gz": (2007, "8dacc3c6e136af6c3488de9e5113a7daf140c8c2f1f0b61c54ee02f03f1a962f"),
}
FACTORS = ("digit",)


def load() -> Split:
    """The training images, then the test images, with [-1, 1] mapped to bytes."""
    urls = {name: [mirror + name for mirror in MIRRORS] for name in FILES}
    table = np.concatenate(
        [
            _read_table(files.fetch_file("usps", name, urls, known_hash), rows)
            for name, (rows, known_hash) in FILES.items()
        ]
    )
    images = np.rint((table[:, 1:] + 1) * 127.5).astype(np.uint8)
    return Split(images.reshape(-1, 16, 16), table[:, :1].astype(np.float32))


def _read_table(path: Path, rows: int) -> Array:
    try:
        table = np.loadtxt(path, ndmin=2)
    except (OSError, EOFError, zlib.error, ValueError) as error:
        raise files.make_invalid_file_error(path, f"is truncated or corrupt ({error})") from error
    if table.shape != (rows, 257) or not np.abs(table[:, 1:]).max() <= 1:
        raise files.make_invalid_file_error(
            path, f"is not {rows:,} rows of a label and 256 values in [-1, 1]"
        )
    return table
