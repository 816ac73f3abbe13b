"""The arms that were added to or retired from an agent, and forced exploration of new arms."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.core import Problem, Shape, validate_numeric_array

from ..state import Stateful, StorageKeys

if TYPE_CHECKING:
    from bandit_gym import LogSchema

# A new arm has at least the uniform probability until it has received this many rewards.
MIN_REWARD_COUNT = 50
# Above the uniform probability, it gets at most this many decisions of a batch per reward received.
MAX_DECISIONS_PER_REWARD = 2


class ArmRegistry(Stateful):
    """Tracks added and retired arms, and bounds the action probabilities of added arms.

    Args:
        arm_count: The initial number of arms.
        forces_exploration: Whether those bounds apply. In a catalog, features replace them.

    Attributes:
        has_changed: Whether any arm was ever added or retired.
        retired: Whether each arm is retired, of shape (n_arms,).
        labels: The labels of the added arms, which have the highest indices.
        reward_counts: The number of rewards of each added arm, of shape (len(labels),).
    """

    type_id = "Roster"
    storage_keys = StorageKeys(
        has_changed="has_changed", retired="retired", labels="labels", reward_counts="rewards"
    )

    def __init__(self, arm_count: int, forces_exploration: bool = True) -> None:
        self.forces_exploration = forces_exploration
        self.has_changed = False
        self.retired = np.zeros(arm_count, bool)
        self.labels: list[Any] = []
        self.reward_counts = np.zeros(0, np.int64)

    @property
    def original_arm_count(self) -> int:
        """The number of arms before any was added."""
        return len(self.retired) - len(self.labels)

    def validate_label(self, label: Any, schema: "LogSchema | None") -> Any:
        """Return `label` as a new arm's unique label, or the default label for None."""
        label = f"arm {len(self.retired)}" if label is None else label
        label = label.item() if isinstance(label, np.generic) else label
        is_finite_number = isinstance(label, int | float) and math.isfinite(label)
        if not (isinstance(label, str) or is_finite_number):
            raise ValueError(f"label must be a string or a finite number, got {label!r}")
        if label in self.labels + ([] if schema is None else list(schema.arms)):
            raise ValueError(f"an arm has the label {label!r} already; retired arms keep theirs")
        return label

    def add_arm(self, label: Any) -> None:
        """Append an arm with `label`, and start its forced exploration."""
        self.labels.append(label)
        self.retired = np.append(self.retired, False)
        self.reward_counts = np.append(self.reward_counts, 0)
        self.has_changed = True

    def retire_arm(self, arm: int) -> None:
        """Mark `arm` as retired, unless it is the last active arm."""
        if np.delete(self.retired, arm).all():
            raise ValueError(f"arm {arm} is the only one left: add another before you retire it")
        self.retired[arm] = True
        self.has_changed = True

    def end_forced_exploration(self) -> None:
        """Treat the added arms as original arms."""
        self.labels = []
        self.reward_counts = self.reward_counts[:0]

    def count_rewards(self, actions: Any) -> None:
        """Count one reward for each added arm in `actions`."""
        counts = np.bincount(actions, minlength=len(self.retired))
        self.reward_counts += counts[self.original_arm_count :]

    def pad_arm_features(self, observations: Any, actions: Any, problem: Problem) -> Any:
        """Return `observations` with zero features for the arms that were added after them.

        Any other input is returned unchanged, for the caller to validate.
        """
        if problem.shape is not Shape.ARM_FEATURES:
            return observations
        features = validate_numeric_array("observations", observations)
        arm_count = features.shape[-2] if features.ndim > 1 else 0
        max_action = validate_numeric_array("actions", actions).max(initial=0)
        if not max(self.original_arm_count, max_action + 1) <= arm_count < problem.n_arms:
            return observations
        return np.insert(features, [arm_count] * (problem.n_arms - arm_count), 0, axis=-2)

    def extend_schema(self, schema: "LogSchema | None", problem: Problem) -> "LogSchema | None":
        """Return `schema` with the labels of the arms that were added after it was created."""
        if schema is None:
            return None
        known_count = len(schema.arms) - self.original_arm_count
        has_same_shape = schema.observation_space.shape == problem.observation_shape
        if not (has_same_shape and 0 <= known_count <= len(self.labels)):
            raise ValueError("schema does not belong to this agent: its features or arms differ")
        if known_count == len(self.labels):
            return schema
        arms = [*schema.arms, *self.labels[known_count:]]
        if len(set(arms)) < len(arms):
            raise ValueError(f"an added arm has a label that the schema has already: {arms}")
        return schema.replace_arms(arms, problem.action_space)

    def exclude_retired(self, mask: np.ndarray | None) -> np.ndarray:
        """Return `mask`, of shape (n_arms,) or (n_samples, n_arms), with retired arms false."""
        available = ~self.retired if mask is None else mask & ~self.retired
        if not (has_arms := available.any(axis=-1)).all():
            location = f" in row {has_arms.argmin()}" if has_arms.ndim else ""
            raise ValueError(f"mask leaves no arm{location}: each is either false or retired")
        return available

    def get_forced_arms(self, batch_size: int) -> np.ndarray:
        """Return the added arms whose probabilities are bounded in a batch of `batch_size`."""
        required_count = max(MIN_REWARD_COUNT, batch_size / MAX_DECISIONS_PER_REWARD)
        is_active = ~self.retired[self.original_arm_count :]
        is_forced = is_active & (self.reward_counts < required_count) & self.forces_exploration
        return self.original_arm_count + np.flatnonzero(is_forced)

    def constrain_probabilities(
        self, policy: Callable[[np.ndarray], np.ndarray], masks: np.ndarray, batch_size: int
    ) -> np.ndarray:
        """Return `policy(masks)`, of shape (n_samples, n_arms), with the forced arms bounded.

        Without the bounds, an optimistic agent would assign a whole batch to an unexplored arm,
        and a greedy agent would never select it.
        """
        probabilities = policy(masks)
        if not (self.labels and len(arms := self.get_forced_arms(batch_size))):
            return probabilities
        counts = self.reward_counts[arms - self.original_arm_count]
        uniform = masks[:, arms] / masks.sum(axis=1, keepdims=True)
        upper_bounds = np.maximum(uniform, MAX_DECISIONS_PER_REWARD * counts / batch_size)
        forced = np.clip(
            probabilities[:, arms], uniform * (counts < MIN_REWARD_COUNT), upper_bounds
        )

        # The policy distributes the remaining probability over the other arms.
        other_masks = masks.copy()
        other_masks[:, arms] = False
        has_others = other_masks.any(axis=1, keepdims=True)
        remainder = has_others * np.maximum(0, 1 - forced.sum(axis=1, keepdims=True))
        probabilities = remainder * policy(np.where(has_others, other_masks, masks))
        probabilities[:, arms] = forced
        return probabilities / probabilities.sum(axis=1, keepdims=True)
