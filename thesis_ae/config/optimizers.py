"""The settings of each optimiser, and their registry. `thesis_ae.optim` has the update rules."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from thesis_ae.config.settings import Algorithm, Registry, setting


@dataclass(frozen=True)
class Optimizer(Algorithm):
    """Base class of the optimisers' settings."""

    @property
    def peak_rate(self) -> float:
        """The learning rate, or 1 if the optimiser chooses its own step length."""
        return float(getattr(self, "learning_rate", 1))

    def estimate_batch_cost(self, batch_size: int) -> float:
        """Return the time spent on one batch, in units of one bfloat16 gradient."""
        return 1


OPTIMIZERS = Registry[Optimizer]()


def _declare_rate(default: float) -> Any:
    description = "Peak learning rate; the step length of alopex. Alias: `learning_rate`."
    return setting("rate", default, description, low=1e-12, reset=True)


def _declare_momentum() -> Any:
    return setting("momentum", 0.9, "Momentum (Adam's beta 1).", high=0.9999, reset=True)


def _declare_weight_decay(default: float) -> Any:
    return setting("weight_decay", default, "Weight decay, times the learning rate.", reset=True)


def _declare_beta2() -> Any:
    return setting("beta2", 0.95, "Decay rate of the gradient's second moment.", high=0.9999)


def _declare_warmup() -> Any:
    return setting("warmup", 0.05, "Fraction of the steps over which the rate rises.", high=0.9)


def _declare_refresh() -> Any:
    description = "Steps between updates of the whitening basis, or of alopex's temperature."
    return setting("refresh", 100, description, low=1)


def _declare_iterations() -> Any:
    return setting("iterations", 3, "Iterations on each batch.", low=1, high=10_000)


@OPTIMIZERS.register
@dataclass(frozen=True)
class Whitened(Optimizer):
    """Momentum on the gradient for centred, whitened layer inputs."""

    name = "whitened"
    learning_rate: float = _declare_rate(0.005)
    momentum: float = _declare_momentum()
    weight_decay: float = _declare_weight_decay(0.02)
    beta2: float = _declare_beta2()
    warmup: float = _declare_warmup()
    rank: int = setting("rank", 32, "Directions whitened in each layer's input.", low=1)
    damping: float = setting("damping", 0.1, "Damping, times the mean variance.", low=1e-6)
    refresh_interval: int = _declare_refresh()
    lookahead: float = setting("lookahead", 0.25, "Weight of the newest gradient.", high=1)
    bias_rate_factor: float = setting("bias_rate", 3.0, "Factor on the biases' learning rate.")
    fan_in_exponent: float = setting(
        "narrow_rate", 0.0, "A layer's rate is multiplied by (400 / inputs) to this power.", high=1
    )
    decay_exponent: float = setting(
        "decay_fade", 0.0, "Weight decay is multiplied by (rate / peak) to this power.", high=8
    )


@OPTIMIZERS.register
@dataclass(frozen=True)
class SGD(Optimizer):
    """Minibatch gradient descent."""

    name = "sgd"
    recipe_defaults = MappingProxyType({"momentum": 0.0, "weight_decay": 0.0})
    learning_rate: float = _declare_rate(0.01)
    schedule: str = setting(
        "schedule",
        "constant",
        "Learning rate schedule. `linear` rises over `warmup`, then falls to zero.",
        choices=("constant", "linear"),
        omit_default=True,
    )
    warmup: float = _declare_warmup()
    clip_norm: float = setting(
        "clip_norm", 0.0, "Maximum gradient norm; 0 disables clipping.", omit_default=True
    )

    def serialize(self) -> dict[str, Any]:
        values = super().serialize()
        if self.schedule == "constant":
            del values["warmup"]
        return values


@OPTIMIZERS.register
@dataclass(frozen=True)
class Momentum(SGD):
    """Minibatch gradient descent with momentum and weight decay."""

    name = "momentum"
    recipe_defaults = MappingProxyType({})
    learning_rate: float = _declare_rate(0.003)
    momentum: float = _declare_momentum()
    weight_decay: float = _declare_weight_decay(2e-4)


@OPTIMIZERS.register
@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam with decoupled weight decay."""

    name = "adam"
    learning_rate: float = _declare_rate(0.003)
    momentum: float = _declare_momentum()
    weight_decay: float = _declare_weight_decay(0.05)
    beta2: float = _declare_beta2()
    warmup: float = _declare_warmup()


@OPTIMIZERS.register
@dataclass(frozen=True)
class SteepestDescent(Optimizer):
    """Gradient descent at a constant learning rate, on large batches."""

    name = "sd"
    recipe_defaults = MappingProxyType({"batch_size": 1000})
    learning_rate: float = _declare_rate(0.01)


@OPTIMIZERS.register
@dataclass(frozen=True)
class ConjugateGradient(Optimizer):
    """Polak-Ribière conjugate gradient with a line search."""

    name = "cg"
    recipe_defaults = MappingProxyType({"batch_size": 1000, "noise": 0.0})
    iterations: int = _declare_iterations()

    def estimate_batch_cost(self, batch_size: int) -> float:
        return 5.9 * self.iterations


@OPTIMIZERS.register
@dataclass(frozen=True)
class ScaledConjugateGradient(Optimizer):
    """Møller's scaled conjugate gradient."""

    name = "scg"
    recipe_defaults = MappingProxyType({"batch_size": 1000})
    iterations: int = _declare_iterations()

    def estimate_batch_cost(self, batch_size: int) -> float:
        return 5.2 * self.iterations


@OPTIMIZERS.register
@dataclass(frozen=True)
class Alopex(Optimizer):
    """Random steps of fixed length, correlated with the last change of the cost."""

    name = "alopex"
    recipe_defaults = MappingProxyType({"batch_size": 100})
    learning_rate: float = _declare_rate(0.001)
    refresh_interval: int = _declare_refresh()

    def estimate_batch_cost(self, batch_size: int) -> float:
        return 1.1 + 700 / batch_size  # each step draws one random number for each weight
