"""Deep autoencoders for dimensionality reduction, on PyTensor."""

from __future__ import annotations  # inspect.signature(load) must not evaluate TrainedModel

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thesis_ae.estimators.autoencoder import Autoencoder
    from thesis_ae.estimators.base import FitWarning
    from thesis_ae.estimators.imputer import AutoencoderImputer
    from thesis_ae.estimators.outlier_detector import AutoencoderOutlierDetector
    from thesis_ae.model.trained_model import TrainedModel
    from thesis_ae.runs.api import run_training

__version__ = "0.1.0"
__all__ = [
    "Autoencoder",
    "AutoencoderImputer",
    "AutoencoderOutlierDetector",
    "FitWarning",
    "load",
    "run_training",
]
_MODULES = {
    "Autoencoder": "estimators.autoencoder",
    "AutoencoderImputer": "estimators.imputer",
    "AutoencoderOutlierDetector": "estimators.outlier_detector",
    "FitWarning": "estimators.base",
    "run_training": "runs.api",
}


def __getattr__(name: str) -> Any:
    """Import these names on first access, because their modules are slow to import."""
    if name not in _MODULES:
        raise AttributeError(f"module 'thesis_ae' has no attribute {name!r}")
    return getattr(import_module(f"thesis_ae.{_MODULES[name]}"), name)


def load(path: str | PathLike[str]) -> TrainedModel:
    """Load a model file. Neither this nor encoding an array imports JAX or scikit-learn.

    Parameters
    ----------
    path : str or path-like
        A file written by an estimator's `save` or by a command.

    Returns
    -------
    TrainedModel

    Raises
    ------
    UserError
        If the file is missing, corrupt or in a newer format.
    """
    from pathlib import Path

    from thesis_ae.model.model_file import read_model

    return read_model(Path(path))
