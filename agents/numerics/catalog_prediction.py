"""Predictions from a `CatalogPosterior`, and its updates between refits.

Each row of `features` is a context, an arm index and a position. `components` has one row for each
run of equal contexts, so a request's context is transformed once for all its candidates.
"""

import math

import numpy as np

from .catalog_regression import CatalogPosterior
from .jit import jit_compile

_MAX_LOGIT = 30.0


@jit_compile
def find_context_runs(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each run of equal contexts, and each row's run index."""
    first_rows = np.empty(len(features), np.int64)
    run_indices = np.empty(len(features), np.int64)
    run_count = 0
    for row in range(len(features)):
        differs = row == 0
        for column in range(features.shape[1] - 2):
            differs |= features[row, column] != features[row - 1, column]
        if differs:
            first_rows[run_count] = row
            run_count += 1
        run_indices[row] = run_count - 1
    return first_rows[:run_count], run_indices


@jit_compile
def predict_arms(
    posterior: CatalogPosterior,
    components: np.ndarray,
    run_indices: np.ndarray,
    features: np.ndarray,
) -> np.ndarray:
    """Return the mean and standard deviation of each row's target, of shape (2, n_rows, 1)."""
    means = posterior.means
    variances = posterior.variances
    offsets = posterior.position_offsets
    output = np.empty((2, len(features), 1))
    for row, run in enumerate(run_indices):
        arm = int(features[row, -2])
        logit = offsets[min(int(features[row, -1]), len(offsets) - 1)]
        variance = 0.0
        for column in range(means.shape[1]):
            value = components[run, column]
            logit += value * means[arm, column]
            variance += value * value * variances[arm, column]
        mean = _compute_sigmoid(logit)
        output[0, row, 0] = mean
        output[1, row, 0] = min(mean * (1 - mean) * math.sqrt(variance), 0.5)
    return output


@jit_compile
def update_arms(
    posterior: CatalogPosterior,
    components: np.ndarray,
    run_indices: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
) -> None:
    """Apply one diagonal extended Kalman step for each row to its arm's coefficients."""
    means = posterior.means
    variances = posterior.variances
    for row, run in enumerate(run_indices):
        arm = int(features[row, -2])
        logit = posterior.position_offsets[int(features[row, -1])]
        variance = 0.0
        for column in range(means.shape[1]):
            logit += components[run, column] * means[arm, column]
            variance += components[run, column] ** 2 * variances[arm, column]
        mean = _compute_sigmoid(logit)
        residual = targets[row] - mean
        weight = mean * (1 - mean)
        denominator = posterior.dispersion[()] + weight * variance
        # The linearization holds only nearby, so the logit changes by at most 1.
        step = residual / max(denominator, abs(residual) * variance)
        for column in range(means.shape[1]):
            gain = variances[arm, column] * components[run, column]
            means[arm, column] += gain * step
            variances[arm, column] -= gain * gain * weight / denominator


@jit_compile
def _compute_sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-min(max(logit, -_MAX_LOGIT), _MAX_LOGIT)))
