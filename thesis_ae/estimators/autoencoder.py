"""The scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.estimators.base import BaseAutoencoder
from thesis_ae.estimators.frames import create_frame, get_output_library
from thesis_ae.model.trained_model import Task, TrainedModel


class Autoencoder(TransformerMixin, BaseAutoencoder):
    """A nonlinear PCA with a decoder.

    Unless `hidden_layers` or `pretrain` is given, `fit` keeps PCA's solution, with a `FitWarning`,
    if the network is not significantly better on the validation rows.

    Parameters
    ----------
    n_components : int or float, default=2
        The size of the code. A fraction below 1 selects the shortest nested code that explains
        that much of the validation rows' variance.
    nested : bool, default=False
        Whether to train every prefix of the code to decode, as PCA's does.
    categorical_features : "from_dtype", "auto", None or array-like, default="from_dtype"
        The columns that hold labels. "from_dtype" selects a data frame's categorical and boolean
        columns, and "auto" its text columns too. An array has names, positions or a boolean mask.
    hidden_layers : sequence of int, default=None
        The encoder's widths before the code. The decoder mirrors them. If None, two layers are
        sized from the data's shape.
    pretrain : str, default=None
        The layer-wise pre-trainer: "rbm", "bae", "dae", "cae", "sae", "alt-sae" (alternate
        sparsity), "sd" or "alopex". If None, there is no pre-training.
    ift : bool, default=None
        Whether to use intermediate fine-tuning, which needs `pretrain`. None means False.
    optimizer : str, default=None
        The optimizer of fine-tuning. None means "whitened".
    epochs : int, default=None
        The epochs of fine-tuning. If None, it is derived from the data's shape.
    batch_size : int, default=None
        The rows per step of fine-tuning. If None, it is derived from the data's shape.
    settings : dict, default=None
        Other recipe settings from docs/settings.md, such as ``{"corruption": 0.3}``.
    scaling : {"auto", "standard", "shared"}, default="auto"
        "standard" scales each column separately and "shared" all by one factor. "auto" selects
        "shared" if the columns appear to have one unit.
    time_limit : float, default=None
        Seconds after which training stops and the best model so far is kept.
    warm_start : bool, default=False
        Whether `fit` continues from the previous fit's weights and scaling. The layers, units,
        loss and scaling cannot change.
    n_threads : int, default=None
        The maximum number of threads of `fit`. If None, all cores are used.
    device : {"auto", "cpu", "gpu"}, default="auto"
        Where to train. "auto" selects a GPU if JAX has one.
    verbose : bool, default=False
        Whether to show a progress bar on stderr.
    random_state : int or RandomState, default=None
        The seed of the split and of training. If None, a new seed is drawn. NumPy's global state
        is never used.

    Attributes
    ----------
    n_components_ : int
        The size of the code.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        The fraction of the validation rows' variance that each component explains.
    loadings_ : ndarray of shape (n_components_, n_features_in_)
        The change of each column for one standard deviation of each component, in the unit of
        `reconstruction_error`. For a categorical column, the norm over its labels' probabilities.
    validation_error_ : float
        The mean `reconstruction_error` of the validation rows.
    pca_error_ : float
        The same for PCA with `n_components` components.
    summary_ : dict
        The result of the fit, as `thesis-ae fit --json` prints it.
    model_ : TrainedModel
        The fitted model, which needs only NumPy.
    n_features_in_ : int
        The number of columns seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names seen during `fit`. Defined only if `X` had names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> model = Autoencoder(n_components=2, random_state=0).fit(X)
    >>> model.transform(X).shape
    (1797, 2)
    """

    _task = Task.AUTOENCODER
    _recipe_parameters = "pretrain", "ift", "optimizer", "epochs", "batch_size"

    def __init__(
        self,
        n_components: float = 2,
        *,
        nested: bool = False,
        categorical_features: Any = "from_dtype",
        hidden_layers: Sequence[int] | None = None,
        pretrain: str | None = None,
        ift: bool | None = None,
        optimizer: str | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        settings: Mapping[str, Any] | None = None,
        scaling: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
        device: str = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.nested = nested
        self.categorical_features = categorical_features
        self.hidden_layers = hidden_layers
        self.pretrain = pretrain
        self.ift = ift
        self.optimizer = optimizer
        self.epochs = epochs
        self.batch_size = batch_size
        self.settings = settings
        self.scaling = scaling
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, X_val: Any = None, groups: Any = None) -> Self:
        """Fit the model. After a KeyboardInterrupt, the estimator holds the best model so far.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            NaN, None, `pandas.NA` and masked entries are missing values. Images are flattened.
        y : None
            Ignored.
        X_val : array-like, sparse matrix or data frame, default=None
            Validation rows, which are never trained on. If None, rows of `X` are held out.
        groups : array-like of shape (n_samples,), default=None
            Labels, such as a subject or a site. Whole groups are held out for validation.

        Returns
        -------
        self : Autoencoder
        """
        size = self.n_components
        is_fraction = isinstance(size, Real) and 0 < size < 1
        if not (is_fraction or (isinstance(size, Integral) and size > 0)):
            raise UserError(
                f"`n_components` is {size!r}, but must be an integer above 0 or a fraction below 1."
            )
        previous = getattr(self, "model_", None) if self.warm_start else None
        code_size = float(size) if is_fraction else int(size)
        return self._fit(X, X_val, groups, previous, code_size=code_size, scaling=self.scaling)

    def transform(self, X: Any) -> Array:
        """Encode rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            A data frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        X = self._check_fitted_input(X)
        return self.model_.transform(X)

    def inverse_transform(self, X: Any) -> Any:
        """Decode codes.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_components)
            If the model is nested, any number of leading components.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            In the units of the training data, with labels in categorical columns. After
            `set_output`, a frame with the training frame's column names and types.
        """
        check_is_fitted(self)
        model = self.model_
        if not (library := get_output_library(self)):
            return model.inverse_transform(X)
        values = model.decode_to_values(X)
        labels = model.categories.get_label_columns(values)
        columns = [labels.get(index, column) for index, column in enumerate(values.T)]
        dtypes = model.column_encoder.dtypes
        return create_frame(library, columns, self._get_column_labels(), dtypes, source=X)

    def reconstruction_error(self, X: Any) -> Array:
        """Compute each row's squared error, summed over its non-missing values.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            In the data's units or, if the columns were standardized, in standard deviations.
            NaN for a row whose values are all missing.
        """
        X = self._check_fitted_input(X)
        return self.model_.reconstruction_error(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the negated mean `reconstruction_error`, so that higher is better.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows whose values are all missing are ignored.
        y : None
            Ignored.

        Returns
        -------
        float
        """
        return -float(np.nanmean(self.reconstruction_error(X)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the code's columns: code_1, code_2 and so on.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only validated against the columns seen during `fit`.

        Returns
        -------
        ndarray of shape (n_components,)
        """
        self._check_input_features(input_features)
        return np.array(self.model_.code_names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _set_model(self, model: TrainedModel) -> None:
        super()._set_model(model)
        validation = model.summary.get("validation", {})
        self.validation_error_ = validation.get("error")
        self.pca_error_ = validation.get("pca_error")
        self.n_components_, self.loadings_ = len(model.code_names), model.loadings
        ratios = model.summary.get("explained_variance_ratio")
        self.explained_variance_ratio_ = None if ratios is None else np.array(ratios)

    def _get_settings(self) -> dict[str, Any]:
        settings = super()._get_settings() | ({"nested": self.nested} if self.nested else {})
        if self.hidden_layers is not None:  # the fit replaces the last width for a fraction
            settings["layers"] = [*np.atleast_1d(self.hidden_layers), max(1, self.n_components)]
        return settings
