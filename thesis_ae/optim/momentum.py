"""Gradient descent, plain and with momentum."""

import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.tensor import TensorVariable

from thesis_ae.config.optimizers import SGD, Momentum, SteepestDescent
from thesis_ae.graphs.variables import create_hyperparameter, create_zero_state
from thesis_ae.optim.objective import (
    Objective,
    ScheduleValues,
    UpdateRule,
    Updates,
    build_update_rule,
    dot,
)
from thesis_ae.optim.schedules import Schedule


def build_clipped_gradients(
    objective: Objective, clip_norm: float
) -> list[tuple[SharedVariable, TensorVariable]]:
    """g <- g min(1, clip_norm / |g|), with |g| over all parameters (Pascanu et al. 2013).

    A `clip_norm` of 0 disables clipping.
    """
    pairs = objective.build_gradients()
    if not clip_norm:
        return pairs
    gradients, limit = [g for _, g in pairs], create_hyperparameter("clip_norm", clip_norm)
    factor = limit / pt.maximum(pt.sqrt(dot(gradients, gradients)), limit)
    return [(w, factor * g) for w, g in pairs]


@build_update_rule.register(SGD)
def build_sgd_rule(settings: SGD, objective: Objective, scheduled: ScheduleValues) -> UpdateRule:
    """w <- w - learning_rate g"""
    gradients = build_clipped_gradients(objective, settings.clip_norm)
    updates = {w: w - scheduled.learning_rate * g for w, g in gradients}
    return UpdateRule(updates, Schedule(settings.learning_rate, warmup=_get_warmup(settings)))


@build_update_rule.register(SteepestDescent)
def build_steepest_descent_rule(
    settings: SteepestDescent, objective: Objective, scheduled: ScheduleValues
) -> UpdateRule:
    """SGD at a constant learning rate, without clipping."""
    return build_sgd_rule(SGD(settings.learning_rate), objective, scheduled)


@build_update_rule.register(Momentum)
def build_momentum_rule(
    settings: Momentum, objective: Objective, scheduled: ScheduleValues
) -> UpdateRule:
    """v <- momentum v - learning_rate (g + weight_decay w); w <- w + v (Hinton 2012).

    Biases do not decay.
    """
    decay = create_hyperparameter("weight_decay", settings.weight_decay)
    updates: Updates = {}
    for w, g in build_clipped_gradients(objective, settings.clip_norm):
        velocity = create_zero_state(f"{w.name}.velocity", w.type.shape)
        gradient = g + decay * w if w.ndim == 2 else g
        updates[velocity] = scheduled.momentum * velocity - scheduled.learning_rate * gradient
        updates[w] = w + updates[velocity]
    warmup = _get_warmup(settings)
    return UpdateRule(
        updates, Schedule(settings.learning_rate, settings.momentum, warmup, ramp_momentum=True)
    )


def _get_warmup(settings: SGD) -> float | None:
    return settings.warmup if settings.schedule == "linear" else None
