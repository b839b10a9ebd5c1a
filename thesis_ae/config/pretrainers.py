"""The settings of each pre-trainer, and their registry. `graphs.pretraining` has the costs."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar

from thesis_ae.config.optimizers import Alopex, Optimizer, SteepestDescent
from thesis_ae.config.settings import Algorithm, Registry, setting
from thesis_ae.model.likelihoods import UNIT_LIKELIHOODS


@dataclass(frozen=True)
class LayerInfo:
    """The layer that a pre-trainer is selected for.

    Attributes
    ----------
    number : int
        Its position in the encoder, from 1.
    units : str
        The activation of its output.
    is_sparse : bool
        Whether the setting `sparse_layers` lists it.
    """

    number: int
    units: str
    is_sparse: bool


@dataclass(frozen=True)
class Pretrainer(Algorithm):
    """Base class of the algorithms that train one layer and its transpose.

    Attributes
    ----------
    supported_units : tuple of str
        The non-linear activations that it can train.
    uses_sparse_layers : bool, default=False
        Whether it needs `LayerInfo.is_sparse`, and so a network with a layer that can be sparse.
    weight_std : float or None, default=None
        Standard deviation of normal initial weights. None selects Glorot's uniform ones.
    optimizer : subclass of Optimizer or None, default=None
        Replaces the setting `pretrain_optimizer`.
    """

    recipe_defaults = MappingProxyType({"pretrain_rate": 0.02, "linear_rate": 0.1})
    supported_units: ClassVar[tuple[str, ...]] = tuple(UNIT_LIKELIHOODS)
    uses_sparse_layers: ClassVar[bool] = False
    weight_std: ClassVar[float | None] = None
    optimizer: ClassVar[type[Optimizer] | None] = None

    @property
    def initial_activation(self) -> float:
        """The sigmoid of each hidden unit's initial pre-activation, for the mean input."""
        return 0.5

    def select_for_layer(self, layer: LayerInfo) -> Pretrainer:
        """Return the pre-trainer whose cost trains `layer`."""
        return self


PRETRAINERS = Registry[Pretrainer]()


@PRETRAINERS.register
@dataclass(frozen=True)
class RBMPretrainer(Pretrainer):
    """Restricted Boltzmann machine, with the rates of Hinton and Salakhutdinov (2006)."""

    name = "rbm"
    recipe_defaults = MappingProxyType({"pretrain_rate": 0.1, "linear_rate": 0.01})
    supported_units = ("sigmoid",)
    weight_std = 0.1
    gibbs_steps: int = setting(
        "cd_steps", 1, "Gibbs steps of contrastive divergence.", low=1, high=100
    )


@PRETRAINERS.register
@dataclass(frozen=True)
class BasicPretrainer(Pretrainer):
    """Shallow autoencoder with tied weights (BAE)."""

    name = "bae"


@PRETRAINERS.register
@dataclass(frozen=True)
class DenoisingPretrainer(Pretrainer):
    """Denoising autoencoder (DAE)."""

    name = "dae"
    corruption: float = setting("corruption", 0.2, "Fraction of the inputs set to zero.", high=0.99)


@PRETRAINERS.register
@dataclass(frozen=True)
class ContractivePretrainer(Pretrainer):
    """Contractive autoencoder (CAE)."""

    name = "cae"
    contraction: float = setting("contraction", 0.1, "Weight of the contraction penalty.")


@PRETRAINERS.register
@dataclass(frozen=True)
class SparsePretrainer(Pretrainer):
    """Sparse autoencoder (SAE). A linear layer has no mean activation to limit, and gets a BAE."""

    name = "sae"
    supported_units = ("sigmoid",)
    sparsity_target: float = setting(
        "sparsity_target", 0.1, "Target mean activation of a hidden unit.", low=1e-4, high=0.99
    )
    sparsity_weight: float = setting("sparsity_weight", 3.0, "Weight of the sparsity penalty.")

    @property
    def initial_activation(self) -> float:
        return self.sparsity_target

    def select_for_layer(self, layer: LayerInfo) -> Pretrainer:
        return BasicPretrainer() if layer.units == "linear" else self


@PRETRAINERS.register
@dataclass(frozen=True)
class AlternateSparsityPretrainer(SparsePretrainer):
    """An SAE for each of `sparse_layers`, and a BAE for every other layer."""

    name = "alt-sae"
    uses_sparse_layers = True

    def select_for_layer(self, layer: LayerInfo) -> Pretrainer:
        if layer.is_sparse:
            return SparsePretrainer(self.sparsity_target, self.sparsity_weight)
        return BasicPretrainer()


@PRETRAINERS.register
@dataclass(frozen=True)
class SteepestDescentPretrainer(Pretrainer):
    """A BAE trained by steepest descent."""

    name = SteepestDescent.name
    optimizer = SteepestDescent

    def select_for_layer(self, layer: LayerInfo) -> Pretrainer:
        return BasicPretrainer()


@PRETRAINERS.register
@dataclass(frozen=True)
class AlopexPretrainer(Pretrainer):
    """A BAE trained by Alopex."""

    name = Alopex.name
    recipe_defaults = MappingProxyType({"pretrain_rate": 0.001, "linear_rate": 1.0})
    optimizer = Alopex

    def select_for_layer(self, layer: LayerInfo) -> Pretrainer:
        return BasicPretrainer()


def get_pretrainer_names() -> list[str]:
    """Return the valid values of the setting `pretrain`, including registered extensions."""
    return ["none", *PRETRAINERS]


def get_default_rates(pretrainer: type[Pretrainer]) -> tuple[float, float]:
    """Return the default `pretrain_rate` and `linear_rate` of `pretrainer`."""
    defaults = {**Pretrainer.recipe_defaults, **pretrainer.recipe_defaults}
    return defaults["pretrain_rate"], defaults["linear_rate"]
