"""A supervised projection of wide features onto a fixed number of directions."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..core.samples import Samples
from .scaling import fit_standard_scaler

# The largest number of features that a model uses without a projection.
MAX_FEATURES = 128
# The maximum number of directions of each kind.
_COLUMN_COUNT = 32
_COMPONENT_COUNT = 16
_REGRESSION_COUNT = 16
DIRECTION_COUNT = _COLUMN_COUNT + _COMPONENT_COUNT + _REGRESSION_COUNT
# The candidate ridge penalties, relative to the mean squared norm of a sample.
_PENALTIES = np.geomspace(1e-3, 100, 11)[:, None]


class Projection(NamedTuple):
    """The result of `fit_projection`.

    Attributes:
        basis: The directions, of which unused ones are 0. Shape (DIRECTION_COUNT, n_features).
        features: The samples' coordinates, with leave-one-out predictions along the regressions'
            directions, so that a fit to them does not overfit. Shape (n_samples, DIRECTION_COUNT).
    """

    basis: np.ndarray
    features: np.ndarray


class _Decomposition(NamedTuple):
    """The thin singular value decomposition `left * values @ right`, largest value first."""

    left: np.ndarray
    values: np.ndarray
    right: np.ndarray


def fit_projection(samples: Samples, slices: dict[int, slice]) -> Projection:
    """Select the directions that a model of wide features uses.

    They are the columns that correlate with the rewards (for a sparse signal), the leading
    principal components, and ridge regressions' coefficients (for a dense signal): one for all
    samples, and one for each of the models with the most samples.

    Args:
        samples: The samples, sorted by model index.
        slices: The slice of `samples` for each model index that has any.
    """
    means, inverse_stds = fit_standard_scaler(samples.features)
    basis = np.zeros((DIRECTION_COUNT, len(means)))
    corrections = np.zeros((len(samples.rewards), DIRECTION_COUNT))
    if inverse_stds.any():
        x = (samples.features - means) * inverse_stds
        y = samples.rewards - samples.rewards[0]
        for span in slices.values():
            y[span] -= y[span].mean()
        y /= abs(y).max() or 1
        columns = _select_columns(x, y, slices)
        basis[np.arange(len(columns)), columns] = 1
        decomposition = _decompose_matrix(x)
        components = decomposition.right[:_COMPONENT_COUNT]
        basis[_COLUMN_COUNT : _COLUMN_COUNT + len(components)] = components
        basis[-1], corrections[:, -1] = _fit_ridge(decomposition, y)
        residuals = y - x @ basis[-1] - corrections[:, -1]
        spans = sorted(slices.values(), key=lambda span: span.start - span.stop)
        for row, span in zip(range(-_REGRESSION_COUNT, -1), spans, strict=False):
            if len(spans) > 1 and span.stop - span.start > 2:
                centered = x[span] - x[span].mean(axis=0)
                basis[row], corrections[span, row] = _fit_ridge(
                    _decompose_matrix(centered), residuals[span]
                )
        # Equidistant samples, such as any two, have leave-one-out predictions of 0 plus rounding.
        fitted = x @ basis.T
        is_degenerate = np.ptp(fitted + corrections, axis=0) < 1e-6 * np.ptp(fitted, axis=0)
        basis[is_degenerate] = corrections[:, is_degenerate] = 0
    basis *= inverse_stds
    return Projection(basis, samples.features @ basis.T + corrections)


def _select_columns(x: np.ndarray, y: np.ndarray, slices: dict[int, slice]) -> np.ndarray:
    """Return the columns of `x` that pass a score test against `y`, overall or within models."""
    terms = [(x[span] - x[span].mean(axis=0)) * y[span, None] for span in slices.values()]
    scores = np.array([term.sum(axis=0) for term in terms])
    variances = np.array([np.square(term).sum(axis=0) for term in terms]) + 1e-12
    overall = chdtrc(1, scores.sum(axis=0) ** 2 / variances.sum(axis=0))
    p_values = np.minimum(overall, chdtrc(len(terms), (scores**2 / variances).sum(axis=0)))
    columns = p_values.argsort(kind="stable")[:_COLUMN_COUNT]
    return columns[p_values[columns] < 1 / len(p_values)]  # About two pass by chance.


def _decompose_matrix(x: np.ndarray) -> _Decomposition:
    """Decompose `x` through its smaller Gram matrix, which is several times faster than an SVD."""
    if len(x) < x.shape[1]:
        left, values, right = _decompose_matrix(x.T)
        return _Decomposition(right.T, values, left.T)
    eigenvalues, axes = np.linalg.eigh(x.T @ x)
    kept = np.flatnonzero(eigenvalues > 1e-10 * max(eigenvalues[-1], 1))[::-1]
    values = np.sqrt(eigenvalues[kept])
    return _Decomposition(x @ (axes[:, kept] / values), values, axes[:, kept].T)


def _fit_ridge(decomposition: _Decomposition, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress `y` on centered features and an intercept, at the best leave-one-out penalty.

    Returns:
        The coefficients, and the change in each sample's linear term when it is left out.
    """
    left, values, right = decomposition
    y = y - y.mean()
    shrinkage = values**2 / (values**2 + _PENALTIES * (values @ values) / len(y))
    coordinates = shrinkage * (y @ left)
    residuals = y - coordinates @ left.T
    leverages = shrinkage @ np.square(left).T
    errors = residuals / (1 - 1 / len(y) - leverages)
    best = np.square(errors).sum(axis=1).argmin()
    return coordinates[best] / values @ right, -leverages[best] * errors[best]
