"""The problem types that an observation space and an action space can describe."""

from collections.abc import Callable
from enum import Enum
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from .ball import UnitBall
from .candidates import Candidates, pad_candidates
from .catalog import Catalog
from .dataset import OfflineDataset
from .validation import validate_integer

_FAST_PATH_INTEGER_TYPES = (int, np.int64)


class NotApplicableError(ValueError):
    """Raised when an agent does not support a problem. A study records it and continues."""


class Shape(Enum):
    """The problem types. An agent declares which of them it supports."""

    CONTEXT = "context vectors"
    ARM_FEATURES = "arm features"
    BALL = "the unit ball"
    CATALOG = "a catalog"


def create_constant_observation_space() -> Box:
    """Return the space of `[1]`, the observation of a problem without context."""
    return Box(0.0, 1.0, (1,), np.float32)


class Problem:
    """The problem type and dimensions of a bandit. It maps observations to models and features.

    Every problem type reduces to `n_models` reward models over `dim` features: one model per arm
    for context vectors, and one shared model for arm features, the unit ball and a catalog. The
    constructor returns the subclass for the problem type of the spaces. Methods that require arms
    raise `NotApplicableError` on the unit ball.

    Args:
        observation_space: A Box of shape (dim,) or (n_arms, dim).
        action_space: `Discrete(n_arms)`, a `Catalog` or a `UnitBall`.

    Attributes:
        n_arms: The number of arms; 0 on the unit ball.
        arm_models: The model index of each arm, of shape (n_arms,).
        has_context: Whether observations are context vectors with more than the constant feature.
        has_candidates: Whether a policy sees only each request's available arms, and predicts
            those that have no reward from their features.
    """

    shape: ClassVar[Shape]
    has_arms: ClassVar[bool] = True
    has_candidates: ClassVar[bool] = False
    has_context = False
    n_models = 1

    def __new__(cls, observation_space: Space, action_space: Space) -> "Problem":
        if cls is not Problem:
            return super().__new__(cls)
        if not isinstance(observation_space, Box):
            raise NotApplicableError(f"observation_space must be a Box, got {observation_space!r}")
        if isinstance(action_space, UnitBall):
            return super().__new__(_BallProblem)
        if not isinstance(action_space, Discrete) or action_space.start != 0:
            raise NotApplicableError(
                f"action_space must be Discrete(K), starting at 0, or a bandit_gym.UnitBall; "
                f"got {action_space!r}"
            )
        shape = observation_space.shape
        if not (shape and shape[-1] and shape[:-1] in [(), (action_space.n,)]):
            raise NotApplicableError(
                f"observations must be vectors, or matrices with a row for each of the "
                f"{action_space.n} arms; got shape {shape}"
            )
        if len(shape) > 1:
            return super().__new__(_ArmFeatureProblem)
        is_catalog = isinstance(action_space, Catalog)
        return super().__new__(_CatalogProblem if is_catalog else _ContextProblem)

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space: Box = observation_space
        self.action_space: Space = action_space
        self.observation_shape: tuple[int, ...] = observation_space.shape
        self.n_arms = int(action_space.n) if self.has_arms else 0
        self.dim: int = (observation_space if self.has_arms else action_space).shape[-1]
        self.arm_models = np.zeros(self.n_arms, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.observation_space, self.action_space)

    def __repr__(self) -> str:
        return f"Problem({self.shape.value}, n_arms={self.n_arms}, dim={self.dim})"

    def require_arms(self, purpose: str) -> None:
        """Raise `NotApplicableError` on the unit ball, as it "has no arms to `purpose`"."""
        if not self.has_arms:
            raise NotApplicableError(f"the unit ball has no arms to {purpose}")

    def with_another_arm(self, features: Any = None) -> "Problem":
        """Return a new problem with one arm appended. Arm feature matrices gain a row.

        Args:
            features: The arm's features, if the action space is a `Catalog`.
        """
        self.require_arms("add to")
        action_space = Discrete(self.n_arms + 1)
        if isinstance(self.action_space, Catalog):
            action_space = self.action_space.with_another_arm(features)
        elif features is not None:
            raise ValueError(f"features requires a Catalog, but the space is {self.action_space}")
        return type(self)(self._extend_observation_space(), action_space)

    def without_catalog(self) -> "Problem":
        """Return the problem of an agent that treats a `Catalog` as any `Discrete` space."""
        return self

    def gather_candidates(self, observations: np.ndarray, masks: Any, rows: slice) -> Candidates:
        """Return a policy's input for `rows` of a batch, as new float64 and boolean arrays.

        Args:
            observations: The batch, of shape (n_samples, *observation_shape).
            masks: The available arms, of shape (n_samples, n_arms): `ActionMasks` if
                `has_candidates`, and otherwise booleans.
            rows: The samples to return.
        """
        masks = masks[rows].copy()
        arms = np.broadcast_to(np.arange(self.n_arms), masks.shape)
        return Candidates(observations[rows].astype(np.float64, "C"), arms, masks)

    def attach_arms(self, observations: np.ndarray, arms: np.ndarray | None = None) -> np.ndarray:
        """Return the form of `observations` that a policy takes; only a catalog changes it.

        Args:
            observations: One observation or a batch.
            arms: Each one's candidates, of shape (..., n_candidates). By default all arms.

        Returns:
            On a catalog, the feature vector of each candidate: shape (..., n_candidates, dim).
        """
        return observations

    def checked_action(self, action: Any) -> Any:
        """Validate `action` and return it in canonical form.

        Returns:
            An arm index as an int or, on the unit ball, the float32 projection of shape (dim,).

        Raises:
            ValueError: If it is not an arm index or, on the unit ball, not a finite vector.
        """
        if type(action) in _FAST_PATH_INTEGER_TYPES and 0 <= action < self.n_arms:
            return int(action)
        return validate_integer("action", action, 0, self.n_arms - 1)

    def checked_actions(self, actions: np.ndarray) -> np.ndarray:
        """Validate a batch of `actions`, as `checked_action` does for one.

        Returns:
            A new array: int64 of shape (n_samples,) or, on the unit ball, float32 of shape
            (n_samples, dim).
        """
        if actions.size and (
            actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= self.n_arms
        ):
            raise ValueError(f"actions must be integers from 0 to {self.n_arms - 1}, got {actions}")
        return actions.astype(np.int64)

    def check_log(self, log: OfflineDataset) -> None:
        """Raise an error unless `log` is an `OfflineDataset` that matches this problem's spaces."""
        if not isinstance(log, OfflineDataset):
            raise TypeError(f"the log must be a bandit_gym.OfflineDataset, got {type(log)}")
        log.check_spaces(self.observation_space, self.action_space)

    def played(self, obs: np.ndarray, action: Any) -> tuple[int, np.ndarray]:
        """Return the index of the model that an action updates, and the features for that model.

        Args:
            obs: One observation, of shape `observation_shape`.
            action: An action from `checked_action`.

        Returns:
            The model index, and features of shape (dim,), which may be a view of `obs`.
        """
        raise NotImplementedError

    def played_batch(
        self, observations: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply `played` to a batch.

        Args:
            observations: Shape (n_samples, *observation_shape).
            actions: Shape (n_samples,) or, on the unit ball, (n_samples, dim).

        Returns:
            Two new arrays: int64 model indices of shape (n_samples,), and float64 features of
            shape (n_samples, dim).
        """
        if not len(actions):
            return np.zeros(0, np.int64), np.zeros((0, self.dim))
        model_indices, features = self._select_features(observations, actions)
        return model_indices, features.astype(np.float64, order="C")

    def played_rows(self, log: OfflineDataset) -> tuple[np.ndarray, np.ndarray]:
        """Return `played_batch` of the contexts and actions of the offline dataset `log`."""
        return self.played_batch(log.contexts, log.actions)

    def feature_rows(self, observations: np.ndarray) -> np.ndarray:
        """Return the feature vectors in `observations` as the rows of a matrix.

        Evaluate every model on every row, and pass the result to `by_arm`.

        Args:
            observations: One observation, or a batch of shape (n_samples, *observation_shape).

        Returns:
            Shape (n_samples, dim) for context vectors, and (n_samples * n_arms, dim) for arm
            features.
        """
        self.require_arms("compute features for")
        return observations.reshape(-1, self.dim)

    def by_arm(self, answers: np.ndarray, observations: np.ndarray | None = None) -> np.ndarray:
        """Reshape model outputs to (n_samples, n_arms), or (n_samples, n_candidates) on a catalog.

        Args:
            answers: Each model's output for each of the `feature_rows`, of shape
                (n_rows, n_models).
            observations: The batch that the rows came from, which a catalog requires.
        """
        self.require_arms("compute values for")
        return answers.reshape(-1, self.n_arms)

    def map_features(
        self, function: Callable[[np.ndarray], np.ndarray], observations: np.ndarray
    ) -> np.ndarray:
        """Transform every feature vector in `observations`.

        Args:
            function: Maps shape (n_rows, dim) to (n_rows, output_dim).
            observations: One observation or a batch, of shape (..., dim).

        Returns:
            The transformed observations, of shape (..., output_dim).
        """
        mapped = function(self.feature_rows(observations))
        return mapped.reshape(*observations.shape[:-1], mapped.shape[-1])

    def feature_bound(self) -> float:
        """Return the maximum norm of a feature vector; infinity if the space is unbounded."""
        max_magnitudes = np.maximum(
            abs(self.observation_space.low), abs(self.observation_space.high)
        )
        return float(np.linalg.norm(max_magnitudes.astype(np.float64), axis=-1).max())

    def expected_reward(self, payoffs: np.ndarray, row: int, action: Any) -> float:
        """Return the expected reward of `action` in one round.

        Args:
            payoffs: The arms' expected rewards, of shape (n_rounds, n_arms) or, on the unit ball,
                the parameter θ, of shape (n_rounds, dim).
            row: The index of the round.
            action: An action from `checked_action`.
        """
        return payoffs.item(row, action)

    def expected_rewards(self, payoffs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Return the expected reward of one action per round, of shape (n_rounds,).

        Args:
            payoffs: As for `expected_reward`.
            actions: Shape (n_rounds,) or, on the unit ball, (n_rounds, dim).
        """
        return payoffs[np.arange(len(actions)), actions]

    def best_responses(self, payoffs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the optimal expected rewards and the actions that attain them.

        Args:
            payoffs: Shape (..., n_arms) or, on the unit ball, (..., dim).

        Returns:
            Rewards of shape (...), and arm indices of shape (...) or, on the unit ball, float32
            vectors of shape (..., dim).
        """
        arms = payoffs.argmax(axis=-1)
        return np.take_along_axis(payoffs, arms[..., None], axis=-1)[..., 0], arms

    def _select_features(
        self, observations: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `played_batch` of a non-empty batch, with features not yet copied or cast."""
        raise NotImplementedError

    def _extend_observation_space(self) -> Box:
        """Return the observation space of the problem with one more arm."""
        return self.observation_space


class _ContextProblem(Problem):
    """One model per arm; the observation is the feature vector of every model."""

    shape = Shape.CONTEXT

    def __init__(self, observation_space: Box, action_space: Discrete) -> None:
        super().__init__(observation_space, action_space)
        self.n_models = self.n_arms
        self.arm_models = np.arange(self.n_arms)
        self.has_context = self.dim > 1

    def played(self, obs: np.ndarray, action: Any) -> tuple[int, np.ndarray]:
        return action, obs

    def _select_features(
        self, observations: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return actions.astype(np.int64), observations


class _ArmFeatureProblem(Problem):
    """One shared model; each row of the observation is the feature vector of one arm."""

    shape = Shape.ARM_FEATURES

    def played(self, obs: np.ndarray, action: Any) -> tuple[int, np.ndarray]:
        return 0, obs[action]

    def _select_features(
        self, observations: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(actions), np.int64), observations[np.arange(len(actions)), actions]

    def _extend_observation_space(self) -> Box:
        low = np.vstack([self.observation_space.low, self.observation_space.low.min(axis=0)])
        high = np.vstack([self.observation_space.high, self.observation_space.high.max(axis=0)])
        return Box(low, high, dtype=low.dtype.type)


class _CatalogProblem(Problem):
    """One shared model; a feature vector is the context, the arm's index and its position."""

    shape = Shape.CATALOG
    has_candidates = True
    action_space: Catalog

    def __init__(self, observation_space: Box, action_space: Catalog) -> None:
        super().__init__(observation_space, action_space)
        self.dim += 2

    def without_catalog(self) -> Problem:
        return _ContextProblem(self.observation_space, self.action_space)

    def check_log(self, log: OfflineDataset) -> None:
        super().check_log(log)
        features = log.arm_features
        if features is not None and not np.array_equal(
            features, self.action_space.arm_features[: len(features)]
        ):
            raise ValueError(
                "the log's arm_features are not the first rows of the Catalog's. If its arms are "
                "other items, list them first in the Catalog and retire or mask them; if they are "
                "the same items, pass dataclasses.replace(log, arm_features=None)"
            )

    def gather_candidates(self, observations: np.ndarray, masks: Any, rows: slice) -> Candidates:
        arms, is_valid = pad_candidates(masks, rows)
        return Candidates(self.attach_arms(observations[rows], arms), arms, is_valid)

    def attach_arms(self, observations: np.ndarray, arms: np.ndarray | None = None) -> np.ndarray:
        arms = np.arange(self.n_arms) if arms is None else arms
        features = np.zeros((*observations.shape[:-1], arms.shape[-1], self.dim))
        features[..., :-2] = observations[..., None, :]
        features[..., -2] = arms
        return features

    def played(self, obs: np.ndarray, action: Any) -> tuple[int, np.ndarray]:
        return 0, np.concatenate([obs, (action, 0.0)])

    def played_rows(self, log: OfflineDataset) -> tuple[np.ndarray, np.ndarray]:
        model_indices, features = super().played_rows(log)
        if log.positions is not None:
            features[:, -1] = log.positions
        return model_indices, features

    def feature_rows(self, observations: np.ndarray) -> np.ndarray:
        is_attached = observations.shape[-1] == self.dim
        return super().feature_rows(observations if is_attached else self.attach_arms(observations))

    def by_arm(self, answers: np.ndarray, observations: np.ndarray | None = None) -> np.ndarray:
        if observations is None or observations.shape[-1] != self.dim:
            return super().by_arm(answers)
        return answers.reshape(-1, observations.shape[-2])

    def _select_features(
        self, observations: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        features = self.attach_arms(observations, actions[:, None])[:, 0]
        return np.zeros(len(actions), np.int64), features


class _BallProblem(Problem):
    """One model; the action is the feature vector."""

    shape = Shape.BALL
    has_arms = False
    action_space: UnitBall

    def checked_action(self, action: Any) -> np.ndarray:
        return self.action_space.project(action)

    def checked_actions(self, actions: np.ndarray) -> np.ndarray:
        return self.action_space.project_rows(actions.reshape(len(actions), self.dim))

    def played(self, obs: np.ndarray, action: Any) -> tuple[int, np.ndarray]:
        return 0, action.astype(np.float64)

    def feature_bound(self) -> float:
        return 1.0

    def expected_reward(self, payoffs: np.ndarray, row: int, action: Any) -> float:
        # In a copied environment θ may be strided, and `dot` would then round differently.
        return float(payoffs[row].copy().dot(action))

    def expected_rewards(self, payoffs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.vecdot(payoffs, actions.astype(np.float64))

    def best_responses(self, payoffs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        norms = np.linalg.norm(payoffs, axis=-1)
        return norms, (payoffs / np.where(norms, norms, 1.0)[..., None]).astype(np.float32)

    def _select_features(
        self, observations: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(actions), np.int64), self.checked_actions(actions)
