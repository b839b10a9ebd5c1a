"""Runs the stages of a recipe in order, each on the codes of the layers outside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thesis_ae.backend.device import Device, memory_errors
from thesis_ae.config.cost import estimate_peak_bytes
from thesis_ae.config.keys import compute_stage_keys
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import FineTuning, Stage, expand_recipe
from thesis_ae.data.rows import Rows
from thesis_ae.errors import UserError
from thesis_ae.model.baselines import fit_pca
from thesis_ae.model.network import Network
from thesis_ae.system.memory import check_memory
from thesis_ae.training.callbacks import (
    Callback,
    CallbackList,
    EarlyStopping,
    InterruptHandler,
    StopReason,
)
from thesis_ae.training.checkpoints import Checkpointer
from thesis_ae.training.evaluation import compile_encoder
from thesis_ae.training.initializers import (
    add_mask_inputs,
    embed_pca,
    initialize_network,
    project_input,
    scale_code,
)
from thesis_ae.training.objectives import StageModel
from thesis_ae.training.stage_cache import StageCache
from thesis_ae.training.trainer import Trainer


@dataclass
class FitResult:
    """The result of `train_recipe`.

    Attributes
    ----------
    network : Network
        The best weights. If the run was stopped, the inner layers may be absent.
    stages : list of dict
        The log of each stage that was started.
    stop_reason : StopReason or None
        None if the run is complete.
    """

    network: Network = field(default_factory=Network)
    stages: list[dict[str, Any]] = field(default_factory=list)
    stop_reason: StopReason | None = None

    @property
    def interrupted(self) -> bool:
        """Whether the run was stopped, by SIGINT or by a time limit."""
        return self.stop_reason is not None


@memory_errors()
def train_recipe(
    recipe: Recipe,
    train: Rows,
    validation: Rows,
    *,
    seed: int,
    device: Device,
    callback: Callback | None = None,
    store: StageCache | None = None,
    checksum: str = "",
    start: Network | None = None,
    pca: Network | None = None,
    evaluate_checkpoint: Callable[[Network], dict[str, Any]] = lambda network: {},
) -> FitResult:
    """Train an autoencoder.

    Parameters
    ----------
    recipe : Recipe
    train, validation : Rows
    seed : int
    device : Device
    callback : Callback, default=None
    store : StageCache, default=None
        Receives finished stages and checkpoints.
    checksum : str, default=""
        Identifies `train` and `validation` in the keys of `store`.
    start : Network, default=None
        Initial weights. If given, only the final stage is run, and `store` is not used.
    pca : Network, default=None
        The PCA of `train`, if the caller has it already.
    evaluate_checkpoint : callable, default returns {}
        Maps the network at each IFT checkpoint to entries that are added to that stage's log.

    Returns
    -------
    FitResult
        After SIGINT, the best weights so far. If there are none, KeyboardInterrupt is raised.
    """
    check_training_memory(recipe, len(train), train.n_features, device)
    stages = expand_recipe(recipe, train.n_features, train.categories.counts)
    if start:  # a stage's key does not cover `start`, so the result must not be cached
        stages, store = stages[-1:], None
    if start and start.layers[-1].activation != recipe.likelihood.activation:
        raise UserError(f"`loss` is {recipe.loss}, but the model was trained with another loss.")
    callback = callback or Callback()
    codes = _CodeCache(train, validation, stages, device)
    result = FitResult(start or Network())

    def add_stage(stage: Stage, inner: Network, log: dict[str, Any]) -> None:
        result.network = result.network.replace_inner(inner, stage.depth)
        result.stages.append(log)
        codes.invalidate_below(stage.depth)

    def train_stage(stage: Stage, key: str) -> StopReason | None:
        rows = codes.get_rows(stage.depth, result.network)
        trainer = _build_trainer(stage, result.network, *rows, pca, seed, device)
        checkpointer = Checkpointer(store, key) if store else None
        callbacks = CallbackList(EarlyStopping(stage.patience), checkpointer, interrupt, callback)
        try:
            return trainer.run(callbacks)
        finally:
            if trainer.history.losses:
                add_stage(stage, trainer.get_best_network(), trainer.get_log())

    callback.on_run_begin(stages)
    try:
        with InterruptHandler() as interrupt:
            for stage, key in zip(stages, compute_stage_keys(stages, checksum, seed), strict=True):
                callback.on_stage_begin(stage)
                if cached := store and store.load_stage(key):
                    add_stage(stage, cached[0], cached[1] | {"reused": True})
                elif reason := train_stage(stage, key):
                    result.stop_reason = reason
                    break
                elif store:
                    store.save_stage(key, result.network.get_inner(stage.depth), result.stages[-1])
                if stage.is_global and stage is not stages[-1]:
                    result.stages[-1] |= evaluate_checkpoint(result.network)
                callback.on_stage_end(stage, min(result.stages[-1]["curve"]), bool(cached))
                if interrupt.received:
                    break
        if interrupt.received:
            result.stop_reason = StopReason.INTERRUPTED
    except KeyboardInterrupt:  # not deferred, so the state is not saved: earlier checkpoints stand
        if not result.stages:
            raise
        result.stop_reason = StopReason.INTERRUPTED
    return result


class _CodeCache:
    """The training and validation rows, and their codes at the depths that later stages use."""

    def __init__(
        self, train: Rows, validation: Rows, stages: Sequence[Stage], device: Device
    ) -> None:
        self._rows = {0: (train, validation)}
        # Fine-tuning returns to these depths after the layers inside them are pre-trained.
        self._retained_depths = {0} | {stage.depth for stage in stages if stage.is_finetuning}
        self._device = device

    def get_rows(self, depth: int, network: Network) -> tuple[Rows, Rows]:
        """Return the outputs of the first `depth` layers of `network`."""
        if depth not in self._rows:
            start = max(cached for cached in self._rows if cached < depth)
            train, validation = self._rows[start]
            template = validation if validation.has_missing_values else train
            encode = compile_encoder(network.encoder[start:depth], template, self._device)
            self._rows = {d: rows for d, rows in self._rows.items() if d in self._retained_depths}
            self._rows[depth] = Rows(encode(train)), Rows(encode(validation))
        return self._rows[depth]

    def invalidate_below(self, depth: int) -> None:
        """Discard the codes of the layers inside `depth`."""
        self._rows = {cached: rows for cached, rows in self._rows.items() if cached <= depth}


def _build_trainer(
    stage: Stage,
    network: Network,
    train: Rows,
    validation: Rows,
    pca: Network | None,
    seed: int,
    device: Device,
) -> Trainer:
    # The random stream does not depend on later stages, so that recipes can share a prefix.
    rng = np.random.default_rng([seed, stage.depth, stage.last_layer, stage.is_finetuning])
    finetuning = stage.method if isinstance(stage.method, FineTuning) else FineTuning()
    initial = network.get_inner(stage.depth)
    if not initial.layers:
        initial = initialize_network(stage, train.mean, rng)
        if finetuning.masking:
            initial = add_mask_inputs(initial, rng)
        if finetuning.from_pca:
            initial = embed_pca(initial, pca or fit_pca(train, stage.widths[-1]), train)
    if finetuning.code_scale != 1:
        initial = scale_code(initial, finetuning.code_scale)
    projection = None
    if finetuning.input_rank:
        initial, projection = project_input(initial, train, finetuning.input_rank, rng)
    model = StageModel(stage, initial, projection)
    return Trainer(stage, model, train, validation, int(rng.integers(2**31)), device)


def check_training_memory(recipe: Recipe, row_count: int, n_features: int, device: Device) -> None:
    """Raise UserError if training would exceed the memory of the device or of the host."""
    stages = expand_recipe(recipe, n_features)
    operation, hint = "Training these layers", "Choose narrower `layers`, or give fewer columns."
    # Rows and codes stay on the host, and reach a smaller device in chunks.
    check_memory(estimate_peak_bytes(stages, 0), operation, hint, device.memory)
    check_memory(estimate_peak_bytes(stages, row_count), operation, hint)
