"""Compiled programs, cached in memory and on disk under a hash of the PyTensor graph.

JAX's own cache is keyed by the lowered program, so a hit still pays for rewriting, tracing and
lowering, which is most of a short run's start-up. It is also a global setting.
"""

import hashlib
import pickle
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pytensor
from jax.experimental import serialize_executable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import toposort

from thesis_ae.backend import compat
from thesis_ae.backend.device import Device
from thesis_ae.system.file_cache import PROGRAMS, hash_values, read_private_bytes

# Each program holds hundreds of memory mappings, of which Linux allows 65,530.
MAX_LOADED_PROGRAMS = 128
_loaded: dict[str, Any] = {}  # least recently used first


def hash_graph(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str:
    """Return a key that is equal for two graphs only if they compute the same function."""
    indices = {variable: index for index, variable in enumerate(inputs)}

    def describe_variable(variable: Variable) -> str:
        if isinstance(variable, Constant):
            data = np.asarray(variable.data)
            return f"{variable.type}{data.shape}{data.tolist()}"
        return str(indices[variable])

    lines = [str(variable.type) for variable in inputs]
    for node in toposort(outputs):
        arguments = [describe_variable(variable) for variable in node.inputs]
        for variable in node.outputs:
            indices[variable] = len(indices)
        lines.append(f"{_describe_op(node.op)}{arguments}{[str(v.type) for v in node.outputs]}")
    return hash_values(lines, [describe_variable(variable) for variable in outputs])


def _describe_op(op: Any) -> str:
    """Return an Op's class and the properties by which PyTensor compares its instances."""
    if not hasattr(op, "make_node"):
        return repr(op)
    properties = [_describe_op(getattr(op, name)) for name in getattr(op, "__props__", ())]
    return f"{type(op).__name__}{properties}"


def get_program(key: Any, device: Device, compile_program: Callable[[], Any]) -> Any:
    """Return the cached program for `key`, or else the result of `compile_program()`."""
    name = hash_values(key, device.signature, pytensor.__version__, _hash_backend_source())
    program = _loaded.pop(name, None) or _load_program(name, device)
    if program is None:
        program = compile_program()
        _save_program(name, program)
    _loaded[name] = program
    if len(_loaded) > MAX_LOADED_PROGRAMS:
        del _loaded[next(iter(_loaded))]
    return program


def _load_program(name: str, device: Device) -> Any:
    try:
        content = zlib.decompress(PROGRAMS.read(name, read_private_bytes) or b"")
    except zlib.error:  # a missing or corrupt entry
        return None
    serialized, input_tree, output_tree = pickle.loads(content)
    compat.register_custom_calls(serialized)
    try:
        return serialize_executable.deserialize_and_load(
            serialized, input_tree, output_tree, device.handle.client, [device.handle]
        )
    except jax.errors.JaxRuntimeError:  # for example after a GPU driver upgrade
        return None


def _save_program(name: str, program: Any) -> None:
    try:
        parts = serialize_executable.serialize(program)
    except ValueError, NotImplementedError, jax.errors.JaxRuntimeError:  # not serialisable
        return
    PROGRAMS.write(name, lambda path: path.write_bytes(zlib.compress(pickle.dumps(parts), 1)))


@cache
def _hash_backend_source() -> str:
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
