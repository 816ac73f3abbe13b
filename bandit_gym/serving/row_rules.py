"""Each row's baseline arm and group, from a table or from a single request."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.groups import MAX_GROUPS, parse_groups
from ..data.io.table import Table
from ..data.labels import parse_actions
from ..data.parsing.columns import Column
from ..data.parsing.values import casefold_text, format_names, parse_value
from .agent_file import AgentFile


class RowRules(NamedTuple):
    """Each row's baseline arm and group name, of shape (n_rows,), or None if there is no rule."""

    baselines: np.ndarray | None
    groups: np.ndarray | None


def parse_row_rules(
    stored: AgentFile, rows: Table | Mapping[Any, Any], masks: np.ndarray
) -> RowRules:
    """Read the columns that the agent's rules name. `masks` has the shape (n_rows, n_arms).

    Raises:
        ValueError: If a column is missing, or a row's baseline arm is not available to it.
    """
    rules = stored.rules
    arms = stored.schema.arms
    baselines = groups = None
    if rules.baseline_column is not None:
        hint = f"--baseline must be a column, or one of the arms {format_names(arms)}"
        column = get_column(rows, rules.baseline_column, hint)
        baselines = parse_actions(column, arms)
        is_available = masks[np.arange(len(masks)), baselines]
        column.raise_for_invalid_rows(~is_available, "is the baseline, but is not available")
    elif rules.baseline_arm is not None:
        baselines = np.full(len(masks), rules.baseline_arm)
        if unavailable_count := np.sum(~masks[:, rules.baseline_arm]):
            raise ValueError(
                f"--baseline {arms[rules.baseline_arm]!r} is retired, excluded or masked in "
                f"{unavailable_count:,} rows; name a column that has an available arm for each row"
            )
    if rules.group is not None:
        parsed = parse_groups(get_column(rows, rules.group, "the agent is served with --group"))
        names = list(map(_normalize_group_name, parsed.labels))
        if len({*names, *stored.floor}) > MAX_GROUPS:
            raise ValueError(f"--group {rules.group} has more than {MAX_GROUPS} groups so far")
        groups = np.array(names, object)[parsed.indices]
    return RowRules(baselines, groups)


def get_column(rows: Table | Mapping[Any, Any], name: str, hint: str) -> Column:
    """Return the column `name` of a table or a request. `hint` ends the error if there is none."""
    if isinstance(rows, Table):
        if rows.match_columns(name):
            return rows.get_column(name)
    elif keys := [key for key in rows if casefold_text(key) == casefold_text(name)]:
        return Column(name, pd.Series([rows[name if name in rows else keys[0]]], dtype=object))
    source = rows.source_name if isinstance(rows, Table) else "the context"
    raise ValueError(f"{source} has no column {name!r}: {hint}")


def _normalize_group_name(label: str) -> str:
    """Return one name for 1 and 1.0, since a missing value turns a column into floats."""
    value = parse_value(label)
    return str(int(value)) if isinstance(value, float) and value.is_integer() else label
