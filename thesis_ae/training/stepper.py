"""An update rule, compiled and applied to the minibatches of an epoch."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable

from thesis_ae.backend.device import Device
from thesis_ae.backend.function import Function, Loop, WhileLoop
from thesis_ae.backend.variables import get_buffer, set_buffer
from thesis_ae.config.cost import estimate_row_operations
from thesis_ae.config.stages import Stage
from thesis_ae.optim import build_update_rule
from thesis_ae.optim.objective import Objective, ScheduleValues
from thesis_ae.training.batching import BatchLoader

# Operations between two calls of `Callback.on_progress`: about one second on a CPU.
OPERATIONS_PER_CALL = {"cpu": 4e11, "gpu": 4e13}
# XLA maps its scratch memory again for each call, which costs a large network as much as a step.
MIN_OPERATIONS_PER_WEIGHT = 2.4e4
INITIAL_PERIODIC_UPDATES = 3  # a moving estimate needs several iterations before the first step


class Stepper:
    """The compiled updates of one stage.

    Attributes
    ----------
    state : dict of str to SharedVariable
        Every variable that training updates, by name: parameters, optimiser and random state.
    is_initial : bool
        Whether no step has been taken since construction or `reset`.
    """

    def __init__(
        self, stage: Stage, objective: Objective, loader: BatchLoader, device: Device
    ) -> None:
        self._stage, self._loader = stage, loader
        scheduled = ScheduleValues(pt.fscalar("learning_rate"), pt.fscalar("momentum"))
        rule = build_update_rule(stage.optimizer, objective, scheduled)
        self._schedule = rule.schedule
        batch = [loader.indices, loader.batch.weight]
        updates = rule.updates | objective.random_updates
        loop = Loop
        if (remaining := rule.remaining_iterations) is not None:
            loop, updates = WhileLoop, {remaining: updates[remaining]} | updates
        periodic_state = [v for _, periodic in rule.periodic_updates for v in periodic]
        self.state = _index_by_name([*updates, *periodic_state])
        self._initial_values = [get_buffer(variable) for variable in self.state.values()]
        self.is_initial = True

        step_count = stage.epochs * loader.steps_per_epoch
        self._periodic = [
            (
                _get_due_steps(interval, step_count),
                Function(device, batch, updates=periodic, exact=True),
            )
            for interval, periodic in rule.periodic_updates
        ]
        per_step = loader.batch_size * estimate_row_operations(stage) / stage.epochs
        per_call = max(
            OPERATIONS_PER_CALL[device.kind], MIN_OPERATIONS_PER_WEIGHT * stage.weight_count
        )
        self._steps_per_call = max(1, int(per_call / per_step))
        intervals = [interval for interval, _ in rule.periodic_updates]
        length = min(self._steps_per_call, loader.steps_per_epoch, *intervals)
        inputs = [*batch, scheduled.learning_rate, scheduled.momentum]
        self._run_steps = loop(
            device, inputs, updates=updates, exact=rule.requires_float32, usual_length=length
        )

    def reset(self) -> None:
        """Restore the initial value of every variable in `state`."""
        for variable, value in zip(self.state.values(), self._initial_values, strict=True):
            set_buffer(variable, value)
        self.is_initial = True

    def run_epoch(
        self, epoch: int, rng: np.random.Generator, rate_divisor: float = 1, first_step: int = 0
    ) -> Iterator[int]:
        """Train for one epoch, from its `first_step`. Both are counted from 0.

        Yields the number of completed steps of the epoch after each compiled call.
        """
        steps_per_epoch = self._loader.steps_per_epoch
        offset = 0
        for indices, weight in self._loader.iter_epoch(rng):
            steps = epoch * steps_per_epoch + offset + np.arange(len(indices))
            rate, momentum = self._schedule(steps, steps_per_epoch, self._stage.epochs)
            bounds = {*range(0, len(steps), self._steps_per_call), len(steps)}
            for due_steps, _ in self._periodic:
                bounds |= {i for i, step in enumerate(steps.tolist()) if step in due_steps}
            first = min(max(first_step - offset, 0), len(steps))
            for start, stop in pairwise(sorted({max(bound, first) for bound in bounds})):
                for due_steps, update in self._periodic:
                    is_due = steps[start] in due_steps
                    for _ in range(INITIAL_PERIODIC_UPDATES if self.is_initial else int(is_due)):
                        update(indices[start], weight[start])
                self.is_initial = False
                part = slice(start, stop)
                self._run_steps(
                    indices[part], weight[part], rate[part] / rate_divisor, momentum[part]
                )
                yield offset + stop
            offset += len(steps)


def _index_by_name(variables: Iterable[SharedVariable]) -> dict[str, SharedVariable]:
    named: dict[str, SharedVariable] = {}
    for variable in variables:
        if not variable.name or named.setdefault(variable.name, variable) is not variable:
            raise ValueError(f"Updated variables need unique names, but one is {variable.name!r}.")
    return named


def _get_due_steps(interval: int, step_count: int) -> set[int]:
    """Return steps `interval` apart, and closer at first, while the network changes quickly."""
    due_steps, step = set(), 0
    while step < step_count:
        due_steps.add(step)
        step += min(interval, max(5, step // 2))
    return due_steps
