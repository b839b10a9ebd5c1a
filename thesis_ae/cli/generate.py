"""The command behind the scripts in data_gen/."""

from pathlib import Path

import click

from thesis_ae.cli import options
from thesis_ae.datasets import load_dataset
from thesis_ae.system.atomic import atomic_write
from thesis_ae.system.paths import check_writable_directory


@click.command(cls=options.Command)
@click.option("--scale", type=options.SCALE, default="full", help="The default is full.")
@click.option(
    "--out", type=Path, metavar="DIR", default="generated", help="The default is generated."
)
@click.pass_obj
def generate(name: str, scale: str, out: Path) -> None:
    """Write the data set's splits and true factors as an .npz file, and a figure of samples."""
    import numpy as np

    from thesis_ae.plots.images import draw_samples, save_figure

    check_writable_directory(out)
    data = load_dataset(name, scale)
    arrays = {"factor_names": np.array(data.factor_names)}
    for split_name, split in (
        ("train", data.train),
        ("validation", data.validation),
        ("test", data.test),
    ):
        arrays |= {f"{split_name}_images": split.images, f"{split_name}_factors": split.factors}
    with atomic_write(out / f"{name}.npz") as temporary_path:
        np.savez_compressed(temporary_path, allow_pickle=False, **arrays)
    save_figure(draw_samples(data.train.images, name), out / f"{name}.png")
    click.echo(f"Saved {name}.npz and {name}.png in {out}")
