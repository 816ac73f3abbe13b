"""Closed-form ridge regression, as a reference for the online updates."""

from typing import NamedTuple

import numpy as np


class RidgeSolution(NamedTuple):
    theta: np.ndarray
    covariance: np.ndarray
    loss: float


def fit_random_samples(ridge, rng, sample_count=30):
    """Add random samples to the single model of `ridge`, and return their closed-form solution."""
    dim = ridge.theta.shape[1]
    x = rng.standard_normal((sample_count, dim))
    y = rng.standard_normal(sample_count)
    ridge.add_samples(np.zeros(sample_count, int), x, y)
    covariance = np.linalg.inv(x.T @ x + ridge.regularization * np.eye(dim))
    theta = covariance @ x.T @ y
    return RidgeSolution(theta, covariance, y @ y - theta @ np.linalg.solve(covariance, theta))
