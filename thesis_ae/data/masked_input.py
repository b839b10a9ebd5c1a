"""The input of a network that is told which values are missing."""

from typing import Any


def build_masked_input(namespace: Any, values: Any, is_missing: Any) -> Any:
    """Return the compressed `values`, with 0 for missing ones, followed by `is_missing`.

    arcsinh is linear near the mean and logarithmic in the tails, so that one large value does not
    decide the prediction of the others.

    Parameters
    ----------
    namespace : module
        `numpy` or `pytensor.tensor`.
    values : array of shape (n_samples, n_units)
        Scaled, with any finite number in place of a missing value.
    is_missing : array of shape (n_samples, n_units)
        1 or 0, of the dtype of `values`.

    Returns
    -------
    array of shape (n_samples, 2 * n_units)
    """
    return namespace.concatenate([namespace.arcsinh(values) * (1 - is_missing), is_missing], axis=1)
