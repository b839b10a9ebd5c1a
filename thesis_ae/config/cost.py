"""The cost model: estimates of a stage's operations, time and memory."""

from collections.abc import Sequence

from thesis_ae.config.stages import Stage

OPERATIONS_PER_SECOND = 4.5e11  # about what two cores sustain on a gradient, in bfloat16


def estimate_row_operations(stage: Stage) -> int:
    """Return the approximate number of operations for one training row, over all epochs."""
    batch_cost = stage.optimizer.estimate_batch_cost(stage.batch_size)
    return round(6 * stage.weight_count * stage.epochs * batch_cost)


def estimate_seconds(stage: Stage, row_count: int) -> float:
    """Return the approximate training time on two cores."""
    return row_count * estimate_row_operations(stage) / OPERATIONS_PER_SECOND


def estimate_peak_bytes(stages: Sequence[Stage], row_count: int) -> float:
    """Return the approximate peak memory: six copies of the weights, and one stage's codes."""
    return max(
        24 * stage.weight_count + 8 * row_count * stage.widths[0] * bool(stage.depth)
        for stage in stages
    )
