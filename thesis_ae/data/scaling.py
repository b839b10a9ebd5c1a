"""The affine map between the units of numeric columns and the network's."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from thesis_ae.data.types import Array

MAX_FLOAT32_OFFSET = 1e4  # in spreads; beyond it, float32 rounding is visible after scaling


@cache
def _is_exact_in_float32(dtype: np.dtype[Any]) -> bool:
    return bool(np.promote_types(dtype, np.float32) == np.float32)


@dataclass(frozen=True)
class Scaling:
    """Maps a value to ``(value - offset) / spread``.

    Parameters
    ----------
    offset, spread : ndarray of shape (n_features,)
    mean : ndarray of shape (n_features,)
        The column means in the data's units, which replace missing values.
    is_varying : ndarray of shape (n_features,)
        1.0, or 0.0 for a constant column, which maps to 0 and decodes to `mean`.
    minimum : ndarray of shape (n_features,), default=None
        The least value that each column decodes to: 0 or -inf.
    """

    offset: Array
    spread: Array
    mean: Array
    is_varying: Array
    minimum: Array | None = None

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays under their keys in a model file."""
        return {
            "scaling.offset": self.offset,
            "scaling.spread": self.spread,
            "scaling.mean": self.mean,
            "scaling.varies": self.is_varying,
        } | ({} if self.minimum is None else {"scaling.minimum": self.minimum})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Scaling | None:
        """Return the scaling in a model file's `arrays`, or None if they have none."""
        if not any(key.startswith("scaling.") for key in arrays):
            return None
        return cls(
            offset=arrays["scaling.offset"],
            spread=arrays["scaling.spread"],
            mean=arrays["scaling.mean"],
            is_varying=arrays["scaling.varies"],
            minimum=arrays.get("scaling.minimum"),
        )

    def transform(self, values: Array) -> Array:
        """Scale `values`, in float64 unless float32 represents their dtype. NaN stays NaN."""
        is_float32 = _is_exact_in_float32(values.dtype)
        offset, factor = self._float32_coefficients if is_float32 else (self.offset, self.factor)
        scaled = values - offset
        scaled *= factor
        return scaled

    def inverse_transform(self, scaled: Array) -> Array:
        """Return `scaled` in the data's units."""
        slope, intercept = self.inverse_coefficients
        values = scaled * slope
        values += intercept
        return values if self.minimum is None else np.maximum(values, self.minimum, out=values)

    def append_probabilities(self, mean: Array) -> Scaling:
        """Return a scaling with further columns that are not changed, and have this `mean`."""
        zeros, ones = np.zeros(len(mean)), np.ones(len(mean))
        return Scaling(
            np.append(self.offset, zeros),
            np.append(self.spread, ones),
            np.append(self.mean, mean),
            np.append(self.is_varying, ones),
            None if self.minimum is None else np.append(self.minimum, zeros),
        )

    @cached_property
    def factor(self) -> Array:
        """The multiplier of ``value - offset``."""
        return self.is_varying / self.spread

    @cached_property
    def _float32_coefficients(self) -> tuple[Array, Array]:
        """`offset` and `factor` with shape (1, n_features): one row then needs no broadcasting."""
        return self.offset.astype(np.float32)[None], self.factor.astype(np.float32)[None]

    @cached_property
    def inverse_coefficients(self) -> tuple[Array, Array]:
        """The slope and intercept of `inverse_transform`."""
        return self.spread * self.is_varying, np.where(self.is_varying, self.offset, self.mean)

    @property
    def is_float32_safe(self) -> bool:
        """Whether rounding the data to float32 changes the scaled values negligibly."""
        has_small_offset = np.abs(self.offset) * self.is_varying <= MAX_FLOAT32_OFFSET * self.spread
        magnitudes = np.concatenate([self.spread, 1 / self.spread, np.abs(self.mean)])
        return bool(has_small_offset.all() and magnitudes.max() < 1e30)

    @cached_property
    def is_shared(self) -> bool:
        """Whether all columns have the same spread."""
        return bool(self.spread.min() == self.spread.max())

    @property
    def name(self) -> str:
        """The value of the option `scaling` that describes it."""
        return "shared" if self.is_shared else "standard"

    @property
    def error_unit(self) -> Array | float:
        """The divisor of residuals: 1 if the spread is shared, else each column's spread."""
        return 1.0 if self.is_shared else self.spread

    @cached_property
    def fill_values(self) -> Array:
        """The network's input for a missing value in each column."""
        return self.transform(self.mean[None])[0].astype(np.float32)
