"""Polak-Ribière conjugate gradient, with a line search to the strong Wolfe conditions.

A step is one evaluation of the cost and its gradient, at a trial point on the current line. The
parameters hold the origin of the line, and only move to a point with a lower cost.
"""

from typing import NamedTuple

import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.config.optimizers import ConjugateGradient
from thesis_ae.graphs.variables import create_hyperparameter, create_state
from thesis_ae.optim.objective import (
    Objective,
    ScheduleValues,
    UpdateRule,
    add_scaled,
    build_update_rule,
    dot,
    select_vector,
)
from thesis_ae.optim.schedules import Schedule

WOLFE_C1, WOLFE_C2 = 1e-4, 0.1  # Nocedal and Wright (2006), section 5.2
MAX_TRIALS = 20  # in one line search
MAX_GROWTH = 4.0


class Point(NamedTuple):
    """A step length, with the cost and the directional derivative there."""

    length: TensorVariable
    cost: TensorVariable
    slope: TensorVariable


def minimize_cubic(a: Point, b: Point) -> TensorVariable:
    """Return the minimiser of the cubic through two points, or NaN (Nocedal and Wright 3.59)."""
    d1 = a.slope + b.slope - 3 * (a.cost - b.cost) / (a.length - b.length)
    d2 = pt.sign(b.length - a.length) * pt.sqrt(pt.square(d1) - a.slope * b.slope)
    return b.length - (b.length - a.length) * (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2)


def propose_length(near: Point, far: Point, is_bracketed: TensorVariable) -> TensorVariable:
    """Return a length between the points if they bracket a minimum, and otherwise beyond `far`."""
    estimate, span = minimize_cubic(near, far), far.length - near.length
    low, high = select_vector(
        is_bracketed,
        [near.length + 0.1 * span, far.length - 0.1 * span],
        [far.length + 0.1 * span, MAX_GROWTH * far.length],
    )
    fallback = pt.where(is_bracketed, low, high)
    return pt.where(pt.isfinite(estimate), pt.clip(estimate, low, high), fallback)


@build_update_rule.register(ConjugateGradient)
def build_cg_rule(
    settings: ConjugateGradient, objective: Objective, scheduled: ScheduleValues
) -> UpdateRule:
    """`iterations` line searches on each batch, the first along the steepest descent direction."""
    weights = objective.parameters
    direction, old_gradient = map(objective.create_vector_state, ("direction", "gradient"))
    origin, low, high = (
        Point(*(create_state(f"{point}.{name}") for name in Point._fields))
        for point in ("origin", "low", "high")
    )
    remaining, trial_count = create_state("remaining_iterations"), create_state("trial_count")
    length = create_state("step_length")
    # length x slope of the last line search, from which the next one estimates its first length.
    decrease = create_state("linear_decrease")

    is_new_batch = pt.eq(remaining, 0)
    trial = select_vector(is_new_batch, weights, add_scaled(weights, length, direction))
    cost = objective.build_cost_at(trial)
    gradient = pytensor.grad(cost, trial)
    point = Point(length, cost, dot(gradient, direction))

    is_lower = (cost <= origin.cost + WOLFE_C1 * length * origin.slope) & pt.isfinite(point.slope)
    is_last_trial = trial_count + 1 >= MAX_TRIALS
    is_flat = abs(point.slope) <= -WOLFE_C2 * origin.slope
    is_accepted = ~is_new_batch & is_lower & (is_flat | is_last_trial)

    squared_norm = dot(gradient, gradient)
    numerator = pt.maximum(squared_norm - dot(gradient, old_gradient), 0)
    beta = numerator / dot(old_gradient, old_gradient)
    beta = pt.where(is_accepted & (beta * point.slope < squared_norm), beta, 0)  # ensures descent
    steepest = [-g for g in gradient]
    conjugate = select_vector(beta > 0, add_scaled(steepest, beta, direction), steepest)
    new_origin = Point(pt.zeros(()), cost, pt.where(beta > 0, beta * point.slope, 0) - squared_norm)
    new_decrease = pt.where(
        is_accepted, length * origin.slope, pt.where(is_last_trial, 0, decrease)
    )
    first_length = pt.where(
        new_decrease < 0, new_decrease / new_origin.slope, 1 / (1 + squared_norm)
    )

    # `high` has length 0 until a trial has overshot.
    overshot = ~is_lower | (cost > low.cost) | (point.slope > 0)
    new_low = Point(*select_vector(overshot, low, point))
    new_high = Point(*select_vector(overshot, point, high))
    is_bracketed = new_high.length > 0
    near = Point(*select_vector(is_bracketed, new_low, low))
    far = Point(*select_vector(is_bracketed, new_high, point))

    state = [*direction, *old_gradient, *origin, *low, *high, length, trial_count]
    restarted = [*conjugate, *gradient, *new_origin * 3, first_length, pt.zeros(())]
    continued = [*direction, *old_gradient, *origin, *new_low, *new_high]
    continued += [propose_length(near, far, is_bracketed), trial_count + 1]
    new_state = select_vector(is_new_batch | is_accepted, restarted, continued)
    updates = dict(zip(state, new_state, strict=True))
    updates |= dict(zip(weights, select_vector(is_accepted, trial, weights), strict=True))
    updates[decrease] = new_decrease
    # A line search that finds no lower cost ends the batch.
    new_remaining = pt.where(is_accepted, remaining - 1, pt.where(is_last_trial, 0, remaining))
    iterations = create_hyperparameter("iterations", settings.iterations)
    updates[remaining] = pt.where(is_new_batch, iterations, new_remaining)
    return UpdateRule(updates, Schedule(), remaining_iterations=remaining, requires_float32=True)
