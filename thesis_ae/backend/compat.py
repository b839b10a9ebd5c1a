"""Every use of undocumented JAX, NumPy and PyTensor behaviour.

tests/backend/test_compat.py has one test for each assumption, and setup.py bounds the versions.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax
import numpy as np


def get_cpu_features() -> list[str]:
    """Return the instruction set extensions of this CPU, on any platform."""
    from numpy._core._multiarray_umath import __cpu_features__

    return sorted(name for name, is_present in __cpu_features__.items() if is_present)


@cache
def create_cpu_device(thread_count: int) -> Any:
    """Return a CPU device with a client of its own, whose pool has `thread_count` threads.

    XLA reads PJRT_NPROC once, when it creates a client.
    """
    from jaxlib.xla_client import make_cpu_client

    previous = os.environ.get("PJRT_NPROC")
    os.environ["PJRT_NPROC"] = str(thread_count)
    try:
        client: Any = make_cpu_client()
    finally:
        if previous is None:
            del os.environ["PJRT_NPROC"]
        else:
            os.environ["PJRT_NPROC"] = previous
    return client.devices()[0]


def get_storage(variable: Any) -> list[Any]:
    """Return the one-element list that holds a shared variable's value.

    `get_value` and `set_value` would convert a JAX array to NumPy.
    """
    storage: list[Any] = variable.container.storage
    return storage


def wrap_random_key(key: jax.Array) -> dict[str, jax.Array]:
    """Return a JAX key in the form that PyTensor's JAX linker uses for a generator."""
    return {"jax_state": key}


def unwrap_random_key(state: dict[str, jax.Array]) -> jax.Array:
    """Invert `wrap_random_key`."""
    return state["jax_state"]


@contextmanager
def preserve_x64_flag() -> Iterator[None]:
    """Restore JAX's global x64 flag, which importing PyTensor's JAX dispatch module sets."""
    previous = jax.config.read("jax_enable_x64")
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", previous)


def register_custom_calls(serialized_program: bytes) -> None:
    """Initialise LAPACK if the program calls it. Otherwise running the program would crash.

    JAX initialises it while lowering, which a deserialised program skips.
    """
    if b"lapack_" in serialized_program:
        _initialize_lapack()


@cache
def _initialize_lapack() -> None:
    matrix = jax.ShapeDtypeStruct((2, 2), np.float32)
    jax.jit(jax.lax.linalg.qr).trace(matrix).lower(lowering_platforms=("cpu",))


def constrain_row_major(matrix: jax.Array) -> jax.Array:
    """Prevent XLA's CPU back end from folding a transpose of `matrix` into a product.

    Its bfloat16 kernel supports only row-major operands. With another layout it upcasts them to
    float32, at a third of the speed, or fails at run time.
    """
    from jax.experimental.layout import Layout, with_layout_constraint

    return jax.lax.platform_dependent(
        matrix,
        cpu=lambda x: with_layout_constraint(x, Layout(major_to_minor=(0, 1))),
        default=lambda x: x,
    )
