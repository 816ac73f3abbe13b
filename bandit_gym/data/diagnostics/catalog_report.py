"""The part of a diagnosis that describes a catalog: candidates, items without rows, and slots."""

import numpy as np
import pandas as pd
from tabulate import tabulate

from ...reporting.number_format import format_statistic
from ..log import Log

_MAX_POSITIONS = 20


def format_catalog(log: Log) -> str:
    """Return paragraphs on the catalog of `log`, each after a blank line, or "" if it has none."""
    dataset = log.dataset
    if (catalog := log.schema.catalog) is None:
        return ""
    text = (
        f"\n\nCatalog: {len(log.arms):,} items with {len(catalog.feature_names):,} encoded "
        f"features; {len(np.unique(dataset.actions)):,} of the items were shown"
    )
    if dataset.masks is not None:
        counts = dataset.masks.arm_counts
        text += f"\nCandidates in a row: {counts.min():,} to {counts.max():,}"
    if dataset.positions is None:
        return text
    outcomes = 0 - dataset.rewards if log.is_cost else dataset.rewards
    frame = pd.DataFrame({"arm": dataset.actions, "slot": dataset.positions, "outcome": outcomes})
    slots = frame.groupby("slot").outcome.agg(["size", "mean", "sem"])
    rows = [
        [str(slot + catalog.first_position), f"{count:,}", *map(format_statistic, statistics)]
        for slot, count, *statistics in slots.head(_MAX_POSITIONS).itertuples()
    ]
    headers = ["position", "rows", f"mean {'cost' if log.is_cost else 'reward'}", "standard error"]
    table = tabulate(rows, headers, disable_numparse=True, colalign=["right"] * len(headers))
    moved_count = (frame.groupby("arm").slot.nunique() > 1).sum()
    return (
        f"{text}\n\n{table}\nItems shown in several positions, which identify the position "
        f"effects: {moved_count:,}"
    )
