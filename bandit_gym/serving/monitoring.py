"""The net lift, overall and for each group, from the decisions in the store."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..evaluation.estimators.confidence_sequence import compute_sequence_bounds
from ..evaluation.estimators.intervals import CONFIDENCE_LEVEL, ErrorDistribution, IntervalEstimate
from .agent_file import AgentFile
from .floor import find_net_range
from .history import Transaction
from .lift import MIN_REWARD_COUNT, Lift, LiftAccumulator
from .store import GROUP_BY_RANKING


class GroupSummary(NamedTuple):
    """The learned rewards of one group. The intervals of all groups hold together, at any time.

    Attributes:
        name: The group's value in the `--group` column.
        reward_count: The number of learned rewards.
        value: Their mean, net of arm costs, with the holdout included.
        low: The lower bound of `value`.
        high: Its upper bound.
        lift: The lift against the group's holdout.
    """

    name: str
    reward_count: int
    value: float
    low: float
    high: float
    lift: Lift


def estimate_total_lift(transaction: Transaction) -> Lift:
    """Return the lift since the baseline last changed, net of arm costs."""
    stored = transaction.stored
    if not (stored.rules.baseline_time or stored.rules.costs):
        return stored.index.lift.estimate_lift(stored.schema.is_cost)
    return _estimate_lift(stored, _select_learned(transaction, stored.rules.baseline_time))


def summarize_groups(transaction: Transaction) -> list[GroupSummary]:
    """Return each group's value and lift since the baseline or the group column last changed."""
    stored = transaction.stored
    if stored.rules.group is None:
        return []
    decisions = _select_learned(transaction, stored.rules.start_time)
    groups = decisions.groupby("group_name")
    level = 1 - (1 - CONFIDENCE_LEVEL) / max(1, 2 * groups.ngroups)
    sign = -1 if stored.schema.is_cost else 1
    extremes = sign * decisions.reward.agg(["min", "max"]).to_numpy()
    *bounds, is_certain = find_net_range(stored) or (0, 0, False)
    minimum, maximum = (
        sorted(sign * bound for bound in bounds) if is_certain else (-math.inf, math.inf)
    )
    summaries = []
    for name, rows in groups:
        value, low, high = _estimate_mean(sign * rows.reward.to_numpy(), extremes, level)
        low, high = _clip_interval(value, low, high, minimum, maximum)
        lift = _estimate_lift(stored, rows, level)
        if not math.isnan(lift.value):
            lift_bounds = _clip_interval(*lift[:3], minimum - maximum, maximum - minimum)
            lift = lift._replace(low=lift_bounds[0], high=lift_bounds[1])
        summaries.append(GroupSummary(str(name), len(rows), value, low, high, lift))
    return summaries


def get_reference_name(stored: AgentFile) -> str:
    """Return what the holdout plays."""
    return "the baseline" if stored.rules.has_baseline else Lift._field_defaults["reference"]


def _clip_interval(
    value: float, low: float, high: float, minimum: float, maximum: float
) -> tuple[float, float]:
    return min(max(low, minimum), value), max(min(high, maximum), value)


def _select_learned(transaction: Transaction, start_time: int) -> pd.DataFrame:
    return transaction.store.select_frame(
        f"""SELECT group_name, avg(reward - ifnull(cost, 0)) AS reward, held_out, holdout
        FROM decisions WHERE revision NOT NULL AND ifnull(time, 0) >= ? {GROUP_BY_RANKING}""",
        start_time,
    )


def _estimate_lift(stored: AgentFile, rows: pd.DataFrame, level: float = CONFIDENCE_LEVEL) -> Lift:
    accumulator = LiftAccumulator()
    accumulator.add_rewards(
        rows.reward.to_numpy(), rows.held_out.to_numpy(bool), rows.holdout.to_numpy(float)
    )
    lift = accumulator.estimate_lift(stored.schema.is_cost, sequence_level=level)
    return lift._replace(reference=get_reference_name(stored), is_net=bool(stored.rules.costs))


def _estimate_mean(
    values: np.ndarray, extremes: np.ndarray, level: float
) -> tuple[float, float, float]:
    """Return the mean of `values` and its confidence sequence, given all groups' `extremes`."""
    mean = float(values.mean())
    if len(values) < MIN_REWARD_COUNT or not np.ptp(extremes):
        return mean, -math.inf, math.inf
    low, high = np.sort(extremes - mean) / len(values)
    error = ErrorDistribution.from_terms((values - mean) / len(values), (low, high))
    return mean, *compute_sequence_bounds(IntervalEstimate(mean, mean, error), len(values), level)
