"""The progress of one stage."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class History:
    """Validation results by epoch. Item i of each list is after epoch i; item 0 is the start.

    Attributes
    ----------
    losses, squared_errors : list of float
    seconds : list of float
        Elapsed time since the stage began.
    recovery_count : int
        How often the learning rate was reduced.
    step_in_epoch : int
        Completed steps of the current epoch.
    """

    losses: list[float] = field(default_factory=list)
    squared_errors: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    recovery_count: int = 0
    step_in_epoch: int = 0

    @property
    def epoch_count(self) -> int:
        """The number of completed epochs."""
        return len(self.losses) - 1

    @property
    def best_epoch(self) -> int:
        """The first epoch with the lowest loss."""
        return self.losses.index(min(self.losses))

    def discard_epochs(self) -> None:
        """Keep only the results from before the first epoch."""
        del self.losses[1:], self.squared_errors[1:], self.seconds[1:]

    def as_dict(self) -> dict[str, Any]:
        """Return JSON values under the keys of the checkpoint format."""
        return {
            "curve": self.losses,
            "squared_error": self.squared_errors,
            "times": self.seconds,
            "recoveries": self.recovery_count,
            "steps": self.step_in_epoch,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> History:
        """Invert `as_dict`."""
        return cls(
            losses=list(values["curve"]),
            squared_errors=list(values["squared_error"]),
            seconds=list(values["times"]),
            recovery_count=values["recoveries"],
            step_in_epoch=values["steps"],
        )
