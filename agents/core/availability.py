"""Conversion of a `mask=` argument to the available arms: those in it that are not retired."""

from dataclasses import replace
from typing import Any

import numpy as np

from bandit_gym.core import ActionMasks, Catalog, Problem, compress_masks

from .arm_registry import ArmRegistry
from .validation import validate_mask


def resolve_mask(mask: Any, problem: Problem, registry: ArmRegistry) -> np.ndarray:
    """Return the available arms of one observation, as booleans of shape (n_arms,)."""
    problem.require_arms("mask")
    if _holds_indices(mask, problem):
        mask = _parse_indices(mask, problem.n_arms, None)[0]
    return registry.exclude_retired(None if mask is None else validate_mask(mask, problem.n_arms))


def resolve_batch_masks(
    mask: Any, problem: Problem, registry: ArmRegistry, sample_count: int
) -> Any:
    """Return the available arms of a batch, of shape (sample_count, n_arms).

    Returns:
        `ActionMasks` if `problem.has_candidates`, and otherwise a boolean array.
    """
    if isinstance(mask, ActionMasks) or _holds_indices(mask, problem):
        masks = _exclude_retired(_parse_indices(mask, problem.n_arms, sample_count), registry)
        return masks if problem.has_candidates else np.asarray(masks)
    dense = None if mask is None else validate_mask(mask, problem.n_arms, sample_count)
    dense = registry.exclude_retired(dense)
    if not problem.has_candidates:
        return np.broadcast_to(dense, (sample_count, problem.n_arms))
    if dense.ndim == 2:
        return compress_masks(dense)
    return _repeat_row(compress_masks(dense[None]), sample_count)


def _holds_indices(mask: Any, problem: Problem) -> bool:
    """Return whether `mask` lists arms of a `Catalog`. A 0 or 1 for each arm is a plain mask."""
    if mask is None or not isinstance(problem.action_space, Catalog):
        return False
    try:
        array = np.asarray(mask)
    except ValueError:  # The rows differ in length.
        return True
    if not (array.ndim and array.size):
        return False
    if array.dtype == object:
        return np.ndim(array.flat[0]) > 0
    return array.dtype.kind in "iu" and (array.shape[-1] != problem.n_arms or array.max() > 1)


def _parse_indices(mask: Any, n_arms: int, sample_count: int | None) -> ActionMasks:
    """Return `mask`, one list of arm indices or one for each sample, with `sample_count` rows."""
    if not isinstance(mask, ActionMasks):
        rows = mask if isinstance(mask, np.ndarray) else list(mask)
        if not np.ndim(rows[0]):
            return _repeat_row(ActionMasks.from_candidates([rows], n_arms), sample_count)
        mask = ActionMasks.from_candidates(rows, n_arms)
    if len(mask) != sample_count or mask.n_arms > n_arms:
        expected = "one list" if sample_count is None else f"one list or {sample_count} lists"
        raise ValueError(f"mask must be {expected} of arm indices below {n_arms}, got {mask}")
    return replace(mask, n_arms=n_arms)


def _repeat_row(masks: ActionMasks, sample_count: int | None) -> ActionMasks:
    return masks if sample_count is None else masks.select_rows(np.zeros(sample_count, np.int64))


def _exclude_retired(masks: ActionMasks, registry: ArmRegistry) -> ActionMasks:
    if registry.retired.any():
        masks = masks.restrict_arms(~registry.retired)
    if not (counts := masks.arm_counts).all():
        raise ValueError(f"mask leaves no arm in row {counts.argmin()}: each is absent or retired")
    return masks


def count_available_arms(masks: Any) -> np.ndarray:
    """Return the number of arms in each row of `resolve_batch_masks`, shape (n_samples,)."""
    return masks.arm_counts if isinstance(masks, ActionMasks) else masks.sum(axis=1)
