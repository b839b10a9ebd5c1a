"""Progress on stderr: a bar with the time left, and a line for each finished stage."""

import time
from collections.abc import Sequence
from datetime import timedelta
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from thesis_ae.config.cost import estimate_row_operations
from thesis_ae.config.stages import Stage
from thesis_ae.training.callbacks import StopReason, TimeLimit
from thesis_ae.training.history import History

LINE_SECONDS = 30  # between lines of progress in a log, where a bar cannot be drawn


class ProgressBar(TimeLimit):
    """A callback and context manager that prints progress, and stops the run after `seconds`."""

    def __init__(
        self, label: str = "", *, stage_lines: bool = True, seconds: float | None = None
    ) -> None:
        super().__init__(seconds)
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TaskProgressColumn(),
            TextColumn("{task.fields[status]}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task(label, total=1, status="")
        self._label, self._stage_lines = label, stage_lines

    def __enter__(self) -> ProgressBar:
        self._bar.start()
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def on_run_begin(self, stages: Sequence[Stage]) -> None:
        self._total_cost, self._completed_cost = float(sum(map(_estimate_cost, stages))), 0.0
        self._start_time = self._last_line_time = time.monotonic()

    def on_stage_begin(self, stage: Stage) -> None:
        self._stage, self._error_text = stage, ""
        self._bar.update(self._task, description=f"{self._label} {stage.name}".strip())

    def on_progress(self, epochs: float) -> StopReason | None:
        stage, now = self._stage, time.monotonic()
        fraction = (
            self._completed_cost + _estimate_cost(stage) * epochs / stage.epochs
        ) / self._total_cost
        remaining = timedelta(seconds=round((now - self._start_time) * (1 - fraction) / fraction))
        status = f"epoch {epochs:.1f}/{stage.epochs}{self._error_text}, {remaining} left"
        self._bar.update(self._task, completed=fraction, status=status)
        if not self._console.is_terminal and now - self._last_line_time > LINE_SECONDS:
            self._last_line_time = now
            self.on_message(f"{fraction:4.0%} {stage.name}, {status}")
        return super().on_progress(epochs)

    def on_validation(self, history: History) -> None:
        self._error_text = f", error {history.losses[-1]:.2f}"

    def on_stage_end(self, stage: Stage, loss: float, reused: bool) -> None:
        if reused:
            self._total_cost -= _estimate_cost(stage)
        else:
            self._completed_cost += _estimate_cost(stage)
        if self._stage_lines:
            self.on_message(f"{stage.name}: validation error {loss:.2f}{' (reused)' * reused}")

    def on_message(self, message: str) -> None:
        self._console.print(message)


def _estimate_cost(stage: Stage) -> float:
    """Return a value proportional to a stage's time, with a fixed overhead for each layer."""
    return estimate_row_operations(stage) + 3e5 * stage.epochs * len(stage.widths)
