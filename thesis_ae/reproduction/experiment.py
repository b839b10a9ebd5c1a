"""An experiment is a table or figure of a paper: a grid of cells, each with a recipe."""

import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from thesis_ae.config.recipe import Recipe
from thesis_ae.model.likelihoods import CROSS_ENTROPY, SQUARED_ERROR
from thesis_ae.reproduction.methods import PROTOCOLS, Setup
from thesis_ae.reproduction.significance import Noise
from thesis_ae.runs.record import BaselineRecord, RunFailure, RunRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from thesis_ae.reproduction.verdicts import Judgement

CROSS_ENTROPY_UNIT, SQUARED_ERROR_UNIT, MINUTES = (
    "test cross-entropy",
    "test squared error",
    "minutes",
)


def get_cross_entropy(record: RunRecord) -> float:
    """Return the test cross-entropy of a run."""
    return record.test[CROSS_ENTROPY]


def get_squared_error(record: RunRecord) -> float:
    """Return the test squared error of a run."""
    return record.test[SQUARED_ERROR]


def get_training_minutes(record: RunRecord) -> float:
    """Return the time of a run's pre-training and fine-tuning."""
    return record.training_seconds / 60


@dataclass
class Cell:
    """One entry of a table.

    Attributes
    ----------
    row, column : str
    dataset : str
    recipe : Recipe
    published : float, default=None
        The paper's value.
    get_value : callable, default=get_cross_entropy
        Reads the cell's value from a record.
    runs : list of RunRecord
        One record for each seed that has been run.
    failure : RunFailure, default=None
        Why a requested seed has no record.
    noise : Noise, default=None
        The variation between seeds, pooled over the cells of this data set and protocol.
    """

    row: str
    column: str
    dataset: str
    recipe: Recipe
    published: float | None = None
    get_value: Callable[[RunRecord], float] = get_cross_entropy
    runs: list[RunRecord] = field(default_factory=list)
    failure: RunFailure | None = None
    noise: Noise | None = None

    @property
    def values(self) -> list[float]:
        return [self.get_value(record) for record in self.runs]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def std(self) -> float:
        """The sample standard deviation over seeds, or 0 with one seed."""
        return statistics.stdev(self.values) if len(self.runs) > 1 else 0.0


class Grid:
    """The cells of an experiment, indexed by `[row, column]`."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.cells = list(cells)
        self.rows = list(dict.fromkeys(cell.row for cell in self.cells))
        self.columns = list(dict.fromkeys(cell.column for cell in self.cells))
        self._cells_by_index = {(cell.row, cell.column): cell for cell in self.cells}

    def __getitem__(self, index: tuple[str, str]) -> Cell:
        return self._cells_by_index[index]

    def get_row(self, row: str) -> list[Cell]:
        """Return the cells of `row` in column order, or an empty list if there is no such row."""
        return [cell for cell in self.cells if cell.row == row]


@dataclass(frozen=True)
class PairTest:
    """The p-value of the difference in `measure` between two columns of a row."""

    row: str
    measure: str
    first: str
    second: str
    p: float


@dataclass(frozen=True)
class Experiment:
    """The definition of a table or figure.

    Attributes
    ----------
    name : str
        The argument of `thesis-ae reproduce`.
    caption, note : str
        The text above and below the table.
    build_cells : callable
        Returns new, empty cells for a `Setup`.
    unit : str, default=CROSS_ENTROPY_UNIT
        What the cells' values measure.
    draw_figure : callable, default=None
    compute_tests : callable
        Returns the significance tests that the table lists.
    protocols : tuple of str, default=PROTOCOLS
        Empty if the recipes do not depend on the protocol.
    published_label : str, default="thesis"
        The label of the line of published values.
    column_labels : mapping of str to str
        The headings that differ from the columns' names.
    default_seed_count : int, default=1
    """

    name: str
    caption: str
    build_cells: Callable[[Setup], Iterable[Cell]] = lambda setup: ()
    unit: str = CROSS_ENTROPY_UNIT
    note: str = ""
    draw_figure: Callable[[ExperimentResult], Figure] | None = None
    compute_tests: Callable[[Grid], Iterable[PairTest]] = lambda grid: ()
    protocols: tuple[str, ...] = PROTOCOLS
    published_label: str = "thesis"
    column_labels: Mapping[str, str] = field(default_factory=dict)
    default_seed_count: int = 1

    @property
    def is_timed(self) -> bool:
        """Whether it compares its runs' times, as all experiments without a protocol do."""
        return self.unit == MINUTES or not self.protocols

    def select_protocol(self, requested: str) -> str | None:
        """Return `requested` if this experiment has it, and otherwise its only protocol or None."""
        return requested if requested in self.protocols else next(iter(self.protocols), None)


@dataclass
class ExperimentResult:
    """An experiment whose cells hold records.

    Attributes
    ----------
    experiment : Experiment
    setup : Setup
    grid : Grid
    baselines : dict of str to BaselineRecord
        By row.
    is_recorded : bool, default=False
        Whether the records are the shipped ones.
    judgements : list of Judgement
        The verdicts on the claims that this experiment bears on.
    shipped : list of ExperimentResult
        The shipped full-scale results of the same experiment, one for each of its protocols.
    """

    experiment: Experiment
    setup: Setup
    grid: Grid
    baselines: dict[str, BaselineRecord] = field(default_factory=dict)
    is_recorded: bool = False
    judgements: list[Judgement] = field(default_factory=list)
    shipped: list[ExperimentResult] = field(default_factory=list)

    @property
    def protocol(self) -> str | None:
        return self.experiment.select_protocol(self.setup.protocol)
