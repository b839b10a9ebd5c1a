"""The shipped CPU times of one pre-training step, measured by `python -m benchmarks.jacobian`."""

import json
import statistics
from pathlib import Path

STEP_TIMES_PATH = Path(__file__).with_name("step_times.json")
JACOBIAN_CAE = "cae with Jacobian"


def load_step_times() -> dict[str, dict[str, list[float]]]:
    """Return the repeated measurements in milliseconds, by data set and pre-trainer."""
    return dict(json.loads(STEP_TIMES_PATH.read_bytes())["milliseconds"])


def describe_step_times() -> str:
    """Return the median of each measurement, and the hardware, as sentences."""
    document = json.loads(STEP_TIMES_PATH.read_bytes())
    rows = (
        f"On {dataset}: "
        + ", ".join(f"{name} {statistics.median(times):.0f}" for name, times in row.items())
        for dataset, row in document["milliseconds"].items()
    )
    return (
        f"User CPU milliseconds of one pre-training step of the first layer, with a batch of "
        f"{document['batch_size']}, in {document['machine']['precision']} on "
        f"{document['machine']['name']}. {'. '.join(rows)}."
    )
