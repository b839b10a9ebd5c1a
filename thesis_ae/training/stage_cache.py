"""Finished stages and checkpoints of unfinished ones, on disk under their stage keys."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from thesis_ae.data.types import Array
from thesis_ae.model.network import Network
from thesis_ae.model.tensor_file import (
    CorruptFileError,
    load_arrays,
    restore_network,
    save_arrays,
    save_network,
)
from thesis_ae.system.file_cache import STAGES, FileCache


@dataclass(frozen=True)
class StageCache:
    """Always written, so that any run can be resumed; read only if `reuse` is True.

    An entry that is corrupt, or that could not be written, is computed again. With
    `require_alone`, so is a stage that shared its machine with other runs.
    """

    reuse: bool
    files: FileCache = STAGES
    require_alone: bool = False

    def load_stage(self, key: str) -> tuple[Network, dict[str, Any]] | None:
        """Return the network and the log of a finished stage, or None."""
        entry = self._load(key)
        if not entry or (self.require_alone and not entry[1]["log"]["alone"]):
            return None
        return restore_network(*entry), entry[1]["log"]

    def save_stage(self, key: str, network: Network, log: dict[str, Any]) -> None:
        """Store a finished stage, and delete its checkpoint."""
        self.files.write(key, lambda path: save_network(path, network, {"log": log}))
        self.files.delete(f"{key}-checkpoint")

    def load_checkpoint(self, key: str) -> tuple[dict[str, Array], dict[str, Any]] | None:
        """Return the named arrays and the metadata of an unfinished stage, or None."""
        return self._load(f"{key}-checkpoint")

    def save_checkpoint(
        self, key: str, arrays: Mapping[str, Array], metadata: Mapping[str, Any]
    ) -> None:
        """Store the state of an unfinished stage."""
        self.files.write(f"{key}-checkpoint", lambda path: save_arrays(path, arrays, metadata))

    def _load(self, name: str) -> tuple[dict[str, Array], dict[str, Any]] | None:
        with suppress(CorruptFileError):
            return self.files.read(name, load_arrays) if self.reuse else None
        return None
