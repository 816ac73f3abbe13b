"""The exact Gaussian process posterior, as a reference for the sparse one."""

import numpy as np
from scipy.spatial.distance import cdist

from bandit_gym import Estimates


def predict_dense(inputs, targets, queries, linear_weight, signal_ratio):
    """Return the posterior means and standard deviations at `queries`, for unit noise variance."""

    def compute_kernel(left, right):
        radial = np.exp(-cdist(left, right, "sqeuclidean") / 2)
        return signal_ratio * (1 + linear_weight * left @ right.T + radial)

    covariance = compute_kernel(inputs, inputs) + np.eye(len(inputs))
    gains = np.linalg.solve(covariance, compute_kernel(inputs, queries))
    posterior_covariance = (
        compute_kernel(queries, queries) - compute_kernel(queries, inputs) @ gains
    )
    return Estimates(targets @ gains, np.sqrt(posterior_covariance.diagonal()))
