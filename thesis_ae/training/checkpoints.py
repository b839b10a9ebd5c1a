"""The callback that saves and restores unfinished stages."""

import time

from thesis_ae.training.callbacks import Callback
from thesis_ae.training.stage_cache import StageCache
from thesis_ae.training.trainer import Trainer

MIN_INTERVAL_SECONDS = 30.0
INTERVAL_PER_SAVE_TIME = 30  # keeps the time spent on checkpoints near 3%


class Checkpointer(Callback):
    """Resumes the stage `key` from `cache`, and saves it periodically and when the run stops."""

    def __init__(self, cache: StageCache, key: str) -> None:
        self._cache, self._key = cache, key

    def on_train_begin(self, trainer: Trainer) -> None:
        if checkpoint := self._cache.load_checkpoint(self._key):
            trainer.set_state(*checkpoint)
        self._next_save = time.perf_counter() + MIN_INTERVAL_SECONDS

    def on_epoch_end(self, trainer: Trainer) -> None:
        if (started := time.perf_counter()) >= self._next_save:
            self._save(trainer)
            interval = INTERVAL_PER_SAVE_TIME * (time.perf_counter() - started)
            self._next_save = started + max(MIN_INTERVAL_SECONDS, interval)

    def on_stop(self, trainer: Trainer) -> None:
        self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        self._cache.save_checkpoint(self._key, *trainer.get_state())
