"""The data sets, by name and scale. Importing this module does not import NumPy."""

import math
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

from thesis_ae.errors import UserError

if TYPE_CHECKING:
    from thesis_ae.datasets.dataset import Dataset

SCALES = ("smoke", "quick", "full")
# At the smaller scales: the limit for the training split, and for each of the other two.
MAX_ROWS = {"smoke": (500, 100), "quick": (8_000, 1_000)}


@dataclass(frozen=True)
class DatasetInfo:
    """What is known of a data set without loading it."""

    module: str
    function: str  # returns all images, in the order training, validation, test
    image_size: int
    counts: tuple[int, int, int]
    downsampling: dict[str, int]  # the divisor of `image_size` at each smaller scale
    exact: bool = False  # whether the paper specifies the data completely
    real_valued: bool = False  # standardised, and judged by squared error alone
    variant_of: str = ""  # the thesis's data set of which this is a second reading

    @property
    def generated(self) -> bool:
        return self.function != "load"


THESIS_DATASETS = {
    "mnist": DatasetInfo(
        "mnist", "load", 28, (50_000, 10_000, 10_000), {"quick": 2, "smoke": 4}, True
    ),
    "square-room": DatasetInfo(
        "square_room", "generate", 40, (80_000, 10_000, 10_000), {"quick": 2, "smoke": 5}, True
    ),
    "big-small-digits": DatasetInfo(
        "digits", "generate", 50, (20_832, 2_604, 2_604), {"quick": 2, "smoke": 5}
    ),
    "arm-2d": DatasetInfo(
        "arms", "generate_2d", 100, (19_174, 2_397, 2_397), {"quick": 5, "smoke": 10}
    ),
    "arm-3d": DatasetInfo(
        "arms", "generate_3d", 140, (8_000, 1_000, 1_000), {"quick": 7, "smoke": 14}
    ),
}
TELI_DATASETS = {
    "usps": DatasetInfo("usps", "load", 16, (6_791, 500, 2_007), {"quick": 1, "smoke": 2}, True),
    "mnist-60k": replace(THESIS_DATASETS["mnist"], counts=(58_000, 2_000, 10_000)),
    "olivetti": DatasetInfo(
        "olivetti", "load", 25, (111_780, 12_420, 41_400), {"quick": 1, "smoke": 5}, False, True
    ),
}
HALF_SCALE_DATASETS = {
    f"{name}-half": replace(THESIS_DATASETS[name], function=function, variant_of=name)
    for name, function in (("arm-2d", "generate_2d_half"), ("arm-3d", "generate_3d_half"))
}
DATASETS = THESIS_DATASETS | HALF_SCALE_DATASETS | TELI_DATASETS
_CHECKSUMS = {
    "mnist": ("b9df5bb76c795c24b176d544", "e110e63c237839a86005f7c7", "d5d3b227ff94b89b30da530f"),
    "square-room": (
        "541f89aa0e281cbe3bbb3b9f",
        "918fb06c526370fe7c344144",
        "9ace26731ad282797d1ee33a",
    ),
    "big-small-digits": (
        "1af5702931c95636bfa149a7",
        "f93ef79ef105a8a5b61a8d33",
        "43fc1f3f950d35252a2c259e",
    ),
    "arm-2d": ("41739080d5771844ebca6de3", "320fbb83f0e6a7222636b8f1", "0cc7a691e8508225d76278b9"),
    "arm-3d": ("16f970c116587e370ea4f987", "ce9f32b42f7e850a2c5f28ff", "303f4bfd5455570cff79d892"),
    "arm-2d-half": (
        "f1c7a68e4801cdc69527c7c2",
        "8046ed112d9d92b3ea4b7cfc",
        "1641558e3da7e5d28ef70de8",
    ),
    "arm-3d-half": (
        "5ccfbaad059d267307c83a56",
        "727c490d8f39b2477ab0b862",
        "e24553ae16961de13f19ef92",
    ),
    "usps": ("b013e4cd8013c9639d7fdd41", "86dc3099a721d1e7138d1f6b", "2923f8c30a41170655fa877b"),
    "mnist-60k": (
        "c840d3dcd8bbb85fe1fd9bba",
        "c806ba79b5f8e11709f9cdbb",
        "c5f25d750b49c1bfaf57d7a0",
    ),
    "olivetti": (
        "b3bbf71b77e62e11011849c0",
        "c373108e0bba5a1ec37c40e3",
        "813b65e8b9b18a4f151ce7b3",
    ),
}


def get_dataset_info(name: str) -> DatasetInfo:
    if name not in DATASETS:
        raise UserError(f"There is no data set {name!r}. Choose from {', '.join(DATASETS)}.")
    return DATASETS[name]


def get_base_dataset(name: str) -> str:
    """Return the data set whose layers, settings and published values apply to `name`."""
    return get_dataset_info(name).variant_of or name


def get_input_width(name: str, scale: str) -> int:
    """Return the number of pixels in an image."""
    info = get_dataset_info(name)
    return (info.image_size // info.downsampling.get(scale, 1)) ** 2


def get_training_row_count(name: str, scale: str) -> int:
    return int(min(get_dataset_info(name).counts[0], MAX_ROWS.get(scale, (math.inf,))[0]))


def load_dataset(name: str, scale: str = "full") -> Dataset:
    """Generate or load a data set.

    Parameters
    ----------
    name : str
        A key of `DATASETS`.
    scale : {"full", "quick", "smoke"}, default="full"
    """
    from thesis_ae.datasets.dataset import Dataset

    info = get_dataset_info(name)
    module = import_module(f"{__name__}.{info.module}")
    all_images = getattr(module, info.function)()
    train, validation, _ = info.counts
    splits = [
        all_images[:train],
        all_images[train : train + validation],
        all_images[train + validation :],
    ]
    if scale != "full":
        train_limit, evaluation_limit = MAX_ROWS[scale]
        limits = zip(splits, (train_limit, evaluation_limit, evaluation_limit), strict=True)
        splits = [split[:limit].downsample(info.downsampling[scale]) for split, limit in limits]
    if info.real_valued:
        scaling = splits[0].fit_scaling()
        splits = [replace(split, scaling=scaling) for split in splits]
    return Dataset(name, scale, module.FACTORS[: all_images.factors.shape[1]], *splits)


def get_pinned_checksum(name: str, scale: str) -> str:
    """Return the expected checksum of a data set, without loading it."""
    return _CHECKSUMS[name][SCALES.index(scale)]
