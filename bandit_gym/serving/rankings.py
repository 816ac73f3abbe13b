"""Serving rankings. Each slot is a decision, and the slots of a ranking have consecutive ids."""

from typing import Any

import numpy as np
import pandas as pd

from ..core import ActionMasks, validate_integer
from ..data.parsing.columns import Column
from ..data.reading import POSITION_COLUMN, RANKING_COLUMN
from ..data.schema import LogSchema
from .agent_file import AgentFile
from .candidates import pack_action_masks
from .ids import DecisionIds
from .rules import describe_rules


def validate_top_k(
    stored: AgentFile, top_k: Any, masks: Any, column: Column | None, explain: bool
) -> int | None:
    """Return `top_k` as an int or None, if the agent can rank that many of each row's `masks`."""
    if top_k is None:
        return None
    top_k = validate_integer("--top-k", top_k, 1)
    if explain:
        raise ValueError("--explain cannot be combined with --top-k")
    if rules := describe_rules(stored.rules, stored.schema):
        raise ValueError(
            f"--top-k cannot be combined with {rules}: rules apply to single arms. --reset-rules "
            f"removes them"
        )
    counts = masks.arm_counts if isinstance(masks, ActionMasks) else masks.sum(axis=1)
    if column is not None:
        reason = f"has fewer available arms than --top-k {top_k}"
        column.raise_for_invalid_rows(counts < top_k, reason)
    if counts.min() < top_k:
        raise ValueError(f"--top-k is {top_k}, but only {counts.min()} arms are available")
    return top_k


def draw_rankings(
    stored: AgentFile, contexts: np.ndarray, masks: Any, top_k: int, holdout: float
) -> dict[str, np.ndarray]:
    """Return columns of the decision store, each of shape (n_rows × top_k,), in ranking order."""
    drawn = stored.agent.rank_arms(contexts, top_k, mask=masks, holdout=holdout)
    return {
        "arm": drawn.actions.ravel(),
        "propensity": drawn.propensities.ravel(),
        "held_out": drawn.held_out.astype(np.int8).repeat(top_k),
        "mask": pack_action_masks(stored, masks).repeat(top_k),
        "holdout": np.full(drawn.actions.size, holdout),
        "position": np.tile(np.arange(top_k), len(contexts)),
    }


def list_ranking_names(schema: LogSchema) -> list[str]:
    """Return the names of the columns of `format_rankings`."""
    return [(schema.catalog and schema.catalog.position) or POSITION_COLUMN, RANKING_COLUMN]


def format_rankings(stored: AgentFile, ids: DecisionIds, positions: np.ndarray) -> dict[str, Any]:
    """Return each decision's position as files count it, and the id of its ranking's first slot."""
    first_ids = DecisionIds(ids.headers, ids.row_indices - positions.astype(np.uint64))
    # Another prefix keeps it from being mistaken for a decision id.
    ranking_ids = ["r" + text[1:] for text in first_ids.to_strings(stored.index.agent_id)]
    values = (positions + get_first_position(stored.schema)).tolist(), ranking_ids
    return dict(zip(list_ranking_names(stored.schema), values, strict=True))


def get_first_position(schema: LogSchema) -> int:
    """Return the number of the first slot in files: as in the log, or else 1."""
    return 1 if schema.catalog is None else schema.catalog.first_position


def get_positions(decisions: pd.DataFrame) -> np.ndarray | None:
    """Return the slots of rows of the store, shape (n_rows,), or None if none is in a ranking."""
    if "position" not in decisions or decisions.position.isna().all():
        return None
    return decisions.position.fillna(0).to_numpy(np.int64)


def number_rankings(decisions: pd.DataFrame) -> np.ndarray | None:
    """Return each stored row's ranking from 0, shape (n_rows,), or None if none is in one."""
    if (positions := get_positions(decisions)) is None:
        return None
    keys = [decisions.batch_key.to_numpy(), decisions.row_index.to_numpy() - positions]
    return decisions.groupby(keys).ngroup().to_numpy()
