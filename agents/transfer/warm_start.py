"""Warm-start bandits with drift (Oetomo et al. 2023)."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym import OfflineDataset
from bandit_gym.core import Problem, validate_positive

from ..core.samples import SampleBuffer, Samples
from ..numerics.moments import compute_std
from ..numerics.ridge import Ridge, check_posterior_memory
from ..online.lints import LinTS
from ..state import StorageKeys, Stored, add_prefix
from .wrapper import AgentWrapper

_DEFAULT_PRECISION = 10.0
_PRECISION_RANGE = (1e-6, 1e6)
# Each drift estimate requires a refit on all samples, so it waits for 10% more samples.
_OLD_SAMPLES_PER_NEW = 10


def _add_offline_posterior(agent: "WarmStart", stored: Stored) -> Stored:
    """Upgrade version 1, which stored and used only the mean of the offline posterior."""
    arrays = agent.offline_posterior.state() | {"theta": stored.arrays["log_mean"]}
    return Stored(stored.arrays | add_prefix("log_fit", arrays), stored.attributes)


class WarmStart(AgentWrapper):
    """A linear agent whose prior is the offline posterior, inflated for drift: N(μ̂, Σ̂ + I/α).

    By default it is invariant to the rewards' offset and scale: the base agent estimates σ, and α
    is 10/σ². If `drift_precision`, `noise_std` or `alpha` is a number, it is in reward units, and
    the others default to 10, 1 and 1 respectively.

    Args:
        drift_precision: α, the precision of each coordinate of θ* − θ_off. With "auto" it is
            estimated from the online rewards by empirical Bayes.
        noise_std: The noise's standard deviation σ, as in Σ̂ = σ²V⁻¹.
        base: `LinTS` or `LinUCB`.
        **settings: Passed to `base`.
    """

    type_id = "WarmStart"
    pretrains_learner = True
    storage_keys = StorageKeys(
        offline_posterior="log_fit",
        offline_covariance="log_covariance",
        precision="precision",
        online_buffer="online",
        refit_at="refit_at",
    )
    upgrades = (_add_offline_posterior,)

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        drift_precision: float | str | None = None,
        noise_std: float | None = None,
        base: Callable[..., Any] = LinTS,
        **settings: Any,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, base=base, **settings)
        if not isinstance(getattr(self.learner, "posterior", None), Ridge):
            raise TypeError(f"base must be a linear agent, such as LinTS or LinUCB; got {base!r}")
        self.estimates_drift = drift_precision == "auto"
        is_specified = not (self.estimates_drift or drift_precision is None)
        precision = drift_precision if is_specified else _DEFAULT_PRECISION
        self.precision = validate_positive('drift_precision, if not "auto",', precision)
        self.noise_variance = 1.0
        if noise_std is not None:
            self.noise_variance = validate_positive("noise_std", noise_std) ** 2
        if self._is_scale_invariant() and (is_specified or noise_std is not None):
            self.learner.alpha = 1.0

        check_posterior_memory(self.problem.n_models, self.problem.dim, copies=6)
        self.offline_posterior = copy.deepcopy(self.learner.posterior)
        self.offline_covariance = self.noise_variance * self.offline_posterior.compute_covariances()
        self.online_buffer = SampleBuffer(self.problem.dim, np.float64)
        self.refit_at = 1
        self._refit_learner()

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        super()._learn(obs, action, reward)
        if self.estimates_drift:
            model_index, features = self.problem.played(obs, action)
            self.online_buffer.add(model_index, features[None], reward)
            self._refit_if_due()

    def _learn_batch(self, batch: OfflineDataset) -> None:
        if not self.estimates_drift:
            return super()._learn_batch(batch)
        remaining = Samples.from_dataset(self.problem, batch)
        while len(remaining.rewards):
            chunk_size = self.refit_at - self.online_buffer.size
            chunk = remaining.take(slice(chunk_size))
            remaining = remaining.take(slice(chunk_size, None))
            self.learner.posterior.add_samples(*chunk)
            self.online_buffer.add(*chunk)
            self._refit_if_due()

    def _grow(self, problem: Problem) -> None:
        super()._grow(problem)
        self.offline_posterior.resize(problem.n_models)
        added = self.offline_posterior.compute_covariances()[len(self.offline_covariance) :]
        self.offline_covariance = np.vstack([self.offline_covariance, self.noise_variance * added])

    def _is_scale_invariant(self) -> bool:
        return getattr(self.learner, "alpha", 0) is None

    def _refit_if_due(self) -> None:
        sample_count = self.online_buffer.size
        if sample_count >= self.refit_at:
            self._update_drift_precision()
            self._refit_learner()
            self.refit_at = sample_count + 1 + sample_count // _OLD_SAMPLES_PER_NEW

    def _compute_prior_covariance(self) -> np.ndarray:
        """Return Σ̂ + I/α, of shape (n_models, dim, dim)."""
        return self.offline_covariance + np.eye(self.problem.dim) / self.precision

    def _update_drift_precision(self) -> None:
        """Take one step of MacKay's fixed-point iteration for the α of maximum evidence."""
        posterior = self.learner.posterior
        drift = posterior.theta - self.offline_posterior.theta
        if self._is_scale_invariant():
            drift -= posterior.intercept * (posterior.u - self.offline_posterior.u)
            drift /= compute_std(posterior.sums) or np.inf
        inverse = np.linalg.inv(self._compute_prior_covariance())
        weighted_drift = inverse @ drift[..., None]
        covariances = posterior.compute_covariances()
        information = inverse - self.noise_variance * inverse @ covariances @ inverse
        if weighted_drift.any():
            ratio = np.trace(information, axis1=1, axis2=2).sum() / np.square(weighted_drift).sum()
            self.precision = float(np.clip(self.precision * ratio, *_PRECISION_RANGE))

    def _refit_learner(self) -> None:
        """Reset the base agent's posterior to the current prior, and add all online samples."""
        posterior = self.learner.posterior
        posterior.restore(self.offline_posterior.state())
        covariances = self._compute_prior_covariance() / self.noise_variance
        posterior.set_posterior(self.offline_posterior.theta, covariances)
        posterior.add_samples(*self.online_buffer.get_samples())
