"""The statistics of the monitoring report, aggregated from the decision store."""

import json
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core import OfflineDataset
from ...data.described_log import DescribedLog
from ...evaluation.policy_tree import summarize_policy
from ..contexts import deserialize_contexts
from ..history import Transaction
from ..lift import Lift, LiftAccumulator
from ..store import GROUP_BY_RANKING, DecisionStore, get_batch_filter, get_batch_name

_MAX_PERIOD_COUNT = 30
_SEGMENT_SAMPLE_SIZE = 5000
_MIN_SEGMENT_SAMPLE_SIZE = 50
_MAX_SEGMENT_ARMS = 100
# The best split of randomly drawn arms seldom reduces the summed squared error by this much.
_NOISE_GAIN = 6.0


class Statistics(NamedTuple):
    """What the store records. A period is a run of consecutive batches, numbered from 0.

    Attributes:
        batches: By batch key, oldest first: `name`, `period`, the `start` and `end` time, and the
            counts `decisions`, `learned`, `deferred`, `pending`, `corrected`, `overridden` and
            `held_out`.
        arms: By period and delivered arm: `decisions`, `learned`, and their net `reward_sum`.
        lifts: The lift in the stored rewards, since the baseline was set, up to each period's end.
        segments: The result of `summarize_policy` by arm index, or None if decisions are few.
        change_points: Each change point's reward count, and the name of its batch if it is stored.
        added_arms: The indices of the arms that were added after the oldest stored revision.
    """

    batches: pd.DataFrame
    arms: pd.DataFrame
    lifts: list[Lift]
    segments: pd.DataFrame | None
    change_points: dict[int, str | None]
    added_arms: range


def compute_statistics(transaction: Transaction) -> Statistics:
    """Aggregate the store of `transaction`, holding at most one batch's rewards in memory."""
    store = transaction.store
    schema = transaction.stored.schema
    batches = _summarize_batches(store)
    arms = store.select_frame(
        """SELECT batch, ifnull(sent_arm, arm) AS arm, count(*) AS decisions, count(revision) AS
        learned, total(CASE WHEN revision NOT NULL THEN reward - ifnull(cost, 0) END) AS reward_sum
        FROM decisions GROUP BY 1, 2""",
    ).astype({"arm": int, "decisions": int, "learned": int, "reward_sum": float})
    arms["period"] = arms.pop("batch").map(batches.period)
    accumulator = LiftAccumulator()
    lifts = []
    for _, period in batches.groupby("period"):
        for batch in period.index[period.learned > 0]:
            query = f"""SELECT avg(reward - ifnull(cost, 0)), held_out, holdout FROM decisions
                WHERE {get_batch_filter(batch)} AND revision NOT NULL AND ifnull(time, 0) >= ?
                {GROUP_BY_RANKING}"""
            rows = store.select_frame(query, transaction.stored.rules.baseline_time)
            rewards, held_out, holdouts = rows.to_numpy(float).T
            accumulator.add_rewards(rewards, held_out.astype(bool), holdouts)
        lifts.append(accumulator.estimate_lift(schema.is_cost))
    first_changes = store.get_value("SELECT changes FROM revisions ORDER BY revision LIMIT 1")
    return Statistics(
        batches=batches,
        arms=arms.groupby(["period", "arm"]).sum(),
        lifts=lifts,
        segments=_summarize_segments(transaction, batches),
        change_points=_locate_change_points(transaction),
        added_arms=range(len(json.loads(first_changes)["arms"]), len(schema.arms)),
    )


def _summarize_batches(store: DecisionStore) -> pd.DataFrame:
    batches = store.select_frame(
        """SELECT batch, min(time) AS start, max(time) AS "end", count(*) AS decisions,
        count(revision) AS learned, count(reward) - count(revision) AS deferred,
        count(*) - count(reward) AS pending, count(replaced_reward) AS corrected,
        count(sent_arm) AS overridden, total(held_out) AS held_out
        FROM decisions GROUP BY batch ORDER BY start, batch""",
    ).set_index("batch")
    period_length = -(-len(batches) // _MAX_PERIOD_COUNT) or 1
    return batches.assign(
        name=[get_batch_name(batch) for batch in batches.index],
        period=np.arange(len(batches)) // period_length,
        start=pd.to_datetime(batches.start, unit="us"),
        end=pd.to_datetime(batches.end, unit="us"),
    )


def _summarize_segments(transaction: Transaction, batches: pd.DataFrame) -> pd.DataFrame | None:
    """Describe the arms of the latest decisions outside the holdout by their contexts."""
    schema = transaction.stored.schema
    rows: list[tuple[str, int]] = []
    for batch, decision_count in batches.decisions[::-1].items():
        # A batch's table may be sorted, so its first rows would not represent it.
        fraction = _SEGMENT_SAMPLE_SIZE / decision_count
        condition = f"{get_batch_filter(batch)} AND NOT held_out"
        cursor = transaction.store.execute(f"SELECT context, arm FROM decisions WHERE {condition}")
        rows += compress(cursor, np.random.default_rng(0).random(decision_count) < fraction)
        if len(rows) >= _SEGMENT_SAMPLE_SIZE // 5:
            break
    if len(rows) < _MIN_SEGMENT_SAMPLE_SIZE:
        return None
    texts, actions = zip(*rows, strict=True)
    contexts, _ = schema.encode_table(deserialize_contexts(schema, texts))
    arms = pd.Series(actions).value_counts().index[:_MAX_SEGMENT_ARMS].to_numpy()
    dataset = OfflineDataset(contexts, np.array(actions), np.zeros(len(rows)))
    log = DescribedLog(dataset, schema.observation_space, arms.tolist(), encoder=schema.encoder)
    one_hot = np.equal.outer(actions, arms)
    return summarize_policy(log, np.arange(len(rows)), one_hot, _NOISE_GAIN / len(rows))


def _locate_change_points(transaction: Transaction) -> dict[int, str | None]:
    if not (steps := list(getattr(transaction.stored.agent, "changes", ()))):
        return {}
    rows = transaction.store.select_frame(
        """SELECT batch, count(*) AS learned FROM decisions WHERE revision NOT NULL
        GROUP BY revision, batch ORDER BY revision, abs(batch)""",
    )
    evicted_count = transaction.stored.index.processed_count - rows.learned.sum()
    ends = evicted_count + np.cumsum([0, *rows.learned])
    names = [None, *map(get_batch_name, rows.batch)]
    # The first reward after the change decides, unless it has yet to come.
    return {step: names[np.searchsorted(ends, min(step + 1, ends[-1]))] for step in steps}
