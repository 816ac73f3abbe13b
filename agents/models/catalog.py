"""The reward model of a catalog. docs/catalogs.md describes it."""

import math
from collections.abc import Mapping

import numpy as np

from bandit_gym.core import (
    Catalog,
    Estimates,
    NotApplicableError,
    Problem,
    create_rng,
    validate_integer,
)

from ..core.samples import SampleBuffer, Samples
from ..numerics.catalog_prediction import find_context_runs, predict_arms, update_arms
from ..numerics.catalog_regression import CatalogPosterior, Design, fit_posterior
from ..numerics.feature_basis import FeatureBasis, expand_features, fit_basis
from ..numerics.matrix_normal import compute_shared_variances
from ..state import StorageKeys
from .base import RewardModel

# After a fit to n samples, the next one follows `_REFIT_FRACTION`·n + `_REFIT_FACTOR`·√n more.
_REFIT_FRACTION = 0.03
_REFIT_FACTOR = 4.0
_BASIS_SAMPLE_COUNT = 10_000
_CHUNK_SIZE = 8192


class CatalogModel(RewardModel):
    """A Bayesian regression on the interactions of context and arm features, and on each arm.

    It is refitted as samples accumulate. In between, a sample updates only its own arm.

    Args:
        problem: A problem whose action space is a `Catalog`.
        seed: The seed of the basis functions and of subsampling.
        max_rows: The maximum number of samples to keep. Beyond it, random ones are dropped.

    Attributes:
        reward_range: The lowest and highest reward at the last fit, which bound the predictions.
    """

    type_id = "CatalogModel"
    supports_catalog = True
    hyperparameter_keys = StorageKeys(max_rows="max_rows")
    storage_keys = StorageKeys(
        rng="rng",
        buffer="buffer",
        pending_count="pending_count",
        reward_range="reward_range",
        _arrays="arrays",
    )
    growing_names = ("_arrays",)

    def __init__(
        self, problem: Problem, *, seed: int | None = None, max_rows: int = 1_000_000
    ) -> None:
        if not (problem.has_candidates and isinstance(problem.action_space, Catalog)):
            raise NotApplicableError(f"CatalogModel requires a Catalog, got {problem}")
        super().__init__(problem, seed=seed)
        self.max_rows = validate_integer("max_rows", max_rows, 1)
        self.rng = create_rng(seed, "catalog")
        self.buffer = SampleBuffer(problem.dim, np.float64)
        self.pending_count = 0
        self.reward_range = np.zeros(2)
        self._arrays: list[np.ndarray] = []  # Empty until the rewards vary.

    @property
    def is_fitted(self) -> bool:
        """Whether the rewards have varied. Until then all arms have the same estimate."""
        return bool(self._arrays)

    @property
    def noise_std(self) -> float:
        """The standard deviation of a reward about its expectation, at the mean reward."""
        if not self.is_fitted:
            return 1.0
        variance = self._posterior.dispersion / (
            2 + 2 * np.cosh(self._posterior.position_offsets[0])
        )
        return float(np.ptp(self.reward_range) * np.sqrt(variance))

    def learn(self, rows: Samples) -> None:
        if not len(rows.rewards):
            return
        if not self.buffer.size:
            self.reward_range[:] = rows.rewards[0]
        self.buffer.add(*rows)
        self.pending_count += len(rows.rewards)
        low, high = self.reward_range
        is_unchanged = not self.is_fitted and (rows.rewards == low).all()
        fitted_count = max(self.buffer.size - self.pending_count, 0)
        interval = _REFIT_FRACTION * fitted_count + _REFIT_FACTOR * math.sqrt(fitted_count)
        has_new_position = self.is_fitted and (
            rows.features[:, -1].max() >= len(self._posterior.position_offsets)
        )
        if (
            self.pending_count > interval
            or has_new_position
            or not (self.is_fitted or is_unchanged)
        ):
            self._refit()
        elif self.is_fitted:
            targets = ((rows.rewards - low) / (high - low)).clip(-1, 2)
            components = self._compute_components(rows.features)
            update_arms(self._posterior, *components, rows.features, targets)

    def predict(self, observations: np.ndarray) -> Estimates:
        estimates = self.predict_features(self.problem.feature_rows(observations))
        return Estimates(*(self.problem.by_arm(values, observations) for values in estimates))

    def predict_features(self, features: np.ndarray) -> Estimates:
        low, high = self.reward_range
        if not self.is_fitted:
            return Estimates(np.full((len(features), 1), low), np.ones((len(features), 1)))
        means, stds = predict_arms(self._posterior, *self._compute_components(features), features)
        return Estimates(low + (high - low) * means, (high - low) * stds)

    def add_arm(self, problem: Problem) -> None:
        self.problem = problem
        if not self.is_fitted:
            return
        posterior = self._posterior
        basis = _expand_with_constant(self._arm_basis, self._get_arm_features()[-1:])
        shared_variances = compute_shared_variances(basis, posterior.feature_covariances)
        posterior = posterior._replace(
            means=np.vstack([posterior.means, basis @ posterior.feature_weights]),
            variances=np.vstack([posterior.variances, posterior.own_variances + shared_variances]),
        )
        self._set_arrays([*self._context_basis, *self._arm_basis, *posterior])

    def release_training_data(self) -> None:
        self.buffer = SampleBuffer(self.problem.dim, np.float64)

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = [np.zeros(0)]  # The template of every item.
        super().restore(arrays)
        self._set_arrays(self._arrays)
        # JIT-compiled functions do no bounds checks.
        if self.is_fitted and len(self._posterior.means) != self.problem.n_arms:
            raise ValueError(f"the model does not have the catalog's {self.problem.n_arms} arms")

    def _get_arm_features(self) -> np.ndarray:
        return self.problem.action_space.arm_features  # type: ignore[attr-defined]

    def _set_arrays(self, arrays: list[np.ndarray]) -> None:
        """Set the fields of the context basis, the arm basis and the posterior, in that order."""
        self._arrays = arrays = [np.asarray(array, order="C") for array in arrays]
        if arrays:
            size = len(FeatureBasis._fields)
            self._context_basis = FeatureBasis(*arrays[:size])
            self._arm_basis = FeatureBasis(*arrays[size : 2 * size])
            self._posterior = CatalogPosterior(*arrays[2 * size :])

    def _compute_components(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the components of each run of equal contexts, and each row's index into them."""
        first_rows, context_indices = find_context_runs(features)
        basis = _expand_with_constant(self._context_basis, features[first_rows, :-2])
        return basis @ self._posterior.components, context_indices

    def _refit(self) -> None:
        if self.buffer.size > self.max_rows:
            kept = self.rng.choice(self.buffer.size, self.max_rows, replace=False)
            samples = self.buffer.get_samples().take(np.sort(kept))
            self.buffer = SampleBuffer(self.problem.dim, np.float64)
            self.buffer.add(*samples)
        self.pending_count = 0
        _, features, rewards = self.buffer.get_samples()
        if not np.ptp(rewards):
            return
        rewards = _clip_outliers(rewards)
        contexts = features[:, :-2]
        count = min(len(contexts), _BASIS_SAMPLE_COUNT)
        subset = self.rng.choice(len(contexts), count, replace=False)
        context_basis = fit_basis(contexts[subset], self.rng)
        arm_basis = fit_basis(self._get_arm_features(), self.rng)
        design = Design(
            _expand_with_constant(context_basis, contexts),
            context_basis.blocks,
            features[:, -2].astype(np.int64),
            features[:, -1].astype(np.int64),
            (rewards - rewards.min()) / np.ptp(rewards),
            _expand_with_constant(arm_basis, self._get_arm_features()),
            arm_basis.blocks,
        )
        self._set_arrays([*context_basis, *arm_basis, *fit_posterior(design)])
        self.reward_range = np.array([rewards.min(), rewards.max()])


def _clip_outliers(rewards: np.ndarray) -> np.ndarray:
    """Clip the few most extreme `rewards` to within one range of the others, if those vary."""
    count = min(1 + len(rewards) // 2000, (len(rewards) - 1) // 2)
    low, high = np.partition(rewards, [count, -1 - count])[[count, -1 - count]]
    return rewards.clip(2 * low - high, 2 * high - low) if low < high else rewards


def _expand_with_constant(basis: FeatureBasis, inputs: np.ndarray) -> np.ndarray:
    """Return a 1 and then `expand_features` of each row, of shape (n_rows, 1 + n_basis)."""
    values = np.ones((len(inputs), 1 + len(basis.scale)))
    for start in range(0, len(inputs), _CHUNK_SIZE):
        rows = slice(start, start + _CHUNK_SIZE)
        values[rows, 1:] = expand_features(basis, inputs[rows])
    return values
