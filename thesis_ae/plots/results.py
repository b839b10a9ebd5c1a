"""Figures that compare runs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter


def draw_bars(
    groups: Sequence[str], series: Mapping[str, Sequence[Sequence[float]]], title: str, unit: str
) -> Figure:
    """Draw the mean and standard deviation over seeds, for each series and group."""
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.add_subplot(title=title, ylabel=unit)
    width = 0.8 / len(series)
    for i, (name, values) in enumerate(series.items()):
        means = np.array([np.mean(seeds) if seeds else np.nan for seeds in values])
        stds = [np.std(seeds, ddof=1) if len(seeds) > 1 else 0 for seeds in values]
        positions = np.arange(len(groups)) + (i + 0.5) * width - 0.4
        axes.bar_label(axes.bar(positions, means, width, yerr=stds, label=name), fmt="%.2f", size=8)
    axes.set_xticks(range(len(groups)), groups)
    axes.set_xlim(-0.6, len(groups) - 0.4)  # a group that was not run keeps its position
    axes.margins(y=0.12)
    figure.legend(loc="outside right center")
    return figure


def draw_boxes(
    values: Mapping[str, Sequence[float]], levels: Mapping[str, float], title: str, unit: str
) -> Figure:
    """Draw a box plot of each method's `values`, and a horizontal line for each of `levels`."""
    figure = Figure((8.5, 4), layout="constrained")
    axes = figure.add_subplot(title=title, ylabel=unit, yscale="log")
    axes.boxplot(list(values.values()), tick_labels=list(values))
    for i, (name, level) in enumerate(levels.items(), 2):
        axes.axhline(level, color=f"C{i}", linestyle="--", linewidth=1, label=f"{name} {level:.2f}")
    for set_formatter in (axes.yaxis.set_major_formatter, axes.yaxis.set_minor_formatter):
        set_formatter(LogFormatter(minor_thresholds=(2, 0.8)))
    if levels:
        figure.legend(loc="outside lower center", ncols=len(levels))
    return figure


def draw_error_scatter(points: Mapping[str, Sequence[tuple[str, float, float]]]) -> Figure:
    """Draw our errors against the published ones, on logarithmic axes.

    `points` maps each of two protocols to its (data set, published error, our error) triples. The
    first protocol's markers are filled.
    """
    figure = Figure((6, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    axes.set(xlabel="the thesis's test cross-entropy", ylabel="our test cross-entropy")
    datasets = list(dict.fromkeys(point[0] for triples in points.values() for point in triples))
    for index, (protocol, triples) in enumerate(points.items()):
        style: dict[str, Any] = {"marker": "s", "fillstyle": "none"} if index else {"marker": "o"}
        for dataset, published, ours in triples:
            axes.plot(published, ours, color=f"C{datasets.index(dataset)}", markersize=5, **style)
        axes.plot([], [], color="black", linestyle="", label=protocol, **style)
    for index, dataset in enumerate(datasets):
        axes.plot([], [], color=f"C{index}", linewidth=6, label=dataset)
    axes.axline((50, 50), (100, 100), color="grey", linewidth=1, label="equal errors", zorder=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(LogFormatter())
        axis.set_minor_formatter(NullFormatter())
    axes.set_xticks([10, 20, 50, 100, 200, 500], ["10", "20", "50", "100", "200", "500"])
    axes.legend(fontsize=9, ncols=2, frameon=False, loc="upper left")
    return figure


def draw_curves(panels: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]) -> Figure:
    """Draw validation curves, given by panel title and method, with one curve for each seed."""
    n_columns = min(2, len(panels))
    n_rows = math.ceil(len(panels) / n_columns)
    figure = Figure((4.5 * n_columns, 3.2 * n_rows), layout="constrained")
    for position, (title, methods) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(n_rows, n_columns, position, title=title, yscale="log")
        for index, (method, curves) in enumerate(methods.items()):
            for seed, curve in enumerate(curves):
                label = None if seed else method
                # Epoch 0 is left out, because its error would flatten the rest.
                axes.plot(range(1, len(curve)), curve[1:], f"C{index}", linewidth=1, label=label)
        for set_formatter in (axes.yaxis.set_major_formatter, axes.yaxis.set_minor_formatter):
            set_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
        axes.legend(fontsize=8)
    figure.supxlabel("epoch of the last fine-tuning")
    figure.supylabel("validation cross-entropy")
    return figure
