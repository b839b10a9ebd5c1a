"""Rewrites and Ops that make any graph faster under XLA."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import pytensor
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import MergeOptimizer, in2out, node_rewriter
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import SpecifyShape

from thesis_ae.backend.compat import constrain_row_major, preserve_x64_flag

with preserve_x64_flag():
    from pytensor.link.jax.dispatch import jax_funcify


class Lowered(Op):
    """Replaces one node of a finished graph with a JAX `function`."""

    __props__ = ("function", "output_type")

    def __init__(self, function: Callable[..., Any], output_type: Any) -> None:
        self.function, self.output_type = function, output_type

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [self.output_type()])

    def perform(self, node: Apply, inputs: list[Any], storage: list[list[Any]]) -> None:
        storage[0][0] = jax.device_get(self.function(*inputs))


@jax_funcify.register(Lowered)
def _convert_lowered(op: Lowered, **_: Any) -> Callable[..., Any]:
    return op.function


def _float32_dot(x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.dot(x, y, precision="highest")  # a GPU would use TF32 otherwise


def _bfloat16_dot(x: jax.Array, y: jax.Array, *, transpose_x: bool, transpose_y: bool) -> jax.Array:
    """Return x @ y in float32, from operands that are rounded to bfloat16."""
    x, y = constrain_row_major(x.astype(jnp.bfloat16)), constrain_row_major(y.astype(jnp.bfloat16))
    axes = ((1,), (int(transpose_y),)), ((), ())
    left = constrain_row_major(x.T) if transpose_x else x
    return constrain_row_major(
        jax.lax.dot_general(left, y, axes, preferred_element_type=jnp.float32)
    )


def _strip_transposes(matrix: Any) -> tuple[Any, bool]:
    """Return `matrix` without transposes and shape checks, and whether it was transposed."""
    op = matrix.owner and matrix.owner.op
    is_transpose = isinstance(op, DimShuffle) and op.input_ndim == 2 and op.new_order == (1, 0)
    if not (is_transpose or isinstance(op, SpecifyShape)):
        return matrix, False
    inner, is_transposed = _strip_transposes(matrix.owner.inputs[0])
    return inner, is_transposed != is_transpose


@node_rewriter([DimShuffle])
def _transpose_factors(_: FunctionGraph, node: Apply) -> list[Any] | None:
    """(x y)^T = y^T x^T. In a tied layer's gradient the factors are the smaller matrices."""
    if node.outputs[0].ndim != 2:
        return None
    product, is_transposed = _strip_transposes(node.outputs[0])
    if is_transposed and product.owner and isinstance(_get_core_op(product.owner), Dot):
        x, y = product.owner.inputs
        return [y.T @ x.T]
    return None


def _get_core_op(node: Apply) -> Op:
    """Return the node's Op, without the Blockwise that `@` adds even with no batch axes."""
    has_no_batch = isinstance(node.op, Blockwise) and node.op.batch_ndim(node) == 0
    return node.op.core_op if has_no_batch else node.op


def rewrite_graph(graph: FunctionGraph, precision: str) -> None:
    """Prepare `graph` for the linker, in place.

    PyTensor's own rewrites are left out: XLA fuses and simplifies anyway, and they take seconds.
    """

    @node_rewriter([Dot, Blockwise, Sum])
    def lower_node(_: FunctionGraph, node: Apply) -> list[Any] | None:
        op, output = _get_core_op(node), node.outputs[0]
        if isinstance(op, Dot):
            # A product with a vector is memory-bound, so bfloat16 would not be faster.
            if precision == "float32" or any(1 in operand.type.shape for operand in node.inputs):
                return [Lowered(_float32_dot, output.type)(*node.inputs)]
            (x, transpose_x), (y, transpose_y) = map(_strip_transposes, node.inputs)
            return [
                Lowered(
                    partial(_bfloat16_dot, transpose_x=transpose_x, transpose_y=transpose_y),
                    output.type,
                )(x, y)
            ]
        if isinstance(op, Sum) and op.acc_dtype == "float64":
            return [Sum(op.axis, dtype=output.dtype, acc_dtype=output.dtype)(*node.inputs)]
        return None if op is node.op else op.make_node(*node.inputs).outputs

    with pytensor.config.change_flags(on_opt_error="raise"):
        in2out(_transpose_factors, ignore_newtrees=True).rewrite(graph)
        MergeOptimizer().rewrite(graph)
        in2out(lower_node, ignore_newtrees=True).rewrite(graph)


def reuse_stored_values(graph: FunctionGraph, dtypes: Sequence[Any]) -> None:
    """Make the clients of a bfloat16 variable's new value read the stored value.

    `dtypes` are the storage types of the graph's first outputs. Without this, XLA recomputes the
    new momentum inside the weight update, and copies the old momentum for that purpose.
    """
    for new, dtype in zip(list(graph.outputs), dtypes, strict=False):
        if dtype == jnp.bfloat16:
            stored = Lowered(_round_to_bfloat16, new.type)(new)
            for node, index in list(graph.clients[new]):
                graph.change_node_input(node, index, stored)


def _round_to_bfloat16(x: jax.Array) -> jax.Array:
    return jax.lax.optimization_barrier(x.astype(jnp.bfloat16)).astype(x.dtype)
