"""Detecting a column that groups dependent rows: a randomized unit, or a repeating identifier."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..design import measure_concordance
from ..parsing.columns import Column
from .findings import Finding

_UNIT_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uid|uuid)|id[ _.-].*|(customer|user|client|account|member|patient|person"
    r"|household|visitor|subscriber|student|player|subject|session|shop|store)"
    r"[ _.-]?(id|key|code|name|number|no|nr|hash)?)|.*[a-z]I[dD]"
)
# Such as c0017, a hash or an e-mail address, but not a date or a range of numbers.
_IDENTIFIER = re.compile(r"(?i)[a-z]+[_#-]?\d+|[0-9a-f-]{16,}|\S+@\S+")
# With fewer values, a column is more likely a variant of an arm, or an attribute of the unit.
_MIN_RANDOMIZED_UNITS = 6
_MIN_IDENTIFIERS = 20
_MIN_ROWS_PER_CLUSTER = 1.1
_MIN_CONCORDANCE = 0.8
_SAMPLE_SIZE = 200


class _Candidate(NamedTuple):
    """A possible cluster column. The one with the lowest `priority` is used."""

    priority: tuple[bool, int]
    reason: str
    clusters: np.ndarray


def parse_clusters(column: Column) -> np.ndarray:
    """Return each row's cluster, numbered from 0, shape (n_rows,)."""
    column.raise_for_invalid_rows(column.find_missing(), "is a missing cluster")
    clusters = column.broadcast_to_rows(
        pd.factorize(np.array(column.parsed_values, object))[0], int
    )
    if not clusters.any():
        raise ValueError(f"cluster column {column.name!r} must have at least 2 values, but has 1")
    return clusters


def infer_clusters(
    columns: Iterable[Column], actions: np.ndarray
) -> tuple[np.ndarray | None, list[Finding]]:
    """Return the clusters that one of `columns` implies and a finding, or None and no finding.

    The coarsest column on which the action is constant comes first, then the finest identifier.
    """
    candidates = filter(None, (_examine_column(column, actions) for column in columns))
    if (best := min(candidates, key=lambda candidate: candidate.priority, default=None)) is None:
        return None, []
    message = (
        f"{best.reason}, so evaluation treats those rows as one cluster. To override that, name a "
        f"column as cluster."
    )
    return best.clusters, [Finding(message, "caveat")]


def _examine_column(column: Column, actions: np.ndarray) -> _Candidate | None:
    head = Column(column.name, column.series.iloc[:_SAMPLE_SIZE])
    try:
        values = [value for value in head.parsed_values if value is not None]
        # Fractions are measurements. Some, such as propensities, do determine the action.
        if any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", str(value)) for value in values):
            return None
        clusters, labels = pd.factorize(column.series)
    except (TypeError, ValueError, NotImplementedError):  # An unused column may hold lists.
        return None
    if len(labels) < _MIN_RANDOMIZED_UNITS or len(labels) * _MIN_ROWS_PER_CLUSTER > len(actions):
        return None
    is_missing = clusters < 0
    is_missing[~is_missing] = Column("", pd.Series(labels)).find_missing()[clusters[~is_missing]]
    # A row without an identifier is a cluster of its own.
    clusters = pd.factorize(np.where(is_missing, -1 - np.arange(len(actions)), clusters))[0]
    if (clusters.max() + 1) * _MIN_ROWS_PER_CLUSTER > len(actions):
        return None
    count = len(labels)
    if (
        count >= 2 * np.count_nonzero(np.bincount(actions))
        and (concordance := measure_concordance(actions, clusters)) > _MIN_CONCORDANCE
    ):
        reason = f"The arm is {'nearly ' * (concordance < 1)}constant within each {column.name!r}"
        return _Candidate((False, count), f"{reason} ({count:,} values)", clusters)
    is_identifier = _UNIT_NAME.fullmatch(column.name) or all(
        _IDENTIFIER.fullmatch(str(value)) for value in values or [""]
    )
    if is_identifier and count >= _MIN_IDENTIFIERS:
        reason = f"Each {column.name!r} ({count:,} values) can have several rows"
        return _Candidate((True, -count), reason, clusters)
    return None
