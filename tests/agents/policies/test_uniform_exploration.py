import numpy as np

from agents.policies import epsilon_greedy


def test_epsilon_greedy_equals_formula_with_masks_and_ties():
    means = np.array([[0.2, 0.5, 0.4], [0.9, 0.5, 0.4], [0.1, 0.3, 0.3]])
    masks = np.array([[1, 1, 1], [0, 1, 1], [1, 1, 1]], bool)
    expected = [[0.1, 0.8, 0.1], [0, 0.85, 0.15], [0.1, 0.45, 0.45]]
    np.testing.assert_allclose(epsilon_greedy(means, masks, 0.3), expected)
