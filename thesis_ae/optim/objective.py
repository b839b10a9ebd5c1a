"""The input and the output of an optimiser."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import singledispatch

import pytensor
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorVariable

from thesis_ae.config.optimizers import Optimizer
from thesis_ae.graphs.dense import LayerOutput
from thesis_ae.graphs.variables import create_zero_state
from thesis_ae.optim.schedules import Schedule

type Updates = dict[SharedVariable, TensorVariable]
# A point or direction in parameter space: one tensor for each parameter.
type Vector = Sequence[TensorVariable]


@dataclass(frozen=True)
class Objective:
    """A cost to minimise.

    Attributes
    ----------
    parameters : sequence of SharedVariable
        Their names must be unique.
    cost : TensorVariable of shape ()
    layers : sequence of LayerOutput, default=()
        The trained layers of a network with untied weights.
    random_updates : dict, default={}
        The updates that advance the random state of `cost`.
    seed : int, default=0
        For an optimiser that samples.
    """

    parameters: Sequence[SharedVariable]
    cost: TensorVariable
    layers: Sequence[LayerOutput] = ()
    random_updates: Updates = field(default_factory=dict)
    seed: int = 0

    def build_cost_at(self, point: Vector) -> TensorVariable:
        """Return the cost on the same batch, with `point` substituted for the parameters."""
        return graph_replace(self.cost, dict(zip(self.parameters, point, strict=True)))

    def build_gradients(self) -> list[tuple[SharedVariable, TensorVariable]]:
        """Return each parameter with the gradient of the cost with respect to it."""
        gradients = pytensor.grad(self.cost, list(self.parameters))
        return list(zip(self.parameters, gradients, strict=True))

    def create_vector_state(self, name: str, *, allow_bfloat16: bool = False) -> Vector:
        """Return optimiser state of zeros, named `<parameter>.<name>`, for each parameter."""
        return [
            create_zero_state(f"{w.name}.{name}", w.type.shape, allow_bfloat16=allow_bfloat16)
            for w in self.parameters
        ]


@dataclass(frozen=True)
class ScheduleValues:
    """The symbolic scalars that a schedule changes at each step."""

    learning_rate: TensorVariable
    momentum: TensorVariable


@dataclass(frozen=True)
class UpdateRule:
    """An optimiser applied to an objective.

    Attributes
    ----------
    updates : dict
        Applied at each step.
    schedule : Schedule
        Gives the values of `ScheduleValues`.
    periodic_updates : sequence of (int, dict), default=()
        Intervals in steps, with the updates that run in float32 at each.
    remaining_iterations : SharedVariable or None, default=None
        While a step leaves it above 0, the batch is used again.
    requires_float32 : bool, default=False
        Whether steps compare costs too closely for bfloat16 products.
    """

    updates: Updates
    schedule: Schedule
    periodic_updates: Sequence[tuple[int, Updates]] = ()
    remaining_iterations: SharedVariable | None = None
    requires_float32: bool = False


@singledispatch
def build_update_rule(
    optimizer: Optimizer, objective: Objective, scheduled: ScheduleValues
) -> UpdateRule:
    """Return the updates with which `optimizer` minimises `objective`."""
    raise TypeError(f"The optimiser {type(optimizer).__name__} has no update rule.")


def dot(a: Vector, b: Vector) -> TensorVariable:
    """Return the inner product of two vectors."""
    return sum((x * y).sum() for x, y in zip(a, b, strict=True))


def add_scaled(origin: Vector, length: TensorVariable, direction: Vector) -> Vector:
    """Return origin + length * direction."""
    return [x + length * d for x, d in zip(origin, direction, strict=True)]


def select_vector(condition: TensorVariable, a: Vector, b: Vector) -> Vector:
    """Return `a` if `condition` holds, else `b`. A NaN in the other does not propagate."""
    return [pt.where(condition, x, y) for x, y in zip(a, b, strict=True)]
