import numpy as np

from agents.policies import inverse_gap_weighting


def test_inverse_gap_weighting_equals_formula_with_masks_and_ties():
    means = np.array([[0.2, 0.5, 0.4], [0.9, 0.5, 0.4], [0.1, 0.3, 0.3]])
    masks = np.array([[1, 1, 1], [0, 1, 1], [1, 1, 1]], bool)
    expected = [[1 / 6, 7 / 12, 1 / 4], [0, 2 / 3, 1 / 3], [1 / 5, 2 / 5, 2 / 5]]
    np.testing.assert_allclose(inverse_gap_weighting(means, masks, 10.0), expected)
