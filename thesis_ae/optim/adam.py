"""Adam (Kingma and Ba 2015), with decoupled weight decay (Loshchilov and Hutter 2019)."""

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.config.optimizers import Adam
from thesis_ae.graphs.variables import create_hyperparameter, create_state, create_zero_state
from thesis_ae.optim.objective import (
    Objective,
    ScheduleValues,
    UpdateRule,
    Updates,
    build_update_rule,
)
from thesis_ae.optim.schedules import Schedule

EPSILON = 1e-8


class ExponentialMovingAverage:
    """Bias-corrected moving averages that share one decay rate.

    Parameters
    ----------
    name : str
        Part of the name of each state variable.
    decay : TensorVariable of shape ()
        The weight of the previous average.
    lookahead : TensorVariable of shape () or None, default=None
        The additional weight of the newest value in the result (Ma and Yarats 2019).

    Attributes
    ----------
    updates : dict
        The updates of all averages so far.
    """

    def __init__(self, name: str, decay: TensorVariable, lookahead: TensorVariable = None) -> None:
        self._name, self._decay, self._lookahead = name, decay, lookahead
        total_weight = create_state(f"{name}.total_weight")
        self.updates: Updates = {total_weight: decay * total_weight + (1 - decay)}
        self._correction = 1 / self.updates[total_weight]

    def __call__(
        self, name: str, value: TensorVariable, *, allow_bfloat16: bool = False
    ) -> TensorVariable:
        """Return the moving average of `value`, whose state is named after `name`."""
        state = create_zero_state(
            f"{name}.{self._name}", value.type.shape, allow_bfloat16=allow_bfloat16
        )
        self.updates[state] = self._decay * state + (1 - self._decay) * value
        mean = self.updates[state] * self._correction
        return mean if self._lookahead is None else mean + self._lookahead * (value - mean)


def safe_sqrt(square: TensorVariable) -> TensorVariable:
    """Return a square root that is never zero."""
    return pt.sqrt(square + EPSILON**2)


@build_update_rule.register(Adam)
def build_adam_rule(settings: Adam, objective: Objective, scheduled: ScheduleValues) -> UpdateRule:
    """w <- (1 - learning_rate weight_decay) w - learning_rate m / sqrt(v). Biases do not decay.

    m and v are the moving averages of g and g^2, with decay rates `momentum` and `beta2`.
    """
    rate, beta2 = scheduled.learning_rate, create_hyperparameter("beta2", settings.beta2)
    first_moment = ExponentialMovingAverage("first_moment", scheduled.momentum)
    second_moment = ExponentialMovingAverage("second_moment", beta2)
    shrinkage = 1 - rate * create_hyperparameter("weight_decay", settings.weight_decay)
    updates = {
        w: (w * shrinkage if w.ndim == 2 else w)
        - rate * first_moment(w.name, g) / safe_sqrt(second_moment(w.name, g * g))
        for w, g in objective.build_gradients()
    }
    schedule = Schedule(settings.learning_rate, settings.momentum, settings.warmup)
    return UpdateRule(updates | first_moment.updates | second_moment.updates, schedule)
