"""The column names of a decision file, and parsing of the arm labels in it."""

from typing import Any

import numpy as np

from ..data.parsing.values import format_names
from ..data.schema import LogSchema

HOLDOUT_COLUMN = "holdout"


def resolve_column_names(schema: LogSchema, action: str | None, outcome: str | None) -> list[str]:
    """Return the names of the action and outcome columns, by default those of `schema`."""
    return [action or schema.action or "arm", outcome or schema.outcome or "reward"]


def resolve_arm_names(schema: LogSchema, names: list[str]) -> list[int]:
    """Return each name's arm index, or raise ValueError for an unknown name."""
    arms = schema.arms
    indices = schema.arm_index.find_indices(names)
    if -1 in indices:
        raise ValueError(f"{names[indices.index(-1)]!r} is not among the arms {format_names(arms)}")
    return indices


def format_times(microseconds: Any) -> Any:
    """Return ISO 8601 text for one or more times in `microseconds` since the Unix epoch."""
    return np.datetime_as_string(np.asarray(microseconds, "datetime64[us]"), timezone="UTC")
