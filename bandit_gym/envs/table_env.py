"""The base class of the environments that are built on a labeled table."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ..core import validate_array_size, validate_choice, validate_number
from ..data.encoding.encoder import Encoder
from ..data.parsing.values import Label
from .base import BanditEnv, Rounds
from .log_bias import LogBias, OfflinePopulation, create_noise_rng
from .logging_policy import sample_cyclic_permutation, sample_logged_actions
from .reward_table import RewardTable

# Encoded tables are cached per process, because a study constructs an environment for each trial.
TABLE_CACHE_SIZE = 8


@dataclass(frozen=True, eq=False)
class LabeledExamples:
    """An encoded classification table. Its arrays are read-only, because environments share it.

    Attributes:
        encoder: The encoder that produced `contexts`.
        contexts: Shape (n_rows, dim).
        classes: The class names.
        labels: Indices into `classes`, of shape (n_rows,).
        unused_columns: Maps each column that is not a feature to the reason.
    """

    encoder: Encoder
    contexts: np.ndarray
    classes: tuple[Label, ...]
    labels: np.ndarray
    unused_columns: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.labels.min() == self.labels.max():
            raise ValueError(f"every row has the class {self.classes[self.labels[0]]!r}")
        validate_array_size("the rows × classes", len(self.labels), len(self.classes))
        self.contexts.flags.writeable = self.labels.flags.writeable = False

    @cached_property
    def feature_bounds(self) -> np.ndarray:
        """The maximum magnitude of each feature, and at least 1, of shape (dim,)."""
        return np.maximum(abs(self.contexts).max(axis=0), 1)

    @cached_property
    def class_probabilities(self) -> np.ndarray:
        """The in-sample predictions of a logistic regression, of shape (n_rows, n_classes)."""
        features = self.contexts.astype(np.float64)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(max_iter=200).fit(features, self.labels)
        probabilities = np.zeros((len(features), len(self.classes)))
        probabilities[:, model.classes_] = model.predict_proba(features)
        return probabilities


@dataclass(frozen=True)
class RowPool:
    """Row indices sampled in epochs. An epoch has `counts[i]` distinct rows of `strata[i]`."""

    strata: Sequence[np.ndarray]
    counts: Sequence[int]

    def sample_epochs(self, rng: np.random.Generator, min_count: int) -> np.ndarray:
        """Return the row indices of the fewest shuffled epochs that have `min_count` rows."""
        epochs = [np.zeros(0, np.int64)]
        for _ in range(0, min_count, sum(self.counts)):
            strata = zip(self.strata, self.counts, strict=True)
            selected = np.concatenate([rng.permutation(rows)[:count] for rows, count in strata])
            epochs.append(rng.permutation(selected))
        return np.concatenate(epochs)


@dataclass(frozen=True)
class _LabeledRounds(Rounds):
    labels: np.ndarray = field(kw_only=True)


class TableEnv(BanditEnv):
    """A bandit whose contexts are table rows, and whose rewards depend on the row's class.

    A subclass calls `__init__`, sets `online_pool` and calls `initialize_dataset`.

    Attributes:
        arms: The label of each action.
        feature_names: The name of each element of an observation.
        unused_columns: Maps each column that is not observed to the reason.
        logged_rows: The index in `examples` of each sample of `offline_dataset`.
        best_arm: The arm with the highest mean reward over the online rows.
    """

    online_pool: RowPool

    def __init__(self, examples: LabeledExamples, reward_table: RewardTable, **kwargs: Any) -> None:
        observation_space = spaces.Box(-examples.feature_bounds, examples.feature_bounds)
        super().__init__(observation_space, spaces.Discrete(len(reward_table.arms)), **kwargs)
        self.examples = examples
        self.reward_table = reward_table
        self.arms = reward_table.arms
        self.feature_names = list(examples.encoder.feature_names)
        self.unused_columns = dict(examples.unused_columns)
        self._class_means = reward_table.outcomes.sum(axis=2) / reward_table.counts

    def split_rows(self, rows: np.ndarray, offline_fraction: float, name: str) -> list[np.ndarray]:
        """Split row indices at random, and return the offline rows and the online rows.

        Args:
            rows: At least two row indices, of shape (n_rows,).
            offline_fraction: The fraction that is offline. Neither part is ever empty.
            name: Identifies `rows` in errors, and is part of the seed.
        """
        if len(rows) < 2:
            raise ValueError(f"cannot split the one row of {name} into offline and online rows")
        offline_count = min(max(1, round(offline_fraction * len(rows))), len(rows) - 1)
        return np.split(self.instance_stream(f"split {name}").permutation(rows), [offline_count])

    def initialize_dataset(
        self,
        pool: RowPool,
        logged_arm: int,
        logged_arm_share: float | None,
        corrupted_share: float,
        corruption: str,
        log_bias: LogBias,
    ) -> None:
        """Sample `n_offline` rows, and set `logged_rows`, `best_arm` and `offline_dataset`.

        Args:
            pool: The rows to sample from.
            logged_arm: The arm that the logging policy favors.
            logged_arm_share: The probability of that arm, or None for a uniform policy.
            corrupted_share: The probability that a reward is computed from a corrupted label.
            corruption: "random" or "swap".
            log_bias: The other biases.
        """
        rows = pool.sample_epochs(self.instance_stream("log contexts"), self.n_offline)
        self.logged_rows = rows = rows[: self.n_offline]
        self.log_bias = log_bias
        strata = zip(self.online_pool.strata, self.online_pool.counts, strict=True)
        totals = [n * self._class_means[self.examples.labels[s]].mean(axis=0) for s, n in strata]
        self.best_arm = int(np.sum(totals, axis=0).argmax())

        def get_logged_labels(labels: np.ndarray) -> np.ndarray:
            labels = self._replace_unrelated_labels(rows, labels)
            return self._corrupt_labels(labels, corrupted_share, corruption)

        labels = get_logged_labels(self.examples.labels[rows])

        def sample_rewards(arms: np.ndarray, retention: np.ndarray, draw_index: int) -> np.ndarray:
            stream = self.instance_stream(f"log outcomes {draw_index}")
            retention_draws, label_draws = stream.random((len(rows), 2)).T
            drawn_labels = labels
            if draw_index:
                cumulative = self.examples.class_probabilities[rows, :-1].cumsum(axis=1)
                drawn_labels = get_logged_labels((cumulative <= label_draws[:, None]).sum(axis=1))
            worst_arms = self._class_means.argmin(axis=1)[drawn_labels]
            arms = np.where(retention_draws < retention, arms, worst_arms)
            uniform_draws = create_noise_rng(self, draw_index).random(len(rows))
            return self.reward_table.select_rewards(drawn_labels, arms, uniform_draws)

        informed_arms = self._class_means.argmax(axis=1)[labels]
        contexts = self.examples.contexts[rows]
        population = OfflinePopulation(contexts, self.best_arm, informed_arms, sample_rewards)
        logged = sample_logged_actions(self, logged_arm, logged_arm_share)
        self.offline_dataset = log_bias.create_dataset(self, population, logged)

    def build_row_info(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the additional step `info` for the row indices `rows`, with one value per row."""
        means = self._class_means[self.examples.labels[rows]]
        arms = (self.examples.class_probabilities[rows] @ self._class_means).argmax(axis=1)
        return {"reference_regret": means.max(axis=1) - means[np.arange(len(rows)), arms]}

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        rows = self.online_pool.sample_epochs(rng, size)
        labels = self.examples.labels[rows]
        means = self._class_means[labels]
        info = self.build_row_info(rows)
        return _LabeledRounds(self.examples.contexts[rows], means, info, labels=labels)

    def draw_noise(self, rng: np.random.Generator, rounds: Rounds) -> np.ndarray:
        labels = cast(_LabeledRounds, rounds).labels[:, None]
        arms = np.arange(len(self.arms))
        rewards = self.reward_table.select_rewards(labels, arms, rng.random(labels.shape))
        return rewards - rounds.payoffs

    def _replace_unrelated_labels(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the `labels` of `rows`, replaced with unrelated ones in a random half-space.

        The half-space contains the fraction 1 − `offline_similarity` of the table. In it, the class
        is the quantile bin of a random projection of the context.
        """
        if self.log_bias.offline_similarity == 1:
            return labels
        rng = self.instance_stream("related")
        contexts = self.examples.contexts
        projections = contexts @ rng.standard_normal((contexts.shape[1], 2))
        ranks = projections.argsort(axis=0, kind="stable").argsort(axis=0)
        region_quantiles, class_quantiles = ranks[rows].T / len(contexts)
        classes = rng.permutation(len(self.examples.classes))
        replacements = classes[(class_quantiles * len(classes)).astype(int)]
        return np.where(region_quantiles < self.log_bias.offline_similarity, labels, replacements)

    def _corrupt_labels(self, labels: np.ndarray, rate: float, corruption: str) -> np.ndarray:
        """Return `labels` with each replaced with probability `rate`, as `corruption` specifies."""
        rate = validate_number("corrupted_share", rate, 0, 1)
        n_classes = len(self.examples.classes)
        mask_draws, class_draws = self.instance_stream("log labels").random((len(labels), 2)).T
        if validate_choice("corruption", corruption, ["random", "swap"]) == "random":
            replacements = (class_draws * n_classes).astype(int)
        else:
            permutation = sample_cyclic_permutation(self.instance_stream("bias"), n_classes)
            replacements = permutation[labels]
        return np.where(mask_draws < rate, replacements, labels)
