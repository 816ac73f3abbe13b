import numpy as np
import pytest

from agents.numerics.confidence_radii import (
    compute_bias_radius,
    compute_noise_radius,
    compute_ridge_radius,
)
from agents.numerics.ridge import compute_gram_matrices


def test_ridge_radius_matches_its_formula():
    assert compute_ridge_radius(regularization=0.25, parameter_bound=3) == 1.5


def test_noise_radius_matches_its_formula():
    # 2 ln 10 = 4.60517, and 2 ln(1 + 3·4/(2·0.25)) = 2 ln 25 = 6.43775.
    assert compute_noise_radius(3, 2, 2.0, 0.25, 0.1, 0.5) == pytest.approx(0.5 * 11.04292**0.5)


# With one model V₀ = diag(2, 0.25). With two, its blocks are diag(1, 0) and diag(1, 0.25).
@pytest.mark.parametrize(
    ("n_models", "model_indices", "expected"), [(1, [0, 0, 0], 0.3 * 2**0.5), (2, [0, 1, 1], 0.3)]
)
def test_bias_radius_uses_the_largest_eigenvalue_of_any_block(n_models, model_indices, expected):
    features = np.array([[1, 0], [1, 0], [0, 0.5]])
    offline_gram = compute_gram_matrices(n_models, np.array(model_indices), features)
    assert compute_bias_radius(offline_gram, 0.3) == pytest.approx(expected)
