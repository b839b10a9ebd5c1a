"""Alopex (Unnikrishnan and Venugopal 1994): random steps, biased by the last change of the cost."""

import pytensor.tensor as pt

from thesis_ae.config.optimizers import Alopex
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.graphs.variables import create_hyperparameter, create_state
from thesis_ae.optim.objective import (
    Objective,
    ScheduleValues,
    UpdateRule,
    add_scaled,
    build_update_rule,
    select_vector,
)
from thesis_ae.optim.schedules import Schedule


@build_update_rule.register(Alopex)
def build_alopex_rule(
    settings: Alopex, objective: Objective, scheduled: ScheduleValues
) -> UpdateRule:
    """Each weight moves by +-learning_rate, with P(-learning_rate) = sigmoid(dw dE / T).

    dE is the change that the last step, dw, made to the cost of one batch. T = learning_rate x
    mean |dE| is updated every `refresh_interval` steps. So a weight reverses its direction with
    probability sigmoid(dE / mean |dE|). No gradient is computed.
    """
    weights, random = objective.parameters, RandomStream(objective.seed, "alopex.random_state")
    old_signs = objective.create_vector_state("sign", allow_bfloat16=True)
    flip_probability = create_state("flip_probability", 0.5)
    temperature = create_state("temperature")  # mean |dE|
    total, count = create_state("total_change"), create_state("step_count")

    signs = [
        1 - 2 * random.sample_bernoulli(0.5 + sign * (flip_probability - 0.5), sign.type.shape)
        for sign in old_signs
    ]
    trial = add_scaled(weights, scheduled.learning_rate, signs)
    change = objective.build_cost_at(trial) - objective.cost
    is_finite = pt.isfinite(change)
    magnitude = pt.where(is_finite, abs(change), 0)

    new_values = [*select_vector(is_finite, trial, weights), *signs]
    updates = dict(zip([*weights, *old_signs], new_values, strict=True))
    # While the temperature is zero, a change is normalised by its own magnitude.
    normalized = change / pt.where(temperature > 0, temperature, magnitude)
    updates[flip_probability] = pt.where(magnitude > 0, pt.sigmoid(normalized), 0.5)
    is_due = count + 1 >= create_hyperparameter("refresh", settings.refresh_interval)
    updates[temperature] = pt.where(is_due, (total + magnitude) / (count + 1), temperature)
    updates[total] = pt.where(is_due, 0, total + magnitude)
    updates[count] = pt.where(is_due, 0, count + 1)
    schedule = Schedule(settings.learning_rate)
    return UpdateRule(updates | random.updates, schedule, requires_float32=True)
