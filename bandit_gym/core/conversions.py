"""Conversion of offline datasets to and from pandas, Open Bandit Pipeline (OBP) and Minari.

Each library is imported on first use.
"""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from .action_masks import ActionMasks
from .validation import validate_array_size, validate_finite_array, validate_integer

if TYPE_CHECKING:
    import pandas as pd

MASK_COLUMN = "available_arms"


class DatasetLike(Protocol):
    """The attributes of `OfflineDataset`, declared here to avoid a circular import."""

    @property
    def contexts(self) -> np.ndarray: ...
    @property
    def actions(self) -> np.ndarray: ...
    @property
    def rewards(self) -> np.ndarray: ...
    @property
    def propensities(self) -> np.ndarray | None: ...
    @property
    def bias_bound(self) -> float | np.ndarray | None: ...
    @property
    def masks(self) -> ActionMasks | None: ...
    @property
    def positions(self) -> np.ndarray | None: ...
    @property
    def arm_features(self) -> np.ndarray | None: ...
    def __len__(self) -> int: ...


def convert_to_frame(dataset: DatasetLike) -> "pd.DataFrame":
    """Return a DataFrame with one row per sample and one column per array element."""
    import pandas as pd

    validate_array_size("the DataFrame", *dataset.contexts.shape)
    arrays = {"context": dataset.contexts, "action": dataset.actions, "reward": dataset.rewards}
    if dataset.propensities is not None:
        arrays["propensity"] = dataset.propensities
    if dataset.positions is not None:
        arrays["position"] = dataset.positions
    columns = {
        "_".join([prefix, *map(str, index)]): array[:, *index]
        for prefix, array in arrays.items()
        for index in np.ndindex(array.shape[1:])
    }
    frame = pd.DataFrame(columns)
    if dataset.bias_bound is not None:
        frame.attrs["bias_bound"] = np.asarray(dataset.bias_bound).tolist()
    if dataset.arm_features is not None:
        frame.attrs["arm_features"] = dataset.arm_features.tolist()
    if dataset.masks is not None:
        patterns = ["|".join(map(str, arms.tolist())) for arms in dataset.masks.list_patterns()]
        frame[MASK_COLUMN] = np.array(patterns, object)[dataset.masks.pattern_indices]
        frame.attrs["n_arms"] = dataset.masks.n_arms
    return frame


def parse_frame(frame: "pd.DataFrame") -> dict[str, Any]:
    """Return the `OfflineDataset` constructor arguments for a frame from `convert_to_frame`."""
    arrays = {f"{name}s": _stack_columns(frame, name) for name in ("context", "action", "reward")}
    return arrays | {
        "propensities": frame.get("propensity"),
        "bias_bound": frame.attrs.get("bias_bound"),
        "positions": frame.get("position"),
        "arm_features": frame.attrs.get("arm_features"),
        "masks": _parse_masks(frame) if MASK_COLUMN in frame else None,
    }


def convert_to_obp(dataset: DatasetLike, n_actions: int) -> dict[str, Any]:
    """Return an OBP feedback dict with `n_actions` arms and copies of the dataset's arrays."""
    if dataset.contexts.ndim != 2 or dataset.actions.ndim != 1:
        raise ValueError("Open Bandit Pipeline supports only context vectors with discrete actions")
    n_actions = validate_integer("n_actions", n_actions, dataset.actions.max(initial=0) + 1)
    if dataset.arm_features is not None and len(dataset.arm_features) == n_actions:
        action_context = dataset.arm_features.copy()
    else:
        validate_array_size("action_context", n_actions, n_actions)
        action_context = np.eye(n_actions, dtype=int)
    return {
        "n_rounds": len(dataset),
        "n_actions": n_actions,
        "context": dataset.contexts.copy(),
        "action": dataset.actions.copy(),
        "reward": dataset.rewards.copy(),
        "pscore": None if dataset.propensities is None else dataset.propensities.copy(),
        "position": None if dataset.positions is None else dataset.positions.copy(),
        "action_context": action_context,
    }


def parse_obp_feedback(feedback: Mapping[str, Any], position: int | None) -> dict[str, Any]:
    """Return the `OfflineDataset` constructor arguments for `feedback`, filtered by `position`."""
    required_keys = ["context", "action", "reward"] + ["position"] * (position is not None)
    if missing_keys := [key for key in required_keys if feedback.get(key) is None]:
        raise ValueError(f"the feedback dict has no {', '.join(map(repr, missing_keys))}")
    arrays = {f"{key}s": feedback[key] for key in ("context", "action", "reward")}
    slate_ids = feedback.get("slate_id")
    # A slate has one context for all its items, and its `pscore` is that of the whole slate.
    arrays["propensities"] = feedback.get("pscore" if slate_ids is None else "pscore_item_position")
    contexts = arrays["contexts"]
    if slate_ids is not None and len(contexts) != len(arrays["actions"]):
        slate_ids = validate_finite_array("slate_id", slate_ids, None, 0, len(contexts) - 1)
        arrays["contexts"] = np.asarray(contexts)[slate_ids.astype(np.int64)]
    catalog = {"arm_features": _parse_action_context(feedback.get("action_context"))}
    if position is None:
        return arrays | catalog | {"positions": feedback.get("position")}
    mask = np.asarray(feedback["position"]) == position
    if not mask.any():
        raise ValueError(f"no row of the feedback dict has position {position!r}")
    selected = {key: np.asarray(array)[mask] for key, array in arrays.items() if array is not None}
    return selected | catalog


def export_to_minari(dataset: DatasetLike, dataset_id: str, **options: Any) -> Any:
    """Store `dataset` as one Minari episode, passing on `options`; return the Minari dataset."""
    try:
        import minari
    except ImportError as error:
        raise ImportError('Minari is an optional dependency: install ".[minari]"') from error

    # Minari creates the directory before it validates, so a later error would reserve the id.
    minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    if not len(dataset):
        raise ValueError("the offline dataset has no samples to export")
    # An episode has one more observation and `info` than it has steps.
    episode: dict[str, Any] = {
        "observations": np.concatenate([dataset.contexts, dataset.contexts[-1:]]),
        "actions": dataset.actions,
        "rewards": dataset.rewards,
        "terminations": np.zeros(len(dataset), bool),
        "truncations": np.arange(len(dataset)) == len(dataset) - 1,
        "infos": {},
    }
    if dataset.propensities is not None:
        # A list, because Minari's Arrow storage cannot read back a one-dimensional array here.
        episode["infos"]["propensity"] = [math.nan, *dataset.propensities.tolist()]
    buffer = minari.data_collector.EpisodeBuffer(**episode)
    return minari.create_dataset_from_buffers(dataset_id, [buffer], **options)


def _parse_action_context(value: Any) -> np.ndarray | None:
    """Return OBP's arm features, or None for the identity matrix, its stand-in for no features."""
    if value is None:
        return None
    matrix = validate_finite_array("action_context", value)
    is_square = matrix.ndim == 2 and len(matrix) == matrix.shape[1] == np.count_nonzero(matrix)
    return None if is_square and (matrix.diagonal() == 1).all() else matrix


def _parse_masks(frame: "pd.DataFrame") -> ActionMasks:
    """Parse the arm indices in `MASK_COLUMN`. A frame from a file has no `n_arms` attribute."""
    pattern_indices, texts = frame[MASK_COLUMN].factorize(use_na_sentinel=False)
    try:
        patterns = [list(map(int, str(text).split("|"))) for text in texts]
    except ValueError as error:
        raise ValueError(f"{MASK_COLUMN} must hold arm indices, as in '0|2': {error}") from None
    n_arms = max(frame.attrs.get("n_arms", 1), max(map(max, patterns), default=0) + 1)
    return ActionMasks.from_candidates(patterns, n_arms).select_rows(pattern_indices)


def _stack_columns(frame: "pd.DataFrame", prefix: str) -> np.ndarray:
    """Stack the columns `prefix`, `prefix_i` or `prefix_i_j` into shape (n_samples, ...)."""
    names = [name for name in frame if re.fullmatch(rf"{prefix}(_\d+){{0,2}}", str(name))]
    indices = [tuple(map(int, name.split("_")[1:])) for name in names]
    shape = tuple(max_index + 1 for max_index in max(indices, default=()))
    if len(names) != math.prod(shape) or sorted(indices) != list(np.ndindex(shape)):
        raise ValueError(
            f"frame must have {prefix} columns as to_frame writes them, got {names}; "
            f"use bandit_gym.read_log for other tables"
        )
    sorted_names = [name for _, name in sorted(zip(indices, names, strict=True))]
    return frame[sorted_names].to_numpy().reshape(len(frame), *shape)
