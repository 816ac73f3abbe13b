"""Validation of an agent's inputs. Observation bounds are not checked, as contexts may shift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from bandit_gym.core import (
    MAX_MAGNITUDE,
    Catalog,
    NotApplicableError,
    OfflineDataset,
    Problem,
    build_label_index,
    validate_finite_array,
    validate_numeric_array,
)

from ..numerics.jit import jit_compile

_FLOAT64 = np.dtype(np.float64)


def validate_observation(obs: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return a float64 copy of `obs`, which must be finite and have `shape`."""
    if type(obs) is not ndarray or obs.shape != shape or obs.dtype.kind != "f":
        obs = validate_numeric_array("observation", obs, shape)
    observation = obs.astype(_FLOAT64, "C")
    if not _is_finite(observation):
        validate_finite_array("observation", observation)
    return observation


def validate_observations(observations: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return `observations` as a finite array of shape (n_samples, *shape), without copying."""
    batch = validate_finite_array("observations", observations)
    if batch.shape != (0,) and batch.shape[1:] != shape:
        raise ValueError(
            f"observations must have shape (rows, {', '.join(map(str, shape))}), got {batch.shape}"
        )
    return batch.reshape(-1, *shape)


def validate_mask(mask: Any, arm_count: int, sample_count: int | None = None) -> np.ndarray:
    """Return `mask` as booleans of shape (arm_count,) or, if given, (sample_count, arm_count)."""
    array = validate_numeric_array("mask", mask)
    shapes = [(arm_count,)] if sample_count is None else [(arm_count,), (sample_count, arm_count)]
    if array.shape not in shapes:
        raise ValueError(f"mask must have shape {' or '.join(map(str, shapes))}, got {array.shape}")
    if array.dtype != bool and not ((array == 0) | (array == 1)).all():
        raise ValueError(f"mask must contain true or false for each arm, got {array}")
    return array.astype(bool, copy=False)


def flatten_rankings(
    problem: Problem, observations: Any, actions: Any, rewards: Any, positions: Any
) -> tuple[Any, Any, Any, Any]:
    """Return the arguments of `update_batch` with one row for each slot of a ranking.

    Feedback on single arms is returned unchanged.
    """
    if not isinstance(problem.action_space, Catalog):
        if positions is not None:
            raise ValueError(f"positions requires a Catalog, got {problem.action_space}")
        return observations, actions, rewards, positions
    rewards = validate_numeric_array("rewards", rewards)
    if rewards.ndim != 2 or positions is not None:
        return observations, actions, rewards, positions
    actions = np.asarray(actions, object if isinstance(actions, list | tuple) else None)
    batch = validate_observations(observations, problem.observation_shape)
    if actions.shape != rewards.shape or len(batch) != len(rewards):
        raise ValueError(
            f"actions and rewards must both have shape ({len(batch)}, top_k), "
            f"got {actions.shape} and {rewards.shape}"
        )
    top_k = rewards.shape[1]
    positions = np.tile(np.arange(top_k), len(batch))
    return batch.repeat(top_k, axis=0), actions.ravel().tolist(), rewards.ravel(), positions


def resolve_arms(arms: Any, labels: Sequence[Any] | None, are_labels: bool = False) -> Any:
    """Return the indices of `arms`, which are given by index or by label.

    Numbers are labels only if `are_labels` is true, or if no label equals another arm's index.
    That rule depends on `labels` alone, so every batch is interpreted in the same way. Malformed
    input is returned unchanged, for the validation of actions to report.
    """
    array = np.asarray(arms, object if isinstance(arms, list | tuple) else None)
    if array.ndim != 1 or (labels is None and array.dtype.kind in "biuf" and not are_labels):
        return arms
    values = array.tolist()
    try:
        unique_values = set(values)
    except TypeError:
        return arms
    are_labels = are_labels or any(isinstance(value, str) for value in unique_values)
    if labels is None:
        if are_labels:
            raise ValueError(
                "actions can be labels only with a schema: set agent.schema = log.schema"
            )
        return arms
    indices = build_label_index(labels)
    are_booleans = bool(values) and all(
        isinstance(value, bool | np.bool) for value in unique_values
    )
    hint = ""
    if not (are_labels or are_booleans):
        identity = build_label_index(range(len(labels)))
        if any(identity.get(label, index) != index for label, index in indices.items()):
            indices = {}
            hint = "; numbers are read as labels only with labels=True"
        indices |= identity
    if unknown := [value for value in unique_values if value not in indices]:
        raise ValueError(f"the action {unknown[0]!r} is not among the arms {list(labels)}{hint}")
    return [indices[value] for value in values]


@jit_compile
def _is_finite(values: np.ndarray) -> bool:
    """Return whether no value is NaN or exceeds `MAX_MAGNITUDE` in absolute value."""
    is_finite = True
    for value in values.flat:
        is_finite &= abs(value) <= MAX_MAGNITUDE
    return is_finite


def reject_ball_context(agent_name: str, problem: Problem, dataset: OfflineDataset | None) -> None:
    """Raise NotApplicableError if the observations of a unit ball `problem` carry a context."""
    space = problem.observation_space
    has_features = space.low.size > 1 and (space.low != space.high).any()
    if has_features or (dataset and np.ptp(dataset.contexts, axis=0).any()):
        raise NotApplicableError(
            f"{agent_name} cannot use a context on the unit ball: the observation must be the "
            f"constant [1], got varying observations of shape {space.shape}. Use discrete arms, "
            f"with features that combine the context and the action"
        )
