"""Images with their training, validation and test splits."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thesis_ae.data.rows import Rows
from thesis_ae.data.scaling import Scaling
from thesis_ae.data.types import Array
from thesis_ae.model.baselines import compute_mean_errors
from thesis_ae.model.likelihoods import SQUARED_ERROR


@dataclass(frozen=True)
class Split:
    images: Array  # (count, height, width), bytes from 0 to 255
    factors: Array  # (count, factors): the true positions, angles or labels behind the images
    scaling: Scaling | None = None  # without one, bytes are divided by 255

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: slice | Array) -> Split:
        return Split(self.images[index], self.factors[index], self.scaling)

    @cached_property
    def rows(self) -> Rows:
        flat = self.images.reshape(len(self), -1)
        return Rows(flat, scaling=self.scaling) if self.scaling else Rows(flat, 1 / 255)

    def to_images(self, rows: Array) -> Array:
        """Return a network's output `rows` as images with values in [0, 1]."""
        pixels = self.scaling.inverse_transform(rows) / 255 if self.scaling else rows
        return np.clip(pixels, 0, 1).reshape(-1, *self.images.shape[1:])

    def fit_scaling(self) -> Scaling:
        """Return the scaling to a mean of 0 for each pixel, and a mean variance of 1."""
        unscaled = Rows(self.images.reshape(len(self), -1))
        deviation = (
            compute_mean_errors(unscaled, unscaled)[SQUARED_ERROR] / unscaled.n_features
        ) ** 0.5
        mean, ones = unscaled.mean.astype(np.float64), np.ones(unscaled.n_features)
        return Scaling(mean, deviation * ones, mean, ones)

    def downsample(self, factor: int) -> Split:
        """Return the images with each block of `factor` x `factor` pixels averaged."""
        offsets = [slice(i, None, factor) for i in range(factor)]
        total = sum(self.images[:, row_slice, :].astype(np.uint32) for row_slice in offsets)
        total = sum(np.asarray(total)[:, :, column_slice] for column_slice in offsets)
        return Split(np.asarray((total + factor**2 // 2) // factor**2, np.uint8), self.factors)


@dataclass(frozen=True)
class Dataset:
    name: str
    scale: str
    factor_names: tuple[str, ...]
    train: Split
    validation: Split
    test: Split

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.images.shape[1:]

    @cached_property
    def checksum(self) -> str:
        total = hashlib.sha256()
        for split in (self.train, self.validation, self.test):
            total.update(str(split.images.shape).encode())
            total.update(np.ascontiguousarray(split.images).data)
        return total.hexdigest()[:24]


def get_fixed_permutation(count: int) -> Array:
    """Return a permutation of range(count). NumPy keeps RandomState's stream stable."""
    return np.random.RandomState(0).permutation(count)
