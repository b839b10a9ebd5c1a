"""Momentum on the gradient that each layer would have if its input were centred and whitened.

A layer's gradient is x^T d, for its input x and the gradient d at its pre-activation. A few
directions of x carry most of its variance, and they limit the learning rate for all the others.
So x is first multiplied by the inverse of its covariance, as in FOOF (Benzing 2022). Only the
leading `rank` directions are treated, and on the batch, not on the weight-sized gradient. That
costs 4 x rank operations for each element of x and negligible memory, at any layer width.

Steps are normalised as in Adam, but by one second moment for each unit, not for each weight.
After whitening that trains equally well, and it saves a weight-sized array and its memory traffic.
"""

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.config.optimizers import Whitened
from thesis_ae.graphs.variables import create_hyperparameter, create_state
from thesis_ae.optim.adam import ExponentialMovingAverage, safe_sqrt
from thesis_ae.optim.objective import (
    Objective,
    ScheduleValues,
    UpdateRule,
    Updates,
    build_update_rule,
)
from thesis_ae.optim.schedules import Schedule

COVARIANCE_DECAY = 0.5  # the weight of the previous covariance at each update of the basis
REFERENCE_FAN_IN = 400  # the input width at which `fan_in_exponent` has no effect


class Whitener:
    """Whitens the leading `rank` principal directions of an input with `n_features` columns."""

    def __init__(self, name: str, n_features: int, rank: int) -> None:
        rank = min(rank, n_features)
        basis = np.random.default_rng(0).standard_normal((n_features, rank), np.float32)
        self.basis = create_state(f"{name}.basis", basis / np.sqrt(n_features))
        self.variances = create_state(f"{name}.variances", np.zeros(rank))
        self.shrinkage = create_state(f"{name}.shrinkage", np.zeros(rank))

    def __call__(self, x: TensorVariable) -> TensorVariable:
        projection = x @ self.basis
        centered = x - _average_rows(x)
        return centered - ((projection - _average_rows(projection)) * self.shrinkage) @ self.basis.T

    def update_basis(self, x: TensorVariable, damping: TensorVariable) -> Updates:
        """Return one step of orthogonal iteration on a moving covariance, which is never formed."""
        row_count, n_features = map(float, x.type.shape)
        centered = x - _average_rows(x)
        image = centered.T @ (centered @ self.basis) / row_count
        image = COVARIANCE_DECAY * self.basis * self.variances + (1 - COVARIANCE_DECAY) * image
        basis, triangular = pt.linalg.qr(image, mode="economic")
        identity = np.eye(*self.shrinkage.type.shape, dtype=np.float32)
        variances = abs(triangular * identity).sum(axis=0)
        floor = damping * pt.square(centered).sum() / (row_count * n_features) + 1e-12
        return {
            self.basis: basis,
            self.variances: variances,
            # Each direction is scaled down to the smallest variance among them.
            self.shrinkage: 1 - (variances.min() + floor) / (variances + floor),
        }


def _average_rows(x: TensorVariable) -> TensorVariable:
    return x.sum(axis=0) / float(x.type.shape[0])


@build_update_rule.register(Whitened)
def build_whitened_rule(
    settings: Whitened, objective: Objective, scheduled: ScheduleValues
) -> UpdateRule:
    """W <- (1 - decay) W - rate m / sqrt(v), with m and v the moments of the whitened gradient.

    decay = learning_rate weight_decay (learning_rate / peak) ^ decay_exponent, and
    rate = learning_rate min(400 / fan_in, 64) ^ fan_in_exponent.
    """
    learning_rate = scheduled.learning_rate
    lookahead = create_hyperparameter("lookahead", settings.lookahead)
    first_moment = ExponentialMovingAverage("first_moment", scheduled.momentum, lookahead)
    beta2 = create_hyperparameter("beta2", settings.beta2)
    second_moment = ExponentialMovingAverage("second_moment", beta2)
    relative_rate = learning_rate / create_hyperparameter("rate", settings.learning_rate)
    annealing = relative_rate ** create_hyperparameter("decay_fade", settings.decay_exponent)
    decay = learning_rate * create_hyperparameter("weight_decay", settings.weight_decay) * annealing
    bias_rate = learning_rate * create_hyperparameter("bias_rate", settings.bias_rate_factor)
    damping = create_hyperparameter("damping", settings.damping)
    deltas = pytensor.grad(objective.cost, [output.preactivation for output in objective.layers])
    updates: Updates = {}
    basis_updates: Updates = {}
    for output, delta in zip(objective.layers, deltas, strict=True):
        weights, bias = output.layer.weights, output.layer.bias
        name, fan_in = weights.name, weights.type.shape[0]
        whitener = Whitener(name, fan_in, settings.rank)
        basis_updates |= whitener.update_basis(output.input, damping)
        whitened = whitener(output.input)
        gradient = whitened.T @ delta
        factor = min(REFERENCE_FAN_IN / fan_in, 64) ** settings.fan_in_exponent
        rate = learning_rate * create_hyperparameter(f"{name}.rate_factor", factor)
        rate /= safe_sqrt(second_moment(name, _average_rows(pt.square(gradient))))
        step = rate * first_moment(name, gradient, allow_bfloat16=True)
        updates[weights] = (1 - decay) * weights - step

        # The bias cancels the effect of that step on the pre-activation at the mean input, so
        # that a change of the weights does not shift all outputs. Then it takes an Adam step.
        overlap = (whitened * _average_rows(output.input)).sum(axis=1, keepdims=True)
        mean_shift = first_moment(f"{name}.shift", (overlap * delta).sum(axis=0))
        shift = -decay * (_average_rows(output.preactivation) - bias) - rate * mean_shift
        g = delta.sum(axis=0)
        bias_step = bias_rate * first_moment(bias.name, g)
        updates[bias] = bias - shift - bias_step / safe_sqrt(second_moment(bias.name, g * g))
    return UpdateRule(
        updates | first_moment.updates | second_moment.updates,
        Schedule(settings.learning_rate, settings.momentum, settings.warmup),
        [(settings.refresh_interval, basis_updates)],
    )
