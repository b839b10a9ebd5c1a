"""Detection of divergence and collapse, from which the trainer recovers at a lower rate."""

from collections.abc import Mapping
from dataclasses import dataclass

from thesis_ae.config.stages import FineTuning, Stage
from thesis_ae.model.likelihoods import SQUARED_ERROR
from thesis_ae.training.history import History

MAX_RECOVERIES = 5
RATE_DIVISOR = 4.0  # applied at each recovery
# Fractions of the mean row's squared error.
COLLAPSE_THRESHOLD = 0.95
LEARNED_THRESHOLD = 0.5


@dataclass(frozen=True)
class FailureDetector:
    """Compares the validation errors of `stage` with `baseline`, the errors of the mean row."""

    stage: Stage
    baseline: Mapping[str, float]

    def has_diverged(self, history: History, errors: Mapping[str, float]) -> bool:
        """Whether the new loss is NaN, or over twice both the best loss and the baseline.

        If the mean row has no such loss, the baseline is the initial loss.
        """
        name = self.stage.likelihood.loss_name
        baseline = self.baseline.get(name, history.losses[0])
        return not errors[name] <= 2 * max(min(history.losses), baseline)

    def has_relapsed(self, history: History, errors: Mapping[str, float]) -> bool:
        """Whether a whole network that had learned the data now outputs the mean row."""
        baseline = self.baseline[SQUARED_ERROR]
        return (
            self.stage.is_global
            and min(history.squared_errors) < LEARNED_THRESHOLD * baseline
            and errors[SQUARED_ERROR] > COLLAPSE_THRESHOLD * baseline
        )

    def has_collapsed(self, history: History, is_finished: bool) -> bool:
        """Whether a whole network has not left the mean row in time, and `retry` is set.

        Other stages are exempt, because later fine-tuning can repair them.
        """
        stage = self.stage
        return (
            isinstance(stage.method, FineTuning)
            and stage.method.retry
            and stage.is_global
            and (is_finished or history.epoch_count >= max(10, stage.epochs / 3))
            and history.squared_errors[history.best_epoch]
            > COLLAPSE_THRESHOLD * self.baseline[SQUARED_ERROR]
        )
