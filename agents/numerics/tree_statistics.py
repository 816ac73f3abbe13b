"""Per-model reward statistics in the nodes of fitted trees.

The nodes of all trees are concatenated, and `roots` holds the index of each tree's first node.

- `splits`, (n_nodes, 3): the feature index (negative at a leaf), the left and the right child.
- `thresholds`, (n_nodes,): a greater feature value goes to the right child.
- `statistics`, (n_nodes, 2, n_models): the sample count and the sum of the targets.
"""

import numpy as np

from .jit import jit_compile

# Indices into the second axis of `statistics`.
COUNT, TOTAL = range(2)
# A node's mean shrinks toward its parent's with the weight of this many samples.
_PARENT_WEIGHT = 0.5
# The trees' leaves overlap, and together hold about this many times the samples of one leaf.
_LEAF_OVERLAP = 3


@jit_compile
def add_samples(
    splits: np.ndarray,
    thresholds: np.ndarray,
    roots: np.ndarray,
    statistics: np.ndarray,
    inputs: np.ndarray,
    model_indices: np.ndarray,
    targets: np.ndarray,
) -> None:
    """Add each sample to the `statistics` of every node on its decision paths."""
    for root in roots:
        for row, model_index in enumerate(model_indices):
            node = root
            while node >= 0:
                statistics[node, COUNT, model_index] += 1
                statistics[node, TOTAL, model_index] += targets[row]
                node = _find_child(splits, thresholds, node, inputs, row)


@jit_compile
def predict(
    splits: np.ndarray,
    thresholds: np.ndarray,
    roots: np.ndarray,
    statistics: np.ndarray,
    inputs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the means and the effective sample counts to `out`, (2, n_samples, n_models)."""
    model_count = statistics.shape[2]
    max_size = len(splits) - roots[-1]
    for tree in range(1, len(roots)):
        max_size = max(max_size, roots[tree] - roots[tree - 1])
    # A node's means are computed on its first visit, and stored at its offset from the root.
    node_means = np.empty((max_size, model_count))
    is_visited = np.zeros(len(splits), np.bool_)
    out[:] = 0
    for root in roots:
        for row in range(len(inputs)):
            node = parent = root
            while node >= 0:
                if not is_visited[node]:
                    is_visited[node] = True
                    for index in range(model_count):
                        prior = node_means[parent - root, index] if node > root else 0.0
                        node_means[node - root, index] = _shrink_mean(
                            statistics, node, index, prior
                        )
                parent = node
                node = _find_child(splits, thresholds, node, inputs, row)
            for index in range(model_count):
                out[0, row, index] += node_means[parent - root, index]
                out[1, row, index] += statistics[parent, COUNT, index]
    for row in range(len(inputs)):
        for index in range(model_count):
            out[0, row, index] /= len(roots)
            out[1, row, index] *= _LEAF_OVERLAP / len(roots)


@jit_compile
def predict_and_update(
    splits: np.ndarray,
    thresholds: np.ndarray,
    roots: np.ndarray,
    statistics: np.ndarray,
    inputs: np.ndarray,
    model_indices: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each sample in turn; write the one-step-ahead `predict` to `out`, (2, n_samples)."""
    out[:] = 0
    for root in roots:
        for row, model_index in enumerate(model_indices):
            node = root
            mean = count = 0.0
            while node >= 0:
                mean = _shrink_mean(statistics, node, model_index, mean)
                count = statistics[node, COUNT, model_index]
                statistics[node, COUNT, model_index] += 1
                statistics[node, TOTAL, model_index] += targets[row]
                node = _find_child(splits, thresholds, node, inputs, row)
            out[0, row] += mean
            out[1, row] += count
    for row in range(len(inputs)):
        out[0, row] /= len(roots)
        out[1, row] *= _LEAF_OVERLAP / len(roots)


@jit_compile
def _shrink_mean(statistics: np.ndarray, node: int, model_index: int, parent_mean: float) -> float:
    """Return the mean target of one model in `node`, shrunk toward `parent_mean`."""
    total = statistics[node, TOTAL, model_index] + _PARENT_WEIGHT * parent_mean
    return total / (statistics[node, COUNT, model_index] + _PARENT_WEIGHT)


@jit_compile
def _find_child(
    splits: np.ndarray, thresholds: np.ndarray, node: int, inputs: np.ndarray, row: int
) -> int:
    """Return the index of the child of `node` that contains `inputs[row]`, or -1 at a leaf."""
    # Unsigned indices spare the checks for negative ones, and this has no unpredictable branch.
    index = np.uint64(node)
    is_right = inputs[row, np.uint64(max(splits[index, 0], 0))] > thresholds[index]
    child = splits[index, np.uint64(1 + is_right)]
    return -1 if splits[index, 0] < 0 else child
