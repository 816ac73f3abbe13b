"""The interface of a reward model."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from bandit_gym.core import Estimates, NotApplicableError, Problem

from ..core.samples import Samples
from ..state import Stateful


class RewardModel(Stateful, ABC):
    """Base class of models that fit samples and predict each arm's expected reward.

    Args:
        problem: The problem type and dimensions.
        seed: The seed of any randomness in fitting.

    Attributes:
        supports_catalog: Whether it reads a catalog's feature vectors, which end in the arm's index
            and position. Any other model receives the arm's features in place of the index.
    """

    type_id = "RewardModel"
    supports_catalog: ClassVar[bool] = False

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        self.problem = problem

    @abstractmethod
    def learn(self, rows: Samples) -> None:
        """Update the model on any number of samples.

        Args:
            rows: The samples, oldest first: the model indices `models` (n_samples,), `features`
                (n_samples, n_features) and `rewards` (n_samples,).
        """

    @abstractmethod
    def predict(self, observations: np.ndarray) -> Estimates:
        """Predict the expected rewards for a batch of `observations`, without changing the model.

        Returns:
            The means and their standard deviations, each of shape (n_observations, n_arms).
        """

    def add_arm(self, problem: Problem) -> None:
        """Resize for `problem`, which has one more arm."""
        raise NotApplicableError(f"{type(self).__name__} cannot add arms, as it has no add_arm")

    def predict_features(self, features: np.ndarray) -> Estimates:
        """Predict for `features` of shape (n_samples, n_features), as `learn` receives them.

        Returns:
            The means and their standard deviations, each of shape (n_samples, n_models).
        """
        shape = self.problem.observation_shape
        observation_count = -(-len(features) // math.prod(shape[:-1]))
        means, stds = self.predict(np.resize(features, (observation_count, *shape)))
        output_shape = -1, self.problem.n_models
        rows = slice(len(features))
        return Estimates(means.reshape(output_shape)[rows], stds.reshape(output_shape)[rows])

    def fit_batch(self, samples: Samples) -> None:
        """Update on many `samples` at once. Override it where that is faster than `learn`."""
        self.learn(samples)

    def learn_offline(self, samples: Samples, propensities: np.ndarray | None = None) -> None:
        """Update on logged `samples`, which have `propensities` if known: by default as online."""
        self.learn(samples)

    def clone_with_prior(self) -> Self | None:
        """Return a model without samples that has this one's hyperparameters, if it learns any."""
        return None

    def release_training_data(self) -> None:
        """Release what only further learning would need. The model is not updated afterwards."""
