"""The logged samples that Artificial Replay has not used yet."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bandit_gym import OfflineDataset
from bandit_gym.core import Problem, unbroadcast_rows, validate_choice

from ..state import Stateful, StorageKeys
from . import nearest_neighbors

Metric = str | Callable[[np.ndarray, np.ndarray], float]
_SAMPLED_PAIR_COUNT = 256
# After this many replays for one query, neighbors are prefetched from a spherical shell.
_PREFETCH_THRESHOLD = 4
# The shell's volume, as a fraction of the volume that it encloses.
_SHELL_VOLUME = 0.05


class LoggedSample(NamedTuple):
    """The arguments of one `update`."""

    context: np.ndarray
    action: int
    reward: float


class ReplayPool(Stateful):
    """An offline dataset, and a k-d tree over the features of its logged actions.

    The built-in metrics exclude each column that has the same value in the whole dataset and in the
    query, such as an intercept. A column that is constant only in the dataset is a shift, and
    counts. A user-defined metric receives all columns.

    Attributes:
        sample_indices: The dataset index of each point of the tree, of shape (n_samples,). The
            other arrays of the tree are described in `nearest_neighbors.KDTree`.
    """

    type_id = "UnusedRows"
    storage_keys = StorageKeys(
        contexts="contexts",
        actions="actions",
        rewards="rewards",
        constants="constants",
        sample_indices="rows",
        points="points",
        model_indices="owners",
        boxes="boxes",
        counts="counts",
    )
    hyperparameter_keys = StorageKeys(metric="metric")

    def __init__(self, problem: Problem, dataset: OfflineDataset, metric: Metric) -> None:
        if not callable(metric):
            validate_choice("metric, if not a function,", metric, ["euclidean", "cosine"])
        self.metric = metric
        self.contexts = unbroadcast_rows(dataset.contexts)
        self.actions = dataset.actions
        self.rewards = dataset.rewards
        model_indices, points = problem.played_rows(dataset)
        minima = points.min(axis=0, initial=np.inf)
        self.constants = np.where(minima == points.max(axis=0, initial=-np.inf), minima, np.nan)
        is_cosine = metric == "cosine"
        keys = nearest_neighbors.normalize_points(points, self.constants) if is_cosine else points
        self.sample_indices, self.boxes, self.counts = nearest_neighbors.build_tree(
            model_indices, keys
        )
        self.points = points[self.sample_indices]
        self.model_indices = model_indices[self.sample_indices]

    def find_neighbors(
        self, model_index: int, query: np.ndarray, radius: float, match_signs: bool, find_all: bool
    ) -> list[tuple[float, int]]:
        """Return (distance, index) pairs like `nearest_neighbors.search_tree`, for any metric."""
        if not len(self.points):
            return []
        if isinstance(self.metric, str):
            tree = nearest_neighbors.KDTree(
                self.points, self.model_indices, self.boxes, self.counts, self.constants
            )
            return nearest_neighbors.search_tree(
                tree, model_index, query, radius, self.metric == "cosine", match_signs, find_all
            )
        # A user-defined metric gives no bounds to prune with, so this is a linear scan.
        indices = np.flatnonzero(self.model_indices == model_index)
        if match_signs:
            indices = indices[(np.sign(self.points[indices]) == np.sign(query)).all(axis=1)]
        pairs = ((self._compute_distance(self.points[i], query), i) for i in indices.tolist())
        return [(distance, index) for distance, index in pairs if distance <= radius]

    def pop_sample(self, index: int) -> LoggedSample:
        """Remove the point at `index` from the tree, and return its logged sample."""
        nearest_neighbors.remove_point(self.model_indices, self.counts, index)
        row = self.sample_indices.item(index)
        context = self.contexts[row if len(self.contexts) > 1 else 0]
        return LoggedSample(context, self.actions.item(row), self.rewards.item(row))

    def pad_contexts(self, shape: tuple[int, ...]) -> None:
        """Pad each context to `shape` with zeros, which are the features of any added arm."""
        if len(self.points):
            padding = np.subtract(shape, self.contexts.shape[1:])
            self.contexts = np.pad(self.contexts, [(0, 0), *((0, count) for count in padding)])

    def estimate_mean_distance(self, rng: np.random.Generator) -> float:
        """Estimate the mean distance between two logged samples from random pairs."""
        pairs = self.points[rng.integers(len(self.points), size=(_SAMPLED_PAIR_COUNT, 2))]
        return float(np.mean([self._compute_distance(*pair) for pair in pairs]))

    def _compute_distance(self, point: np.ndarray, query: np.ndarray) -> float:
        if isinstance(self.metric, str):
            is_cosine = self.metric == "cosine"
            return nearest_neighbors.compute_distance(point, query, self.constants, is_cosine)
        distance = float(self.metric(query.copy(), point.copy()))
        if math.isnan(distance):
            raise ValueError(f"metric returned NaN for the features {query} and {point}")
        return distance


class NeighborCursor:
    """Pops the unused samples around one query, in order of distance.

    Once the points near the query are removed, each search visits the whole boundary of the empty
    region. So after a few pops, the cursor prefetches a thin shell of points with each search.
    """

    def __init__(
        self, pool: ReplayPool, model_index: int, query: np.ndarray, match_signs: bool
    ) -> None:
        self._pool = pool
        self._find_neighbors = partial(
            pool.find_neighbors, model_index, query, match_signs=match_signs
        )
        self._shell_ratio = 1 + _SHELL_VOLUME / len(query)
        self._queue: list[tuple[float, int]] = []  # (distance, index) pairs, the nearest last.
        self._pop_count = 0

    def pop_nearest(self, radius: float) -> LoggedSample | None:
        """Remove and return the nearest sample within `radius`, or None if there is none."""
        queue = self._queue
        while queue and self._pool.model_indices[queue[-1][1]] < 0:  # Another cursor popped it.
            queue.pop()
        if not queue and (neighbors := self._find_neighbors(radius, find_all=False)):
            distance, index = min(neighbors)
            queue.append((distance, index))
            if self._pop_count >= _PREFETCH_THRESHOLD and distance > 0:
                shell = self._find_neighbors(distance * self._shell_ratio, find_all=True)
                queue[:] = sorted({*queue, *shell}, reverse=True)
        if not queue or queue[-1][0] > radius:
            return None
        self._pop_count += 1
        return self._pool.pop_sample(queue.pop()[1])
