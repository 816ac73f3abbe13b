import numpy as np
from numpy.testing import assert_allclose

from agents.numerics.hierarchical_regression import compute_posterior


def test_posterior_equals_joint_regression_on_shared_and_per_arm_features():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3))
    y = rng.normal(size=40)
    masks = [np.arange(40) % 2 == arm for arm in (0, 1)]
    prior_variances = rng.uniform(0.01, 3, (2, 3))
    grams = np.array([x[mask].T @ x[mask] for mask in masks])
    cross_products = np.array([y[mask] @ x[mask] for mask in masks])
    actual = compute_posterior(grams, cross_products, prior_variances)

    design = np.hstack([x, *(x * mask[:, None] for mask in masks)])
    joint_variances = prior_variances[[0, 1, 1]].ravel()
    covariance = np.linalg.inv(np.diag(1 / joint_variances) + design.T @ design)
    mean = covariance @ design.T @ y
    degrees = 1 - covariance.diagonal() / joint_variances
    for arm in (0, 1):
        selector = np.kron([1, arm == 0, arm == 1], np.eye(3))
        assert_allclose(actual.means[arm], selector @ mean)
        assert_allclose(actual.covariances[arm], selector @ covariance @ selector.T)
    assert_allclose(actual.shared_mean, mean[:3])
    assert_allclose(actual.squared_effects, [mean[:3] ** 2, mean[3:6] ** 2 + mean[6:] ** 2])
    assert_allclose(actual.degrees_of_freedom, [degrees[:3], degrees[3:6] + degrees[6:]])
