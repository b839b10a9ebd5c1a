"""Rotated and scaled patches of the Olivetti faces (AT&T Laboratories Cambridge; Roweis).

Hinton and Salakhutdinov (2006) give the ranges and the count, 414 from each face.
"""

from itertools import pairwise, product

import numpy as np
from scipy.io import loadmat

from thesis_ae.data.types import Array
from thesis_ae.datasets import files
from thesis_ae.datasets.dataset import Split, get_fixed_permutation

MIRRORS = ("https://ndownloader.figshare.com/files/5976027",)
NAME = "olivettifaces.mat"
HASH = "b612fb967f2dc77c9c62d3e1266e0c73d5fca46a4b8906c18e454d41af987794"
FACTORS = ("person", "angle", "scale")
IMAGE_SIZE = 25
VIEWS = list(product(np.linspace(-90, 90, 46), np.linspace(1.4, 1.8, 9)))
SPLIT_BOUNDARIES = 0, 27, 30, 40  # person indices that delimit the three splits
SUBPIXELS = 16  # fixed-point steps in a pixel, so that all machines produce the same bytes


def load() -> Split:
    faces = _load_faces()
    images = np.stack([extract_patches(faces, *view).copy() for view in VIEWS], axis=1)
    factors = np.array([(face // 10, *view) for face in range(400) for view in VIEWS], np.float32)
    edges = [10 * len(VIEWS) * person for person in SPLIT_BOUNDARIES]
    order = np.concatenate(
        [start + get_fixed_permutation(end - start) for start, end in pairwise(edges)]
    )
    return Split(images.reshape(-1, IMAGE_SIZE, IMAGE_SIZE), factors)[order]


def extract_patches(faces: Array, angle: float, scale: float) -> Array:
    """Return each face's centre, rotated by `angle` degrees, sampled every `scale` pixels."""
    rows, columns = scale * (np.indices((IMAGE_SIZE, IMAGE_SIZE)) - IMAGE_SIZE // 2)
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    coordinates = np.array([cos * rows - sin * columns, sin * rows + cos * columns]) + 31.5
    (y, x), fractions = np.divmod(np.rint(SUBPIXELS * coordinates).astype(np.uint16), SUBPIXELS)
    (dy, dx), pixels = fractions[..., None], np.moveaxis(faces, 0, -1)
    upper, lower = (pixels[y + i, x] * (SUBPIXELS - dx) + pixels[y + i, x + 1] * dx for i in (0, 1))
    blend = (upper * (SUBPIXELS - dy) + lower * dy + SUBPIXELS**2 // 2) // SUBPIXELS**2
    return np.moveaxis(blend.astype(np.uint8), -1, 0)


def _load_faces() -> Array:
    path = files.fetch_file("olivetti", NAME, {NAME: MIRRORS}, HASH)
    try:
        faces = loadmat(path).get("faces", np.empty(0))
    except Exception as error:  # SciPy's reader raises many kinds on damaged bytes
        raise files.make_invalid_file_error(path, f"is truncated or corrupt ({error})") from error
    if faces.shape != (4096, 400) or not 0 <= faces.min() < 128 < faces.max() <= 255:
        raise files.make_invalid_file_error(
            path, "does not hold `faces`, 4096 x 400 values from 0 to 255"
        )
    return np.ascontiguousarray(faces, np.uint8).reshape(64, 64, 400).T
