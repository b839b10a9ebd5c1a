"""The outlier score of a nested autoencoder."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from thesis_ae.data.types import Array


@dataclass(frozen=True)
class OutlierScale:
    """Combines a row's errors from several prefixes of its code. A typical row scores about 1.

    The empty prefix finds rows far from the mean, and the long ones find rows that break the
    relations between columns.

    Attributes
    ----------
    prefix_lengths : list of int
    median_errors : list of float
        The median error of the training rows, for each prefix.
    threshold : float
        A row with a higher score is an outlier.
    """

    prefix_lengths: list[int]
    median_errors: list[float]
    threshold: float = np.inf

    def combine_errors(self, errors: Iterable[Array]) -> Array:
        """Return the mean of each prefix's `errors` over its median."""
        pairs = zip(errors, self.median_errors, strict=True)
        return np.asarray(sum(error / median for error, median in pairs)) / len(self.median_errors)
