"""Checking the columns that describe each logged decision: action, outcome and propensity."""

import numpy as np

from .io.table import Table
from .parsing.columns import Column
from .parsing.values import Label


def select_complete_rows(
    table: Table, action: str, outcome: str, arms: list[Label], drop_incomplete: bool
) -> tuple[Table, Column, Column]:
    """Return the rows that have an action and an outcome, and those two columns of them."""
    actions = table.get_column(action)
    outcomes = table.get_column(outcome)
    lacks_action = actions.find_missing(labels=arms)
    lacks_outcome = outcomes.find_missing()
    if not drop_incomplete:
        reason = (
            "is a missing value; fill it in, or drop such rows with drop_incomplete=True "
            "(--drop-incomplete)"
        )
        actions.raise_for_invalid_rows(lacks_action, f"{reason}. If it is an arm, list it in arms")
        outcomes.raise_for_invalid_rows(lacks_outcome, reason)
    is_complete = ~(lacks_action | lacks_outcome)
    if not is_complete.any():
        raise ValueError(f"no row of {table.source_name} has both an action and a reward")
    if is_complete.all():
        return table, actions, outcomes
    table = table.select_rows(is_complete)
    return table, table.get_column(action), table.get_column(outcome)


def parse_propensities(column: Column) -> np.ndarray:
    """Return the propensities in `column`, of shape (n_rows,), after checking their range."""
    propensities = column.parse_numbers()
    is_valid = (propensities > 0) & (propensities <= 1)
    column.raise_for_invalid_rows(~is_valid, "is not a probability above 0 and at most 1")
    return propensities
