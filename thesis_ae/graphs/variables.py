"""Shared variables with a name and a role."""

from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pytensor.compile.sharedvalue import SharedVariable

from thesis_ae.backend.variables import shared


class Role(StrEnum):
    """The function of a shared variable in a training step."""

    PARAMETER = "parameter"  # a trained weight or bias
    STATE = "state"  # optimiser or random state, which each step updates
    HYPERPARAMETER = "hyperparameter"  # a setting; a variable so that stages share a program
    DATA = "data"  # rows, and constants derived from them


def set_role(variable: SharedVariable, role: Role, name: str) -> SharedVariable:
    """Give `variable` a role and a name, and return it. Checkpoints store values by name."""
    variable.name, variable.tag.role = name, role
    return variable


def get_role(variable: SharedVariable) -> Role | None:
    """Return the role of `variable`, or None if it has none."""
    return getattr(variable.tag, "role", None)


def create_parameter(name: str, value: ArrayLike) -> SharedVariable:
    """Return a float32 variable for a trained weight or bias."""
    return set_role(shared(value), Role.PARAMETER, name)


def create_hyperparameter(name: str, value: ArrayLike) -> SharedVariable:
    """Return a float32 variable for a setting. Its value is not compiled into the program."""
    return set_role(shared(value), Role.HYPERPARAMETER, name)


def create_data(name: str, value: ArrayLike, dtype: Any = np.float32) -> SharedVariable:
    """Return a variable for rows, or for a constant derived from them."""
    return set_role(shared(value, dtype), Role.DATA, name)


def create_state(name: str, value: ArrayLike = 0) -> SharedVariable:
    """Return a float32 variable for optimiser state."""
    return set_role(shared(value), Role.STATE, name)


def create_zero_state(
    name: str, shape: tuple[int, ...], *, allow_bfloat16: bool = False
) -> SharedVariable:
    """Return optimiser state of zeros. With `allow_bfloat16` it may be stored in bfloat16."""
    zeros = np.zeros(shape, np.float32)
    return set_role(shared(zeros, allow_bfloat16=allow_bfloat16), Role.STATE, name)
