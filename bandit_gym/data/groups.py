"""Parsing the column of subgroups that evaluation reports on."""

from typing import NamedTuple

import numpy as np

from .parsing.columns import Column
from .parsing.values import normalize_label_text, normalize_text

MAX_GROUPS = 100
MISSING_GROUP = "(missing)"


class Groups(NamedTuple):
    """A partition of a log's rows.

    Attributes:
        name: The name of the column.
        labels: The text of each group: numbers in ascending order, then the others alphabetically.
        indices: Each row's index into `labels`, shape (n_rows,).
    """

    name: str
    labels: list[str]
    indices: np.ndarray


def parse_groups(column: Column) -> Groups:
    """Return the groups in `column`. Spellings of one value merge, and empty cells are a group."""
    labels: dict[tuple, str] = {}
    keys = []
    for raw, parsed in zip(column.unique_values, column.parsed_values, strict=True):
        if parsed is None:  # A token such as "None" or "NA" may be a real group.
            parsed = raw = (isinstance(raw, str) and normalize_text(raw)) or MISSING_GROUP
        keys.append((isinstance(parsed, str), parsed))
        labels.setdefault(keys[-1], normalize_label_text(raw))
    if len(labels) > MAX_GROUPS:
        raise ValueError(
            f"group column {column.name!r} has {len(labels):,} different values, but there can be "
            f"at most {MAX_GROUPS} groups: bin it into fewer"
        )
    index_by_key = {key: index for index, key in enumerate(sorted(labels))}
    indices = column.broadcast_to_rows((index_by_key[key] for key in keys), int)
    return Groups(column.name, [labels[key] for key in index_by_key], indices)
