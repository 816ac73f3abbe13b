"""Deciding for a table: available arms, the draw, and the columns that are added."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.io.table import Table
from ..data.parsing.values import casefold_text
from ..data.reading import ID_COLUMN, MASK_COLUMN, PROPENSITY_COLUMN, TIME_COLUMN
from . import columns
from .agent_file import AgentFile
from .candidates import format_action_masks
from .contexts import describe_unusual_columns, serialize_table
from .deduplication import MAX_BATCH_SIZE
from .drawing import DrawRequest, draw_decisions
from .files import Notify
from .floor import update_floor
from .history import Transaction
from .ids import TAG_BITS, DecisionIds
from .rankings import format_rankings, get_positions
from .row_rules import parse_row_rules


def decide_batch(
    transaction: Transaction,
    table: Table,
    masks: Any,
    holdout: float,
    explain: bool,
    top_k: int | None,
    notify: Notify,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Decide for each row of `table`, and return the new rows of the store and any explanations."""
    stored = transaction.stored
    slot_count = top_k or 1
    if len(table) > (max_rows := min(stored.index.capacity, MAX_BATCH_SIZE) // slot_count):
        raise ValueError(
            f"{table.source_name} has {len(table):,} rows; the batch limit is {max_rows:,}"
        )
    contexts, unseen = stored.schema.encode_table(table)
    for message in filter(None, [*describe_unusual_columns(stored.schema, table), str(unseen)]):
        notify(message)
    stored.index.batch_count += 1
    batch = stored.index.batch_count << TAG_BITS | secrets.randbits(TAG_BITS)
    update_floor(stored, transaction.store)
    row_rules = parse_row_rules(stored, table, masks)
    draw = draw_decisions(stored, DrawRequest(contexts, masks, row_rules, holdout, explain, top_k))
    decisions = pd.DataFrame(draw.decisions).assign(
        batch_key=batch,
        row_index=np.arange(len(table) * slot_count),
        batch=batch,
        time=time.time_ns() // 1000,
        context=np.array(serialize_table(stored.schema, table), object).repeat(slot_count),
    )
    transaction.store.insert_decisions(decisions, transaction.revision)
    transaction.is_modified = True
    return decisions, pd.DataFrame(draw.explanations).infer_objects()


def list_column_names(action: str, outcome: str, propensity: str | None = None) -> list[str]:
    """Return the names of the columns of `format_decisions`."""
    return [
        action,
        propensity or PROPENSITY_COLUMN,
        columns.HOLDOUT_COLUMN,
        ID_COLUMN,
        outcome,
        MASK_COLUMN,
        TIME_COLUMN,
    ]


def format_decisions(
    stored: AgentFile, decisions: pd.DataFrame, names: Sequence[str]
) -> pd.DataFrame:
    """Return rows of the store as the columns `names` of a decision file, and any slots."""
    schema = stored.schema
    time_codes, times = pd.factorize(decisions.time.to_numpy())
    ids = DecisionIds.from_frame(decisions)
    values = [
        pd.Series(schema.arms, dtype=object)
        .infer_objects()
        .to_numpy()[decisions.arm.to_numpy(int)],
        decisions.propensity.to_numpy(),
        decisions.held_out.to_numpy(np.int8),
        ids.to_strings(stored.index.agent_id),
        np.asarray(decisions.get("reward", np.nan)) * (-1 if schema.is_cost else 1) + 0.0,
        format_action_masks(decisions["mask"].fillna("").tolist(), schema.arms),
        # An unknown time has the code -1.
        np.array([*columns.format_times(times.astype(np.int64)).tolist(), ""], object)[time_codes],
    ]
    positions = get_positions(decisions)
    slots = {} if positions is None else format_rankings(stored, ids, positions)
    return pd.DataFrame(dict(zip(names, values, strict=True)) | slots)


def validate_new_columns(table: Table, names: list[str]) -> None:
    """Raise ValueError if the `names` of the new columns collide, or exist in `table`."""
    options = {0: "--action", 1: "--propensity", 4: "--reward"}
    for index, name in enumerate(names):
        if casefold_text(name) in map(casefold_text, names[:index]):
            raise ValueError(f"two of the columns that `decide` adds would be named {name!r}")
        if table.match_columns(name):
            hint = f", or name the new one with {options[index]}" if index in options else ""
            raise ValueError(
                f"{table.source_name} has a column {name!r} already, and `decide` adds one: rename "
                f"yours{hint}"
            )
