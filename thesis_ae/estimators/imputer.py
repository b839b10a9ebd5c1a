"""The scikit-learn imputer."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from thesis_ae.data.matrix import is_data_frame, select_frame_labels
from thesis_ae.data.types import Array
from thesis_ae.estimators.base import BaseAutoencoder
from thesis_ae.estimators.frames import create_frame, describe_dtypes, get_output_library
from thesis_ae.model.trained_model import Task, TrainedModel


class AutoencoderImputer(TransformerMixin, BaseAutoencoder):
    """Fills in missing values, with a network that is trained to predict hidden ones.

    `fit` keeps the column means and the most frequent labels, with a `FitWarning`, if the network
    is not significantly better on the validation rows.

    Parameters
    ----------
    categorical_features : "from_dtype", "auto", None or array-like, default="from_dtype"
        The columns that hold labels, as for `Autoencoder`.
    epochs, batch_size : int, default=None
        If None, they are derived from the data's shape.
    settings : dict, default=None
        Other recipe settings from docs/settings.md, such as ``{"layers": "512-512"}``.
    time_limit, n_threads, device, verbose, random_state
        As for `Autoencoder`.

    Attributes
    ----------
    validation_error_, mean_error_ : float or None
        The root mean squared error on hidden numeric values of the validation rows, in standard
        deviations, and that of the column means. None without numeric columns.
    validation_accuracy_, mean_accuracy_ : float or None
        The fraction of hidden labels that are recovered, and that for the most frequent labels.
        None without categorical columns.
    summary_, model_, n_features_in_, feature_names_in_
        As for `Autoencoder`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine().data
    >>> X[::7, 0] = np.nan
    >>> bool(np.isnan(AutoencoderImputer(random_state=0).fit_transform(X)).any())
    False
    """

    _task = Task.IMPUTER

    def __init__(
        self,
        *,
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
        self.categorical_features = categorical_features
        self.epochs = epochs
        self.batch_size = batch_size
        self.settings = settings
        self.time_limit = time_limit
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, X_val: Any = None, groups: Any = None) -> Self:
        """Fit the model. The parameters are those of `Autoencoder.fit`, but `X` must be dense.

        Returns
        -------
        self : AutoencoderImputer
        """
        return self._fit(X, X_val, groups)

    def transform(self, X: Any) -> Any:
        """Return a copy of `X` with predictions for its missing values.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            NaN, None, `pandas.NA` and masked entries are missing values.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            Other values are unchanged. After `set_output`, a frame keeps its column types.
        """
        X = self._check_fitted_input(X)
        library = get_output_library(self)
        if not (library and is_data_frame(X)):
            return self.model_.impute(X)
        names = self.model_.column_encoder.get_expected_names(X)
        labels = list(select_frame_labels(X, names).values())
        columns = self.model_.impute_columns(X)
        return create_frame(library, columns, labels, describe_dtypes(X, labels), source=X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the input columns, or x0, x1 and so on if they had none.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Validated against the columns seen during `fit`, and returned.

        Returns
        -------
        ndarray of shape (n_features_in_,)
        """
        self._check_input_features(input_features)
        default_names = self.model_.columns or [f"x{i}" for i in range(self.n_features_in_)]
        return np.array(default_names if input_features is None else input_features, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _set_model(self, model: TrainedModel) -> None:
        super()._set_model(model)
        validation = model.summary["validation"]
        self.validation_error_, self.mean_error_ = validation["error"], validation["mean_error"]
        self.validation_accuracy_ = validation["accuracy"]
        self.mean_accuracy_ = validation["mean_accuracy"]
