import numpy as np
import pytest
from scipy.spatial.distance import cdist

from agents.numerics import kriging


def predict_exactly(points, targets, queries):
    """Return the kriging means at `queries`, from one dense solve."""

    def compute_kernel(left):
        return 1 + (1 + cdist(left, points)) ** -2

    weights = np.linalg.solve(compute_kernel(points) + 0.03 * np.eye(len(points)), targets)
    return compute_kernel(queries) @ weights


@pytest.mark.parametrize(
    ("solved_count", "added_count", "tolerance"), [(300, 0, 1e-3), (1, 24, 1e-3), (300, 100, 0.05)]
)
def test_solve_and_online_updates_approximate_exact_kriging(solved_count, added_count, tolerance):
    x = np.random.default_rng(0).normal(0, 0.5, (600, 3)).astype(np.float32)
    y = 1.0 * ((x**2).sum(axis=1) > 1)
    total_count = solved_count + added_count
    points = np.zeros((1, 3, 400), np.float32)
    points[0, :, :solved_count] = x[:solved_count].T
    weights = np.zeros((1, 400))
    weights[0, :solved_count] = kriging.solve_weights(points[0], y[:solved_count])
    arrays = points, weights, np.array([solved_count])
    added = slice(solved_count, total_count)
    model_indices = np.zeros(added_count, np.int64)
    kriging.predict_and_update(
        *arrays, x[added], model_indices, y[added], np.empty((2, added_count))
    )

    means, _ = out = np.empty((2, 200, 1))
    kriging.predict(*arrays, x[400:], out)
    expected = predict_exactly(x[:total_count], y[:total_count], x[400:])
    assert np.mean((means[:, 0] - expected) ** 2) ** 0.5 < tolerance
