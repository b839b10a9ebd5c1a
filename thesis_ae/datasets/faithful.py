"""Settings of the `faithful` protocol: fine-tuning by minibatch SGD with momentum.

The `faithful` preset and the tables share them. docs/reproduction.md describes the search.
"""

from typing import Any

IFT_FRACTION = 0.6  # of the fine-tuning compute, for IFT's intermediate stages

_COMMON = {
    "optimizer": "momentum",
    "epochs": 100,
    "batch_size": 100,
    "schedule": "linear",
    "rate": 0.01,
    "momentum": 0.9,
    "clip_norm": 10,
    "weight_decay": 0.0,
    "pretrain_epochs": 20,
    "retry": False,
    "watch_rows": 2000,
}
SETTINGS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("mnist", "mnist-60k", "usps"), _COMMON | {"rate": 0.02}),
    "square-room": _COMMON | {"pretrain_epochs": 50},
    **dict.fromkeys(("big-small-digits", "arm-2d", "arm-3d", "olivetti"), _COMMON),
}
