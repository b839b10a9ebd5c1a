"""The distributions that a decoder's output parameterises, and the names of their losses.

This module imports no NumPy. `thesis_ae.graphs.likelihoods` has the symbolic losses.
"""

from dataclasses import dataclass
from typing import Any, Final

CROSS_ENTROPY: Final = "cross_entropy"
SQUARED_ERROR: Final = "squared_error"


@dataclass(frozen=True)
class Likelihood:
    """The distribution of a row, given the output layer's pre-activation.

    Its loss has one value for each row, so a subclass may couple columns or delegate slices of
    them to other likelihoods.

    Attributes
    ----------
    activation : str
        The activation of the output layer.
    loss_name : str
        The key of its loss in recipes and records.
    category_counts : tuple of int
        The number of units of each categorical column. They follow the numeric columns.
    """

    activation: str
    loss_name: str = ""
    category_counts: tuple[int, ...] = ()

    def serialize(self) -> dict[str, Any]:
        """Return the values other than `activation` that determine the loss, for the stage key."""
        return {"categories": list(self.category_counts)} if self.category_counts else {}


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """Independent binary variables. Targets are in [0, 1], and the loss is the cross-entropy."""

    activation: str = "sigmoid"
    loss_name: str = CROSS_ENTROPY


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """Independent Gaussians of equal variance. The loss is the squared error."""

    activation: str = "linear"
    loss_name: str = SQUARED_ERROR


@dataclass(frozen=True)
class Mixed(Likelihood):
    """Gaussians for the numeric columns, then a softmax over the units of each categorical one.

    The output layer is linear, so a categorical column's outputs are logits.
    """

    activation: str = "linear"
    loss_name: str = "mixed_loss"


@dataclass(frozen=True, kw_only=True)
class HeavyTailed(Likelihood):
    """`base` with a loss that grows logarithmically, as a multivariate Student's t does.

    A row's gradient is weighted by 1 / (1 + robustness * loss / n_features), so the network
    learns little from rows that it reconstructs badly.
    """

    loss_name: str = "robust_loss"
    base: Likelihood
    robustness: float

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"robustness": self.robustness}


# The likelihood of the data, by the value of the setting `loss`.
LIKELIHOODS: Final = {likelihood.loss_name: likelihood for likelihood in (Bernoulli(), Gaussian())}
# The likelihood with which an inner autoencoder reconstructs hidden units, by their type.
UNIT_LIKELIHOODS: Final = {
    "sigmoid": Bernoulli(),
    **{units: Gaussian(units) for units in ("silu", "tanh", "relu")},
}
