"""The results of jobs. The JSON keys in this module are a stored format."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

RECORD_FORMAT = 1

type Errors = dict[str, float]  # "squared_error" and, for data in [0, 1], "cross_entropy"
type RunStatus = Literal["finished", "interrupted", "collapsed"]


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The result and provenance of one training run.

    Attributes
    ----------
    status : {"finished", "interrupted", "collapsed"}
        A collapsed run is no better than the mean image.
    dataset, scale, seed, recipe
        The run's specification, with the recipe as a dict of settings.
    validation, test : dict of str to float
        Errors summed over pixels and averaged over images.
    published : dict or None
        The thesis's nearest result, and how its setting differs from this run's.
    inner_test : list of dict, or None
        For a run without fine-tuning, each inner autoencoder's test errors on its own input.
    seconds : dict of str to float
        Wall-clock times: "total", "compile", "pretrain" and "finetune".
    stages : list of dict
        Each stage's log, with its validation "curve" and "times" by epoch.
    machine, version, commit
        The hardware, and the package's version and Git commit (None outside a checkout).
    data_checksum, key : str
        Hashes of the data and of the whole specification.
    images : str or None
        Test images and their reconstructions, as encoded by `encode_images`.
    """

    status: RunStatus
    dataset: str
    scale: str
    seed: int
    recipe: dict[str, Any]
    validation: Errors
    test: Errors
    published: dict[str, Any] | None
    inner_test: list[Errors] | None = None
    seconds: dict[str, float]
    stages: list[dict[str, Any]]
    machine: dict[str, Any]
    version: str
    commit: str | None
    data_checksum: str
    key: str
    images: str | None = None

    @property
    def training_seconds(self) -> float:
        """The time of pre-training and fine-tuning."""
        return self.seconds["pretrain"] + self.seconds["finetune"]

    @property
    def has_clean_commit(self) -> bool:
        return bool(self.commit and not self.commit.endswith("-dirty"))

    def to_dict(self) -> dict[str, Any]:
        """Return the record as JSON values."""
        return {
            "format": RECORD_FORMAT,
            "status": self.status,
            "dataset": self.dataset,
            "scale": self.scale,
            "seed": self.seed,
            "recipe": self.recipe,
            "validation": self.validation,
            "test": self.test,
            "published": self.published,
            **({} if self.inner_test is None else {"inner_test": self.inner_test}),
            "seconds": self.seconds,
            "stages": self.stages,
            "machine": self.machine,
            "version": self.version,
            "commit": self.commit,
            "data": self.data_checksum,
            "key": self.key,
            **({} if self.images is None else {"images": self.images}),
        }

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> RunRecord:
        """Return the record that `to_dict` serialised."""
        return cls(
            status=document["status"],
            dataset=document["dataset"],
            scale=document["scale"],
            seed=document["seed"],
            recipe=document["recipe"],
            validation=document["validation"],
            test=document["test"],
            published=document["published"],
            inner_test=document.get("inner_test"),
            seconds=document["seconds"],
            stages=document["stages"],
            machine=document["machine"],
            version=document["version"],
            commit=document.get("commit"),
            data_checksum=document["data"],
            key=document["key"],
            images=document.get("images"),
        )


@dataclass(frozen=True)
class BaselineRecord:
    """The test errors of the mean image and of PCA."""

    data_checksum: str
    mean_image: Errors
    pca: Errors

    def to_dict(self) -> dict[str, Any]:
        """Return the record as JSON values."""
        return {"data": self.data_checksum, "mean image": self.mean_image, "PCA": self.pca}

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> BaselineRecord:
        """Return the record that `to_dict` serialised."""
        return cls(document["data"], document["mean image"], document["PCA"])


class FailureKind(Enum):
    """Why a job has no record."""

    INPUT = auto()  # the user's data or settings
    TRAINING = auto()  # divergence, lack of memory or a lost worker
    INTERNAL = auto()  # an unexpected exception on a worker


@dataclass(frozen=True)
class RunFailure:
    """The result of a job that produced no record."""

    kind: FailureKind
    message: str


type Record = RunRecord | BaselineRecord
type JobResult = Record | RunFailure
