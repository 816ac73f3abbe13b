"""Each policy's value and lift in each group, with intervals that hold for all groups at once."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..data.described_log import DescribedLog
from .estimators.intervals import CONFIDENCE_LEVEL
from .policy_estimates import SUMMARY_COLUMNS, PolicyEstimate, summarize_estimate


def build_group_table(
    log: DescribedLog,
    estimates: Mapping[str, Sequence[PolicyEstimate | None]],
    lift_confidences: Mapping[str, float],
) -> pd.DataFrame:
    """Return the columns of the summary, and `rows`, indexed by policy and group.

    Selecting the best policy biases its gains upward, never downward. So only the pessimistic bound
    of a lift is corrected for the number of candidates too, and the test for harm keeps its power.

    Args:
        log: The evaluated log, which has groups.
        estimates: By policy, its estimate in each group, or None if that has under two rows.
        lift_confidences: By policy, the confidence level of its overall lift.
    """
    assert log.groups is not None
    row_counts = np.bincount(log.groups.indices)

    def correct_level(level: float) -> float:
        return 1 - (1 - level) / len(row_counts)

    level = correct_level(CONFIDENCE_LEVEL)
    rows = {}
    for policy, group_estimates in estimates.items():
        levels = correct_level(lift_confidences.get(policy, CONFIDENCE_LEVEL)), level
        for label, count, estimate in zip(
            log.groups.labels, row_counts, group_estimates, strict=True
        ):
            summary = (*[math.nan] * 6, 0.0, 1.0, False)
            if estimate is not None:
                summary = summarize_estimate(log, estimate, level, levels)
            rows[policy, label] = (count, *summary)
    index = pd.MultiIndex.from_tuples(rows, names=["policy", "group"])
    return pd.DataFrame(rows.values(), index, ["rows", *SUMMARY_COLUMNS])
