"""Updating an agent's catalog from a new item table."""

from typing import Any

import numpy as np

from ..core import Catalog
from ..data.encoding.unseen import UnseenCategories
from ..data.items import read_items
from ..data.parsing.values import format_names
from .agent_file import AgentFile
from .contexts import TOLERANCE


def update_catalog(stored: AgentFile, source: Any, retire_missing: bool) -> list[str]:
    """Add the new items of the item table `source`, and return the messages that need attention.

    Args:
        stored: An agent that was fitted with an item table.
        source: As for `arm_features` of `read_log`.
        retire_missing: Whether to retire the arms that the table lacks.

    Raises:
        ValueError: If an item lacks features, is repeated, or has other features than before.
    """
    schema = stored.schema
    catalog = schema.catalog
    space = stored.agent.action_space
    if catalog is None or catalog.key is None or not isinstance(space, Catalog):
        raise ValueError("the agent was fitted without --arm-features: add arms with --add")
    items = read_items(source, [catalog.key, *filter(None, [schema.action])], [])
    unseen = UnseenCategories()
    features = items.encode(catalog.encoder, unseen)
    arms = np.array(schema.arm_index.find_indices(items.labels))
    is_known = arms >= 0

    is_changed = is_known[:, None] & (abs(features - space.arm_features[arms]) > TOLERANCE)
    names = np.array(catalog.encoder.feature_columns[:-1], object)[is_changed.any(axis=0)]
    items.table.get_column(items.key).raise_for_invalid_rows(
        is_changed.any(axis=1),
        f"has other features than before, in {format_names(list(dict.fromkeys(names)), 5)}. An "
        f"arm's features are fixed: leave such items out, give them new labels, or fit again",
    )
    new_rows = np.flatnonzero(~is_known)
    missing = np.setdiff1d(np.arange(len(schema.arms)), arms).tolist()
    stored.add_arms([items.labels[row] for row in new_rows], features[new_rows])
    stored.retire_arms(missing if retire_missing else [])

    retired = [schema.arms[arm] for arm in arms[is_known] if stored.agent.arm_registry.retired[arm]]
    messages = [f"Still retired, though listed: {format_names(retired, 10)}"] * bool(retired)
    return messages + [str(unseen)] * bool(unseen and len(new_rows))
