"""Each row's available arms, and their stored and written forms.

A catalog's masks stay sparse throughout. A stored mask is hexadecimal bits or, in a large catalog,
`+3,17` for a list of arm indices, or `10000-3,17` for that many arms except those.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core import ActionMasks, Catalog, compress_masks
from ..data.masks import COMPLEMENT_PREFIX, MASK_SEPARATOR, MASK_WILDCARD, parse_action_masks
from ..data.parsing.columns import Column
from ..data.parsing.values import Label
from .agent_file import AgentFile
from .columns import resolve_arm_names

# A catalog with more arms is not listed in full.
MAX_LISTED_ARMS = 100


def select_available_arms(
    stored: AgentFile, included: list[Any] | None, excluded: list[Any]
) -> np.ndarray:
    """Return a mask, shape (n_arms,), of the active arms in `included` and not in `excluded`."""
    available = np.full(len(stored.schema.arms), included is None)
    for names, is_available in ((included, True), (excluded, False)):
        if names:
            available[resolve_arm_names(stored.schema, names)] = is_available
    available &= ~stored.agent.arm_registry.retired
    if not available.any():
        raise ValueError("--arms and --exclude leave no arm that is not retired")
    return available


def build_action_masks(
    stored: AgentFile, available: np.ndarray, column: Column | None, row_count: int, explain: bool
) -> Any:
    """Return each row's `available` arms that `column` lists, of shape (row_count, n_arms).

    Returns:
        `ActionMasks` for a catalog, unless its rules or `explain` need an array.
    """
    is_sparse = _has_catalog(stored) and not (stored.rules.changes_draw or explain)
    if column is None and not is_sparse:
        return np.broadcast_to(available, (row_count, len(available)))
    if column is None:
        return replace(compress_masks(available[None]), pattern_indices=np.zeros(row_count, int))
    masks = parse_action_masks(column, stored.schema.arm_index).restrict_arms(available)
    column.raise_for_invalid_rows(masks.arm_counts == 0, "lists only retired or excluded arms")
    return masks if is_sparse else np.asarray(masks)


def pack_action_masks(stored: AgentFile, masks: Any) -> np.ndarray:
    """Return the stored form of each row of `masks`, as text of shape (n_rows,)."""
    n_arms = masks.shape[1]
    if n_arms <= MAX_LISTED_ARMS or not _has_catalog(stored):
        bits = np.packbits(np.asarray(masks), axis=1).tobytes()
        return np.array(bits.hex(" ", (n_arms + 7) // 8).split(), object)
    masks = masks if isinstance(masks, ActionMasks) else ActionMasks.from_dense(masks)
    texts = []
    for arms in masks.list_patterns():
        prefix = "+"
        if len(arms) > max(MAX_LISTED_ARMS, n_arms / 2):
            prefix = f"{n_arms}-"
            arms = np.delete(np.arange(n_arms), arms)
        texts.append(prefix + ",".join(map(str, arms.tolist())))
    return np.array(texts, object)[masks.pattern_indices]


def format_action_masks(masks: list[str], arms: list[Label]) -> np.ndarray:
    """Return the `A|B` text of each mask, given in the form of `pack_action_masks`."""
    texts = {mask: _format_mask(mask, arms) for mask in set(masks)}
    return np.array([texts[mask] for mask in masks], object)


def _format_mask(mask: str, arms: list[Label]) -> str:
    prefix = ""
    if mask.startswith("+"):
        indices = list(map(int, mask[1:].split(",")))
    elif "-" in mask:
        count, _, excluded = mask.partition("-")
        indices = [*map(int, filter(None, excluded.split(","))), *range(int(count), len(arms))]
        prefix = COMPLEMENT_PREFIX if indices else MASK_WILDCARD
    else:
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(mask), np.uint8))
        indices = np.flatnonzero(bits).tolist()
    return prefix + MASK_SEPARATOR.join([str(arms[index]) for index in indices])


def _has_catalog(stored: AgentFile) -> bool:
    return isinstance(stored.agent.action_space, Catalog)
