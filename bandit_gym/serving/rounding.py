"""Drawing one column for each row of a matrix of probabilities, independently or not."""

from itertools import combinations

import numpy as np

# Smaller probabilities are rounding errors.
_TOLERANCE = 1e-12


def sample_rows(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw each row's column independently, in proportion to `weights` (n_rows, n_columns)."""
    sums = weights.cumsum(axis=1)
    return np.sum(sums < (1 - rng.random((len(sums), 1))) * sums[:, -1:], axis=1)


def round_dependently(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw each row's column so that each column's count is its expected count, rounded.

    This is dependent rounding (Gandhi et al., 2006). Each step moves probability around a cycle of
    rows and columns, by a random amount of mean 0 that empties one entry. So every row keeps its
    marginal probabilities exactly.

    Args:
        probabilities: Shape (n_rows, n_columns). Each row sums to 1.
        rng: The generator to draw from.
    """
    matrix = np.where(probabilities > _TOLERANCE, probabilities, 0).T.copy()
    for first, second in combinations(matrix, 2):
        _separate_columns(first, second, rng)
    # Any two columns now share at most one row.
    rows = np.flatnonzero(np.count_nonzero(matrix, axis=0) > 1)
    while len(rows):
        columns, path_rows = _find_path(matrix[:, rows] > 0)
        rising = columns[:-1], rows[path_rows]
        falling = columns[1:], rows[path_rows]
        step = _draw_steps(matrix[falling].min(), matrix[rising].min(), rng)
        matrix[rising] += step
        matrix[falling] -= step
        rows = rows[np.count_nonzero(matrix[:, rows], axis=0) > 1]
    return matrix.argmax(axis=0)


def _draw_steps(up: np.ndarray, down: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `up` or −`down` at random, with mean 0."""
    return np.where(rng.random(np.shape(up)) * (up + down) < down, up, -down)


def _separate_columns(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> None:
    """Exchange probability between random pairs of rows, until at most one has both columns."""
    rows = rng.permutation(np.flatnonzero((first > 0) & (second > 0)))
    while len(rows) > 1:
        left, right = rows[:-1:2], rows[1::2]
        up = np.minimum(second[left], first[right])
        steps = _draw_steps(up, np.minimum(first[left], second[right]), rng)
        first[left] += steps
        second[left] -= steps
        first[right] -= steps
        second[right] += steps
        rows = rows[(first[rows] > 0) & (second[rows] > 0)]


def _find_path(edges: np.ndarray) -> tuple[list[int], list[int]]:
    """Return a cycle, or a path between two columns that have one row each.

    Args:
        edges: Shape (n_columns, n_rows). Each row has at least two columns.

    Returns:
        The n + 1 columns, and the n rows that join them.
    """
    degrees = edges.sum(axis=1)
    columns = [int(np.where(degrees > 0, degrees, np.inf).argmin())]
    rows: list[int] = []
    while candidates := [row for row in np.flatnonzero(edges[columns[-1]]) if [row] != rows[-1:]]:
        row = int(candidates[0])
        if row in rows:
            start = rows.index(row) + 1
            return [*columns[start:], columns[start]], [*rows[start:], row]
        column = next(int(c) for c in np.flatnonzero(edges[:, row]) if c != columns[-1])
        rows.append(row)
        if column in columns:
            start = columns.index(column)
            return [*columns[start:], column], rows[start:]
        columns.append(column)
    return columns, rows
