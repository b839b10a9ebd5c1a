"""Scaled conjugate gradient (Møller 1993): a damped Newton step along each conjugate direction."""

import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.config.optimizers import ScaledConjugateGradient
from thesis_ae.graphs.variables import create_hyperparameter, create_state
from thesis_ae.optim.objective import (
    Objective,
    ScheduleValues,
    UpdateRule,
    Vector,
    add_scaled,
    build_update_rule,
    dot,
    select_vector,
)
from thesis_ae.optim.schedules import Schedule

INITIAL_DAMPING = 1e-4  # Møller's lambda
MIN_DAMPING, MAX_DAMPING = 1e-15, 1e15
EPSILON = 1e-15


def build_curvature(objective: Objective, direction: Vector) -> TensorVariable:
    """Return p^T H p, as the second derivative of the cost along the direction p.

    Møller's finite difference is rounding noise in float32, and H p itself costs more.
    """
    weights = list(objective.parameters)
    tangent = [p.type() for p in direction]  # p depends on w, but must not be differentiated
    slope = pytensor.gradient.pushforward(objective.cost, weights, tangent)
    curvature = pytensor.gradient.pushforward(slope, weights, tangent)
    return pytensor.graph.graph_replace(curvature, dict(zip(tangent, direction, strict=True)))


@build_update_rule.register(ScaledConjugateGradient)
def build_scg_rule(
    settings: ScaledConjugateGradient, objective: Objective, scheduled: ScheduleValues
) -> UpdateRule:
    """A step is one iteration. Each batch restarts from the steepest descent direction."""
    weights, gradient = zip(*objective.build_gradients(), strict=True)
    old_gradient, old_direction = map(objective.create_vector_state, ("gradient", "direction"))
    remaining, old_slope = create_state("remaining_iterations"), create_state("slope")
    damping, was_rejected = create_state("damping", INITIAL_DAMPING), create_state("was_rejected")

    # After a rejected step the gradient is unchanged, so beta is 0 and the old direction is kept.
    beta = (dot(gradient, gradient) - dot(gradient, old_gradient)) / old_slope
    steepest = [-g for g in gradient]
    conjugate = add_scaled(steepest, beta, old_direction)
    conjugate = select_vector(was_rejected, old_direction, conjugate)
    direction = select_vector((remaining > 0) & pt.isfinite(beta), conjugate, steepest)

    slope, squared_norm = -dot(direction, gradient), dot(direction, direction) + EPSILON**2
    curvature = build_curvature(objective, direction)
    is_positive = curvature + damping * squared_norm > 0
    adjusted = pt.where(is_positive, damping, -2 * curvature / squared_norm)
    delta = curvature + adjusted * squared_norm
    trial = add_scaled(weights, slope / delta, direction)

    # The reduction ratio: the actual decrease over that which the quadratic model predicts.
    ratio = 2 * delta * (objective.cost - objective.build_cost_at(trial)) / pt.square(slope)
    ratio = pt.where(pt.isfinite(ratio), pt.maximum(ratio, -100), -1)
    new_damping = pt.where(ratio < 0.25, adjusted + delta * (1 - ratio) / squared_norm, adjusted)
    new_damping = pt.where(ratio >= 0.75, adjusted / 4, new_damping)
    clipped = pt.clip(new_damping, MIN_DAMPING, MAX_DAMPING)

    new_values = [*select_vector(ratio >= 0, trial, weights), *gradient, *direction]
    updates = dict(zip([*weights, *old_gradient, *old_direction], new_values, strict=True))
    updates[old_slope] = slope
    updates[damping] = pt.where(pt.isfinite(new_damping), clipped, INITIAL_DAMPING)
    updates[was_rejected] = (ratio < 0).astype("float32")
    iterations = create_hyperparameter("iterations", settings.iterations)
    updates[remaining] = pt.where(remaining > 0, remaining, iterations) - 1
    return UpdateRule(updates, Schedule(), remaining_iterations=remaining, requires_float32=True)
