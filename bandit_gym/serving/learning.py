"""Applying checked feedback: corrections, deferral of biased partial batches, and undo."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core import FloorState, NotApplicableError
from ..data.parsing.columns import Column
from ..data.schema import LogSchema
from ..evaluation.estimators.intervals import CONFIDENCE_LEVEL
from .agent_file import AgentFile
from .contexts import deserialize_contexts
from .feedback import Feedback, FeedbackOptions
from .history import Transaction
from .lift import Lift, LiftAccumulator
from .monitoring import GroupSummary, estimate_total_lift, get_reference_name, summarize_groups
from .rankings import number_rankings
from .store import get_batch_filter, get_batch_name

_PREDICTION_COUNT = 200
_NO_CHECKPOINT = (
    "was learned before the oldest checkpoint, or before the agent was last changed outside the "
    "session, and cannot be changed"
)


class DeferredBatch(NamedTuple):
    """A batch whose reported rewards look selected by their outcome, and are not learned yet."""

    name: str
    reported_count: int
    missing_count: int


class LearningResult(NamedTuple):
    """The result of `ServingSession.record_rewards`.

    Attributes:
        learned_count: The rewards that were learned, including ones that were deferred before.
        corrected_count: The rows that replaced an earlier reward or arm.
        duplicate_count: The rows that repeat another row, or were learned before.
        pending_count: The rows without a reward.
        expired_count: The rows with a reward whose decisions are no longer kept.
        overridden_count: The rows with another arm than was chosen.
        unverified_count: The rows that the store lacked, and could not check.
        total_count: The rewards that the agent has learned in all.
        deferred: The batches that wait for more rewards.
        change_points: The change points that the agent detected in this call.
        schema: The agent's schema.
        lift: The lift so far.
        recent_lift: The lift in the newly learned rewards. Its bounds hold over all calls at once.
        groups: Each group's value and lift, if the agent is served with groups.
        floor: The state of each group's floor, if there is one.
    """

    learned_count: int
    corrected_count: int
    duplicate_count: int
    pending_count: int
    expired_count: int
    overridden_count: int
    unverified_count: int
    total_count: int
    deferred: list[DeferredBatch]
    change_points: list[int]
    schema: LogSchema
    lift: Lift
    recent_lift: Lift
    groups: list[GroupSummary]
    floor: dict[str, FloorState]


def apply_feedback(
    transaction: Transaction, feedback: Feedback, reward_column: Column, options: FeedbackOptions
) -> LearningResult:
    """Store the rewards of `feedback`, and learn each batch that is complete or a fair sample."""
    rows = feedback.decisions
    known_changes = set(getattr(transaction.stored.agent, "changes", ()))
    has_reward = rows.new_reward.notna().to_numpy()
    had_reward = rows.reward.notna().to_numpy()
    is_reported = feedback.is_stored & has_reward
    # A spreadsheet keeps 15 digits, and a float32 column 7.
    is_same = np.isclose(rows.new_reward, rows.reward, 1e-6, 0)
    is_same_arm = (rows.new_arm == rows.sent_arm.fillna(rows.arm)).to_numpy()
    is_changed = is_reported & ~(is_same & is_same_arm)
    is_relearned = is_changed & rows.revision.notna().to_numpy()
    _reject_outliers(transaction.stored, reward_column, rows.new_reward.to_numpy(), is_changed)
    reward_column.raise_for_invalid_rows(
        is_changed & ~is_same & np.isclose(rows.new_reward, rows.replaced_reward, 1e-6, 0),
        "was replaced by a correction, so this file looks outdated. To restore it, first undo its "
        "batch with `bandit-gym batches --undo`",
    )
    is_final = (rows.revision <= transaction.get_oldest_checkpoint()).to_numpy()
    reward_column.raise_for_invalid_rows(
        is_relearned & is_final, f"corrects a reward that {_NO_CHECKPOINT}"
    )

    batches = sorted(set(rows.batch[feedback.is_stored].astype(int).tolist()), key=abs)
    query = "SELECT 1 FROM decisions WHERE {} AND reward NOT NULL AND revision IS NULL"
    was_deferred = [transaction.store.get_value(query.format(get_batch_filter(b))) for b in batches]
    updates = rows.assign(
        reward=rows.new_reward,
        replaced_reward=rows.replaced_reward.where(is_same, rows.reward),
        sent_arm=rows.new_arm.where(rows.new_arm != rows.arm),
    )[is_changed]
    is_new_arm = ~is_same_arm[is_changed]
    updates.loc[is_new_arm, "cost"] = updates.new_arm.map(transaction.stored.rules.costs)
    transaction.store.update_decisions(updates, ["reward", "replaced_reward", "sent_arm", "cost"])
    transaction.is_modified |= bool(len(updates))
    if is_relearned.any():
        transaction.relearn_from(int(rows.revision[is_relearned].min()))

    stored = transaction.stored
    recent = LiftAccumulator()
    deferred = []
    previous_count = stored.index.processed_count
    for batch, is_suspect in zip(batches, was_deferred, strict=True):
        # A day's requests may still be arriving, so only those up to the table's latest count.
        end_time = rows.time.max() if batch < 0 else math.inf
        decisions, missing_count = _select_unlearned(transaction, batch, end_time, options)
        if decisions.empty:
            continue
        rewards = decisions.reward.to_numpy()
        predict_mean = partial(_predict_mean, stored, decisions)
        if not options.fair_sample and stored.profile.is_biased(
            rewards, missing_count, bool(is_suspect), predict_mean
        ):
            deferred.append(DeferredBatch(get_batch_name(batch), len(rewards), missing_count))
            continue
        transaction.learn_decisions(batch, decisions)
        current = decisions[decisions.time.fillna(0) >= stored.rules.baseline_time]
        net_rewards = (current.reward - current.cost.fillna(0)).to_numpy()
        recent.add_rewards(
            net_rewards,
            current.held_out.to_numpy(bool),
            current.holdout.to_numpy(),
            number_rankings(current),
        )

    is_duplicate = feedback.is_repeat | feedback.is_unverified
    is_duplicate |= rows.revision.notna().to_numpy() & ~is_changed
    is_pending = ~(is_duplicate | has_reward | had_reward)
    if options.missing_reward is not None:
        is_pending &= ~feedback.is_stored
    # These error probabilities sum to half of the nominal one over all calls.
    call_count = 1 + transaction.store.get_value(
        "SELECT count(*) FROM revisions WHERE json_array_length(changes, '$.batches')"
    )
    recent_level = 1 - (1 - CONFIDENCE_LEVEL) / (2 * call_count * (call_count + 1))
    recent_lift = recent.estimate_lift(stored.schema.is_cost, recent_level)
    return LearningResult(
        learned_count=stored.index.processed_count - previous_count,
        corrected_count=int(np.sum(is_changed & had_reward)),
        duplicate_count=int(is_duplicate.sum()),
        pending_count=int(is_pending.sum()),
        expired_count=int(np.sum(has_reward & ~is_duplicate & ~feedback.is_stored)),
        overridden_count=int(updates.sent_arm.count()),
        unverified_count=int(feedback.adopted_count + feedback.is_unverified.sum()),
        total_count=stored.index.processed_count,
        deferred=deferred,
        change_points=[s for s in getattr(stored.agent, "changes", ()) if s not in known_changes],
        schema=stored.schema,
        lift=estimate_total_lift(transaction),
        recent_lift=recent_lift._replace(reference=get_reference_name(stored)),
        groups=summarize_groups(transaction),
        floor={},
    )


def update_settings(
    transaction: Transaction, capacity: int, outcome_range: tuple[float, float] | None
) -> None:
    """Keep at least `capacity` decisions, and declare the range of the rewards or costs."""
    stored = transaction.stored
    transaction.is_modified |= capacity > stored.index.capacity
    stored.index.reserve_capacity(capacity)
    if outcome_range is not None:
        bounds = np.array(outcome_range, float)
        if bounds.shape != (2,) or not bounds[0] < bounds[1]:
            raise ValueError(f"--reward-range must be LOW HIGH, got {outcome_range!r}")
        bounds = -bounds[::-1] if stored.schema.is_cost else bounds
        transaction.is_modified |= not np.array_equal(bounds, stored.profile.declared_range)
        stored.profile.declared_range = bounds


def undo_batch(transaction: Transaction, name: str) -> int:
    """Remove the rewards of the batch `name` from the store and the agent; return their number."""
    store = transaction.store
    batches = [batch for (batch,) in store.execute("SELECT batch FROM batches")]
    condition = " OR ".join(get_batch_filter(b) for b in batches if get_batch_name(b) == name)
    if not condition:
        raise ValueError(f"the decision store has no batch {name!r}; `batches` lists them")
    query = f"SELECT count(reward), min(revision) FROM decisions WHERE {condition}"
    count, revision = store.execute(query).fetchone()
    if revision is not None and revision <= transaction.get_oldest_checkpoint():
        raise ValueError(f"batch {name} {_NO_CHECKPOINT}")
    store.execute(
        f"""UPDATE decisions SET reward = NULL, replaced_reward = NULL, sent_arm = NULL,
        revision = NULL WHERE {condition}"""
    )
    if revision is not None:
        transaction.relearn_from(revision)
    transaction.is_modified |= bool(count)
    return count


def _reject_outliers(
    stored: AgentFile, column: Column, rewards: np.ndarray, is_checked: np.ndarray
) -> None:
    is_outlier = np.zeros(len(rewards), bool)
    is_outlier[is_checked] = stored.profile.find_outliers(rewards[is_checked])
    if is_outlier.any():
        rows = ", ".join(map(str, column.series.index[is_outlier][:20]))
        rows = f" (at {rows}{', …' * int(is_outlier.sum() > 20)})" * int(is_outlier.sum() > 1)
        is_declared = len(stored.profile.declared_range)
        reason = "outside the declared range" if is_declared else "outside the usual range"
        column.raise_for_invalid_rows(
            is_outlier,
            f"is {reason}{rows}. Clear a code for a missing value, or declare the true range with "
            f"--reward-range LOW HIGH",
        )


def _select_unlearned(
    transaction: Transaction, batch: int, end_time: float, options: FeedbackOptions
) -> tuple[pd.DataFrame, int]:
    """Return the batch's rewarded but unlearned decisions, and the number that lack a reward."""
    store = transaction.store
    condition = get_batch_filter(batch)
    is_missing = f"{condition} AND reward IS NULL"
    unstored_count = store.get_value("SELECT unstored_count FROM batches WHERE batch = ?", batch)
    if options.missing_reward is not None:
        if unstored_count:
            raise ValueError(
                f"--missing-reward needs every row of batch {get_batch_name(batch)}, since the "
                f"decision store lacks it: pass the whole file that `decide` wrote"
            )
        reward = options.missing_reward * (-1 if transaction.stored.schema.is_cost else 1)
        statement = f"UPDATE decisions SET reward = ? WHERE {is_missing} AND ifnull(time, 0) <= ?"
        store.execute(statement, (reward, float(end_time)))
    query = f"SELECT count(*) FROM decisions WHERE {is_missing} AND ifnull(time, 0) <= ?"
    missing_count = store.get_value(query, float(end_time)) + unstored_count
    decisions = store.select_decisions(f"{condition} AND reward NOT NULL AND revision IS NULL")
    return decisions, missing_count


def _predict_mean(stored: AgentFile, decisions: pd.DataFrame) -> float:
    """Return the agent's mean expected reward over a sample of `decisions`, or NaN."""
    sample = decisions.sample(min(len(decisions), _PREDICTION_COUNT), random_state=0)
    contexts, _ = stored.schema.encode_table(deserialize_contexts(stored.schema, sample.context))
    arms = sample.sent_arm.fillna(sample.arm).astype(int)
    try:
        pairs = zip(contexts, arms, strict=True)
        return float(np.mean([stored.agent.estimates(obs).mean[arm] for obs, arm in pairs]))
    except NotApplicableError:
        return math.nan
