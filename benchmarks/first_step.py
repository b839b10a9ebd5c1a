"""`python -m benchmarks.first_step` exits after the fast MNIST preset's first few steps."""

import numpy as np

from thesis_ae.backend.device import choose_device
from thesis_ae.data.rows import Rows
from thesis_ae.datasets.presets import get_preset
from thesis_ae.training.callbacks import Callback, StopReason
from thesis_ae.training.pipeline import train_recipe


class StopAfterFirstCall(Callback):
    def on_progress(self, epochs: float) -> StopReason:
        return StopReason.INTERRUPTED


def main() -> None:
    rows = Rows(np.random.default_rng(0).integers(256, size=(50_000, 784), dtype="u1"), 1 / 255)
    device = choose_device("cpu")
    train_recipe(
        get_preset("fast", "mnist"),
        rows,
        rows.head(1000),
        seed=0,
        device=device,
        callback=StopAfterFirstCall(),
    )


if __name__ == "__main__":
    main()
