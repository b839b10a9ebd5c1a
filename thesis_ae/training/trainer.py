"""The training loop of one stage."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from thesis_ae.backend import variables
from thesis_ae.backend.device import Device
from thesis_ae.config.stages import Stage
from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.errors import TrainingError
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.graphs.variables import Role, get_role
from thesis_ae.model.baselines import compute_mean_errors
from thesis_ae.model.likelihoods import SQUARED_ERROR
from thesis_ae.model.network import Network
from thesis_ae.system.memory import get_memory_limit
from thesis_ae.training.batching import BatchLoader
from thesis_ae.training.callbacks import Callback, StopReason
from thesis_ae.training.evaluation import Scorer
from thesis_ae.training.history import History
from thesis_ae.training.objectives import StageModel
from thesis_ae.training.recovery import MAX_RECOVERIES, RATE_DIVISOR, FailureDetector
from thesis_ae.training.stepper import Stepper


class Trainer:
    """Trains the model of one stage, and keeps the weights with the lowest validation loss.

    Progress, early stopping, time limits and checkpoints are callbacks of `run`.

    Attributes
    ----------
    history : History
    """

    def __init__(
        self,
        stage: Stage,
        model: StageModel,
        train: Rows,
        validation: Rows,
        seed: int,
        device: Device,
    ) -> None:
        self._stage, self._model, self._seed, self._device = stage, model, seed, device
        self._validation = validation.head(stage.max_validation_rows)
        self._detector = FailureDetector(stage, compute_mean_errors(train, self._validation))
        max_bytes = min(device.memory, get_memory_limit()) / 4
        with variables.float32_graphs():
            loader = BatchLoader(train, stage.batch_size, max_bytes)
            self._stepper = Stepper(
                stage, model.build_objective(loader.batch, seed), loader, device
            )
        self._steps_per_epoch = loader.steps_per_epoch
        template = self._validation if self._validation.has_missing_values else train
        self._scorer = Scorer(
            model.layers,
            stage.likelihood,
            template,
            device,
            lambda batch: model.mask_batch(batch, RandomStream(0)),
        )
        self._scorer.pin(self._validation)
        self._best_values = variables.copy_buffers(model.parameters)
        self._start_time = time.perf_counter()
        self._resumed_seconds = 0.0  # spent by earlier processes
        self._timing = {"machine": device.name, "alone": device.alone}
        self.history = History()

    def run(self, callback: Callback) -> StopReason | None:
        """Train the stage. Return why the run must stop, or None if the stage is complete."""
        callback.on_train_begin(self)
        history, epochs = self.history, self._stage.epochs
        if not history.losses and not self._record(self._scorer(self._validation)):
            raise TrainingError(f"the loss is not finite at the start of '{self._stage.name}'.")
        while history.epoch_count < epochs:
            reason = self._train_epoch(callback) or self._validate_epoch(callback)
            if reason is StopReason.EARLY_STOPPING:
                break
            if reason:
                callback.on_stop(self)
                if history.step_in_epoch:  # after the checkpoint, so a resumed run never sees it
                    self._record(self._scorer(self._validation))
                return reason
            if history.epoch_count < epochs:
                callback.on_epoch_end(self)
        return None

    def _train_epoch(self, callback: Callback) -> StopReason | None:
        history = self.history
        epoch, divisor = history.epoch_count, RATE_DIVISOR**history.recovery_count
        rng = np.random.default_rng([self._seed, epoch, history.recovery_count])
        for step in self._stepper.run_epoch(epoch, rng, divisor, history.step_in_epoch):
            history.step_in_epoch = step
            if reason := callback.on_progress(epoch + step / self._steps_per_epoch):
                return reason
        history.step_in_epoch = 0
        return None

    def _validate_epoch(self, callback: Callback) -> StopReason | None:
        history, errors = self.history, self._scorer(self._validation)
        if self._detector.has_diverged(history, errors):
            self._recover(callback, "diverged", restart=False)
            return None
        if self._detector.has_relapsed(history, errors):
            self._recover(callback, "fell back to the mean row", restart=False)
            return None
        self._record(errors)
        reason = callback.on_validation(history)
        stops_early = reason is StopReason.EARLY_STOPPING
        is_finished = stops_early or history.epoch_count >= self._stage.epochs
        if self._detector.has_collapsed(history, is_finished):
            self._recover(callback, "did no better than the mean row", restart=True)
            return None if stops_early else reason
        return reason

    def _record(self, errors: Mapping[str, float]) -> bool:
        """Append `errors` to the history if the loss is finite, and return whether it is."""
        loss, history = errors[self._stage.likelihood.loss_name], self.history
        if not math.isfinite(loss):
            return False
        if history.losses and loss < min(history.losses):
            self._best_values = variables.copy_buffers(self._model.parameters)
        history.losses.append(loss)
        history.squared_errors.append(errors[SQUARED_ERROR])
        history.seconds.append(self._get_elapsed_seconds())
        return True

    def _recover(self, callback: Callback, failure: str, *, restart: bool) -> None:
        """Lower the learning rate. Continue from the best weights, or `restart` from the first."""
        history, stage = self.history, self._stage
        rate = stage.optimizer.peak_rate / RATE_DIVISOR**history.recovery_count
        if history.recovery_count == MAX_RECOVERIES:
            raise TrainingError(
                f"'{stage.name}' {failure} at every learning rate from "
                f"{stage.optimizer.peak_rate:g} down to {rate:.2g}. Try another "
                f"`{'rate' if stage.is_finetuning else 'pretrain_rate'}`, more `epochs`, or "
                "another `optimizer` or `pretrain`."
            )
        callback.on_message(
            f"'{stage.name}' {failure}; retrying at a learning rate of {rate / RATE_DIVISOR:.2g}."
        )
        history.recovery_count += 1
        self._stepper.reset()
        if restart:
            self._best_values = variables.copy_buffers(self._model.parameters)
            history.discard_epochs()
        for parameter, value in zip(self._model.parameters, self._best_values, strict=True):
            variables.set_buffer(parameter, variables.copy_buffer(value))

    def get_best_network(self) -> Network:
        """Return the network with the lowest validation loss so far."""
        return self._model.to_network([variables.to_host(value) for value in self._best_values])

    def get_state(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """Return the named arrays and the JSON metadata from which `set_state` can resume.

        The arrays may share memory with the variables: release them before the next step.
        """
        values = {
            name: variables.get_buffer(variable)
            for name, variable in self._get_named_variables().items()
        }
        values |= dict(zip(self._get_best_names(), self._best_values, strict=True))
        arrays = {name: variables.to_host(value, copy=None) for name, value in values.items()}
        metadata = {
            "history": self.history.as_dict(),
            "is_initial": self._stepper.is_initial,
            "timing": self._timing,
        }
        return arrays, metadata

    def set_state(self, arrays: Mapping[str, Array], metadata: Mapping[str, Any]) -> None:
        """Restore the result of `get_state`. A state with other names is ignored."""
        named_variables, best_names = self._get_named_variables(), self._get_best_names()
        if arrays.keys() != {*named_variables, *best_names}:
            return
        for name, variable in named_variables.items():
            variables.set_buffer(variable, arrays[name])
        self._best_values = [arrays[name] for name in best_names]
        self._stepper.is_initial = metadata["is_initial"]
        self.history = History.from_dict(metadata["history"])
        self._resumed_seconds = self.history.seconds[-1]
        self._start_time -= self._resumed_seconds
        # The times are comparable only if every part had exclusive use of the same machine.
        self._timing["alone"] = self._device.alone and metadata["timing"] == self._timing

    def _get_named_variables(self) -> dict[str, Any]:
        state = self._stepper.state.items()
        return {f"{get_role(variable) or Role.STATE}/{name}": variable for name, variable in state}

    def _get_best_names(self) -> list[str]:
        return [f"best/{parameter.name}" for parameter in self._model.parameters]

    def _get_elapsed_seconds(self) -> float:
        return round(time.perf_counter() - self._start_time, 3)

    def get_log(self) -> dict[str, Any]:
        """Return the stage's entry in a record."""
        stage, history = self._stage, self.history
        return {
            "name": stage.name,
            "model": stage.method.name,
            "layers": [stage.depth + 1, stage.last_layer],
            "loss": stage.likelihood.loss_name,
            "curve": [float(f"{loss:.6g}") for loss in history.losses],
            "times": history.seconds,
            "recoveries": history.recovery_count,
            "seconds": self._get_elapsed_seconds(),
            "resumed_at": self._resumed_seconds,
            **self._timing,
        }
