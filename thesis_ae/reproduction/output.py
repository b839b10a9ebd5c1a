"""Writes the files of an experiment's result."""

from pathlib import Path
from typing import TYPE_CHECKING

from thesis_ae.reproduction import formats
from thesis_ae.reproduction.experiment import ExperimentResult
from thesis_ae.system.atomic import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_result(result: ExperimentResult) -> Figure | None:
    """Return the experiment's figure, or None if it has none or none of its cells has a run."""
    experiment = result.experiment
    needs_runs = any(True for _ in experiment.build_cells(result.setup))
    if experiment.draw_figure is None or (
        needs_runs and not any(c.runs for c in result.grid.cells)
    ):
        return None
    return experiment.draw_figure(result)


def write_result(result: ExperimentResult, output_directory: Path) -> None:
    """Write the table as Markdown, CSV and LaTeX, and the figure as PNG and PDF."""
    name = result.experiment.name
    if result.grid.cells:
        renderers = {"md": formats.to_markdown, "csv": formats.to_csv, "tex": formats.to_latex}
        for suffix, render in renderers.items():
            write_text(output_directory / f"{name}.{suffix}", render(result))
    if figure := draw_result(result):
        from thesis_ae.plots.images import save_figure

        for suffix in ("png", "pdf"):
            save_figure(figure, output_directory / f"{name}.{suffix}")
