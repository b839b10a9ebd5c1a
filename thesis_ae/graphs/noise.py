"""Random sampling inside a graph."""

import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable

from thesis_ae.graphs.variables import Role, set_role


class RandomStream:
    """A sequence of symbolic samples. A function draws new ones only if it applies `updates`.

    Parameters
    ----------
    seed : int
    name : str, default="random_state"
        The name of its state in a checkpoint.
    """

    def __init__(self, seed: int, name: str = "random_state") -> None:
        self._initial = self._state = set_role(pt.random.shared_rng(seed=seed), Role.STATE, name)

    @property
    def updates(self) -> dict[Variable, Variable]:
        """The update that advances the state past all samples so far."""
        return {} if self._state is self._initial else {self._initial: self._state}

    def sample_bernoulli(
        self, probability: TensorVariable, shape: tuple[int, ...]
    ) -> TensorVariable:
        """Return ones with `probability`, and zeros otherwise."""
        return (self.sample_uniform(shape) < probability).astype(probability.dtype)

    def sample_uniform(self, shape: tuple[int, ...]) -> TensorVariable:
        """Return uniform samples from [0, 1)."""
        self._state, sample = self._state.uniform(size=shape)
        return sample

    def sample_normal(self, shape: tuple[int, ...]) -> TensorVariable:
        """Return standard normal samples."""
        self._state, sample = self._state.normal(size=shape)
        return sample

    def apply_mask(self, x: TensorVariable, probability: TensorVariable) -> TensorVariable:
        """Return `x` with each element set to zero with `probability` (Vincent et al. 2010)."""
        return x * self.sample_bernoulli(1 - probability, x.type.shape)
