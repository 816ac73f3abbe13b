"""Base class of models that update on each sample, and periodically refit their hyperparameters."""

import copy
import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bandit_gym.core import Estimates, Problem

from ..core.samples import SampleBuffer, Samples, select_newest_per_model
from ..state import StorageKeys, Stored, Upgrades
from . import outliers, projection
from .base import RewardModel
from .scaling import fit_robust_scaler, subsample_evenly

# A refit takes time linear in the sample count, so it waits until that has grown by this fraction.
REFIT_GROWTH_FRACTION = 0.2
# The capacity of the replay buffer. Older samples are evicted, which bounds time and memory.
MAX_SAMPLES = 20_000
_MAX_REFERENCE_SAMPLES = 64
_BATCH_FIT_ITERATIONS = 4
# The keys of version 1 files that hold samples, or statistics that a refit cannot recompute.
_SAMPLE_KEYS = re.compile(
    r"\b(kept|landmarks|extremes|mean|seen|retired|origin|inherited|errors|scored|own_noise|rng)\b"
)


@dataclass
class RefitData:
    """The input of a refit.

    Attributes:
        samples: The replay buffer, sorted by model index and then by age, with outliers clipped.
        counts: The number of samples of each model. Shape (n_models,).
        scaler_features: The samples' features and the reference features, to fit scalers on.
        reward_mean: The mean reward. Without samples, that of the model this was cloned from.
        reward_std: The rewards' standard deviation, which is 0 while they are all equal.
        iteration_count: The number of hyperparameter updates to run.
    """

    samples: Samples
    counts: np.ndarray
    scaler_features: np.ndarray
    reward_mean: float
    reward_std: float
    iteration_count: int

    @cached_property
    def robust_scaler(self) -> np.ndarray:
        return fit_robust_scaler(self.scaler_features)

    @cached_property
    def slices(self) -> dict[int, slice]:
        """The slice of `samples` for each model index that has any."""
        spans = zip(self.counts.tolist(), self.counts.cumsum().tolist(), strict=True)
        return {index: slice(end - size, end) for index, (size, end) in enumerate(spans) if size}

    @cached_property
    def projected(self) -> tuple[np.ndarray, "RefitData"]:
        """The basis that `fit_projection` selects, and this data in its coordinates."""
        basis, features = projection.fit_projection(self.samples, self.slices)
        references = self.scaler_features[len(features) :] @ basis.T
        return basis, replace(
            self,
            samples=self.samples._replace(features=features),
            scaler_features=np.vstack([features, references]),
        )


def _add_basis(blank: "RefittedModel", stored: Stored) -> Stored:
    """Version 1 had no projection, so a model of wide features is refitted on its samples."""
    if "basis" in stored.arrays:  # The blend that holds this model has refitted it.
        return stored
    if not blank.is_wide:
        return replace(stored, arrays=stored.arrays | {"basis": blank.basis})
    model = copy.deepcopy(blank)
    model.refit_from_state(stored.arrays)
    return replace(stored, arrays=model.state())


class RefittedModel(RewardModel):
    """A model that refits when its sample count has grown, or a reward is far out of range.

    The schedule depends only on the samples, so a batch update equals a loop over its samples. A
    subclass implements the abstract methods, and calls `reset_samples` at the end of `__init__`.

    Attributes:
        noise_std: The standard deviation of a reward around its mean.
        reward_mean: The mean reward at the last refit that had samples, or None before it.
        reference_features: Unlabeled features that are included when scalers are fitted.
        expected_range: The interval outside which a clipped reward triggers a refit.
        basis: The directions onto which the model projects wide features, of shape
            (n_directions, n_features); otherwise empty.
    """

    type_id = "RefittedModel"
    storage_keys = StorageKeys(
        replay_buffer="kept",
        reference_features="landmarks",
        extremes="extremes",
        reward_mean="mean",
        sample_count="seen",
        next_refit_count="refit_at",
        expected_range="expected_range",
        basis="basis",
    )
    upgrades: ClassVar[Upgrades] = (_add_basis,)
    growing_names: ClassVar[tuple[str, ...]] = ("reference_features",)
    noise_std: float

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        self.reward_mean: float | None = None
        # On the unit ball, scaling should be isotropic whichever actions have been selected.
        axes = np.eye(0 if problem.has_arms else problem.dim, problem.dim)
        self.reference_features = np.vstack([axes, -axes])
        self.basis = np.zeros((0, problem.dim))

    @property
    def is_wide(self) -> bool:
        """Whether the problem has so many features that they are projected."""
        return self.problem.has_arms and self.problem.dim > projection.MAX_FEATURES

    @property
    def _input_dim(self) -> int:
        return projection.DIRECTION_COUNT if self.is_wide else self.problem.dim

    @abstractmethod
    def refit_posterior(self, data: RefitData) -> None:
        """Fit the hyperparameters to `data`, and recompute the posterior."""

    @abstractmethod
    def predict_and_update(self, samples: Samples, out: np.ndarray) -> None:
        """Predict each sample and then update on it, with the hyperparameters fixed.

        Args:
            samples: The samples, oldest first.
            out: Receives the means and their standard deviations. Shape (2, n_samples).
        """

    @abstractmethod
    def predict_into(self, features: np.ndarray, out: np.ndarray) -> None:
        """Write the means and stds for `features` to `out`, of shape (2, n_samples, n_models)."""

    @abstractmethod
    def add_arm(self, problem: Problem) -> None:
        """Resize for `problem`, which has one more arm. Its prior comes from the other arms."""

    def evict_samples(self, samples: Samples) -> None:
        """Handle `samples` that are about to be removed from the replay buffer."""

    def reset_posterior(self) -> None:
        """Discard the per-arm estimates, and keep the hyperparameters that all arms share."""

    def reset_samples(self) -> None:
        """Empty the replay buffer, and refit."""
        self.replay_buffer = SampleBuffer(self.problem.dim, np.float64)
        self.extremes = outliers.create_extremes()
        self.sample_count = 0
        self.expected_range = np.array([np.inf, -np.inf])
        self._refit_from_buffer(iteration_count=0)

    def predict_features(self, features: np.ndarray) -> Estimates:
        """Return every model's estimates for `features`, each of shape (n_samples, n_models)."""
        out = np.empty((2, len(features), self.problem.n_models))
        self.predict_into(features, out)
        return Estimates(out[0], out[1])

    def predict(self, observations: np.ndarray) -> Estimates:
        means, stds = self.predict_features(self.problem.feature_rows(observations))
        return Estimates(self.problem.by_arm(means), self.problem.by_arm(stds))

    def learn(self, rows: Samples) -> None:
        while len(rows.rewards):
            count = self._learn_until_refit(rows)
            if count == len(rows.rewards):
                return
            rows = rows.take(slice(count, None))

    def fit_batch(self, samples: Samples) -> None:
        """Add `samples` with a single refit, and without one-step-ahead predictions."""
        outliers.update_and_clip(self.extremes, samples.rewards, -np.inf, np.inf)
        self.replay_buffer.add(*samples)
        self.sample_count += len(samples.rewards)
        self._refit_from_buffer(_BATCH_FIT_ITERATIONS)

    def refit_from_state(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Fit this new model to the samples in `arrays`, the state of a model of any version."""
        self.restore(
            self.state() | {key: arrays[key] for key in filter(_SAMPLE_KEYS.search, arrays)}
        )
        self._refit_from_buffer(_BATCH_FIT_ITERATIONS)

    def clone_with_prior(self) -> Self:
        """Return a model without samples that has this one's shared hyperparameters."""
        clone = copy.deepcopy(self)
        if self.problem.has_arms:
            features = self.replay_buffer.get_samples().features
            clone.reference_features = subsample_evenly(features, _MAX_REFERENCE_SAMPLES).copy()
        clone.reset_posterior()
        clone.reset_samples()
        return clone

    def _learn_until_refit(self, samples: Samples) -> int:
        """Update on `samples` until a refit is due, run it, and return the number used."""
        low, high = self.expected_range.tolist()
        rewards = samples.rewards[: self.next_refit_count - self.sample_count]
        clipped = outliers.update_and_clip(self.extremes, rewards, low, high)
        if len(clipped) < len(samples.rewards):
            samples = samples.take(slice(len(clipped)))
        # The very first reward is unpredictable, so it must not count as a prediction error.
        targets = np.zeros(1) if self.reward_mean is None else clipped
        predictions = np.empty((2, len(clipped)))
        self.predict_and_update(Samples(samples.models, samples.features, targets), predictions)
        self.replay_buffer.add(*samples)
        self.sample_count += len(clipped)
        if self.sample_count == self.next_refit_count or not low <= clipped[-1] <= high:
            self._refit_from_buffer(iteration_count=1)
        return len(clipped)

    def _refit_from_buffer(self, iteration_count: int) -> None:
        """Evict samples beyond `MAX_SAMPLES`, refit on the rest, and schedule the next refit."""
        samples = self.replay_buffer.get_samples()
        if len(samples.rewards) > MAX_SAMPLES:
            keep_mask = np.zeros(len(samples.rewards), bool)
            keep_mask[select_newest_per_model(samples.models, MAX_SAMPLES)] = True
            self.evict_samples(self._clip_outliers(samples.take(~keep_mask)))
            samples = samples.take(keep_mask)
            self.replay_buffer = SampleBuffer(self.problem.dim, np.float64)
            self.replay_buffer.add(*samples)
        samples = self._clip_outliers(samples).take(samples.models.argsort(kind="stable"))
        std = 0.0
        if len(samples.rewards):
            low = samples.rewards.min()
            high = samples.rewards.max()
            # Subtracting the minimum gives equal rewards an exact mean and a std of exactly 0.
            self.reward_mean = float(low + (samples.rewards - low).mean())
            std = float((samples.rewards - low).std())
            self.expected_range = np.array([low - (high - low), high + (high - low)])
        counts = np.bincount(samples.models, minlength=self.problem.n_models)
        features = np.vstack([samples.features, self.reference_features])
        mean = self.reward_mean or 0.0
        self.refit_posterior(
            RefitData(samples, counts, features, mean, std, iteration_count if std else 0)
        )
        interval = min(1 + int(REFIT_GROWTH_FRACTION * self.sample_count), MAX_SAMPLES // 2)
        self.next_refit_count = self.sample_count + interval

    def _project_features(self, features: np.ndarray) -> np.ndarray:
        # Unlike a matrix product, `matvec` rounds in the same way for any batch size.
        return np.matvec(self.basis, features) if len(self.basis) else features

    def _clip_outliers(self, samples: Samples) -> Samples:
        return samples._replace(rewards=outliers.clip_outliers(self.extremes, samples.rewards))
