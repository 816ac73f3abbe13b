"""A k-d tree for nearest-neighbor search with point removal, which SciPy's trees lack.

The tree has a binary heap's layout: node 1 is the root, and node n has children 2n and 2n + 1.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.jit import jit_compile

_LEAF_SIZE = 64


class KDTree(NamedTuple):
    """The arrays of a tree, with the points in tree order.

    Attributes:
        points: Shape (n_points, n_features).
        model_indices: Each point's model, or -1 once it is removed. Shape (n_points,).
        boxes: Each node's lower and upper bounds on the model index and then on each feature.
            Shape (n_nodes, 2, 1 + n_features).
        counts: Each node's number of remaining points. Shape (n_nodes,).
        constants: The value of each constant column, and NaN for the others. Shape (n_features,).
    """

    points: np.ndarray
    model_indices: np.ndarray
    boxes: np.ndarray
    counts: np.ndarray
    constants: np.ndarray


def normalize_points(points: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """Return `points` with the constant columns zeroed, scaled to unit length.

    The squared Euclidean distance between two results is twice their cosine distance.
    """
    varying = np.where(np.isnan(constants), points, 0.0)
    norms = np.linalg.norm(varying, axis=1, keepdims=True)
    return varying / np.where(norms > 0, norms, 1.0)


def build_tree(
    model_indices: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Partition `keys`, of shape (n_points, n_features), by model and then by widest feature.

    Returns:
        The permutation into tree order, and the `boxes` and `counts` of `KDTree`.
    """
    leaf_count = 1 << ((len(keys) - 1) // _LEAF_SIZE).bit_length() if len(keys) else 0
    # At every node, `take` would copy the whole of a non-contiguous array.
    columns = np.ascontiguousarray(np.vstack([model_indices, keys.T]))
    order = np.arange(len(keys))
    boxes = np.zeros((2 * leaf_count, 2, len(columns)))
    counts = np.zeros(2 * leaf_count, np.int64)
    for node in range(1, 2 * leaf_count):
        start, end = _get_node_range(node, len(keys))
        node_columns = columns.take(order[start:end], axis=1)
        boxes[node] = (node_columns.min(axis=1), node_columns.max(axis=1))
        counts[node] = end - start
        if node < leaf_count:
            extents = boxes[node, 1] - boxes[node, 0]
            split_column = node_columns[0 if extents[0] else extents.argmax()]
            left_count = _get_node_range(2 * node, len(keys))[1] - start
            order[start:end] = order[start:end][split_column.argpartition(left_count)]
    return order, boxes, counts


@jit_compile
def _get_node_range(node: int, point_count: int) -> tuple[int, int]:
    """Return the start and the exclusive end of the indices of the points in `node`."""
    level_size = 1
    while 2 * level_size <= node:
        level_size *= 2
    offset = node - level_size
    return offset * point_count // level_size, (offset + 1) * point_count // level_size


@jit_compile
def remove_point(model_indices: np.ndarray, counts: np.ndarray, index: int) -> None:
    """Mark the point at `index` as removed, and decrement the counts of the nodes above it."""
    model_indices[index] = -1
    node = 1
    while node < len(counts):
        counts[node] -= 1
        node = 2 * node + (index >= _get_node_range(2 * node, len(model_indices))[1])


@jit_compile
def compute_distance(
    point: np.ndarray, query: np.ndarray, constants: np.ndarray, is_cosine: bool
) -> float:
    """Return the Euclidean or cosine distance. The latter is 1 if just one vector is zero."""
    squared_distance = dot_product = point_squared_norm = query_squared_norm = 0.0
    if not is_cosine:
        for column in range(len(query)):
            squared_distance += (point[column] - query[column]) ** 2
        return np.sqrt(squared_distance)
    for column in range(len(query)):
        if query[column] != constants[column]:
            dot_product += point[column] * query[column]
            point_squared_norm += point[column] ** 2
            query_squared_norm += query[column] ** 2
    if point_squared_norm == 0 or query_squared_norm == 0:
        return 0.0 if point_squared_norm == query_squared_norm else 1.0
    return 1 - dot_product / np.sqrt(point_squared_norm * query_squared_norm)


@jit_compile
def _normalize_query(query: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """Normalize `query` as `normalize_points` does.

    If it differs in a constant column, the result is NaN, which prunes no node.
    """
    key = np.zeros(len(query))
    squared_norm = 0.0
    for column in range(len(query)):
        if query[column] != constants[column]:
            key[column] = query[column] if np.isnan(constants[column]) else np.nan
            squared_norm += key[column] ** 2
    return key / np.sqrt(squared_norm) if squared_norm != 0 else key


@jit_compile
def _compute_lower_bound(
    box: np.ndarray, model_index: int, key: np.ndarray, is_cosine: bool, match_signs: bool
) -> float:
    """Return a lower bound on the distance from `key` to any qualifying point in `box`."""
    if not box[0, 0] <= model_index <= box[1, 0]:
        return np.inf
    squared_distance = 0.0
    for column, value in enumerate(key):
        low = box[0, column + 1]
        high = box[1, column + 1]
        if match_signs and (value < 0 <= low or value > 0 >= high):
            return np.inf
        if value < low or value > high:
            squared_distance += min(abs(value - low), abs(value - high)) ** 2
    return squared_distance / 2 if is_cosine else np.sqrt(squared_distance)


@jit_compile
def _has_same_signs(point: np.ndarray, query: np.ndarray) -> bool:
    has_same_signs = True
    for column in range(len(query)):
        has_same_signs &= np.sign(point[column]) == np.sign(query[column])
    return has_same_signs


@jit_compile
def search_tree(
    tree: KDTree,
    model_index: int,
    query: np.ndarray,
    radius: float,
    is_cosine: bool,
    match_signs: bool,
    find_all: bool,
) -> list[tuple[float, int]]:
    """Return unordered (distance, index) pairs of the model's remaining points within `radius`.

    With `match_signs`, only points with the signs of `query` qualify. Unless `find_all` is true,
    only the nearest point is guaranteed to be in the result.
    """
    points, model_indices, boxes, counts, constants = tree
    key = _normalize_query(query, constants) if is_cosine else query
    neighbors = [(0.0, 0) for _ in range(0)]  # Numba infers the item type from the comprehension.
    cutoff = np.nextafter(radius, np.inf)
    stack = [(0.0, 1)]
    while stack and cutoff > 0:
        lower_bound, node = stack.pop()
        if lower_bound >= cutoff or not counts[node]:
            continue
        if 2 * node < len(counts):
            for child in (2 * node + 1, 2 * node):
                bound = _compute_lower_bound(boxes[child], model_index, key, is_cosine, match_signs)
                stack.append((bound, child))
            if stack[-1][0] > stack[-2][0]:  # Visit the nearer child first.
                stack.append(stack.pop(-2))
            continue
        for index in range(*_get_node_range(node, len(points))):
            if model_indices[index] != model_index:
                continue
            if not match_signs or _has_same_signs(points[index], query):
                distance = compute_distance(points[index], query, constants, is_cosine)
                if distance < cutoff:
                    neighbors.append((distance, index))
                    cutoff = cutoff if find_all else distance
    return neighbors
