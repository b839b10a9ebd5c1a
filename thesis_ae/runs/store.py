"""Directories of records, addressed by job."""

import json
from dataclasses import dataclass
from pathlib import Path

from thesis_ae.runs.record import BaselineRecord, Record, RunRecord
from thesis_ae.runs.spec import Job, RunSpec
from thesis_ae.system.atomic import write_text
from thesis_ae.system.file_cache import RECORDS


@dataclass(frozen=True)
class RecordStore:
    """A `directory` with one JSON file for each job."""

    directory: Path

    def load(self, job: Job) -> Record | None:
        """Return the record of `job`, or None if its file is missing or damaged."""
        record_type = RunRecord if isinstance(job, RunSpec) else BaselineRecord
        try:
            document = json.loads((self.directory / f"{job.name}.json").read_bytes())
            return record_type.from_dict(document)
        except OSError, ValueError, KeyError, TypeError:
            return None

    def save(self, job: Job, record: Record) -> None:
        """Write the record of `job`."""
        self._write(job.name, json.dumps(record.to_dict(), separators=(",", ":")) + "\n")

    def _write(self, name: str, text: str) -> None:
        write_text(self.directory / f"{name}.json", text)


class CachedRecordStore(RecordStore):
    """The records in the user's cache. A failed write logs a warning and raises nothing."""

    def __init__(self) -> None:
        super().__init__(RECORDS.directory)

    def _write(self, name: str, text: str) -> None:
        RECORDS.write(name, lambda path: path.write_text(text))
