"""`pytensor.function`, with shared variables that stay on the device and are updated in place.

PyTensor's JAX linker has no buffer donation and no multi-step loop, so this module adds `jit`, the
loop and `vmap` around the step function of `lowering`.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType

from thesis_ae.backend import cache, lockstep
from thesis_ae.backend.device import Device
from thesis_ae.backend.variables import get_buffer, set_buffer
from thesis_ae.data.types import Array

# (updated variables, read-only variables, inputs) -> (new updated variables, outputs)
type Step = Callable[[list[Any], list[Any], list[Any]], tuple[list[Any], list[Any]]]

STEPS_PER_CALL = 50  # the most iterations in a loop whose trip count is an argument
COMPILE_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {"xla_cpu_prefer_vector_width": 512},
    "gpu": {},
}


class Function:
    """A compiled function that computes `outputs` and applies `updates`.

    Parameters
    ----------
    device : Device
    inputs : sequence of Variable
        Their shapes must be static.
    outputs : sequence of Variable, default=()
    updates : mapping from SharedVariable to Variable, default=None
    exact : bool, default=False
        Multiply matrices in float32, whatever `device.precision` is.
    """

    def __init__(
        self,
        device: Device,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable] = (),
        updates: Mapping[SharedVariable, Variable] | None = None,
        *,
        exact: bool = False,
    ) -> None:
        started = time.perf_counter()
        updates = updates or {}
        self._device = device
        self._inputs = list(inputs)
        self._updated = list(updates)
        self._results = [*updates.values(), *outputs]
        self._fixed = [
            variable
            for variable in graph_inputs(self._results)
            if isinstance(variable, SharedVariable) and variable not in updates
        ]
        self._precision = "float32" if exact else device.precision
        self._arguments = [*self._updated, *self._fixed, *inputs]
        self._key = (
            type(self).__name__,
            cache.hash_graph(self._arguments, self._results),
            (len(self._updated), len(self._fixed), self._precision),
            tuple(str(self._get_storage_type(variable).dtype) for variable in self._arguments),
        )
        self._programs: dict[tuple[int, int], Any] = {}
        device.compile_seconds += time.perf_counter() - started
        self._precompile()

    def __call__(self, *values: Any) -> list[Array]:
        return [np.asarray(output) for output in self.dispatch(*values)]

    def dispatch(self, *values: Any) -> list[jax.Array]:
        """Start a call, and return its outputs on the device without waiting for them."""
        inputs = [
            x if isinstance(x, jax.Array) else np.asarray(x, v.dtype)
            for x, v in zip(values, self._inputs, strict=True)
        ]
        return self._execute(self._get_program(), inputs)

    def upload(self, value: Array) -> jax.Array:
        """Return `value` on the device. Calls can take it as an input without another transfer."""
        return jax.device_put(value, self._device.handle)

    def _precompile(self) -> None:
        """Compile now, so that the time is not counted as training."""
        self._get_program()

    def _execute(self, program: Any, inputs: list[Any]) -> list[jax.Array]:
        with jax.enable_x64(False):
            state = [self._move_to_device(variable, donated=True) for variable in self._updated]
            fixed = [self._move_to_device(variable, donated=False) for variable in self._fixed]
            state, outputs = program(state, fixed, inputs)
        for variable, value in zip(self._updated, state, strict=True):
            set_buffer(variable, value)
        return list(outputs)

    def _move_to_device(self, variable: SharedVariable, *, donated: bool) -> jax.Array:
        value = get_buffer(variable)
        if not isinstance(value, jax.Array):
            value = np.asarray(value, self._get_storage_type(variable).dtype)
            value = jax.device_put(value, self._device.handle, may_alias=not donated)
            set_buffer(variable, value)
        return value

    def _get_storage_type(self, variable: Variable) -> jax.ShapeDtypeStruct:
        if isinstance(variable.type, RandomType):
            return jax.ShapeDtypeStruct((2,), np.uint32)
        allowed = getattr(variable.tag, "allow_bfloat16", False)
        dtype = jnp.bfloat16 if allowed and self._device.precision == "bfloat16" else variable.dtype
        return jax.ShapeDtypeStruct(variable.type.shape, dtype)

    def _get_program(self, trip_count: int = 0, member_count: int = 0) -> Any:
        """Return the compiled program. 0 means a run-time trip count, and no `vmap`."""
        variant = trip_count, member_count
        if variant not in self._programs:
            started = time.perf_counter()
            self._programs[variant] = cache.get_program(
                [self._key, variant], self._device, partial(self._compile, *variant)
            )
            self._device.compile_seconds += time.perf_counter() - started
        return self._programs[variant]

    def _compile(self, trip_count: int, member_count: int) -> Any:
        from thesis_ae.backend.lowering import lower_graph  # slow, and unused with a warm cache

        state, fixed, inputs = (
            [self._get_storage_type(variable) for variable in group]
            for group in (self._updated, self._fixed, self._inputs)
        )
        dtypes = [value.dtype for value in state]
        step = lower_graph(self._arguments, self._results, dtypes, self._precision)
        function, inputs = self._wrap_step(step, inputs, trip_count)
        with jax.enable_x64(False), jax.default_device(self._device.handle):
            if member_count:
                members = [(state, fixed, inputs)] * member_count
                lowered = jax.jit(partial(_map_over_members, function)).lower(members)
            else:
                lowered = jax.jit(function, donate_argnums=0).lower(state, fixed, inputs)
            return lowered.compile(COMPILE_OPTIONS[self._device.kind])

    def _wrap_step(self, step: Step, inputs: list[Any], trip_count: int) -> tuple[Step, list[Any]]:
        """Return the function to compile around `step`, and the types of its inputs."""
        return step, inputs


def _map_over_members(function: Step, members: list[Any]) -> list[Any]:
    """Apply `function` to each member's arguments, as one `vmap`.

    Stacking inside the program lets each member keep its own arrays between calls.
    """
    results = jax.vmap(function)(*jax.tree.map(lambda *arrays: jnp.stack(arrays), *members))
    return [jax.tree.map(lambda x, i=i: x[i], results) for i in range(len(members))]


class Loop(Function):
    """Applies `updates` once for each row of its arguments, with many rows in a compiled call.

    `usual_length` is the most frequent number of rows. On a GPU such calls get a static trip
    count, since XLA otherwise copies the loop condition to the host at every step.
    """

    def __init__(self, *arguments: Any, usual_length: int = 0, **options: Any) -> None:
        self._usual_length = usual_length
        super().__init__(*arguments, **options)

    def __call__(self, *values: Any) -> list[Array]:
        inputs = [np.asarray(x, v.dtype) for x, v in zip(values, self._inputs, strict=True)]
        length = len(inputs[0])
        if length == self._get_static_trip_count():
            self._execute(self._select_program(length), inputs)
        else:
            for start in range(0, length, STEPS_PER_CALL):
                count = min(STEPS_PER_CALL, length - start)
                padded = [np.zeros((STEPS_PER_CALL, *x.shape[1:]), x.dtype) for x in inputs]
                for target, value in zip(padded, inputs, strict=True):
                    target[:count] = value[start : start + count]
                self._execute(self._select_program(0), [np.int32(count), *padded])
        get_buffer(self._updated[0]).block_until_ready()
        return []

    def _get_static_trip_count(self) -> int:
        # Under `vmap`, a run-time trip count would add a select on all state at every step.
        return self._usual_length if self._device.kind == "gpu" or lockstep.is_member() else 0

    def _precompile(self) -> None:
        if not lockstep.is_member():
            self._get_program(self._get_static_trip_count())

    def _select_program(self, trip_count: int) -> Any:
        if not (trip_count and lockstep.is_member()):
            return self._get_program(trip_count)
        size = sum(math.prod(self._get_storage_type(v).shape) for v in self._updated)
        execute = partial(self._execute_batch, trip_count)
        key = self._key, trip_count
        return lambda *arguments: lockstep.submit_call(lockstep.Call(key, size, arguments, execute))

    def _execute_batch(self, trip_count: int, members: list[Any]) -> list[Any]:
        with jax.enable_x64(False):
            if len(members) == 1:
                return [self._get_program(trip_count)(*members[0])]
            return list(self._get_program(trip_count, len(members))(members))

    def _wrap_step(self, step: Step, inputs: list[Any], trip_count: int) -> tuple[Step, list[Any]]:
        def loop(state: list[Any], fixed: list[Any], values: list[Any]) -> tuple[Any, Any]:
            count, rows = (trip_count, values) if trip_count else (values[0], values[1:])

            def body(i: jax.Array, carry: list[Any]) -> list[Any]:
                return step(carry, fixed, [row[i] for row in rows])[0]

            return self._iterate(body, count, state), []

        stacked = [x.update(shape=(trip_count or STEPS_PER_CALL, *x.shape)) for x in inputs]
        return loop, stacked if trip_count else [jax.ShapeDtypeStruct((), np.int32), *stacked]

    @staticmethod
    def _iterate(body: Any, count: Any, state: list[Any]) -> list[Any]:
        return list(jax.lax.fori_loop(0, count, body, state))


class WhileLoop(Loop):
    """A `Loop` that repeats each row while `updates` leave their first variable above 0."""

    @staticmethod
    def _iterate(body: Any, count: Any, state: list[Any]) -> list[Any]:
        def advance(carry: tuple[Any, list[Any]]) -> tuple[Any, list[Any]]:
            new_state = body(*carry)
            return carry[0] + jnp.where(new_state[0] > 0, 0, 1), new_state

        return jax.lax.while_loop(lambda carry: carry[0] < count, advance, (0, state))[1]
