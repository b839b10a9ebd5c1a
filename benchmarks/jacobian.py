"""`python -m benchmarks.jacobian` times a CAE step that builds the Jacobian, as the thesis did.

It measures one SGD step of each pre-trainer on the first layer of each network of Table 3.1, and
writes the times into the package, where they decide the verdict on Table 3.2.
"""

import json
import os

from benchmarks.steps import STEP_BATCH_SIZE, build_pretraining_step
from thesis_ae.backend.device import Device, choose_device
from thesis_ae.datasets import get_input_width
from thesis_ae.datasets.published import LAYERS
from thesis_ae.reproduction.step_times import JACOBIAN_CAE, STEP_TIMES_PATH
from thesis_ae.system.atomic import write_text

ROUND_COUNT, MIN_ROUND_SECONDS = 3, 0.3


def measure_steps(n_features: int, layers: str, device: Device) -> dict[str, list[float]]:
    """Return each method's user CPU milliseconds a step, over all threads.

    System time is left out: the Jacobian's page faults would add to it, and vary by platform.
    """
    methods = "bae", "sae", "dae", "rbm", "cae", JACOBIAN_CAE
    steps = {
        method: build_pretraining_step(method, n_features, layers, device) for method in methods
    }
    milliseconds: dict[str, list[float]] = {method: [] for method in methods}
    for run_step in steps.values():
        run_step()  # compiles
    for _ in range(ROUND_COUNT):
        for method, run_step in steps.items():
            start_seconds, step_count = os.times().user, 0
            while (seconds := os.times().user - start_seconds) < MIN_ROUND_SECONDS:
                run_step()
                step_count += 1
            milliseconds[method].append(round(1e3 * seconds / step_count, 2))
    return milliseconds


def main() -> None:
    device = choose_device("cpu", "float32")
    milliseconds = {
        dataset: measure_steps(get_input_width(dataset, "full"), layers, device)
        for dataset, layers in LAYERS["table_3_1"].items()
    }
    result = {
        "machine": device.describe(),
        "batch_size": STEP_BATCH_SIZE,
        "milliseconds": milliseconds,
    }
    write_text(STEP_TIMES_PATH, json.dumps(result) + "\n")
    print(milliseconds)


if __name__ == "__main__":
    main()
