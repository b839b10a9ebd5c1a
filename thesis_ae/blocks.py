"""Public building blocks: symbolic models, penalties, and the registration of pre-trainers.

docs/extending.md has a worked example. Importing this module imports PyTensor and JAX.
"""

from thesis_ae.backend.variables import float32_graphs
from thesis_ae.config.pretrainers import (
    PRETRAINERS,
    BasicPretrainer,
    ContractivePretrainer,
    DenoisingPretrainer,
    LayerInfo,
    Pretrainer,
    RBMPretrainer,
    SparsePretrainer,
)
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.settings import get_declared_settings, setting
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.deep import Reconstruction, build_reconstruction
from thesis_ae.graphs.dense import Dense, LayerOutput
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.graphs.pretraining import build_pretraining_cost
from thesis_ae.graphs.rbm import RBM
from thesis_ae.graphs.shallow import (
    ShallowAutoencoder,
    build_contraction_penalty,
    build_sparsity_penalty,
)
from thesis_ae.graphs.variables import create_hyperparameter, create_parameter
from thesis_ae.model.likelihoods import Bernoulli, Gaussian, Likelihood

__all__ = [
    "RBM",
    "BasicPretrainer",
    "Batch",
    "Bernoulli",
    "ContractivePretrainer",
    "DenoisingPretrainer",
    "Dense",
    "Gaussian",
    "LayerInfo",
    "LayerOutput",
    "Likelihood",
    "Pretrainer",
    "RBMPretrainer",
    "RandomStream",
    "Recipe",
    "Reconstruction",
    "ShallowAutoencoder",
    "SparsePretrainer",
    "build_contraction_penalty",
    "build_reconstruction",
    "build_sparsity_penalty",
    "create_hyperparameter",
    "create_parameter",
    "float32_graphs",
    "register_pretrainer",
    "setting",
]


def register_pretrainer[T: Pretrainer](cls: type[T]) -> type[T]:
    """Make `cls.name` a valid value of the setting `pretrain`, and its fields valid settings.

    Parameters
    ----------
    cls : subclass of Pretrainer
        A frozen dataclass whose fields are declared with `setting`. It defines
        `build_cost(self, model, batch, random)`, which returns the scalar to minimise, given a
        `ShallowAutoencoder`, a `Batch` and a `RandomStream`. It needs no cost if its
        `select_for_layer` always returns another pre-trainer.

    Returns
    -------
    cls : subclass of Pretrainer
        The argument, so that this function can be used as a class decorator.

    Raises
    ------
    TypeError
        If `cls` has no cost, or is not such a dataclass.
    ValueError
        If its name is invalid or built in, or if a setting has the name of one of `Recipe`.
    """
    build_cost = getattr(cls, "build_cost", None)
    if build_cost is None and cls.select_for_layer is Pretrainer.select_for_layer:
        raise TypeError(f"{cls.__name__} has no cost. Define build_cost(model, batch, random).")
    for name in cls.get_settings().keys() & get_declared_settings(Recipe).keys():
        raise ValueError(f"{cls.__name__} declares {name!r}, which is a setting of every recipe.")
    PRETRAINERS.register(cls)
    if build_cost is not None:
        build_pretraining_cost.register(cls, build_cost)
    return cls
