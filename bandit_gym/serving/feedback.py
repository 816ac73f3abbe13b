"""Matching a table of rewards to the stored decisions, and checking each row against its own."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.io.table import Table
from ..data.io.writing import unescape_formulas
from ..data.labels import parse_actions
from ..data.parsing.columns import Column
from ..data.reading import ID_COLUMN
from ..data.schema import LogSchema
from .contexts import find_changed_values, serialize_table
from .files import get_store_path
from .history import Transaction
from .ids import DecisionIds
from .rankings import get_first_position, list_ranking_names
from .store import KEY_COLUMNS, get_batch_filter

# If more rows than this name another arm than was chosen, the columns are taken to be misaligned.
MAX_OVERRIDE_FRACTION = 0.1
_ADD_ARM_HINT = ". If it was added after this backup, repeat `bandit-gym arms --add` first"


class FeedbackOptions(NamedTuple):
    """The column names, and the options of `ServingSession.record_rewards`."""

    action: str
    outcome: str
    missing_reward: float | None
    fair_sample: bool
    ignore_context: bool
    allow_overrides: bool


class Feedback(NamedTuple):
    """A table of rewards. Each array has the shape (n_rows,).

    Attributes:
        decisions: The store's row for each row of the table, or NaN. `new_reward` is the table's
            reward, with costs negated, and `new_arm` is the arm that was sent.
        is_stored: Whether the row is its decision's first, and the store has that decision.
        is_repeat: Whether another row has the same decision. Rows with a reward come first.
        is_unverified: Whether the agent has learned the decision, though the store lacks it.
        adopted_count: The number of decisions that were added to the store from the table.
    """

    decisions: pd.DataFrame
    is_stored: np.ndarray
    is_repeat: np.ndarray
    is_unverified: np.ndarray
    adopted_count: int


def match_feedback(transaction: Transaction, table: Table, options: FeedbackOptions) -> Feedback:
    """Look up each row of `table`, adding the decisions that the store lacks.

    Raises:
        ValueError: If a cell is invalid, or contradicts another row or the stored decision.
    """
    stored = transaction.stored
    id_column = table.get_column(ID_COLUMN)
    ids = DecisionIds.from_column(id_column, stored.index.agent_id)
    keys = pd.DataFrame({"batch_key": ids.batch_keys, "row_index": ids.row_indices}, dtype=np.int64)
    reward_column = table.get_column(options.outcome)
    rewards = reward_column.parse_numbers() * (-1 if stored.schema.is_cost else 1)
    has_reward = ~np.isnan(rewards)
    order = np.argsort(~has_reward, kind="stable")
    is_repeat = keys.iloc[order].duplicated().sort_index().to_numpy()
    _reject_conflicts(reward_column, keys, rewards, is_repeat)

    decisions = transaction.store.find_decisions(keys)
    is_absent = decisions.batch.isna().to_numpy()
    is_unverified = is_absent & stored.index.is_processed(ids)
    is_request = ids.batch_numbers == 0
    store_name = get_store_path(transaction.path).name
    if (is_absent & is_request).all():
        reason = f"is a request that {store_name} and the journals lack; copy them with the agent"
        id_column.raise_for_invalid_rows(is_absent, reason)
    is_adopted = is_absent & ~(
        is_unverified | is_repeat | is_request | stored.index.is_expired(ids)
    )
    is_adopted &= has_reward | (options.missing_reward is not None)
    if is_adopted.any():
        for name in [*stored.schema.encoder.columns, options.action]:
            if not table.match_columns(name):
                raise ValueError(
                    f"{table.source_name} has no column {name!r}, and {store_name} is missing or "
                    f"lacks its decisions: supply the column, or copy that file with the agent"
                )
        _adopt_decisions(transaction, table.select_rows(is_adopted), ids[is_adopted], options)
        for batch in keys.batch_key[is_adopted].unique().tolist():
            _count_unstored(transaction, batch, keys.row_index[keys.batch_key == batch].max())
        decisions = transaction.store.find_decisions(keys)
    is_known = decisions.batch.notna().to_numpy()

    arms = decisions.sent_arm.fillna(decisions.arm).to_numpy(float, copy=True)
    if (is_checked := is_known & has_reward).any():
        rows = table.select_rows(is_checked)
        if table.match_columns(options.action):
            arm_column = rows.get_column(options.action)
            sent_arms = parse_actions(arm_column, stored.schema.arms)
            _reject_conflicts(arm_column, keys[is_checked], sent_arms, is_repeat[is_checked])
            if not options.allow_overrides:
                _reject_misaligned_arms(arm_column, sent_arms, arms[is_checked].astype(int))
            arms[is_checked] = sent_arms
        _reject_moved_slots(stored.schema, rows, decisions.position[is_checked].to_numpy(float))
        if not options.ignore_context:
            contexts = decisions.context[is_checked].tolist()
            for column, is_changed in find_changed_values(stored.schema, rows, contexts):
                column.raise_for_invalid_rows(
                    is_changed,
                    "is not the value at the decision. If only some columns were sorted, export "
                    "the rows again; if the column was refreshed, pass --ignore-context",
                )
    decisions = decisions.assign(new_reward=rewards, new_arm=arms)
    return Feedback(decisions, is_known & ~is_repeat, is_repeat, is_unverified, is_adopted.sum())


def _reject_conflicts(
    column: Column, keys: pd.DataFrame, values: np.ndarray, is_repeat: np.ndarray
) -> None:
    """Raise ValueError if two rows of one decision have different `values`, other than NaN."""
    if is_repeat.any():
        first_values = keys.assign(value=values).groupby(KEY_COLUMNS).value.transform("first")
        column.raise_for_invalid_rows(
            abs(values - first_values.to_numpy()) > 0,
            f"differs from another row's with the same {ID_COLUMN}; keep one of them",
        )


def _reject_misaligned_arms(column: Column, sent_arms: np.ndarray, arms: np.ndarray) -> None:
    """Raise ValueError if `sent_arms` often differ from `arms`, or are a permutation of them."""
    is_changed = sent_arms != arms
    is_permutation = np.array_equal(np.sort(sent_arms), np.sort(arms))
    if is_permutation or is_changed.sum() > max(1, MAX_OVERRIDE_FRACTION * len(arms)):
        column.raise_for_invalid_rows(
            is_changed,
            "is not the arm that was chosen. If only some columns were sorted, export the rows "
            "again; if these arms were really sent, pass --allow-overrides",
        )


def _reject_moved_slots(schema: LogSchema, table: Table, positions: np.ndarray) -> None:
    """Raise ValueError if `table` has other positions than the stored ones, which may be NaN."""
    name = list_ranking_names(schema)[0]
    if table.match_columns(name) and not np.isnan(positions).all():
        column = table.get_column(name)
        is_moved = abs(column.parse_numbers() - get_first_position(schema) - positions) > 0
        column.raise_for_invalid_rows(is_moved, "is not the position of that decision")


def _adopt_decisions(
    transaction: Transaction, table: Table, ids: DecisionIds, options: FeedbackOptions
) -> None:
    """Add decisions that release 0.2.0 or another store issued, as `table` describes them."""
    schema = transaction.stored.schema
    decisions = pd.DataFrame(
        {
            "batch_key": ids.batch_keys.astype(np.int64),
            "row_index": ids.row_indices.astype(np.int64),
            "batch": ids.batch_keys.astype(np.int64),
            "context": serialize_table(schema, unescape_formulas(table, schema.encoder.columns)),
            "arm": parse_actions(table.get_column(options.action), schema.arms, _ADD_ARM_HINT),
            "holdout": ids.holdout_fractions,
            "held_out": ids.held_out,
        }
    )
    if all(map(table.match_columns, names := list_ranking_names(schema))):
        positions = table.get_column(names[0]).parse_numbers()
        decisions["position"] = positions - get_first_position(schema)
    transaction.store.insert_decisions(decisions, transaction.revision)


def _count_unstored(transaction: Transaction, batch: int, max_row_index: int) -> None:
    """Record a lower bound on the unlearned decisions of `batch` that the store lacks."""
    store = transaction.store
    query = f"SELECT row_index FROM decisions WHERE {get_batch_filter(batch)}"
    stored_indices = np.array(store.execute(query).fetchall()).ravel()
    others = np.setdiff1d(np.arange(max(max_row_index, stored_indices.max()) + 1), stored_indices)
    ids = DecisionIds.from_fields(batch, others, 0, np.zeros(len(others)))
    count = int(np.sum(~transaction.stored.index.is_processed(ids)))
    store.execute("UPDATE batches SET unstored_count = ? WHERE batch = ?", (count, batch))
