"""Detection of duplicate and near-duplicate rows, in time that is linear in the row count."""

from dataclasses import replace

import numpy as np

from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array

PROJECTED_FEATURES = 32
QUERY_ROWS = 256
REFERENCE_ELEMENTS = 2**23
MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS = 500, 4096
MIN_ROWS = 20
MIN_GAP_RATIO = 1.3
MIN_DUPLICATED_ROWS, MIN_DUPLICATED_FRACTION = 10, 0.1  # fewer can be close by chance
HASH_ROUNDS, HASH_BITS = 16, 32


def hash_rows(rows: Rows) -> Array:
    """Return a uint64 for each row that is equal for rows that are equal in float32.

    Values are hashed unscaled if float32 resolves them, so the hash does not depend on their dtype.
    """
    if rows.scaling and rows.scaling.is_float32_safe:
        rows = replace(rows, scaling=None)
    weights = np.random.default_rng(0).integers(2**63, size=rows.n_features, dtype=np.uint64) | 1
    # Adding 0 turns -0 into 0.
    chunks = (np.add(chunk, 0, dtype=np.float32) for chunk in rows.iter_chunks())
    return np.concatenate([np.einsum("ij,j->i", x.view(np.uint32), weights) for x in chunks])


def label_by_first_occurrence(keys: Array) -> tuple[Array, Array]:
    """Number the distinct `keys` in order of appearance.

    Returns
    -------
    labels : ndarray of shape (n_samples,)
    first_indices : ndarray of shape (n_distinct,)
        The index at which each label first occurs, ascending.
    """
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first_indices)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks[inverse], first_indices[order]


def group_near_duplicates(rows: Rows) -> Array:
    """Return, for each of the scaled and distinct `rows`, the index of its first near-duplicate.

    Rows are near-duplicates if they are much closer to each other than to their next neighbors.
    """
    own_indices = np.arange(len(rows))
    if len(rows) < MIN_ROWS:
        return own_indices
    reference_size = np.clip(
        REFERENCE_ELEMENTS // rows.n_features, MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS
    )
    radius = _estimate_radius(_project_rows(rows.sample(int(reference_size))))
    if radius is None:
        return own_indices
    labels, first_indices = label_by_first_occurrence(_link_points(_project_rows(rows), radius))
    is_cluster = np.bincount(labels) > 2 * _get_max_group_size(len(rows))
    return np.where(is_cluster[labels], own_indices, first_indices[labels])


def _get_max_group_size(row_count: int) -> int:
    """Return the size above which a group of similar rows is a cluster, not replicates."""
    return max(row_count // 20, min(row_count // 5, 16))


def _project_rows(rows: Rows) -> Array:
    """Return `rows` in at most `PROJECTED_FEATURES` dimensions, which roughly keep distances."""
    chunks = rows.iter_centered(rows.fill_values)
    if rows.n_features > PROJECTED_FEATURES:
        shape = rows.n_features, PROJECTED_FEATURES
        projection = np.random.default_rng(0).standard_normal(shape, np.float32)
        chunks = (chunk @ projection for chunk in chunks)
    return np.concatenate(list(chunks))


def _estimate_radius(points: Array) -> float | None:
    """Return a distance that separates replicates from other neighbors, or None if none does."""
    points = points.astype(float)
    query_indices = np.random.default_rng(0).permutation(len(points))[:QUERY_ROWS]
    norms = np.einsum("ij,ij->i", points, points)
    sizes = np.arange(2, _get_max_group_size(len(points)) + 1)
    squared = (-2 * points[query_indices]) @ points.T
    squared += norms
    squared.sort(axis=1)
    squared = squared[:, : 4 * sizes[-1] + 1] + norms[query_indices, None]
    # distances[:, k] is to the k-th neighbor. The floor is the resolution of float32 points.
    distances = np.sqrt(np.maximum(squared, 1e-12 * norms.mean() + 1e-300))
    inner, outer = distances[:, sizes - 1], distances[:, sizes]
    # On a curve or a surface, large ratios occur by chance. There the distance also grows fast with
    # the neighbor's rank. Large groups need a larger ratio, or clusters would count as replicates.
    growth = np.median(distances[:, 4 * sizes] / outer, axis=0)
    margins = outer / inner / (MIN_GAP_RATIO * growth**2 * np.sqrt(np.maximum(sizes / 8, 1)))
    is_duplicated = margins.max(axis=1) > 1
    if is_duplicated.sum() < max(MIN_DUPLICATED_ROWS, MIN_DUPLICATED_FRACTION * len(margins)):
        return None
    radii = np.take_along_axis(np.sqrt(inner * outer), margins.argmax(axis=1)[:, None], axis=1)
    return float(np.median(radii[is_duplicated]))


def _link_points(points: Array, radius: float) -> Array:
    """Return the connected component of each point, where points within `radius` are linked.

    Each round sorts the points by a locality-sensitive hash (their side of random hyperplanes) and
    compares consecutive ones. An exact search is quadratic in this many dimensions.
    """
    from scipy import sparse

    rng, point_count = np.random.default_rng(0), len(points)
    base_order = np.argsort(points[:, points.var(axis=0).argmax()])  # breaks ties of the hash
    points, components = points[base_order], np.arange(point_count)
    for _ in range(HASH_ROUNDS):
        normals = rng.standard_normal((HASH_BITS, points.shape[1]), np.float32)
        offsets = np.einsum("ij,ij->i", normals, points[rng.integers(point_count, size=HASH_BITS)])
        hashes = np.packbits(points @ normals.T > offsets, axis=1).view(">u4")[:, 0]
        order = np.argsort(hashes.astype(np.int64) << 31 | np.arange(point_count))
        steps = np.diff(points[order], axis=0)
        is_close = np.einsum("ij,ij->i", steps, steps) < radius**2
        edges = components[order[:-1][is_close]], components[order[1:][is_close]]
        graph = sparse.coo_array((np.ones(len(edges[0]), bool), edges), (point_count, point_count))
        components = sparse.csgraph.connected_components(graph, directed=False)[1][components]
    result = np.empty_like(components)
    result[base_order] = components
    return result
