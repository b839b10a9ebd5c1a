"""The restricted Boltzmann machine (thesis section 2.2), trained by contrastive divergence."""

from dataclasses import dataclass

import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable

from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.dense import Dense
from thesis_ae.graphs.noise import RandomStream

# Whether units are binary, by activation. Linear units are Gaussian with unit variance.
_IS_BINARY = {"sigmoid": True, "linear": False}


@dataclass(frozen=True)
class RBM:
    """An RBM with binary ("sigmoid") or unit-variance Gaussian ("linear") units on each side.

    Attributes
    ----------
    encoder : Dense
        Maps the visible units to the means of the hidden units.
    decoder : Dense
        The transpose of `encoder`, with the visible bias.
    """

    encoder: Dense
    decoder: Dense

    def __post_init__(self) -> None:
        for activation in {self.encoder.activation, self.decoder.activation} - _IS_BINARY.keys():
            raise ValueError(f"An RBM needs sigmoid or linear units, not {activation}.")

    def build_free_energy(self, visible: TensorVariable) -> TensorVariable:
        """Return -log sum_h exp(-E(v, h)) up to a constant, of shape (batch_size,)."""
        z = self.encoder(visible).preactivation
        hidden_term = pt.softplus(z) if _IS_BINARY[self.encoder.activation] else pt.square(z) / 2
        if _IS_BINARY[self.decoder.activation]:
            visible_term = -(visible @ self.decoder.bias[:, None])
        else:
            visible_term = pt.square(visible - self.decoder.bias) / 2
        return visible_term.sum(axis=1) - hidden_term.sum(axis=1)

    def build_gibbs_step(self, visible: TensorVariable, random: RandomStream) -> TensorVariable:
        """Sample the hidden units, and return the means of the visible units (Hinton 2012)."""
        mean = self.encoder(visible).output
        if _IS_BINARY[self.encoder.activation]:
            hidden = random.sample_bernoulli(mean, mean.type.shape)
        else:
            hidden = mean + random.sample_normal(mean.type.shape)
        return self.decoder(hidden).output

    def build_cost(self, batch: Batch, random: RandomStream, steps: int = 1) -> TensorVariable:
        """Return a scalar whose gradient is the CD-k estimate, with k = `steps`."""
        chain = batch.input
        for _ in range(steps):
            chain = self.build_gibbs_step(chain, random)
        chain = disconnected_grad(chain)
        gap = self.build_free_energy(batch.input) - self.build_free_energy(chain)
        return batch.average_rows(gap)
