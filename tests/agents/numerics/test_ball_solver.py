import numpy as np

from agents.numerics.ball_solver import maximize_bound


def test_maximize_bound_solves_the_trust_region_hard_case():
    # θ is orthogonal to the major axis: U = a₀ + √(a₀² + 4a₁²) has two maxima, both at a₀² = 1/3.
    for sign in (1, -1):
        actual, _ = maximize_bound(np.array([1.0, 0]), np.diag([1.0, 4]), np.array([1.0, sign]))
        expected = np.sqrt([1 / 3, 2 / 3]) * [1, sign]
        np.testing.assert_allclose(actual, expected, 1e-6)


def test_maximize_bound_returns_normalized_theta_for_zero_radius():
    actual, _ = maximize_bound(np.array([3.0, 4]), np.zeros((2, 2)), np.ones(2))
    np.testing.assert_allclose(actual, [0.6, 0.8])
