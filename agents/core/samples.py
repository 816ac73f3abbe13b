"""Training samples, and a buffer of them for models that refit on their history."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core import OfflineDataset, Problem

from ..state import Stateful, StorageKeys

_MIN_CAPACITY = 64


class Samples(NamedTuple):
    """Training samples for a reward model.

    Attributes:
        models: The index of each sample's model, of shape (n_samples,).
        features: The features of each selected action, of shape (n_samples, n_features).
        rewards: The observed rewards, of shape (n_samples,).
    """

    models: np.ndarray
    features: np.ndarray
    rewards: np.ndarray

    @classmethod
    def from_decision(
        cls, problem: Problem, obs: np.ndarray, action: Any, reward: float
    ) -> "Samples":
        """Return the single sample of one decision."""
        model_index, features = problem.played(obs, action)
        return cls(np.array([model_index]), features[None], np.array([reward]))

    @classmethod
    def from_dataset(cls, problem: Problem, dataset: OfflineDataset) -> "Samples":
        """Return the samples of `dataset`."""
        # The copy is writable: Numba would compile each function again for a read-only array.
        return cls(*problem.played_rows(dataset), dataset.rewards.copy())

    def take(self, index: slice | np.ndarray) -> "Samples":
        """Return the samples that `index` selects: a slice, indices or a boolean mask."""
        return Samples(self.models[index], self.features[index], self.rewards[index])

    def iterate_chunks(self, size: int) -> Iterator["Samples"]:
        """Yield consecutive chunks of at most `size` samples."""
        for start in range(0, len(self.rewards), size):
            yield self.take(slice(start, start + size))

    def subsample(self, limit: int, rng: np.random.Generator) -> "Samples":
        """Return at most `limit` random samples, shuffled. The largest models lose theirs first."""
        shuffled = rng.permutation(len(self.models))[::-1]
        by_model = shuffled[self.models[shuffled].argsort(kind="stable")]
        selected = by_model[select_newest_per_model(self.models[by_model], limit)]
        return self.take(rng.permutation(selected))


def select_newest_per_model(model_indices: np.ndarray, limit: int) -> np.ndarray:
    """Return the indices of at most `limit` samples, taking each model's newest in turn.

    The models with the most samples are thus the first to lose any.

    Args:
        model_indices: Each sample's model, oldest first, of shape (n_samples,).
        limit: The maximum number of indices to return.
    """
    order = model_indices.argsort(kind="stable")
    group_ends = np.bincount(model_indices).cumsum()
    ages = np.empty(len(order), np.int64)
    ages[order] = group_ends[model_indices[order]] - np.arange(len(order))
    return ages.argsort(kind="stable")[:limit]


class SampleBuffer(Stateful):
    """Dynamic arrays with the fields of `Samples`. Only their first `size` rows are valid."""

    type_id = "Buffer"
    storage_keys = StorageKeys(models="models", features="features", rewards="rewards", size="size")

    def __init__(self, feature_count: int, dtype: type) -> None:
        self.models = np.zeros(0, np.int64)
        self.features: np.ndarray = np.zeros((0, feature_count), dtype)
        self.rewards = np.zeros(0)
        self.size = 0

    def add(self, model_indices: Any, features: np.ndarray, rewards: Any) -> None:
        """Append `features`, of shape (n_samples, n_features). The other arguments broadcast."""
        start = self.size
        end = start + len(features)
        if end > len(self.rewards):
            # A small growth factor keeps the capacity of a capped model near its cap. A batch
            # reaches the same capacity as its samples would one at a time.
            capacity = max(len(self.rewards), _MIN_CAPACITY)
            while capacity < end:
                capacity = capacity * 5 // 4
            self.models, self.features, self.rewards = (
                np.concatenate([array, np.zeros((capacity - start, *array.shape[1:]), array.dtype)])
                for array in self.get_samples()
            )
        self.models[start:end] = model_indices
        self.features[start:end] = features
        self.rewards[start:end] = rewards
        self.size = end

    def get_samples(self) -> Samples:
        """Return views of the valid samples, oldest first."""
        return Samples(self.models, self.features, self.rewards).take(slice(self.size))

    def sample_minibatches(
        self, count: int, batch_size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return sample indices of shape (count, batch_size), from shuffled epochs."""
        index_count = count * batch_size
        epochs = np.tile(np.arange(self.size), (-(-index_count // self.size), 1))
        return rng.permuted(epochs, axis=1).ravel()[:index_count].reshape(count, batch_size)
