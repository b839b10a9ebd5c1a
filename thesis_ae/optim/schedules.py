"""Schedules of the learning rate and the momentum."""

from dataclasses import dataclass

import numpy as np

from thesis_ae.data.types import Array


@dataclass(frozen=True)
class Schedule:
    """The learning rate and the momentum as functions of the step.

    Attributes
    ----------
    learning_rate : float, default=1
    momentum : float, default=0
    warmup : float or None, default=None
        The rate rises linearly over this fraction of the steps, then falls linearly to zero.
        None keeps it constant.
    ramp_momentum : bool, default=False
        Whether the momentum is at most 0.5 for the first five epochs, or for the first half of a
        stage of fewer than ten (Hinton 2012).
    """

    learning_rate: float = 1.0
    momentum: float = 0.0
    warmup: float | None = None
    ramp_momentum: bool = False

    def __call__(self, steps: Array, steps_per_epoch: int, epochs: int) -> tuple[Array, Array]:
        """Return the learning rate and the momentum at each of `steps`, counted from 0."""
        rate = np.full(len(steps), self.learning_rate)
        if self.warmup is not None:
            progress = (steps + 0.5) / (steps_per_epoch * epochs)
            rising, falling = progress / max(self.warmup, 1e-12), (1 - progress) / (1 - self.warmup)
            rate = rate * np.minimum(rising, falling)
        is_early = self.ramp_momentum & (steps < steps_per_epoch * min(5, epochs / 2))
        return rate, np.where(is_early, min(0.5, self.momentum), self.momentum)
