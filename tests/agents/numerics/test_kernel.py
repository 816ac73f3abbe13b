import numpy as np
from scipy.spatial.distance import cdist

from agents.numerics.kernel import compute_kernel_matrix


def test_kernel_matrix_equals_formula_at_all_distances():
    rng = np.random.default_rng(0)
    left = rng.normal(size=(200, 3)) * np.geomspace(1e-3, 30, 200)[:, None]
    right = left[:150:3].copy()
    expected = 1 + 0.3 * left @ right.T + np.exp(-cdist(left, right, "sqeuclidean") / 2)
    np.testing.assert_allclose(compute_kernel_matrix(left, right, 0.3), expected, 0, 1e-13)
