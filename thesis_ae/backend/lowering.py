"""Converts a PyTensor graph to a pure JAX step function."""

import threading
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import jax
import jax.numpy as jnp
from pytensor import config
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace
from pytensor.link.jax.linker import JAXLinker
from pytensor.tensor.random.type import RandomType

from thesis_ae.backend import compat
from thesis_ae.backend.rewrites import reuse_stored_values, rewrite_graph
from thesis_ae.backend.variables import float32_graphs

_linker_lock = threading.Lock()  # PyTensor's configuration is global


def lower_graph(
    arguments: Sequence[Variable],
    results: Sequence[Variable],
    state_dtypes: Sequence[Any],
    precision: str,
) -> Callable[..., tuple[list[Any], list[Any]]]:
    """Return the function from `arguments` to `results`.

    Both begin with the updated variables, whose storage types are `state_dtypes`.
    """
    # The linker copies the value of every shared variable, so it gets plain variables.
    placeholders = {variable: variable.type() for variable in arguments}
    with float32_graphs():
        outputs = clone_replace(list(results), placeholders)
        graph = FunctionGraph(list(placeholders.values()), outputs, clone=False)
        rewrite_graph(graph, precision)
        reuse_stored_values(graph, state_dtypes)
    # By default the linker never deletes the source file that it writes for each graph.
    with (
        _linker_lock,
        TemporaryDirectory() as directory,
        config.change_flags(generated_src_dir=directory),
    ):
        evaluate = JAXLinker().fgraph_convert(graph, input_storage=None, storage_map={})

    def step(state: list[Any], fixed: list[Any], inputs: list[Any]) -> tuple[list[Any], list[Any]]:
        pairs = zip(arguments, [*state, *fixed, *inputs], strict=True)
        values = evaluate(*(_upcast(variable, value) for variable, value in pairs))
        new_state = [
            compat.unwrap_random_key(value)
            if isinstance(value, dict)
            else jnp.asarray(value, old.dtype)
            for old, value in zip(state, values, strict=False)
        ]
        return new_state, list(values[len(state) :])

    return step


def _upcast(variable: Variable, value: jax.Array) -> Any:
    """Convert a stored value to the form that the linker's functions expect."""
    if isinstance(variable.type, RandomType):
        return compat.wrap_random_key(value)
    return value.astype(variable.dtype)
