"""A shallow surrogate tree that describes which contexts a policy gives which arms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from ..data.described_log import DescribedLog
from ..data.encoding.encoder import NumericEncoder


def summarize_policy(
    log: DescribedLog, indices: np.ndarray, probabilities: np.ndarray, min_gain: float = 0.0
) -> pd.DataFrame:
    """Fit a regression tree with at most four leaves to a policy's action probabilities.

    Args:
        log: The logged data, with its feature and arm names.
        indices: The samples to fit on, shape (n_samples,).
        probabilities: The action probabilities for those samples, shape (n_samples, n_arms).
        min_gain: The least that a split must reduce the mean squared error, summed over the arms.

    Returns:
        One row per leaf, indexed by its conditions: its `share` of the samples, then each arm's
        mean probability.
    """
    features = log.dataset.contexts[indices].reshape(len(indices), -1)
    regressor = DecisionTreeRegressor(
        max_leaf_nodes=4,
        min_samples_leaf=0.05,
        min_impurity_decrease=max(min_gain, 0.005) / len(log.arms),
        random_state=0,
    )
    tree = regressor.fit(features, probabilities).tree_

    def iterate_leaves(node: int, conditions: dict[tuple[int, int], str]) -> Iterator[tuple]:
        if tree.children_left[node] < 0:
            row = [tree.n_node_samples[node] / len(indices), *tree.value[node].ravel()]
            yield " and ".join(conditions.values()) or "everyone", row
            return
        feature = tree.feature[node]
        descriptions = _describe_split(log, feature, tree.threshold[node], features[:, feature])
        for side, child in enumerate([tree.children_left[node], tree.children_right[node]]):
            # A deeper split on the same feature and side supersedes the earlier condition.
            yield from iterate_leaves(child, conditions | {(feature, side): descriptions[side]})

    names, rows = zip(*iterate_leaves(0, {}), strict=True)
    return pd.DataFrame(rows, pd.Index(names, name="group"), ["share", *log.arms])


def _describe_split(
    log: DescribedLog, feature: int, threshold: float, values: np.ndarray
) -> tuple[str, str]:
    """Return the conditions of the left and the right child, in the input table's units."""
    name = log.feature_names[feature]
    mean = 0.0
    scale = 1.0
    if log.encoder is not None:
        start, encoder = next(item for item in reversed(log.encoder.layout) if item[0] <= feature)
        if not (isinstance(encoder, NumericEncoder) and start == feature):
            return name.replace(
                " = ", " ≠ ", 1
            ) if " = " in name else f"{encoder.column} known", name
        mean = encoder.mean
        scale = encoder.scale

    def format_value(value: float) -> str:
        # Rounding removes the float32 error of the contexts, so that 0 is written as 0.
        return f"{round(mean + scale * float(value), 5 - int(np.ceil(np.log10(scale)))):z.10g}"

    left = values[values <= threshold]
    right = values[values > threshold]
    if not np.ptp(left) and not np.ptp(right):
        return f"{name} = {format_value(left[0])}", f"{name} = {format_value(right[0])}"
    return f"{name} ≤ {format_value(left.max())}", f"{name} > {format_value(left.max())}"
