import numpy as np
from sklearn.tree import DecisionTreeRegressor

from agents.numerics.tree_statistics import COUNT, add_samples, predict


def test_node_counts_match_scikit_learn_and_means_shrink_toward_parent():
    inputs = np.array([[0], [1], [2], [3]], np.float32)
    targets = np.array([0.0, 0, 3, 3])
    tree = DecisionTreeRegressor().fit(inputs, targets).tree_
    splits = np.array([tree.feature, tree.children_left, tree.children_right], np.int32).T.copy()
    statistics = np.zeros((3, 2, 2), np.float32)
    forest = splits, tree.threshold.astype(np.float32), np.zeros(1, np.int64), statistics
    add_samples(*forest, inputs, np.array([0, 0, 0, 1]), targets)
    np.testing.assert_array_equal(statistics[:, COUNT].sum(axis=1), tree.n_node_samples)

    means, counts = out = np.empty((2, 2, 2))
    predict(*forest, inputs[[0, 3]], out)
    root_means = np.array([3 / 3.5, 3 / 1.5])
    np.testing.assert_allclose(means, [root_means * [0.5 / 2.5, 1], (3 + root_means / 2) / 1.5])
    np.testing.assert_allclose(counts, 3 * np.array([[2, 0], [1, 1]]))
