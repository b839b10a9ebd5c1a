"""Shared variables whose values stay on the device between calls."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import jax
import numpy as np
import pytensor
from numpy.typing import ArrayLike
from pytensor.compile.sharedvalue import SharedVariable

from thesis_ae.backend.compat import get_storage
from thesis_ae.data.types import Array


def float32_graphs() -> AbstractContextManager[Any]:
    """Return the context for building graphs. By default PyTensor makes `x * 0.1` float64."""
    return pytensor.config.change_flags(floatX="float32", traceback__limit=0)  # tracebacks are slow


def shared(
    value: ArrayLike, dtype: Any = np.float32, *, allow_bfloat16: bool = False
) -> SharedVariable:
    """Return a shared variable of static shape.

    Rates and penalties are shared scalars too, not constants, so that graphs that differ only in
    them are compiled once. A variable with `allow_bfloat16` may be stored in bfloat16.
    """
    array = np.asarray(value, dtype=dtype, order="C")
    variable = pytensor.shared(array, shape=array.shape, borrow=True)
    variable.tag.allow_bfloat16 = allow_bfloat16
    return variable


def zeros_like(variable: SharedVariable, *, allow_bfloat16: bool = False) -> SharedVariable:
    return shared(np.zeros(variable.type.shape, np.float32), allow_bfloat16=allow_bfloat16)


def get_buffer(variable: SharedVariable) -> Any:
    """Return the stored value, on the host or the device. The next update invalidates it."""
    value = get_storage(variable)[0]
    if isinstance(value, np.random.Generator):  # JAX uses a key, not a generator
        value = get_storage(variable)[0] = value.integers(2**32, size=2, dtype=np.uint32)
    return value


def set_buffer(variable: SharedVariable, value: Any) -> None:
    get_storage(variable)[0] = value


def get_value(variable: SharedVariable) -> Array:
    """Return a copy of the value, on the host."""
    return to_host(get_buffer(variable))


def to_host(value: Any, copy: bool | None = True) -> Array:
    """Return `value` as a NumPy array. With `copy=None` it is valid until the next update."""
    return np.array(value, np.float32 if value.dtype.name == "bfloat16" else None, copy=copy)


def copy_buffers(variables: Iterable[SharedVariable]) -> list[Any]:
    """Return copies of the values, on their device, that later updates do not modify."""
    return [copy_buffer(get_buffer(variable)) for variable in variables]


def copy_buffer(value: Any) -> Any:
    # Host arrays are never written to: a compiled function works on its own copy of them.
    on_device = isinstance(value, jax.Array)
    return jax.device_put(value, value.sharding, may_alias=False) if on_device else value
