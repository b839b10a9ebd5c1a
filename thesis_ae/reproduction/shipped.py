"""The full-scale records and sample images that ship with the package."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from thesis_ae.runs.store import RecordStore

if TYPE_CHECKING:
    from thesis_ae.data.types import Array

SHIPPED_RECORDS = RecordStore(Path(__file__).with_name("records"))


def load_shipped_samples(dataset: str) -> Array:
    """Return training images of `dataset`, as bytes of shape (n_images, height, width)."""
    from thesis_ae.runs.images import decode_images

    samples = json.loads((SHIPPED_RECORDS.directory / "samples.json").read_bytes())
    return decode_images(samples[dataset])
