"""Output tables: the file that a command writes, and logs of the learned decisions."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.io.table import Table
from ..data.io.writing import validate_output_format, write_table
from .columns import resolve_column_names
from .contexts import deserialize_contexts, join_embeddings
from .decisions import format_decisions, list_column_names
from .feedback import Feedback, FeedbackOptions
from .files import create_output_file, get_output_encoding
from .history import Transaction

OutputPath = str | os.PathLike[str] | None


@contextmanager
def open_output(
    out: OutputPath, private: bool = False
) -> Iterator[Callable[[Table, pd.DataFrame, Any], None]]:
    """Yield a function that writes a table, added columns and the table's source to `out`.

    The file appears when the block succeeds. If `out` is None, the function does nothing.
    """
    if out is None:
        yield lambda *_: None
        return
    path = Path(out)
    validate_output_format(path.name)
    with create_output_file(path, private) as temporary_path:

        def write_output(table: Table, added: pd.DataFrame, source: Any) -> None:
            with temporary_path.open("wb") as file:
                write_table(file, path.name, table, added, get_output_encoding(source))

        yield write_output


def build_store_log(transaction: Transaction) -> tuple[Table, pd.DataFrame]:
    """Return the contexts and the other columns of each learned decision that this store issued."""
    condition = "revision NOT NULL AND propensity NOT NULL ORDER BY time, row_index"
    decisions = transaction.store.select_decisions(condition)
    schema = transaction.stored.schema
    action, outcome = resolve_column_names(schema, None, None)
    added = format_decisions(transaction.stored, decisions, list_column_names(action, outcome))
    contexts = join_embeddings(schema, deserialize_contexts(schema, decisions.context.tolist()))
    rules = transaction.stored.rules
    baselines = decisions.baseline_arm.map(dict(enumerate(schema.arms)))
    for name, values in ((rules.group, decisions.group_name), (rules.baseline_column, baselines)):
        if name is not None and not contexts.match_columns(name) and name not in added:
            added[name] = values
    return contexts, added


def build_feedback_log(
    transaction: Transaction, table: Table, feedback: Feedback, options: FeedbackOptions
) -> tuple[Table, pd.DataFrame]:
    """Return the learned rows of `table`, and the log's columns that it lacks, from the store."""
    decisions = transaction.store.find_decisions(feedback.decisions)
    has_reward = feedback.decisions.new_reward.notna().to_numpy()
    is_learned = decisions.revision.notna().to_numpy() | feedback.is_unverified & has_reward
    is_selected = is_learned & ~feedback.is_repeat
    decisions = decisions[is_selected]
    table = table.select_rows(is_selected)
    if decisions.propensity.isna().any():  # Another store issued these, so only the table knows.
        return table.select_rows(has_reward[is_selected]), pd.DataFrame()
    schema = transaction.stored.schema
    names = list_column_names(options.action, options.outcome)
    contexts = join_embeddings(
        schema, deserialize_contexts(schema, decisions.context.tolist())
    ).frame
    added = pd.concat([contexts, format_decisions(transaction.stored, decisions, names)], axis=1)
    # The store's values replace the table's wherever those may be empty, changed or reformatted.
    replaced = names[-2:] + schema.encoder.columns * options.ignore_context
    replaced += [options.outcome] * (not has_reward[is_selected].all())
    headers = [table.get_column(name).series.name for name in replaced if table.match_columns(name)]
    table = table.replace_frame(table.frame.drop(columns=headers))
    return table, added[[name for name in added if not table.match_columns(name)]]
