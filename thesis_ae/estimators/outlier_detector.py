"""The scikit-learn outlier detector."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.estimators.base import BaseAutoencoder
from thesis_ae.model.trained_model import Task, TrainedModel


class AutoencoderOutlierDetector(OutlierMixin, BaseAutoencoder):
    """Finds unusual rows, and the columns that make them so. The training rows may include them.

    Its methods follow `sklearn.ensemble.IsolationForest`: a lower score is more unusual.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The fraction of the training rows to flag, up to 0.5. "auto" flags scores that lie two
        robust standard deviations above the median on a log scale, and are at least 2.
    categorical_features : "from_dtype", "auto", None or array-like, default="from_dtype"
        The columns that hold labels, as for `Autoencoder`.
    epochs, batch_size : int, default=None
        If None, they are derived from the data's shape.
    settings : dict, default=None
        Other recipe settings from docs/settings.md, such as ``{"layers": "256-64-8"}``.
    time_limit, n_threads, device, verbose, random_state
        As for `Autoencoder`.

    Attributes
    ----------
    offset_ : float
        The threshold on `score_samples`, below which a row is an outlier.
    summary_, model_, n_features_in_, feature_names_in_
        As for `Autoencoder`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine().data
    >>> X[0, 4] = 500
    >>> int(AutoencoderOutlierDetector(random_state=0).fit_predict(X)[0])
    -1
    """

    _task = Task.OUTLIER_DETECTOR

    def __init__(
        self,
        *,
        contamination: float | str = "auto",
        categorical_features: Any = "from_dtype",
        epochs: int | None = None,
        batch_size: int | None = None,
        settings: Mapping[str, Any] | None = None,
        time_limit: float | None = None,
        n_threads: int | None = None,
        device: str = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.contamination = contamination
        self.categorical_features = categorical_features
        self.epochs = epochs
        self.batch_size = batch_size
        self.settings = settings
        self.time_limit = time_limit
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model and its threshold.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            NaN, None, `pandas.NA` and masked entries are missing values.
        y : None
            Ignored.

        Returns
        -------
        self : AutoencoderOutlierDetector
        """
        contamination = self.contamination
        if not (isinstance(contamination, Real) or contamination == "auto"):
            raise UserError(f"`contamination` is {contamination!r}; give 'auto' or a fraction.")
        return self._fit(X, contamination=None if contamination == "auto" else float(contamination))

    def score_samples(self, X: Any) -> Array:
        """Compute the negated outlier score: about -1 for a typical row, and lower for an outlier.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            NaN for a row whose values are all missing.
        """
        X = self._check_fitted_input(X)
        return -self.model_.outlier_score(X)

    def decision_function(self, X: Any) -> Array:
        """Compute `score_samples` minus `offset_`, which is negative for outliers.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Return -1 for each outlier, and 1 for each other row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: Any) -> Array:
        """Compute each column's contribution to each row's outlier score.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Non-negative, and 0 for missing values. Each row sums to minus `score_samples`.
        """
        X = self._check_fitted_input(X)
        model = self.model_
        contributions = model.map_values(
            model.compute_outlier_contributions, *model.select_columns(X)
        )
        return np.nan_to_num(contributions, copy=False)

    def _set_model(self, model: TrainedModel) -> None:
        super()._set_model(model)
        assert model.outlier_scale
        self.offset_ = -model.outlier_scale.threshold
