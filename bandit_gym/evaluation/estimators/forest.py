"""The nonlinear part of the reward model: extremely randomized trees for all arms jointly."""

from typing import Any

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from ...data.design import SamplingDesign

_MAX_TRAIN_SIZE = 20_000
_TREE_PAIR_COUNT = 12
_MAX_TREE_OUTPUTS = 12
_MAX_LEAF_COUNT = 500


class OutOfBagForest:
    """Pairs of trees on random halves of the samples; each tree predicts the other half.

    Args:
        features: Shape (n_samples, n_features), float32.
        actions: The logged arms, shape (n_samples,).
        targets: The standardized rewards, shape (n_samples,).
        n_arms: The number of arms.
        design: The clusters, which the halves keep whole.
        rng: The generator for the halves and the trees.
    """

    def __init__(
        self,
        features: np.ndarray,
        actions: np.ndarray,
        targets: np.ndarray,
        n_arms: int,
        design: SamplingDesign,
        rng: np.random.Generator,
    ) -> None:
        pair_count = _TREE_PAIR_COUNT if features.shape[1] else 0
        # The tables have a row for each node of each tree. Row 0 predicts 0, for an empty forest.
        tables = [np.array([np.zeros((1, n_arms)), np.ones((1, n_arms))], np.float32)]
        self._leaves = np.zeros((max(pair_count, 1), len(targets)), np.int32)
        for leaves in self._leaves[:pair_count]:
            halves = design.split_folds(rng, len(targets), 2)
            for train, test in (halves, halves[::-1]):
                train = train[:_MAX_TRAIN_SIZE]
                tree, table = _fit_tree(
                    features[train], actions[train], targets[train], n_arms, rng
                )
                offset = sum(previous.shape[1] for previous in tables)
                leaves[test] = offset + tree.apply(features[test], check_input=False)
                tables.append(table)
        self._sums, self._weights = np.concatenate(tables, axis=1)

    def predict(self, rows: Any, arms: Any) -> np.ndarray:
        """Return the deviations from each arm's mean, at `[rows, arms]` of (n_samples, n_arms)."""
        sums = sum(self._sums[leaves[rows], arms] for leaves in self._leaves)
        weights = sum(self._weights[leaves[rows], arms] for leaves in self._leaves)
        return np.divide(sums, weights).astype(np.float64)


def estimate_arm_offsets(actions: np.ndarray, residuals: np.ndarray, n_arms: int) -> np.ndarray:
    """Return each arm's mean residual, shape (n_arms,), shrunk toward 0 by empirical Bayes."""
    counts = np.bincount(actions, minlength=n_arms)
    sums = np.bincount(actions, residuals, n_arms)
    observed = counts > 0
    variance = residuals.var()
    excess = (sums[observed] ** 2 / counts[observed]).sum() - (observed.sum() - 1) * variance
    if excess <= 0 or not variance:
        return np.zeros(n_arms)
    return sums / (counts + variance * len(residuals) / excess)


def _fit_tree(
    features: np.ndarray,
    actions: np.ndarray,
    targets: np.ndarray,
    n_arms: int,
    rng: np.random.Generator,
) -> tuple[ExtraTreeRegressor, np.ndarray]:
    """Return a tree, and its weighted residual sums and weights, shape (2, n_nodes, n_arms)."""
    residuals = targets - targets.mean()
    residuals -= estimate_arm_offsets(actions, residuals, n_arms)[actions]
    outputs = np.zeros((len(targets), min(n_arms, _MAX_TREE_OUTPUTS)))
    outputs[np.arange(len(targets)), actions % _MAX_TREE_OUTPUTS] = residuals
    tree = ExtraTreeRegressor(
        min_samples_leaf=max(3, n_arms // 2, len(targets) // _MAX_LEAF_COUNT),
        max_features=min(features.shape[1], 20),
        random_state=int(rng.integers(2**31)),
    ).fit(features, outputs, check_input=False)
    bins = tree.apply(features, check_input=False) * n_arms + actions
    bin_count = tree.tree_.node_count * n_arms
    counts = np.bincount(bins, minlength=bin_count).reshape(-1, n_arms)
    sums = np.bincount(bins, residuals, bin_count).reshape(-1, n_arms)
    # A large leaf is less local, so each of its samples has a lower weight.
    leaf_weights = 1 / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return tree, (np.array([sums, counts + 0.25]) * leaf_weights).astype(np.float32)
