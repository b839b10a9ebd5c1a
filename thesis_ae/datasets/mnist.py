"""MNIST (LeCun, Cortes and Burges)."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from thesis_ae.data.types import Array
from thesis_ae.datasets import files
from thesis_ae.datasets.dataset import Split

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
FILES = {
    "train-images-idx3-ubyte.gz": ((60_000, 28, 28), "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873"),
    "train-labels-idx1-ubyte.gz": ((60_000,), "md5:d53e105ee54ea40749a09fcbcd1e9432"),
    "t10k-images-idx3-ubyte.gz": ((10_000, 28, 28), "md5:9fb629c4189551a2d022fa330f9573f3"),
    "t10k-labels-idx1-ubyte.gz": ((10_000,), "md5:ec29112dd5afa0611ce80d1b7f02629c"),
}
FACTORS = ("digit",)


def load() -> Split:
    """The 60,000 training images, then the 10,000 test images."""
    urls = {name: [mirror + name for mirror in MIRRORS] for name in FILES}
    arrays = [
        read_idx(files.fetch_file("mnist", name, urls, known_hash), shape)
        for name, (shape, known_hash) in FILES.items()
    ]
    labels = np.concatenate(arrays[1::2]).astype(np.float32)
    return Split(np.concatenate(arrays[::2]), labels[:, None])


def read_idx(path: Path, shape: tuple[int, ...]) -> Array:
    """Read an IDX file of bytes, optionally gzipped, which must have this `shape`."""
    header = struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape)
    size = len(header) + math.prod(shape)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(size + 1)
    except (OSError, EOFError, zlib.error) as error:
        problem = f"is truncated or corrupt ({error})"
    else:
        values = np.frombuffer(content[len(header) :], np.uint8)
        if not content.startswith(header):
            problem = f"is not an IDX file of {' x '.join(map(str, shape))} bytes"
        elif len(content) != size:
            problem = "is truncated" if len(content) < size else "is longer than its header says"
        elif not (values.max() <= 9 if len(shape) == 1 else values.max() == 255):
            problem = "has values outside MNIST's range (labels 0 to 9, pixels 0 to 255)"
        else:
            return values.reshape(shape)
    raise files.make_invalid_file_error(path, problem)
