"""Removal of a finished fit's weights from the stage cache."""

from dataclasses import dataclass, field
from pathlib import Path

from thesis_ae.system.file_cache import FileCache


@dataclass(frozen=True)
class TrackedFileCache(FileCache):
    """A `FileCache` that records the keys it is asked for, so that they can be deleted."""

    used_keys: set[str] = field(default_factory=set)

    def get_path(self, key: str) -> Path:
        self.used_keys.add(key)
        return super().get_path(key)

    def delete_used(self) -> None:
        """Delete every entry that was read or written through this object."""
        for key in list(self.used_keys):
            self.delete(key)
