"""Base class of models that predict from nearby samples, and have no posterior variance."""

from abc import abstractmethod

import numpy as np

from bandit_gym.core import Problem

from ..core.samples import Samples
from ..numerics.jit import jit_compile
from ..state import StorageKeys
from .refitted import REFIT_GROWTH_FRACTION, RefitData, RefittedModel

_SQUARED_ERROR, _COUNT = range(2)


class LocalModel(RefittedModel):
    """A model whose predictive precision is 1/reward_std² + (effective sample count)/noise_std².

    Attributes:
        error_sums: The discounted sum of squared one-step-ahead errors, and their count.
    """

    type_id = "LocalModel"
    storage_keys = StorageKeys(
        reward_offset="level", noise_std="noise", reward_std="spread", error_sums="errors"
    )

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        self.noise_std = 1.0
        self.reward_std = 1.0
        self.error_sums = np.zeros(2)

    @abstractmethod
    def _fit_centered(self, data: RefitData) -> None:
        """Fit the model to the rewards in `data` minus `reward_offset`."""

    @abstractmethod
    def _predict_centered(self, features: np.ndarray, out: np.ndarray) -> None:
        """Write the centered means and effective sample counts to `out`, as in `predict_into`."""

    @abstractmethod
    def _update_centered(self, samples: Samples, out: np.ndarray) -> None:
        """Add each sample; write its one-step-ahead `_predict_centered` to `out`."""

    def predict_into(self, features: np.ndarray, out: np.ndarray) -> None:
        self._predict_centered(features, out)
        _convert_estimates(out.reshape(2, -1), self.reward_offset, self.noise_std, self.reward_std)

    def predict_and_update(self, samples: Samples, out: np.ndarray) -> None:
        self._update_centered(samples, out)
        _convert_estimates(out, self.reward_offset, self.noise_std, self.reward_std)
        _accumulate_errors(self.error_sums, out[0], samples.rewards)

    def reset_posterior(self) -> None:
        self.error_sums[:] = 0

    def refit_posterior(self, data: RefitData) -> None:
        self.reward_offset = data.reward_mean
        if data.reward_std:
            squared_error, count = self.error_sums
            variance = (squared_error + data.reward_std**2) / (count + 1)
            self.reward_std = data.reward_std
            self.noise_std = min(float(variance**0.5), data.reward_std)
            self.error_sums /= 1 + REFIT_GROWTH_FRACTION
        self._fit_centered(data)


@jit_compile
def _accumulate_errors(error_sums: np.ndarray, means: np.ndarray, rewards: np.ndarray) -> None:
    """Add the squared errors of `means` to `error_sums`, in order."""
    for row, reward in enumerate(rewards):
        error_sums[_SQUARED_ERROR] += (reward - means[row]) ** 2
        error_sums[_COUNT] += 1


@jit_compile
def _convert_estimates(out: np.ndarray, offset: float, noise_std: float, reward_std: float) -> None:
    """Convert the centered means and effective sample counts in `out`, (2, n), to estimates."""
    for index in range(out.shape[1]):
        out[0, index] += offset
        out[1, index] = 1 / np.sqrt(1 / reward_std**2 + out[1, index] / noise_std**2)
