"""Kriging on every sample, with the kernel 1 + (1 + distance)⁻².

That is a mixture of Laplace kernels, so it is rough enough for a sharp boundary. Given a point's
nearest neighbors, the other points are nearly independent of it (Vecchia 1988), which makes an
update cheap. A similarity is the kernel's second term.

`points` has shape (n_models, n_features, capacity) and `weights` (n_models, capacity). The first
`point_counts[model_index]` entries of the last axis are in use.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .jit import jit_compile

# The noise variance, relative to the kernel.
_NUGGET = 0.03
# An update changes the weights of this many nearest points, and of this many evenly spaced ones.
_NEIGHBOR_COUNT = 10
_ANCHOR_COUNT = 14
# A point at distance 0 adds this much to the effective sample count.
_COINCIDENT_POINT_WEIGHT = 10
_ONE = np.float32(1)


def solve_weights(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the exact weights, shaped like `targets`, for one model's `points`."""
    kernel_matrix = _compute_kernel_matrix(points, len(targets))
    factor = cho_factor(kernel_matrix.T, overwrite_a=True, check_finite=False)
    scale = abs(targets).max() or 1.0  # Single precision is twice as fast, and has less range.
    return np.float64(scale) * cho_solve(factor, np.float32(targets / scale), check_finite=False)


@jit_compile
def predict(
    points: np.ndarray,
    weights: np.ndarray,
    point_counts: np.ndarray,
    inputs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the means and the effective sample counts to `out`, (2, n_samples, n_models)."""
    similarities = np.empty(weights.shape[1], np.float32)
    for index, size in enumerate(point_counts):
        for row in range(len(inputs)):
            _compute_similarities(points[index], size, inputs[row], similarities)
            out[0, row, index], out[1, row, index] = _sum_kernels(
                weights[index], size, similarities
            )


@jit_compile
def predict_and_update(
    points: np.ndarray,
    weights: np.ndarray,
    point_counts: np.ndarray,
    inputs: np.ndarray,
    model_indices: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each sample, up to the capacity; write its prior `predict` to `out`, (2, n_samples)."""
    similarities = np.empty(weights.shape[1], np.float32)
    for row, index in enumerate(model_indices):
        size = point_counts[index]
        _compute_similarities(points[index], size, inputs[row], similarities)
        out[0, row], out[1, row] = _sum_kernels(weights[index], size, similarities)
        if size < len(similarities):
            for column in range(inputs.shape[1]):
                points[index, column, size] = inputs[row, column]
            point_counts[index] += 1
            subset = _select_update_subset(similarities[:size])
            _update_weights(points[index], weights[index], subset, targets[row] - out[0, row])


@jit_compile
def _update_weights(
    points: np.ndarray, weights: np.ndarray, subset: np.ndarray, error: float
) -> None:
    """Shift the mean by `error` at the point `subset[0]`, and by 0 at the rest of `subset`."""
    size = len(subset)
    subset_points = np.empty((len(points), size), np.float32)
    for column in range(len(points)):
        for position, index in enumerate(subset):
            subset_points[column, position] = points[column, index]
    system = _compute_kernel_matrix(subset_points, size)
    change = np.zeros(size)
    change[0] = error
    # Gaussian elimination from the last row up leaves the right-hand side unchanged.
    for pivot in range(size - 1, 0, -1):
        for row in range(pivot):
            factor = system[row, pivot] / system[pivot, pivot]
            for column in range(pivot):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        for column in range(row):
            change[row] -= system[row, column] * change[column]
        change[row] /= system[row, row]
        weights[subset[row]] += change[row]


@jit_compile
def _compute_kernel_matrix(points: np.ndarray, size: int) -> np.ndarray:
    """Return the (size, size) kernel matrix of the first `size` points, with the nugget."""
    matrix = np.empty((size, size), np.float32)
    point = np.empty(len(points), np.float32)
    for row in range(size):
        for column in range(len(points)):
            point[column] = points[column, row]
        _compute_similarities(points, size, point, matrix[row])
        for column in range(size):
            matrix[row, column] += _ONE
        matrix[row, row] += _NUGGET
    return matrix


@jit_compile
def _compute_similarities(
    points: np.ndarray, size: int, query: np.ndarray, out: np.ndarray
) -> None:
    """Write the similarity of `query` to each of the first `size` points to `out`."""
    for index in range(size):
        out[index] = 0
    for column in range(0, len(query) - 3, 4):  # Unrolling saves loads and stores of `out`.
        block = query[column], query[column + 1], query[column + 2], query[column + 3]
        for index in range(size):
            total = out[index]
            for offset in range(4):
                total += np.square(points[column + offset, index] - block[offset])
            out[index] = total
    for column in range(len(query) - len(query) % 4, len(query)):
        coordinate = query[column]
        for index in range(size):
            out[index] += np.square(points[column, index] - coordinate)
    for index in range(size):
        shifted_distance = _ONE + np.sqrt(out[index])
        out[index] = _ONE / (shifted_distance * shifted_distance)


@jit_compile
def _sum_kernels(weights: np.ndarray, size: int, similarities: np.ndarray) -> tuple[float, float]:
    """Return the mean and the effective sample count at the query that has `similarities`."""
    mean = count = 0.0
    for index in range(size):
        square = similarities[index] * similarities[index]
        mean += weights[index] * (1.0 + similarities[index])
        count += square * square
    return mean, _COINCIDENT_POINT_WEIGHT * count


@jit_compile
def _select_update_subset(similarities: np.ndarray) -> np.ndarray:
    """Return the indices of a new point, of its nearest neighbors and of the anchor points.

    The anchors keep the mean fixed far from the new point. Overwrites `similarities`.
    """
    size = len(similarities)
    subset = np.empty(1 + min(size, _NEIGHBOR_COUNT + _ANCHOR_COUNT), np.int64)
    subset[0] = size
    neighbor_count = min(size, _NEIGHBOR_COUNT)
    for index in range(size):  # Insertion sort, truncated to `neighbor_count` entries.
        slot = min(index, neighbor_count - 1) + 1
        if index < neighbor_count or similarities[index] > similarities[subset[slot]]:
            while slot > 1 and similarities[subset[slot - 1]] < similarities[index]:
                subset[slot] = subset[slot - 1]
                slot -= 1
            subset[slot] = index
    for slot in range(1, 1 + neighbor_count):
        similarities[subset[slot]] = -1
    index = 0
    for slot in range(1 + neighbor_count, len(subset)):
        index = (index + size // _ANCHOR_COUNT) % size
        while similarities[index] < 0:
            index = (index + 1) % size
        subset[slot] = index
        similarities[index] = -1
    return subset
