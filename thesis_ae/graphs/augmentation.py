"""Random sub-pixel shifts of training images."""

import math
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.noise import RandomStream

# The free parameter of the cubic convolution kernel (Keys 1981). It is sharper than his -0.5.
CUBIC_SLOPE = -0.75


def shift_images(batch: Batch, deviation: TensorVariable, random: RandomStream) -> Batch:
    """Return `batch` with its square images resampled, as both input and target.

    Each of an image's four edges moves by a normal sample with a standard deviation of `deviation`
    pixels, which shifts and stretches it. Values stay within the range of the original image.
    """
    row_count, n_features = batch.target.type.shape
    side = math.isqrt(n_features)
    offsets = deviation * random.sample_normal((2, row_count, 2))
    vertical, horizontal = (build_resampling(offsets[axis], side) for axis in range(2))
    images = vertical @ batch.target.reshape((row_count, side, side)) @ horizontal.mT
    rows = pt.clip(
        images.reshape((row_count, n_features)),
        batch.target.min(axis=1, keepdims=True),
        batch.target.max(axis=1, keepdims=True),
    )
    return replace(batch, input=rows, target=rows)


def build_resampling(offsets: TensorVariable, side: int) -> TensorVariable:
    """Return cubic interpolation matrices of shape (batch_size, side, side).

    `offsets`, of shape (batch_size, 2), has the displacements of the first and the last pixel.
    """
    grid = np.arange(side, dtype=np.float32)
    fraction = grid / (side - 1)
    positions = grid + offsets[:, :1] * (1 - fraction) + offsets[:, 1:] * fraction
    distance = abs(pt.clip(positions, grid[0], grid[-1])[:, :, None] - grid)
    near = ((CUBIC_SLOPE + 2) * distance - (CUBIC_SLOPE + 3)) * distance**2 + 1
    far = CUBIC_SLOPE * (distance - 1) * (distance - 2) ** 2
    weights = pt.where(distance < 1, near, far * (distance < 2))
    return weights / weights.sum(axis=2, keepdims=True)
