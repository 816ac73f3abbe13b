"""Converting Vowpal Wabbit's examples to a table of decisions and an item table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core import validate_array_size
from ..parsing.values import parse_value
from .table import Table
from .vowpal_wabbit import Action, Example, Features

# Of more numeric and indicator features, the most frequent are kept.
_MAX_SPARSE_COLUMNS = 1000
_ROLES = {"action": "action", "cost": "cost", "propensity": "probability", "mask": "available_arms"}
_RESERVED_NAMES = {*_ROLES.values(), "reward", "time"}


def build_log_table(file_name: str, examples: Iterable[Example]) -> Table:
    """Return one row for each example, with the arguments of `read_log` as `log_defaults`.

    Candidates with the same tag and features are one item.
    """
    item_indices: dict[Action, int] = {}
    rows = []
    for example in examples:
        if not example.actions:
            raise ValueError(f"{file_name}, line {example.line_number} has no actions")
        indices = [item_indices.setdefault(action, len(item_indices)) for action in example.actions]
        rows.append((example._replace(actions=[]), np.array(indices, np.int32)))
    if not rows:
        raise ValueError(f"{file_name} has no rows")
    actions = list(item_indices)
    items, item_notes = _build_columns([action.features for action in actions], min_count=2)
    labels = np.array(_choose_labels(actions), object)
    contexts, notes = _build_columns([example.shared for example, _ in rows], min_count=1)
    frame = pd.DataFrame(
        {
            "action": [None if e.chosen is None else labels[arms[e.chosen]] for e, arms in rows],
            "cost": [example.cost for example, _ in rows],
            # Of identical candidates, the log has the probability of only one.
            "probability": [example.probability for example, _ in rows],
            "available_arms": ["|".join(labels[arms]) for _, arms in rows],
        }
    )
    frame["reward"] = 0 - pd.to_numeric(frame.cost, errors="coerce")
    defaults: dict[str, Any] = _ROLES | {"context": list(contexts), "time": None}
    if all(times := [example.time for example, _ in rows]):
        frame["time"] = times
        defaults["time"] = "time"
    frame = pd.concat([frame, contexts], axis=1).set_axis([e.line_number for e, _ in rows])
    defaults["categorical"] = [name for name in contexts if contexts[name].dtype.kind == "O"]
    defaults["arm_features"] = Table(f"the actions of {file_name}", items.assign(action=labels))
    return Table(file_name, frame, "line", skipped=(*notes, *item_notes), log_defaults=defaults)


def _build_columns(rows: Sequence[Features], min_count: int) -> tuple[pd.DataFrame, list[str]]:
    """Return a column for each feature in `rows`, and a description of any that were omitted.

    The features `name=a` and `name=b` form a categorical column, unless a row has both or weights
    one. Others are numeric, and 0 where absent. An indicator must occur in `min_count` rows.
    """
    counts = Counter(key for row in rows for key, _ in row)
    weighted = {key for row in rows for key, value in row if value != 1}
    groups = {key: key.partition("=")[0] for key in counts if "=" in key}
    mixed = {groups.get(key, key) for key in counts if key in weighted or key not in groups}
    for row in rows:
        names = [groups[key] for key, _ in row if key in groups]
        if len(set(names)) < len(names):
            mixed.update(name for name, count in Counter(names).items() if count > 1)
    groups = {key: name for key, name in groups.items() if name not in mixed}
    keys = [
        key
        for key, count in counts.most_common()
        if key not in groups and (count >= min_count or key in weighted)
    ]
    indices = {key: index for index, key in enumerate(sorted(keys[:_MAX_SPARSE_COLUMNS]))}
    validate_array_size("the table of features", len(rows), len(indices) + len({*groups.values()}))
    numbers = np.zeros((len(rows), len(indices)))
    texts = {name: np.full(len(rows), None) for name in sorted({*groups.values()})}
    for row_index, row in enumerate(rows):
        for key, value in row:
            if key in groups:
                texts[groups[key]][row_index] = key.partition("=")[2]
            elif key in indices:
                numbers[row_index, indices[key]] += value
    columns = texts | dict(zip(indices, numbers.T, strict=True))
    frame = pd.DataFrame(columns, range(len(rows))).rename(columns=_format_column_name)
    omitted_count = len(keys) - len(indices)
    return frame, [f"the {omitted_count:,} rarest features"] * bool(omitted_count)


def _format_column_name(key: str) -> str:
    """Omit the default namespace, unless a column of the decision has the resulting name."""
    return key if key[1:].casefold() in _RESERVED_NAMES else key.removeprefix("^")


def _choose_labels(actions: list[Action]) -> list[str]:
    """Label items by their tags, or else by an indicator that only each has, or else by number."""
    counts = Counter(key for action in actions for key, _ in action.features)
    # The unique indicators of each item, by the name before any `=`.
    indicators = [
        {
            key.partition("=")[0] if "=" in key else "": key.partition("=" if "=" in key else "^")[
                2
            ]
            for key, value in action.features
            if value == 1 and counts[key] == 1
        }
        for action in actions
    ]
    names = sorted(indicators[0], key=lambda name: not name.casefold().endswith("id"))
    choices = [[action.tag for action in actions]]
    choices += [[values.get(name, "") for values in indicators] for name in names]
    for labels in choices:
        is_distinct = len({label.strip().casefold() for label in labels}) == len(actions)
        if is_distinct and all(parse_value(label) is not None for label in labels):
            return labels
    return [f"action {number}" for number in range(1, len(actions) + 1)]
