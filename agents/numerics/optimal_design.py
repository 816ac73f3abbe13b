"""D-optimal experimental design, given a prior information matrix."""

import numpy as np
from scipy.linalg import orth

_TOLERANCE = 1e-3
_MAX_ITERATIONS = 10_000


def compute_d_optimal_design(arms: np.ndarray, prior_gram: np.ndarray) -> tuple[np.ndarray, float]:
    """Find the weights π that maximize ln det M, where M = Σπ(a)aaᵀ + `prior_gram`.

    This is the multiplicative algorithm: at the optimum, no arm's variance aᵀM⁻¹a exceeds the mean
    variance under π. Directions outside the span of `arms` and `prior_gram` are ignored.

    Args:
        arms: The arms' features, of shape (n_arms, dim).
        prior_gram: Shape (dim, dim).

    Returns:
        π, of shape (n_arms,), and the largest variance.
    """
    basis = orth(arms.T @ arms + prior_gram)
    arms = arms @ basis
    prior_gram = basis.T @ prior_gram @ basis
    weights = np.full(len(arms), 1 / len(arms))
    for _ in range(_MAX_ITERATIONS):
        information = (arms.T * weights) @ arms + prior_gram
        variances = (arms * np.linalg.solve(information, arms.T).T).sum(axis=1)
        if variances.max() <= (1 + _TOLERANCE) * (weights @ variances):
            break
        weights = weights * variances / (weights @ variances)
    return weights, float(variances.max())
