"""The symbolic loss of each likelihood."""

from functools import singledispatch

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable

from thesis_ae.data.categories import get_unit_columns
from thesis_ae.data.types import Array
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.variables import create_data, create_hyperparameter
from thesis_ae.model.likelihoods import Bernoulli, Gaussian, HeavyTailed, Likelihood, Mixed
from thesis_ae.model.network import ACTIVATIONS


@singledispatch
def build_row_loss(
    likelihood: Likelihood, preactivation: TensorVariable, batch: Batch
) -> TensorVariable:
    """Return the loss of each row of `batch.target`, of shape (batch_size,).

    `preactivation` is that of the output layer. Missing values contribute nothing.
    """
    raise TypeError(f"No loss is registered for {type(likelihood).__name__}.")


@build_row_loss.register(Bernoulli)
def _build_cross_entropy(_: Bernoulli, logits: TensorVariable, batch: Batch) -> TensorVariable:
    """Thesis eq. 2.4 in nats, computed from logits so that it cannot overflow."""
    return batch.sum_features(pt.softplus(logits) - batch.target * logits)


@build_row_loss.register(Gaussian)
def build_squared_error(likelihood: Likelihood, z: TensorVariable, batch: Batch) -> TensorVariable:
    """Return each row's squared distance from the mean of `likelihood`."""
    return batch.sum_features(pt.square(build_mean(likelihood, z) - batch.target))


@build_row_loss.register(Mixed)
def _build_mixed_loss(likelihood: Mixed, z: TensorVariable, batch: Batch) -> TensorVariable:
    """The squared error is twice a unit Gaussian's negative log-likelihood, and so is this."""
    is_category, log_probabilities = _build_log_softmax(likelihood, z)

    cross_entropy = -2 * batch.target * log_probabilities
    return batch.sum_features(pt.where(is_category, cross_entropy, pt.square(z - batch.target)))


@build_row_loss.register(HeavyTailed)
def _build_robust_loss(likelihood: HeavyTailed, z: TensorVariable, batch: Batch) -> TensorVariable:
    scale = create_hyperparameter("loss_scale", z.type.shape[1] / likelihood.robustness)
    return scale * pt.log1p(build_row_loss(likelihood.base, z, batch) / scale)


def build_mean(likelihood: Likelihood, z: TensorVariable) -> TensorVariable:
    """Return the mean of `likelihood`, for the output layer's pre-activation `z`."""
    match likelihood:
        case HeavyTailed():
            return build_mean(likelihood.base, z)
        case Mixed():
            is_category, log_probabilities = _build_log_softmax(likelihood, z)
            return pt.where(is_category, pt.exp(log_probabilities), z)
    return ACTIVATIONS[likelihood.activation].symbolic(pt, z)


def _build_log_softmax(likelihood: Mixed, z: TensorVariable) -> tuple[Array, TensorVariable]:
    """Return a mask of the categorical units, and their log-probabilities within their columns.

    Products with a membership matrix keep the graph's size independent of the number of columns.
    """
    counts = likelihood.category_counts
    columns = get_unit_columns(z.type.shape[1], counts)
    is_member = columns[:, None] == np.arange(columns[-1] + 1)[-len(counts) :]
    is_category, membership = is_member.any(axis=1), create_data("membership", is_member)
    logits = pt.where(is_category, z, 0)
    logits -= disconnected_grad(logits.max(axis=1, keepdims=True))
    # The floor matters only if all of a column's logits are 69 below another column's.
    log_sums = pt.log(pt.exp(logits) @ membership + 1e-30)
    return is_category, logits - log_sums @ membership.T
