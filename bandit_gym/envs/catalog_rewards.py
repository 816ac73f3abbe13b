"""The users and rewards of `Catalog-v0`: a click simulator, or a full reward matrix."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from ..core import Catalog, validate_finite_array

FORMS = ("bilinear", "sparse", "curved", "segments")
FEATURE_BOUND = 5.0
# The standard deviations, in logits, of the user's effect, the arm's and their interaction.
_EFFECT_STDS = 0.4, 0.5, 0.8
_RANK = 3
_SEGMENT_COUNT = 6
_CALIBRATION_SIZE = 20_000
# Maps the online effects and an independent draw of them to the offline effects.
MixEffects = Callable[[np.ndarray, np.ndarray], np.ndarray]


class ClickSimulator:
    """Clicks with the probability σ(intercept + user effect + u(context)·v(arm)).

    A user is a context vector. The first component of u is 1, so v starts with the arm's effect.

    Args:
        rng: The generator of the problem instance.
        shape: The numbers of arms, arm features and context features, without the constant.
        form: One of `FORMS`.
        click_rate: The mean click probability.
        feature_share: The fraction of the variance of v that the arm's features explain.
        mix_effects: Gives the offline v.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        shape: tuple[int, int, int],
        form: str,
        click_rate: float,
        feature_share: float,
        mix_effects: MixEffects,
    ) -> None:
        n_arms, arm_dim, context_dim = shape
        self.context_bounds = np.outer([-1, 1], np.full(context_dim + 1, FEATURE_BOUND))
        self.arm_features = rng.standard_normal((n_arms, arm_dim))
        self._user_embedding = _Embedding.sample(rng, form, context_dim)
        self._user_slopes = rng.standard_normal(context_dim)
        self._user_slopes *= _EFFECT_STDS[0] / np.linalg.norm(self._user_slopes)
        rank = self._user_embedding.projection.shape[1]
        stds = np.array([_EFFECT_STDS[1]] + [_EFFECT_STDS[2] / rank**0.5] * rank)

        def sample_arm_effects() -> np.ndarray:
            embedded = _Embedding.sample(rng, form, arm_dim).apply(self.arm_features)
            mixing = rng.standard_normal((rank, rank + 1))
            explained = embedded @ (mixing / np.linalg.norm(mixing, axis=0))
            own = rng.standard_normal(explained.shape)
            return stds * (feature_share**0.5 * explained + (1 - feature_share) ** 0.5 * own)

        self._arm_effects = sample_arm_effects()
        self._offline_arm_effects = mix_effects(self._arm_effects, sample_arm_effects())
        self.arm_scores = self._arm_effects[:, 0]
        users = self.sample_users(rng, _CALIBRATION_SIZE, is_offline=False)
        levels, vectors = self._embed_users(users)
        logits = levels + np.vecdot(vectors, rng.choice(self._arm_effects, _CALIBRATION_SIZE))
        self._intercept = brentq(lambda value: expit(value + logits).mean() - click_rate, -50, 50)

    def sample_users(self, rng: np.random.Generator, size: int, is_offline: bool) -> np.ndarray:
        """Return `size` users, each a float32 context that ends in 1."""
        contexts = np.ones((size, self.context_bounds.shape[1]), np.float32)
        contexts[:, :-1] = rng.standard_normal((size, len(self._user_slopes)))
        return contexts.clip(-FEATURE_BOUND, FEATURE_BOUND)

    def get_contexts(self, users: np.ndarray) -> np.ndarray:
        """Return the observations of `users`, of shape (n_users, dim)."""
        return users

    def compute_means(self, users: np.ndarray) -> np.ndarray:
        """Return the online expected rewards, of shape (n_users, n_arms)."""
        levels, vectors = self._embed_users(users)
        return expit(self._intercept + levels[:, None] + vectors @ self._arm_effects.T)

    def sample_noise(self, rng: np.random.Generator, means: np.ndarray) -> np.ndarray:
        """Return each reward minus its entry of `means`, with common random numbers in a row."""
        return (rng.random((len(means), 1)) < means) - means

    def sample_offline_rewards(
        self, rng: np.random.Generator, users: np.ndarray, arms: np.ndarray, retention: np.ndarray
    ) -> np.ndarray:
        """Return one reward per user, with its expectation above the minimum times `retention`."""
        levels, vectors = self._embed_users(users)
        logits = self._intercept + levels + np.vecdot(vectors, self._offline_arm_effects[arms])
        return 1.0 * (rng.random(len(users)) < retention * expit(logits))

    def compute_noise_scores(self, rng: np.random.Generator, users: np.ndarray) -> np.ndarray:
        """Return a standard normal score of the noise in `sample_offline_rewards(rng, ...)`."""
        return ndtri(rng.random(len(users)))

    def _embed_users(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = users[:, :-1].astype(np.float64)
        vectors = np.column_stack([np.ones(len(users)), self._user_embedding.apply(features)])
        return features @ self._user_slopes, vectors


class _Embedding(NamedTuple):
    """A map from standard normal features to a few components of about unit variance."""

    form: str
    projection: np.ndarray

    @classmethod
    def sample(cls, rng: np.random.Generator, form: str, dim: int) -> "_Embedding":
        projection = rng.standard_normal((dim, _SEGMENT_COUNT if form == "segments" else _RANK))
        if form != "bilinear":  # A component reads one feature if sparse, and otherwise two.
            rank_order = abs(projection).argsort(axis=0).argsort(axis=0)
            projection *= rank_order >= dim - (1 if form == "sparse" else 2)
        return cls(form, projection / np.linalg.norm(projection, axis=0))

    def apply(self, features: np.ndarray) -> np.ndarray:
        scores = features @ self.projection
        if self.form == "curved":
            return 2**0.5 * np.sin(1.2 * scores + np.arange(_RANK))
        if self.form == "segments":
            indicators = scores.argmax(axis=1, keepdims=True) == np.arange(_SEGMENT_COUNT)
            return (_SEGMENT_COUNT * indicators - 1) / (_SEGMENT_COUNT - 1) ** 0.5
        return scores


class RewardMatrix:
    """The known reward of every arm for every user. The methods are those of `ClickSimulator`.

    A user is a row index. The log samples one random half of the rows, and the rounds the other.

    Args:
        rng: The generator of the problem instance.
        tables: The rewards, the contexts and the arm features, as `CatalogEnv` takes them.
        mix_effects: Gives the offline rewards' deviations from their mean.
    """

    def __init__(
        self, rng: np.random.Generator, tables: tuple[Any, Any, Any], mix_effects: MixEffects
    ) -> None:
        rewards = _read_matrix("rewards", tables[0])
        self._rewards = rewards.values
        user_count, n_arms = self._rewards.shape
        if min(user_count, n_arms) < 2:
            raise ValueError(
                f"rewards must have two or more rows and columns, got {user_count, n_arms}"
            )
        contexts = _read_rows("contexts", tables[1], rewards.row_ids, user_count)
        self._contexts = np.column_stack([contexts, np.ones(user_count)]).astype(np.float32)
        self.context_bounds = np.outer([-1, 1], abs(self._contexts).max(axis=0).clip(1))
        features = _read_rows("arm_features", tables[2], rewards.column_ids, n_arms)
        self.arm_features = Catalog(features).arm_features
        self._online_users, self._offline_users = np.array_split(rng.permutation(user_count), 2)
        self.arm_scores = self._rewards.mean(axis=0)
        mean = self._rewards.mean()
        shuffled = rng.permutation(rng.permutation(self._rewards), axis=1)
        mixed = mix_effects(self._rewards - mean, shuffled - mean)
        self._offline_rewards = self._rewards + (mixed - (self._rewards - mean))

    def sample_users(self, rng: np.random.Generator, size: int, is_offline: bool) -> np.ndarray:
        users = self._offline_users if is_offline else self._online_users
        return users[(rng.random(size) * len(users)).astype(np.int64)]

    def get_contexts(self, users: np.ndarray) -> np.ndarray:
        return self._contexts[users]

    def compute_means(self, users: np.ndarray) -> np.ndarray:
        return self._rewards[users]

    def sample_noise(self, rng: np.random.Generator, means: np.ndarray) -> np.ndarray:
        return np.zeros((len(means), 1))

    def sample_offline_rewards(
        self, rng: np.random.Generator, users: np.ndarray, arms: np.ndarray, retention: np.ndarray
    ) -> np.ndarray:
        rewards = self._offline_rewards[users, arms]
        return rewards - (1 - retention) * (rewards - self._rewards.min())

    def compute_noise_scores(self, rng: np.random.Generator, users: np.ndarray) -> np.ndarray:
        ranks = self._rewards.mean(axis=1).argsort().argsort()
        return ndtri((ranks[users] + 0.5) / len(ranks))


class _Matrix(NamedTuple):
    values: np.ndarray
    row_ids: list[str] | None = None
    column_ids: list[str] | None = None


def _read_matrix(name: str, source: Any) -> _Matrix:
    """Return an array or a frame as it is, and a file by the ids in its first column."""
    row_ids = column_ids = None
    if isinstance(source, str | os.PathLike):
        from ..data.io.loading import read_table

        table = read_table(source)
        id_name, *column_ids = table.column_names
        row_ids = [str(value).strip() for value in table.get_column(id_name).series]
        columns = [table.get_column(column).parse_numbers() for column in column_ids]
        source = np.reshape(columns, (len(columns), len(table))).T
    values = validate_finite_array(name, source).astype(np.float64, order="C")
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} must be a matrix, got shape {values.shape}")
    return _Matrix(values if values.ndim == 2 else values[:, None], row_ids, column_ids)


def _read_rows(name: str, source: Any, ids: list[str] | None, row_count: int) -> np.ndarray:
    """Return the `row_count` rows of `source`: by `ids` if both have them, and else in order."""
    if source is None:
        return np.zeros((row_count, 0))
    matrix = _read_matrix(name, source)
    if ids is None or matrix.row_ids is None:
        if len(matrix.values) != row_count:
            raise ValueError(f"{name} must have {row_count} rows, got {len(matrix.values)}")
        return matrix.values
    indices: dict[str, int] = {}
    for index, row_id in enumerate(matrix.row_ids):
        if indices.setdefault(row_id, index) != index:
            raise ValueError(f"{name} has more than one row for {row_id!r}")
    if missing := [row_id for row_id in ids if row_id not in indices]:
        raise ValueError(f"{name} has no row for {missing[0]!r}")
    return matrix.values[[indices[row_id] for row_id in ids]]
