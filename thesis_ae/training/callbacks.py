"""Callbacks, which observe training and can stop it. This module imports no NumPy."""

import math
import signal
import threading
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Self

from thesis_ae.config.stages import Stage
from thesis_ae.training.history import History

if TYPE_CHECKING:
    from thesis_ae.training.trainer import Trainer


class StopReason(StrEnum):
    """Why training ended before its last epoch."""

    EARLY_STOPPING = "early_stopping"  # the stage is complete, and the next one follows
    TIME_LIMIT = "time_limit"  # the run stops, and can be resumed
    INTERRUPTED = "interrupted"  # likewise


class Callback:
    """Base class whose hooks do nothing. A hook that returns a `StopReason` stops training."""

    def on_run_begin(self, stages: Sequence[Stage]) -> None:
        """Called once, with all stages of the recipe."""

    def on_stage_begin(self, stage: Stage) -> None:
        """Called before a stage is trained or loaded from the cache."""

    def on_train_begin(self, trainer: Trainer) -> None:
        """Called after a stage is compiled, before its first validation."""

    def on_progress(self, epochs: float) -> StopReason | None:
        """Called after each compiled call. `epochs` decreases if the stage restarts."""
        return None

    def on_validation(self, history: History) -> StopReason | None:
        """Called when the validation loss of an epoch has been appended to `history`."""
        return None

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Called between two epochs."""

    def on_stop(self, trainer: Trainer) -> None:
        """Called when the run stops within a stage, while `trainer` has a resumable state."""

    def on_stage_end(self, stage: Stage, loss: float, reused: bool) -> None:
        """Called with the best validation loss, and whether the stage came from the cache."""

    def on_message(self, message: str) -> None:
        """Called with a line for the user, such as a report of a reduced learning rate."""


class CallbackList(Callback):
    """Calls every one of `callbacks` in order, and returns the first `StopReason`."""

    def __init__(self, *callbacks: Callback | None) -> None:
        self._callbacks = [callback for callback in callbacks if callback is not None]

    def on_run_begin(self, stages: Sequence[Stage]) -> None:
        for callback in self._callbacks:
            callback.on_run_begin(stages)

    def on_stage_begin(self, stage: Stage) -> None:
        for callback in self._callbacks:
            callback.on_stage_begin(stage)

    def on_train_begin(self, trainer: Trainer) -> None:
        for callback in self._callbacks:
            callback.on_train_begin(trainer)

    def on_progress(self, epochs: float) -> StopReason | None:
        return _get_first([callback.on_progress(epochs) for callback in self._callbacks])

    def on_validation(self, history: History) -> StopReason | None:
        return _get_first([callback.on_validation(history) for callback in self._callbacks])

    def on_epoch_end(self, trainer: Trainer) -> None:
        for callback in self._callbacks:
            callback.on_epoch_end(trainer)

    def on_stop(self, trainer: Trainer) -> None:
        for callback in self._callbacks:
            callback.on_stop(trainer)

    def on_stage_end(self, stage: Stage, loss: float, reused: bool) -> None:
        for callback in self._callbacks:
            callback.on_stage_end(stage, loss, reused)

    def on_message(self, message: str) -> None:
        for callback in self._callbacks:
            callback.on_message(message)


def _get_first(reasons: Iterable[StopReason | None]) -> StopReason | None:
    return next(filter(None, reasons), None)


class EarlyStopping(Callback):
    """Ends a stage after `patience` epochs without a lower validation loss. 0 disables it."""

    def __init__(self, patience: int) -> None:
        self._patience = patience

    def on_validation(self, history: History) -> StopReason | None:
        if 0 < self._patience <= history.epoch_count - history.best_epoch:
            return StopReason.EARLY_STOPPING
        return None


class TimeLimit(Callback):
    """Stops the run `seconds` after its creation. None disables it.

    Attributes
    ----------
    expired : bool
        Whether it has stopped a run.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self._deadline = time.monotonic() + (seconds or math.inf)
        self.expired = False

    def on_progress(self, epochs: float) -> StopReason | None:
        self.expired = time.monotonic() > self._deadline
        return StopReason.TIME_LIMIT if self.expired else None


class InterruptHandler(Callback):
    """A context manager that defers SIGINT to the end of the current compiled call.

    A KeyboardInterrupt at an arbitrary point could separate the weights from their step count, or
    leave donated buffers behind. A second SIGINT raises it immediately. A handler that the
    application installed is left in place.

    Attributes
    ----------
    received : bool
        Whether a SIGINT has been deferred.
    """

    def __init__(self) -> None:
        self.received = self._is_installed = False

    def __enter__(self) -> Self:
        self._is_installed = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._is_installed:
            signal.signal(signal.SIGINT, self._handle_signal)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle_signal(self, *_: object) -> None:
        if self.received:
            raise KeyboardInterrupt
        self.received = True

    def on_progress(self, epochs: float) -> StopReason | None:
        return StopReason.INTERRUPTED if self.received else None
