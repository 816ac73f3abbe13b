"""Artificial Replay (Banerjee et al. 2022), as extended by Algorithm 1 of Barcelona & Xu."""

from typing import Any, NoReturn

import numpy as np
from gymnasium import Space

from bandit_gym import NotApplicableError, OfflineDataset
from bandit_gym.core import Problem, Shape, validate_choice, validate_number

from ..online.neural_linear import NeuralLinear
from ..state import StorageKeys
from .replay_pool import Metric, NeighborCursor, ReplayPool
from .wrapper import AgentWrapper


class ArtificialReplay(AgentWrapper):
    """Replays a nearby logged sample of the selected arm, if there is one, and then selects again.

    A replay takes no time step, and each logged sample is used once. With arm features, the
    selected arm's features are compared with the logged arm's, whatever its index.

    Args:
        closeness: Which samples qualify: those within `epsilon` ("epsilon"), those whose features
            have the same signs ("signs"), or all ("nearest"). The nearest of them is replayed.
        epsilon: The maximum distance under the "epsilon" rule. With "auto" it is the mean distance
            between logged samples, times the ratio (at most 1) of the learner's uncertainty about
            the selected arm to the standard deviation of the logged rewards.
        metric: "euclidean", "cosine", or a function of two vectors that returns their distance.
            A function is called for every unused sample of the arm, with whole observations or,
            with arm features, whole rows.
        **settings: `base`, the online agent's class, and its keyword arguments.
    """

    type_id = "ArtificialReplay"
    shapes = (Shape.CONTEXT, Shape.ARM_FEATURES)
    storage_keys = StorageKeys(
        replay_pool="unused",
        n_replayed="n_replayed",
        mean_distance="usual_distance",
        reward_std="reward_spread",
    )
    hyperparameter_keys = StorageKeys(closeness="closeness", epsilon="epsilon")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        closeness: str = "epsilon",
        epsilon: float | str = 0.5,
        metric: Metric = "euclidean",
        **settings: Any,
    ) -> None:
        self.closeness = validate_choice("closeness", closeness, ["epsilon", "nearest", "signs"])
        is_auto = epsilon == "auto"
        self.epsilon = None if is_auto else validate_number('epsilon, if not "auto",', epsilon, 0)
        super().__init__(observation_space, action_space, offline_dataset, seed=seed, **settings)
        dataset = self._validate_dataset(offline_dataset)
        self.replay_pool = ReplayPool(self.problem, dataset, metric)
        self.n_replayed = 0
        self.mean_distance = 0.0
        self.reward_std = 0.0
        if is_auto and dataset:
            self.estimates(dataset.contexts[0])  # Fail early if the learner has no estimates.
            self.mean_distance = self.replay_pool.estimate_mean_distance(self.rng)
            self.reward_std = float(dataset.rewards.std())

    def probabilities(self, obs: Any, *, mask: Any = None, draws: int = 1000) -> NoReturn:
        """Raise `NotApplicableError`, as each replay changes the action probabilities."""
        raise NotApplicableError(
            f"{type(self).__name__} learns inside act, so it has no probabilities; FullStart and "
            f"AdaptiveTransfer have them"
        )

    def batch_probabilities(self, observations: Any, *, mask: Any = None) -> NoReturn:
        """Raise `NotApplicableError`. `decide` works: it replays for all rows, then samples."""
        self.probabilities(observations)

    def _prepare_batch(self, observations: np.ndarray, masks: np.ndarray) -> None:
        # Fail before any replay if the learner has no probabilities.
        self._get_learner_method("batch_probabilities")(observations[:1])
        for obs, mask in zip(observations, masks, strict=True):
            if self.n_replayed == len(self.replay_pool.sample_indices):
                break
            self._select_action(obs.astype(np.float64), mask)

    def _grow(self, problem: Problem) -> None:
        super()._grow(problem)
        self.replay_pool.pad_contexts(problem.observation_shape)

    def _compute_search_radius(self, obs: np.ndarray, action: int) -> float:
        """Return the maximum distance at which a logged sample of `action` is replayed."""
        if self.closeness != "epsilon":
            return np.inf
        if self.epsilon is not None:
            return self.epsilon
        estimate_std = self.estimates(obs).std[action]
        if estimate_std >= self.reward_std:
            return self.mean_distance
        return self.mean_distance * estimate_std / self.reward_std

    def _select_action(self, obs: np.ndarray, mask: np.ndarray | None) -> int:
        cursors: dict[int, NeighborCursor] = {}
        while True:
            action = super()._select_action(obs, mask)
            if action not in cursors:
                model_index, features = self.problem.played(obs, action)
                match_signs = self.closeness == "signs"
                cursors[action] = NeighborCursor(
                    self.replay_pool, model_index, features, match_signs
                )
            sample = cursors[action].pop_nearest(self._compute_search_radius(obs, action))
            if sample is None:
                return action
            self.learner.update(*sample)
            self.n_replayed += 1


class NeuralLinearAR(ArtificialReplay):
    """`ArtificialReplay` over `NeuralLinear`: the method of Barcelona & Xu.

    Args:
        **settings: The keyword arguments of `ArtificialReplay` and of `NeuralLinear`.
    """

    type_id = "NeuralLinearAR"

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        **settings: Any,
    ) -> None:
        if "base" in settings:
            raise TypeError("NeuralLinearAR takes no base; ArtificialReplay does")
        super().__init__(
            observation_space, action_space, offline_dataset, base=NeuralLinear, **settings
        )
