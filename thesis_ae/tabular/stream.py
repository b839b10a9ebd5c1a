"""Training on a table that is on disk, with the split and the scaling of its sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from thesis_ae.data.disk_matrix import LargeTable
from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.tabular.duplicates import hash_rows
from thesis_ae.tabular.extremes import Bounds, apply_bounds
from thesis_ae.tabular.split import Split
from thesis_ae.tabular.statistics import ColumnStatistics

BLOCKS_PER_BUFFER = 1024  # so that a buffer of a sorted file has rows of every class
MAX_REPORTED_EXTREME_ROWS = 1000


def screen_large_table(
    table: LargeTable, bounds: Bounds, masks_values: bool
) -> tuple[ColumnStatistics, Array]:
    """Return the statistics without extreme values, and the first rows that have one."""
    statistics, extreme_indices, start = None, np.empty(0, int), 0
    for chunk in table.values.iter_chunks():
        values, is_kept, is_extreme = apply_bounds(chunk, bounds, masks_values)
        extreme_indices = np.append(extreme_indices, start + np.flatnonzero(is_extreme))
        extreme_indices = extreme_indices[:MAX_REPORTED_EXTREME_ROWS]
        start += len(chunk)
        if is_kept.any():
            own = ColumnStatistics.from_chunk(values if is_kept.all() else values[is_kept])
            statistics = statistics.merge(own) if statistics else own
    assert statistics  # the sample has usable rows
    return statistics, extreme_indices


@dataclass(frozen=True)
class TrainingStream:
    """A `RowStream` of a table, without extreme values and whatever its sample holds out.

    Attributes
    ----------
    table : LargeTable
    template : Rows
        Rows with the scaling and the categories to apply.
    bounds : Bounds
    masks_values : bool
        As in `apply_bounds`.
    held_out_hashes, held_out_groups : ndarray
    held_out_edges : ndarray
        Alternately the start and the stop of each range of held-out rows.
    """

    table: LargeTable
    template: Rows
    bounds: Bounds
    masks_values: bool
    held_out_hashes: Array
    held_out_groups: Array
    held_out_edges: Array

    @classmethod
    def from_split(
        cls,
        table: LargeTable,
        rows: Rows,
        row_hashes: Array,
        groups: Array | None,
        split: Split,
        bounds: Bounds,
        masks_values: bool,
    ) -> TrainingStream:
        """Extend `split` to `table`. `rows`, `row_hashes` and `groups` are the sample's."""
        is_held_out = np.ones(len(rows), bool)
        is_held_out[split.train_indices] = False
        indices = table.sample_indices[slice(None) if rows.index is None else rows.index]
        edges = np.empty(0, int)
        if split.kind == "blocks":  # the rows between a block's sampled rows belong to it too
            changes = np.flatnonzero(np.diff(is_held_out, prepend=False, append=False))
            edges = np.column_stack([indices[changes[::2]], indices[changes[1::2] - 1] + 1]).ravel()
        hashes = np.setdiff1d(row_hashes[is_held_out], row_hashes[~is_held_out])
        held_out_groups = np.empty(0) if groups is None else np.unique(groups[is_held_out])
        return cls(table, rows, bounds, masks_values, hashes, held_out_groups, edges)

    def __len__(self) -> int:
        return len(self.table.values)

    def iter_buffers(self, rng: np.random.Generator, row_count: int) -> Iterator[Array]:
        """Yield shuffled buffers of `row_count` scaled rows, without end."""
        block_size = max(1, row_count // BLOCKS_PER_BUFFER)
        while True:
            starts = block_size * rng.permutation(-(-len(self) // block_size))
            for part in np.array_split(starts, -(-len(starts) // (row_count // block_size))):
                rows = self._read_training_rows(np.sort(part), block_size)
                if len(rows):  # repeated rows take the place of the excluded ones
                    yield rows.take(np.resize(rng.permutation(len(rows)), row_count))

    def _read_training_rows(self, starts: Array, block_size: int) -> Rows:
        chunk = self.table.values.read_blocks(starts, block_size)
        values, is_kept, _ = apply_bounds(chunk, self.bounds, self.masks_values)
        rows = replace(self.template, values=values, index=None)
        indices = (starts[:, None] + np.arange(block_size)).ravel()[: len(values)]
        is_kept &= np.searchsorted(self.held_out_edges, indices, "right") % 2 == 0
        is_kept &= ~np.isin(hash_rows(rows), self.held_out_hashes)
        if self.table.groups is not None:
            groups = self.table.groups.read_blocks(starts, block_size)[:, 0]
            is_kept &= ~np.isin(groups, self.held_out_groups)
        return rows.subset(np.flatnonzero(is_kept))
