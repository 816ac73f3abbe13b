"""The logged data that an agent is initialized with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Discrete, Space

from . import conversions
from .action_masks import ActionMasks
from .catalog import validate_arm_features
from .validation import validate_finite_array, validate_numeric_array

if TYPE_CHECKING:
    import pandas as pd

MAX_POSITION = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class OfflineDataset:
    """Logged bandit feedback as validated, read-only arrays, with one row per sample.

    Attributes:
        contexts: The observations, of shape (n_samples, dim) or (n_samples, n_arms, dim). A
            broadcast view is stored without being expanded.
        actions: Arm indices from 0, of shape (n_samples,), or vectors, of shape (n_samples, dim).
        rewards: The observed rewards, of shape (n_samples,).
        propensities: The probability of each action under the logging policy, of shape
            (n_samples,), or None if unknown.
        bias_bound: The bound V on the bias of the logged rewards, or None if unknown. A scalar
            bounds ‖θ_off − θ*‖₂, and an array bounds each coordinate.
        masks: The arms that were available, of shape (n_samples, n_arms), or None if all were. A
            boolean array is converted to `ActionMasks`.
        positions: The slot of a ranking in which each arm was shown, from 0, of shape
            (n_samples,), or None if there was one slot.
        arm_features: The features of the logged arms, of shape (n_arms, n_features), or None.
            `Catalog(dataset.arm_features)` is then the action space.
    """

    contexts: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    propensities: np.ndarray | None = None
    bias_bound: float | np.ndarray | None = None
    masks: ActionMasks | None = None
    positions: np.ndarray | None = None
    arm_features: np.ndarray | None = None

    def __post_init__(self) -> None:
        rewards = validate_finite_array("rewards", self.rewards)
        if rewards.ndim != 1:
            raise ValueError(f"rewards must be one-dimensional, got shape {rewards.shape}")
        fields: dict[str, Any] = {
            "rewards": _copy_read_only(rewards),
            "contexts": _validate_contexts(self.contexts),
            "actions": _validate_actions(self.actions),
        }
        if self.propensities is not None:
            values = validate_finite_array("propensities", self.propensities, rewards.shape, 0, 1)
            if not values.all():
                raise ValueError(f"propensities must be above 0, got 0 in row {values.argmin()}")
            fields["propensities"] = _copy_read_only(values)
        for name, array in fields.items():
            if len(array) != len(rewards):
                raise ValueError(f"{name} has {len(array)} rows, but rewards has {len(rewards)}")
        if self.masks is not None:
            fields["masks"] = _validate_masks(self.masks, fields["actions"])
        if self.positions is not None:
            fields["positions"] = _validate_positions(self.positions, len(rewards))
        if self.arm_features is not None:
            fields["arm_features"] = validate_arm_features(self.arm_features)
            if (arm := fields["actions"].max(initial=0)) >= len(fields["arm_features"]):
                raise ValueError(f"arm_features has no row for the logged arm {arm}")
        if self.bias_bound is not None:
            bound = validate_finite_array("bias_bound", self.bias_bound, low=0)
            fields["bias_bound"] = _copy_read_only(bound) if bound.ndim else float(bound)
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, indices: Any) -> "OfflineDataset":
        """Return the samples at `indices`: a slice, an index array or a boolean mask."""
        if (rewards := self.rewards[indices]).ndim != 1:
            raise TypeError(
                f"indices must be a slice, an index array or a boolean mask, got {indices!r}"
            )
        rows = unbroadcast_rows(self.contexts)
        return OfflineDataset(
            broadcast_row(rows[0], len(rewards)) if len(rows) == 1 else self.contexts[indices],
            self.actions[indices],
            rewards,
            None if self.propensities is None else self.propensities[indices],
            self.bias_bound,
            None if self.masks is None else self.masks.select_rows(indices),
            None if self.positions is None else self.positions[indices],
            self.arm_features,
        )

    def __repr__(self) -> str:
        return (
            f"OfflineDataset({len(self)} rows, contexts {self.contexts.shape[1:]}, "
            f"actions {self.actions.shape[1:]}, bias_bound={self.bias_bound})"
        )

    def check_spaces(self, observation_space: Space, action_space: Space) -> None:
        """Check the samples against `observation_space` and `action_space`.

        Raises:
            ValueError: If a shape differs from that of its space, or an arm index is out of range.
        """
        if not len(self):
            return
        for name, actual, expected in [
            ("contexts", self.contexts.shape[1:], observation_space.shape),
            ("actions", self.actions.shape[1:], action_space.shape),
        ]:
            if actual != expected:
                raise ValueError(f"the log's {name} must each have shape {expected}, got {actual}")
        if isinstance(action_space, Discrete) and (arm := self.actions.max()) >= action_space.n:
            raise ValueError(f"the log's actions must be from 0 to {action_space.n - 1}, got {arm}")
        if isinstance(action_space, Discrete) and self.masks and self.masks.n_arms > action_space.n:
            raise ValueError(
                f"the log's masks must have at most {action_space.n} arms, got {self.masks.n_arms}"
            )

    def to_frame(self) -> "pd.DataFrame":
        """Convert the dataset to a DataFrame.

        Returns:
            The columns `context_0`, `context_1`, …, `action`, `reward` and, if known, `propensity`,
            `position` and `available_arms` (as in `0|2`).
        """
        return conversions.convert_to_frame(self)

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> "OfflineDataset":
        """Create a dataset from a `frame` that `to_frame` wrote. `read_log` reads other tables."""
        return cls(**conversions.parse_frame(frame))

    def to_obp(self, n_actions: int) -> dict[str, Any]:
        """Return the dataset as an Open Bandit Pipeline feedback dict.

        Args:
            n_actions: The number of arms, including those that have no sample.
        """
        return conversions.convert_to_obp(self, n_actions)

    @classmethod
    def from_obp(cls, feedback: Mapping[str, Any], position: int | None = None) -> "OfflineDataset":
        """Create a dataset from an Open Bandit Pipeline feedback dict.

        Args:
            feedback: Feedback on single actions or on slates. A slate yields one sample per item,
                with `pscore_item_position` as its propensity.
            position: Select only the samples at this position. By default all are kept, with
                their `positions`. `action_context` becomes `arm_features`, unless it is the
                identity matrix.
        """
        return cls(**conversions.parse_obp_feedback(feedback, position))

    def to_minari(
        self, dataset_id: str, observation_space: Space, action_space: Space, **metadata: Any
    ) -> Any:
        """Store the samples as a new local Minari dataset of one episode, and return that dataset.

        Args:
            dataset_id: The Minari id, such as "offers/past-v0".
            observation_space: The space of `contexts`.
            action_space: The space of `actions`.
            **metadata: Passed to Minari, such as `author` or `data_format`.
        """
        self.check_spaces(observation_space, action_space)
        spaces = {"observation_space": observation_space, "action_space": action_space}
        return conversions.export_to_minari(self, dataset_id, **spaces, **metadata)

    def __reduce__(self) -> tuple[Any, ...]:
        # Default pickling would expand broadcast contexts and make the arrays writeable.
        fields = (self.actions, self.rewards, self.propensities, self.bias_bound)
        # Omitting absent trailing fields preserves the checksums of existing studies.
        optional = [self.masks, self.positions, self.arm_features]
        while optional and optional[-1] is None:
            optional.pop()
        return _rebuild, (unbroadcast_rows(self.contexts), self.contexts.shape, *fields, *optional)


def broadcast_row(row: np.ndarray, row_count: int) -> np.ndarray:
    """Return a read-only view that repeats `row`, of shape (row_count, *row.shape)."""
    return np.broadcast_to(row, (row_count, *row.shape))


def unbroadcast_rows(array: np.ndarray) -> np.ndarray:
    """Return `array[:1]` if `array` is broadcast along its first axis, and `array` otherwise."""
    return array[:1] if array.strides[0] == 0 else array


def _rebuild(contexts: np.ndarray, shape: tuple[int, ...], *fields: Any) -> OfflineDataset:
    """Unpickle a dataset. Existing pickles and study checksums include this name."""
    return OfflineDataset(np.broadcast_to(contexts, shape), *fields)


def _copy_read_only(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Return a read-only, C-contiguous copy of `array` as `dtype`."""
    copy: np.ndarray = array.astype(dtype, order="C")
    copy.flags.writeable = False
    return copy


def _get_float_dtype(array: np.ndarray) -> type:
    return np.float32 if array.dtype == np.float32 else np.float64


def _validate_contexts(value: Any) -> np.ndarray:
    """Return `value` as read-only float contexts, without expanding a broadcast view."""
    contexts = validate_numeric_array("contexts", value)
    if contexts.ndim not in (2, 3) and contexts.shape != (0,):
        raise ValueError(
            f"contexts must have shape (rows, d) or (rows, arms, d), got {contexts.shape}"
        )
    rows = validate_finite_array("contexts", unbroadcast_rows(contexts))
    return np.broadcast_to(_copy_read_only(rows, _get_float_dtype(rows)), contexts.shape)


def _validate_masks(value: Any, actions: np.ndarray) -> ActionMasks:
    """Return `value` as `ActionMasks` in which each of `actions` is available."""
    masks = value if isinstance(value, ActionMasks) else ActionMasks.from_dense(value)
    if actions.ndim != 1:
        raise ValueError("masks require arm indices as actions, got action vectors")
    if len(masks) != len(actions):
        raise ValueError(f"masks has {len(masks)} rows, but rewards has {len(actions)}")
    if not (is_available := masks.is_available(actions)).all():
        row = is_available.argmin()
        raise ValueError(f"masks must include each action, but row {row} lacks arm {actions[row]}")
    return masks


def _validate_positions(value: Any, sample_count: int) -> np.ndarray:
    """Return `value` as read-only int64 slot indices of shape (sample_count,)."""
    positions = validate_finite_array("positions", value, (sample_count,), 0, MAX_POSITION)
    if (is_fractional := positions % 1 != 0).any():
        raise ValueError(f"positions must be integers, got {positions[is_fractional.argmax()]}")
    return _copy_read_only(positions, np.int64)


def _validate_actions(value: Any) -> np.ndarray:
    """Return `value` as read-only int64 arm indices or float action vectors."""
    actions = validate_finite_array("actions", value)
    if actions.ndim == 2:
        return _copy_read_only(actions, _get_float_dtype(actions))
    if actions.ndim != 1:
        raise ValueError(f"actions must have shape (rows,) or (rows, d), got {actions.shape}")
    if (is_invalid := (actions < 0) | (actions % 1 != 0)).any():
        row = is_invalid.argmax()
        raise ValueError(f"actions must be arm indices from 0, got {actions[row]} in row {row}")
    return _copy_read_only(actions, np.int64)
