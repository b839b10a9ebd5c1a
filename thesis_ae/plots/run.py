"""The figures of one run."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from thesis_ae.data.types import Array
from thesis_ae.datasets.dataset import Dataset
from thesis_ae.model.network import Network
from thesis_ae.plots.images import draw_image_grid, draw_reconstructions, save_figure

MAX_PLOTTED_CODES = 3000


def save_run_figures(
    output_directory: Path, network: Network, data: Dataset, stages: Sequence[dict[str, Any]]
) -> None:
    """Write the test reconstructions, learning curves, code map and decoded new codes as PNG."""
    test = data.test[:MAX_PLOTTED_CODES]
    rows = test.rows.to_float32()
    codes = network.encode(rows)
    new_codes, title = _generate_codes(codes)
    decoded = test.to_images(network.decode(new_codes.reshape(-1, codes.shape[1])))
    figures = {
        "reconstructions": draw_reconstructions(
            test.to_images(rows[:12]),
            test.to_images(network.decode(codes[:12])),
            f"{data.name}: test images",
        ),
        "learning_curve": draw_learning_curves(stages),
        "codes": draw_code_map(codes, test.factors, data.factor_names),
        "decoded": draw_image_grid(decoded.reshape(*new_codes.shape[:2], *data.shape), title),
    }
    for name, figure in figures.items():
        save_figure(figure, output_directory / f"{name}.png")


def draw_learning_curves(stages: Sequence[dict[str, Any]]) -> Figure:
    """Draw one panel for each stage log, because the stages reconstruct different inputs."""
    n_columns = min(4, len(stages))
    n_rows = math.ceil(len(stages) / n_columns)
    figure = Figure((max(6, 3 * n_columns), max(4, 2.1 * n_rows)), layout="constrained")
    for i, stage in enumerate(stages, 1):
        axes = figure.add_subplot(n_rows, n_columns, i)
        curve = stage["curve"]
        first_epoch = int(len(curve) > 2)  # the untrained error would flatten the rest
        colour = "C0" if stage["model"] == "deep" else "C1"
        axes.plot(
            range(first_epoch, len(curve)), curve[first_epoch:], ".-", color=colour, markersize=3
        )
        axes.set_title(f"{i}. {stage['name']}: {min(curve):.4g}", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.ticklabel_format(useOffset=False)
    figure.supxlabel("epoch")
    figure.supylabel("validation " + stages[-1]["loss"].replace("_", " "))
    return figure


def draw_code_map(codes: Array, factors: Array, names: Sequence[str]) -> Figure:
    """Draw `codes` of shape (n_samples, code_size), coloured by each column of `factors`.

    Codes of more than two values are projected on their first two principal axes.
    """
    code_size = codes.shape[1]
    labels = ["code 1", "code 2"]
    if code_size == 1:
        codes, labels[1] = np.column_stack([codes, np.arange(len(codes))]), "row"
    elif code_size > 2:
        codes = codes - codes.mean(axis=0)
        codes = codes @ np.linalg.eigh(codes.T @ codes)[1][:, :-3:-1]
        labels = [f"principal axis {i} of the {code_size} codes" for i in (1, 2)]
    figure = Figure((4.4 * len(names) + 0.6, 4), layout="constrained")
    for i, (name, values) in enumerate(zip(names, factors.T, strict=True), 1):
        axes = figure.add_subplot(1, len(names), i, title=name, xlabel=labels[0], ylabel=labels[1])
        colour_map = "tab10" if name == "digit" else "hsv" if name == "first angle" else "viridis"
        figure.colorbar(axes.scatter(codes[:, 0], codes[:, 1], c=values, s=5, cmap=colour_map))
    return figure


def _generate_codes(codes: Array) -> tuple[Array, str]:
    """Return new codes of shape (n_rows, n_columns, code_size), and a title for their images."""
    if codes.shape[1] == 2:
        low, high = np.percentile(codes, [2, 98], axis=0)
        grid = np.meshgrid(np.linspace(low[0], high[0], 10), np.linspace(high[1], low[1], 10))
        return np.stack(grid, axis=-1), "Decoded from a grid of new codes"
    paths = np.linspace(codes[:6], codes[6:12], 12, axis=1)
    return paths, "Decoded along straight paths between two test images' codes"
