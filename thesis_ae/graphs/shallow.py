"""The shallow autoencoder of thesis section 2.1, and the penalties on its hidden layer."""

from dataclasses import dataclass

import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.deep import Reconstruction, build_reconstruction
from thesis_ae.graphs.dense import Dense, LayerOutput
from thesis_ae.model.likelihoods import Likelihood


@dataclass(frozen=True)
class ShallowAutoencoder:
    """An autoencoder with one hidden layer.

    Attributes
    ----------
    encoder, decoder : Dense
        In pre-training, `decoder` is the transpose of `encoder`.
    likelihood : Likelihood
        The likelihood of the input.
    """

    encoder: Dense
    decoder: Dense
    likelihood: Likelihood

    def reconstruct(self, batch: Batch) -> Reconstruction:
        """Return the mean reconstruction loss on `batch`, with the layers' outputs."""
        return build_reconstruction([self.encoder, self.decoder], self.likelihood, batch)


def build_contraction_penalty(hidden: LayerOutput, batch: Batch) -> TensorVariable:
    """Return the mean squared Frobenius norm of the encoder's Jacobian (eq. 2.6).

    dh_j/dx_i = h'_j W_ij, so the norm is sum_j h'_j^2 sum_i W_ij^2.
    """
    h = hidden.output
    match hidden.layer.activation:
        case "sigmoid":  # reuses h, which the general case would compute again
            derivative = h * (1 - h)
        case "linear":
            derivative = pt.ones_like(h)
        case _:
            derivative = pytensor.grad(h.sum(), hidden.preactivation)
    squared_norms = pt.square(hidden.layer.weights).sum(axis=0)
    return batch.average_rows((pt.square(derivative) * squared_norms).sum(axis=1))


def build_sparsity_penalty(
    hidden: LayerOutput, batch: Batch, target: TensorVariable
) -> TensorVariable:
    """Return the KL divergence of each sigmoid unit's mean from `target`, summed (eq. 2.8).

    The mean is over the batch; eq. 2.7 as printed lacks its 1/m.
    """
    mean = (hidden.output * batch.weight[:, None]).sum(axis=0) / batch.weight.sum()
    mean = 1e-6 + (1 - 2e-6) * mean  # a saturated unit must not make the logarithm infinite
    divergence = target * pt.log(target / mean) + (1 - target) * pt.log((1 - target) / (1 - mean))
    return batch.average_rows(divergence.sum())
