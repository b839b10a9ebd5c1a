"""Figures that show grids of images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from thesis_ae.data.types import Array
from thesis_ae.system.atomic import atomic_write


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, in the format that the suffix of `path` names."""
    with atomic_write(path) as temporary_path:
        figure.savefig(temporary_path, dpi=130)


def draw_image_grid(images: Array, title: str, row_labels: Sequence[str] = ()) -> Figure:
    """Draw `images` of shape (n_rows, n_columns, height, width[, 3]), with values in [0, 1]."""
    n_rows, n_columns, height, width = images.shape[:4]
    gap = max(1, width // 20)
    padding = ((0, 0), (0, 0), (0, gap), (0, gap), (0, 0))[: images.ndim]
    tiles = np.pad(images.astype(np.float32), padding, constant_values=0.8)
    mosaic = tiles.swapaxes(1, 2).reshape(n_rows * (height + gap), -1, *images.shape[4:])
    size = 0.7 * n_columns + 1.2 * bool(row_labels), 0.7 * n_rows + 0.5
    figure = Figure(size, layout="constrained")
    axes = figure.add_subplot(title=title, frame_on=False, xticks=[])
    axes.imshow(mosaic, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set_yticks((np.arange(len(row_labels)) + 0.5) * (height + gap), row_labels)
    axes.tick_params(length=0)
    return figure


def draw_samples(images: Array, title: str) -> Figure:
    """Draw the first 30 of `images`, which are bytes of shape (n_images, height, width)."""
    return draw_image_grid(images[:30].reshape(3, 10, *images.shape[1:]) / 255, title)


def draw_reconstructions(originals: Array, reconstructions: Array, title: str) -> Figure:
    """Draw a row of `originals` above their `reconstructions`, all with values in [0, 1]."""
    images = np.stack([originals, reconstructions])
    return draw_image_grid(images, title, ["original", "reconstruction"])
