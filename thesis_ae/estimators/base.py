"""What the estimators share: validation of input and parameters, fitting, saving and loading."""

import json
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from thesis_ae.data.column_names import format_label
from thesis_ae.data.matrix import as_array, get_image_shape, get_labels, is_data_frame
from thesis_ae.errors import UserError
from thesis_ae.estimators.columns import create_encoder
from thesis_ae.estimators.fork_guard import check_not_forked
from thesis_ae.model.model_file import read_model
from thesis_ae.model.trained_model import Task, TrainedModel


class FitWarning(UserWarning):
    """A fit returned its baseline, excluded extreme values or could not measure a new error."""


class BaseAutoencoder(BaseEstimator):
    """Base class of the estimators. Their constructors set the annotated parameters."""

    _task: ClassVar[Task]
    _recipe_parameters: ClassVar[tuple[str, ...]] = ("epochs", "batch_size")
    categorical_features: Any
    settings: Mapping[str, Any] | None
    time_limit: float | None
    n_threads: int | None
    device: str
    verbose: bool
    random_state: Any

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model, and the parameters that it was fitted with, to a model file.

        Parameters
        ----------
        path : str or path-like
        """
        check_is_fitted(self)
        self.model_.save(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a fitted estimator, with its parameters, from a model file.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        estimator
        """
        model, estimator = read_model(Path(path)), cls()
        model.check_task(cls._task)
        parameters = {"n_components": len(model.code_names)} | model.parameters
        names = estimator.get_params().keys() & parameters.keys()
        estimator.set_params(**{name: parameters[name] for name in names})
        estimator._set_model(model)
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._task is not Task.IMPUTER
        return tags

    def _fit(
        self,
        X: Any,
        X_val: Any = None,
        groups: Any = None,
        previous: TrainedModel | None = None,
        **options: Any,
    ) -> Self:
        """Fit the model. `options` are the task's own fields of `FitOptions`."""
        check_not_forked()
        from threadpoolctl import threadpool_limits

        from thesis_ae.backend.device import choose_device
        from thesis_ae.tabular.fit import fit_model
        from thesis_ae.tabular.options import FitOptions
        from thesis_ae.training.callbacks import TimeLimit
        from thesis_ae.training.progress import ProgressBar

        self._check_parameters()
        seed = self._draw_seed()
        fit_options = FitOptions(
            settings=self._get_settings(), seed=seed, task=self._task, **options
        )
        shape = np.shape(X[:1]) if isinstance(X, list | tuple) else getattr(X, "shape", ())
        if previous:
            encoder = previous.column_encoder
            X = self._check_input(X, bool(encoder.categories))
        else:
            selection = self.categorical_features
            X = self._check_input(X, np.ndim(selection) > 0 and len(selection) > 0)
            encoder = create_encoder(X, selection)
        values, _ = encoder.select_columns(X)
        if X_val is not None:
            X_val, _ = encoder.select_columns(self._check_input(X_val, bool(encoder.categories)))
            if X_val.shape[1] != values.shape[1]:
                raise UserError(
                    f"`X_val` has {X_val.shape[1]} columns, and `X` has {values.shape[1]}."
                )
        device = choose_device(self.device, threads=self.n_threads)
        bar = ProgressBar(type(self).__name__, seconds=self.time_limit) if self.verbose else None
        callback = bar or TimeLimit(self.time_limit)
        with threadpool_limits(self.n_threads), bar or nullcontext():
            model = fit_model(
                values, encoder, fit_options, device,
                validation=X_val, groups=groups, previous=previous, callback=callback,
            )  # fmt: skip
        model = replace(
            model,
            image_shape=previous.image_shape if previous else get_image_shape(shape),
            from_image_files=bool(previous and previous.from_image_files),
            parameters=self._serialize_parameters(seed),
        )
        self._set_model(model)
        if not previous:  # a model file has only their names
            self._column_labels = get_labels(X) if is_data_frame(X) else None
        if model.summary["interrupted"] and not callback.expired:
            raise KeyboardInterrupt  # otherwise a parameter search could not be stopped
        for message in model.summary["warnings"]:
            warnings.warn(message, FitWarning, stacklevel=3)
        return self

    def _set_model(self, model: TrainedModel) -> None:
        self.model_, self.summary_, self.n_features_in_ = model, model.summary, model.n_features
        self.__dict__.pop("feature_names_in_", None)
        if model.columns:
            self.feature_names_in_ = np.array(model.columns, object)

    def _get_column_labels(self) -> list[Any]:
        """Return the labels for a data frame of the training columns."""
        model = self.model_
        labels = getattr(self, "_column_labels", None) or model.column_encoder.range_labels
        return list(labels or model.column_names)

    def _check_input_features(self, input_features: Any) -> None:
        check_is_fitted(self)
        if input_features is not None:
            names = tuple(map(format_label, input_features))
            if self.model_.columns and names != self.model_.columns:
                raise UserError("input_features is not equal to feature_names_in_.")
            if len(names) != self.n_features_in_:
                raise UserError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )

    def _check_input(self, X: Any, has_labels: bool) -> Any:
        """Apply scikit-learn's validation, which by itself would drop a mask or column labels."""
        if is_data_frame(X):
            return X
        if X is not None and not hasattr(X, "tocsr"):
            X = as_array(np.array(X, object) if has_labels and isinstance(X, list | tuple) else X)
        accepts_sparse = self._task is not Task.IMPUTER and not has_labels
        return check_array(
            X,
            accept_sparse="csr" if accepts_sparse else False,
            dtype=None if has_labels else "numeric",
            ensure_all_finite=False,
        )

    def _check_fitted_input(self, X: Any) -> Any:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        if is_data_frame(X):
            return X
        # scikit-learn's validation takes longer than encoding a row.
        if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"):
            self.model_.check_image_shape(X)
            X = self._check_input(X, bool(self.model_.categories))
        if X.shape[1] != self.n_features_in_:
            raise UserError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X

    def _check_parameters(self) -> None:
        for name, expected_type in {"n_threads": Integral, "time_limit": Real}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, expected_type) and float(value) > 0):
                expected = "an integer" if expected_type is Integral else "a number"
                raise UserError(f"`{name}` is {value!r}, but must be {expected} above 0.")

    def _get_settings(self) -> dict[str, Any]:
        overrides = {name: getattr(self, name) for name in self._recipe_parameters}
        overrides = {name: value for name, value in overrides.items() if value is not None}
        return dict(self.settings or {}) | overrides

    def _draw_seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        state = check_random_state(self.random_state)  # rejects a seed that is out of range
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(state.randint(2**31 - 1))

    def _serialize_parameters(self, seed: int) -> dict[str, Any]:
        """Return the parameters as JSON values. A `RandomState` becomes the `seed` that it gave."""
        parameters = self.get_params()
        parameters["random_state"] = None if self.random_state is None else seed
        parameters["settings"] = self.settings and dict(self.settings)
        text = json.dumps(parameters, default=_convert_to_json)
        return dict(json.loads(text))


def _convert_to_json(value: Any) -> Any:
    """Return NumPy values and sequences as numbers and lists, and other objects as text."""
    array = np.asarray(value)
    return str(value) if array.dtype.kind == "O" and not array.ndim else array.tolist()
