"""An adapter from any scikit-learn regressor to a reward model."""

import warnings
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from bandit_gym.core import Estimates, Problem, create_rng, validate_integer, validate_positive

from ..core.samples import SampleBuffer, Samples
from ..state import StorageKeys, Stored, Upgrades
from .base import RewardModel
from .estimator_parameters import describe_estimator, seed_estimator, validate_same_estimator
from .reward_summary import RewardSummary

# An arm is first fitted at the smallest of these sample counts that the regressor accepts.
_MIN_SAMPLE_CANDIDATES = (10, 30, 100, 300, 1000)
# Each search for a sample that the regressor rejects takes log2(sample count) fits.
_MAX_REJECTION_SEARCHES = 20


def _add_description(model: "RegressorModel", stored: Stored) -> Stored:
    """Upgrade to version 2, which stores the regressor's parameters. Earlier ones are unknown."""
    return Stored(stored.arrays | {"description": np.array(model.description)}, stored.attributes)


class RegressorModel(RewardModel):
    """Clones of a scikit-learn regressor, which are refitted as samples arrive.

    On context vectors each arm has a separate clone. An arm with too few samples to fit predicts
    their mean, shrunk toward the mean of all rewards by one pseudo-observation. The predictive
    standard deviation is that of the rewards divided by √(1 + the arm's sample count). A sample on
    which the regressor raises ValueError, such as a negative count, is dropped with a warning.

    Args:
        problem: The problem type and dimensions.
        seed: Determines each `random_state` that is None in the regressor.
        regressor: A regressor or a pipeline, which is never modified. The default is scikit-learn's
            `HistGradientBoostingRegressor`.
        growth: The fraction by which the sample count must grow between refits. This keeps the
            total fitting cost linear in the sample count.
        max_rows: The maximum number of samples to fit. Beyond it, random samples of the most
            frequent arms are dropped.
    """

    type_id = "RegressorModel"
    storage_keys = StorageKeys(
        rng="rng",
        random_state="random_state",
        summary="summary",
        counts="counts",
        sums="sums",
        buffer="buffer",
        fitted_count="fitted_rows",
        description="description",
    )
    upgrades: ClassVar[Upgrades] = (_add_description,)
    hyperparameter_keys = StorageKeys(growth="growth", max_rows="max_rows")

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        regressor: Any = None,
        growth: float = 0.2,
        max_rows: int = 100_000,
    ) -> None:
        from sklearn.base import BaseEstimator, clone, is_regressor
        from sklearn.ensemble import HistGradientBoostingRegressor

        super().__init__(problem, seed=seed)
        regressor = HistGradientBoostingRegressor() if regressor is None else regressor
        if not (isinstance(regressor, BaseEstimator) and is_regressor(regressor)):
            raise TypeError(f"expected a scikit-learn regressor, got {regressor!r}")
        self.regressor = clone(regressor)
        self.description = describe_estimator(self.regressor)
        self.growth = validate_positive("growth", growth)
        self.max_rows = validate_integer("max_rows", max_rows, 1)
        self.rng = create_rng(seed, "regressor")
        self.random_state = int(self.rng.integers(2**31))
        self.summary = RewardSummary()
        self.buffer = SampleBuffer(problem.dim, np.float64)
        self.counts, self.sums = np.zeros((2, problem.n_models))
        self.fitted_count = 0
        self._min_samples = self._find_min_samples()
        self._regressors: dict[int, Any] = {}

    def learn(self, rows: Samples) -> None:
        buffered = self.buffer.get_samples()
        if len(buffered.rewards) + len(rows.rewards) > (1 + self.growth) * self.fitted_count:
            samples = Samples(*map(np.concatenate, zip(buffered, rows, strict=True)))
            if len(samples.rewards) > self.max_rows:
                samples = samples.subsample(self.max_rows, self.rng)
            # Fitting comes first, so that predictions are unchanged if it raises.
            self._regressors, samples = self._fit_regressors(samples)
            self.fitted_count = len(samples.rewards)
            self.buffer = SampleBuffer(self.problem.dim, np.float64)
            self.buffer.add(*samples)
        else:
            self.buffer.add(*rows)
        self.summary.add_rewards(rows.rewards)
        np.add.at(self.counts, rows.models, 1)
        np.add.at(self.sums, rows.models, rows.rewards)

    def predict(self, observations: np.ndarray) -> Estimates:
        features = self.problem.feature_rows(observations)
        shape = len(features), self.problem.n_models
        means = np.full(shape, (self.sums + self.summary.mean) / (self.counts + 1))
        stds = np.full(shape, self.summary.std / np.sqrt(self.counts + 1))
        for index, regressor in self._regressors.items() if len(features) else ():
            means[:, index] = np.ravel(regressor.predict(features))
        return Estimates(self.problem.by_arm(means), self.problem.by_arm(stds))

    def add_arm(self, problem: Problem) -> None:
        padding = 0, problem.n_models - self.problem.n_models
        self.counts = np.pad(self.counts, padding)
        self.sums = np.pad(self.sums, padding)
        self.problem = problem

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Restore the state from `arrays`, and refit the regressors, which are not stored.

        Raises:
            ValueError: If the state belongs to another regressor, or to other parameters.
        """
        validate_same_estimator(arrays["description"].item(), self.regressor)
        super().restore(arrays)
        fitted_samples = self.buffer.get_samples().take(slice(self.fitted_count))
        self._regressors, _ = self._fit_regressors(fitted_samples)

    def _fit_regressors(self, samples: Samples) -> tuple[dict[int, Any], Samples]:
        """Return the fitted clones by model index, and `samples` without the rejected ones."""
        regressors = {}
        is_accepted = np.ones(len(samples.rewards), bool)
        for index in np.unique(samples.models).tolist():
            for search_count in range(_MAX_REJECTION_SEARCHES + 1):
                rows = np.flatnonzero(is_accepted & (samples.models == index))
                _, features, rewards = samples.take(rows)
                if len(rows) < self._min_samples or not np.ptp(rewards):
                    break
                try:
                    regressors[index] = self._fit_clone(features, rewards)
                    break
                except ValueError as error:
                    prefix = f"{self.regressor!r} cannot be fitted to arm {index} ({error})"
                can_search = search_count < _MAX_REJECTION_SEARCHES
                rejected = rows[self._find_rejected(features, rewards)] if can_search else rows[:0]
                if not len(rejected):
                    warnings.warn(
                        f"{prefix}: predicting its mean until the next refit", stacklevel=2
                    )
                    break
                is_accepted[rejected] = False
                warnings.warn(
                    f"{prefix}: dropped {len(rejected):,} of its samples, such as one with reward "
                    f"{samples.rewards[rejected[0]]:g}",
                    stacklevel=2,
                )
        return regressors, samples.take(is_accepted)

    def _find_rejected(self, features: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Return a mask of shape (n_samples,) of some samples that make `fit` raise, if any do."""
        valid_features, valid_rewards = self._create_synthetic_samples(self._min_samples)

        def is_rejected(new_features: np.ndarray, new_rewards: np.ndarray) -> bool:
            try:
                self._fit_clone(
                    np.vstack([valid_features, new_features]), np.append(valid_rewards, new_rewards)
                )
            except ValueError:
                return True
            return False

        indices = np.arange(len(rewards))
        with warnings.catch_warnings(action="ignore"):
            # A regressor accepts an interval of rewards, which contains the synthetic ones.
            for sign in (-1, 1):
                distances = sign * (rewards - valid_rewards[0])
                order = indices[distances > 0][distances[distances > 0].argsort()]
                position = bisect_left(
                    order, True, key=lambda i: is_rejected(valid_features[:1], rewards[i])
                )
                if position < len(order):
                    return distances >= distances[order[position]]
            # The cause is a feature value: find the shortest prefix that is rejected.
            return indices == bisect_left(
                indices, True, key=lambda i: is_rejected(features[: i + 1], rewards[: i + 1])
            )

    def _fit_clone(self, features: np.ndarray, rewards: np.ndarray) -> Any:
        """Return a seeded clone of `regressor`, fitted to `features` and `rewards`."""
        from sklearn.base import clone

        regressor = clone(self.regressor)
        seed_estimator(regressor, self.random_state)
        return regressor.fit(features, rewards)

    def _create_synthetic_samples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return features (count, dim) in [0, 1), and rewards (count,) in [1, 2)."""
        rng = np.random.default_rng(0)
        return rng.random((count, self.problem.dim)), 1 + rng.random(count)

    def _find_min_samples(self) -> int:
        """Return the smallest candidate sample count at which `regressor` fits synthetic data.

        Raises:
            ValueError: If it fits at none of them, as with invalid hyperparameters.
        """
        for count in _MIN_SAMPLE_CANDIDATES:
            features, rewards = self._create_synthetic_samples(count)
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._fit_clone(features, rewards).predict(features[:1])
                return count
            except ValueError as error:
                cause = error
        raise ValueError(f"regressor {self.regressor!r} cannot be fitted: {cause}") from cause
