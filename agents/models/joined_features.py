"""An adapter that lets any reward model serve a catalog."""

from typing import Any

import numpy as np
from gymnasium import spaces

from bandit_gym.core import Estimates, Problem

from ..core.samples import Samples
from ..state import StorageKeys
from .base import RewardModel


def create_joined_problem(problem: Problem) -> Problem:
    """Return the problem of one arm whose features are those of `JoinedFeatureModel`."""
    catalog: Any = problem.action_space
    dim = problem.dim - 1 + catalog.arm_features.shape[1]
    return Problem(spaces.Box(-np.inf, np.inf, (1, dim), np.float64), spaces.Discrete(1))


class JoinedFeatureModel(RewardModel):
    """A model of the context, the arm's features and the position, side by side.

    Args:
        catalog_problem: A problem whose action space is a `Catalog`.
        model: A model of `create_joined_problem(catalog_problem)`.
    """

    type_id = "JoinedFeatureModel"
    supports_catalog = True
    storage_keys = StorageKeys(model="model")

    def __init__(self, catalog_problem: Problem, model: RewardModel) -> None:
        super().__init__(catalog_problem)
        self.model = model

    def learn(self, rows: Samples) -> None:
        self.model.learn(rows._replace(features=self._join_features(rows.features)))

    def fit_batch(self, samples: Samples) -> None:
        self.model.fit_batch(samples._replace(features=self._join_features(samples.features)))

    def predict(self, observations: np.ndarray) -> Estimates:
        estimates = self.predict_features(self.problem.feature_rows(observations))
        return Estimates(*(self.problem.by_arm(values, observations) for values in estimates))

    def predict_features(self, features: np.ndarray) -> Estimates:
        return self.model.predict_features(self._join_features(features))

    def add_arm(self, problem: Problem) -> None:
        self.problem = problem

    def _join_features(self, features: np.ndarray) -> np.ndarray:
        catalog: Any = self.problem.action_space
        arm_features = catalog.arm_features[features[:, -2].astype(np.int64)]
        return np.hstack([features[:, :-2], arm_features, features[:, -1:]])
