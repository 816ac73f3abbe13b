import numpy as np
import pytest
from scipy import optimize

from agents.numerics.optimal_design import compute_d_optimal_design


@pytest.mark.parametrize("offline_weight", [0, 0.3, 3])
def test_d_optimal_design_equals_scipy_optimum(offline_weight):
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(12, 4))
    offline_features = rng.normal(size=(2, 4))
    offline_gram = offline_weight * offline_features.T @ offline_features

    def compute_information(design):
        return (arms.T * design) @ arms + offline_gram

    expected = optimize.minimize(
        lambda design: -np.linalg.slogdet(compute_information(design))[1],
        np.full(12, 1 / 12),
        bounds=[(0, 1)] * 12,
        constraints={"type": "eq", "fun": lambda design: design.sum() - 1},
    )
    design, max_variance = compute_d_optimal_design(arms, offline_gram)
    _, log_determinant = np.linalg.slogdet(compute_information(design))
    assert log_determinant == pytest.approx(-expected.fun, abs=0.005)
    variances = (arms @ np.linalg.inv(compute_information(expected.x)) * arms).sum(axis=1)
    assert max_variance == pytest.approx(variances.max(), rel=0.01)

    padded_arms = np.pad(arms, [(0, 0), (0, 2)])
    _, padded_max_variance = compute_d_optimal_design(padded_arms, np.pad(offline_gram, (0, 2)))
    assert padded_max_variance == pytest.approx(max_variance)
