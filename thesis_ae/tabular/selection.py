"""The choice between a network and its baseline, such as PCA."""

import numpy as np

from thesis_ae.data.scaling import Scaling
from thesis_ae.data.types import Array

MIN_DISTINCT_ROWS = 20  # with fewer, no validation error can show that a network is better
MIN_UNIT_COUNT = 5  # with fewer, the variance between units cannot be estimated


def get_skip_reason(distinct_count: int, scaling: Scaling, code_size: int) -> str:
    """Return the reason to keep the baseline without training a network, or "" if there is none."""
    if not scaling.is_varying.any():
        return "every column is constant"
    if code_size >= scaling.is_varying.sum():
        return "the code size is at least the number of non-constant columns, so nothing is lost"
    if distinct_count < MIN_DISTINCT_ROWS:
        return f"a network cannot be validated with under {MIN_DISTINCT_ROWS} distinct rows"
    return ""


def is_significantly_lower(
    errors: Array, baseline_errors: Array, units: Array | None = None
) -> bool:
    """Return whether the mean of `errors` is below the baseline's by 1% and 1.5 standard errors.

    Few rows need a larger margin, because the same rows selected the network's best epoch.

    Parameters
    ----------
    errors, baseline_errors : ndarray of shape (n_samples,)
    units : ndarray of shape (n_samples,), default=None
        Labels of dependent rows. The standard error is then cluster-robust.
    """
    gains = baseline_errors - errors
    residuals = gains - gains.mean()
    standard_error = np.linalg.norm(residuals) / len(gains)
    effective_count = float(len(gains))
    if units is not None:
        distinct_units, labels = np.unique(units, return_inverse=True)
        clustered_error = np.linalg.norm(np.bincount(labels, residuals)) / len(gains)
        if len(distinct_units) >= MIN_UNIT_COUNT and clustered_error > standard_error:
            effective_count *= (standard_error / clustered_error) ** 2
            standard_error = clustered_error
    margin = (1.5 + 25 / effective_count) * standard_error
    return bool(gains.mean() > max(0.01 * baseline_errors.mean(), margin))
