"""The slots of a log of rankings, and the rows that belong to one ranking."""

import numpy as np

from ..core import OfflineDataset
from ..core.dataset import MAX_POSITION
from .parsing.columns import Column


def parse_positions(column: Column) -> tuple[np.ndarray, int]:
    """Return each row's slot from 0, shape (n_rows,), and the column's number for the first slot.

    That number is 0 if the column holds a 0, and otherwise 1.
    """
    numbers = column.parse_numbers(allow_yes_no=False)
    is_valid = (numbers >= 0) & (numbers <= MAX_POSITION) & (numbers % 1 == 0)
    column.raise_for_invalid_rows(~is_valid, f"is not a position: an integer, 0 to {MAX_POSITION}")
    first_position = int(numbers.min() > 0)
    return numbers.astype(np.int64) - first_position, first_position


def find_rankings(dataset: OfflineDataset) -> np.ndarray | None:
    """Return each sample's ranking from 0, shape (n_samples,), or None if none has two samples.

    A ranking is a run of samples with one context and ascending positions.
    """
    if dataset.positions is None:
        return None
    contexts = dataset.contexts.reshape(len(dataset), -1)
    is_continued = (np.diff(dataset.positions) > 0) & (contexts[1:] == contexts[:-1]).all(axis=1)
    rankings = np.append(0, np.cumsum(~is_continued))
    return rankings if 0 < rankings[-1] < len(dataset) - 1 else None
