import numpy as np
import pytest

from agents.numerics.ball_pair_solver import maximize_smaller_bound
from tests.support.ball_oracles import compute_optimality_gap, evaluate_bounds, record_solver_states


@pytest.mark.statistical
@pytest.mark.parametrize(
    "env_kwargs",
    [
        {"n_offline": 0},
        {"n_offline": 1000, "bias": 0.1},
        {"n_offline": 5000, "bias": 0},
        {"n_offline": 5000, "bias": 0.9},
        {"n_offline": 5000, "offline_spectrum": [1] * 5 + [0] * 5},
    ],
)
def test_solver_matches_slsqp_on_recorded_states(env_kwargs):
    rng = np.random.default_rng(0)
    for state in record_solver_states({0, 3, 40, 300, 1200}, seed=7, **env_kwargs):
        assert compute_optimality_gap(*state, starts=rng.standard_normal((20, 10))) < 1e-3


def test_solver_matches_grid_search_on_the_unit_circle():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 20_000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for _ in range(300):
        thetas = rng.standard_normal((2, 2))
        factors = rng.standard_normal((2, 2, 2))
        matrices = factors.mT @ factors
        grid_bounds = thetas @ circle.T + np.linalg.norm(factors @ circle.T, axis=1)
        expected = grid_bounds.min(axis=0).max()
        action = maximize_smaller_bound(thetas, matrices, rng.standard_normal(2))
        assert evaluate_bounds(thetas, matrices, action).min() >= 0.999 * expected
