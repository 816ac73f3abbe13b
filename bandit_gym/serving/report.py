"""The text that the serving commands print: feedback counts, change points and lift."""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..core import FloorState
from ..data.schema import LogSchema
from ..evaluation.estimators.intervals import CONFIDENCE_LEVEL
from ..reporting.number_format import get_format_spec
from .agent_file import AgentFile
from .files import get_store_path
from .learning import LearningResult
from .lift import MIN_REWARD_COUNT, Lift
from .monitoring import GroupSummary
from .rules import Rules


def format_feedback_counts(result: LearningResult) -> str:
    """Return the numbers of learned, corrected, deferred, duplicate and pending rows."""
    corrected = f"{result.corrected_count:,} corrected, " * bool(result.corrected_count)
    deferred_count = sum(batch.reported_count for batch in result.deferred)
    deferred = f"{deferred_count:,} deferred, " * bool(deferred_count)
    return (
        f"{result.learned_count:,} rows learned, {corrected}{deferred}"
        f"{result.duplicate_count:,} already learned or repeated, {result.pending_count:,} "
        f"waiting for a reward ({result.total_count:,} learned in all)"
    )


def describe_learning_warnings(result: LearningResult, agent_path: Path) -> Iterator[str]:
    """Yield a message for each kind of row that was not learned, or not as it was decided."""
    store_name = get_store_path(agent_path).name
    for batch in result.deferred:
        yield (
            f"Deferred: {batch.reported_count:,} rewards of batch {batch.name} look selected by "
            f"their outcome, as when buyers are reported first. They are kept, and learned when "
            f"the other {batch.missing_count:,} arrive. If those are all zeros, pass "
            f"--missing-reward 0; if these are a random sample, pass --fair-sample."
        )
    if result.expired_count:
        yield (
            f"Not learned: {result.expired_count:,} rows, whose decisions are too old or are not "
            f"in {store_name}. --remember keeps more decisions from now on."
        )
    if result.overridden_count:
        yield f"{result.overridden_count:,} rows name another arm than was chosen, and count for it"
    if result.unverified_count:
        yield (
            f"Not checked: {result.unverified_count:,} rows, whose decisions were missing from "
            f"{store_name}. New ones are taken as the file gives them; those learned before keep "
            f"their first reward, even if this one differs."
        )


def describe_rule_warnings(stored: AgentFile, previous: Rules) -> Iterator[str]:
    """Yield a message for each consequence of the change from `previous` to the agent's rules."""
    if stored.rules.max_loss is not None and stored.profile.get_range() is None:
        yield (
            "The floor needs the range of the rewards, so every row gets the baseline until "
            "learned rewards show it. --reward-range LOW HIGH declares it."
        )
    if previous.start_time != stored.rules.start_time and stored.floor:
        yield "The baseline or the group column changed, so the floor starts again without evidence"


def format_groups(groups: list[GroupSummary], schema: LogSchema) -> str:
    """Describe each group's value and lift; return "" if there are no groups."""
    lines = [f"By group ({CONFIDENCE_LEVEL:.0%} intervals that hold together):"] * bool(groups)
    for name, count, value, low, high, lift in groups:
        is_bounded = math.isfinite(high - low)
        spec = "z" + get_format_spec(value, (high - low) / 20) if is_bounded else ".3g"
        interval = f" ({low:{spec}} to {high:{spec}})" * is_bounded
        lift_text = "unknown" if math.isnan(lift.value) else _format_lift(lift, schema)
        lines.append(f"  {name}: mean {value:{spec}}{interval} over {count:,}; lift {lift_text}")
    return "\n".join(lines)


def format_floor(states: Mapping[str, FloorState]) -> str:
    """Describe the floor's evidence in each group; return "" if there is no floor."""
    lines = ["Floor, with pending rewards counted:"] * bool(states)
    for name, state in states.items():
        loss = -state.gain_bound / state.decision_count
        total = f"at most {loss:z.3g} worse" if loss >= 0 else f"at least {-loss:.3g} better"
        lines.append(
            f"  {name or 'all rows'}: {total} than the baseline over {state.decision_count:,.0f} "
            f"decisions, from {state.measured_count:,.0f} measured departures"
        )
    return "\n".join(lines)


def format_change_points(change_points: Iterable[int]) -> str:
    """Describe `change_points`, in numbers of rewards; return "" if there are none."""
    if not (steps := [f"{step:,}" for step in change_points]):
        return ""
    return (
        f"Change point: the agent detected a shift after {' and '.join(steps)} rewards, and relies "
        f"on earlier data only as far as that still predicts rewards."
    )


def format_total_lift(lift: Lift, schema: LogSchema) -> str:
    """Describe the lift and both groups' means, or why the lift cannot be estimated."""
    heading = "Lift so far against the holdout"
    if not lift.agent_count + lift.holdout_count:
        return f"{heading}: unknown, until rewards come from a batch with --holdout, such as 0.1"
    if math.isnan(lift.value):
        return (
            f"{heading}: unknown. That takes {MIN_REWARD_COUNT} rewards in each group, not all "
            f"equal; the agent's choices have {lift.agent_count:,}, and the holdout "
            f"{lift.holdout_count:,}"
        )
    spec = get_format_spec(lift.holdout_mean, (lift.high - lift.low) / 60)
    return (
        f"{heading}: {_format_lift(lift, schema)}\n"
        f"Mean {schema.outcome or 'reward'}{', a cost' * schema.is_cost}"
        f"{', after arm costs' * lift.is_net}: "
        f"{lift.agent_mean:z{spec}} over {lift.agent_count:,} of the agent's choices, "
        f"{lift.holdout_mean:z{spec}} over {lift.holdout_count:,} held out"
    )


def format_regression(result: LearningResult, schema: LogSchema) -> str:
    """Describe a loss in the new rewards, which the total can hide; return "" if there is none."""
    lift = result.recent_lift
    is_worse = lift.low > 0 if schema.is_cost else lift.high < 0
    is_informative = is_worse and lift.agent_count != result.lift.agent_count
    return f"In this file alone: {_format_lift(lift, schema)}" if is_informative else ""


def _format_lift(lift: Lift, schema: LogSchema) -> str:
    value, low, high = lift[:3]
    spec = "+z" + get_format_spec(value, (high - low) / 20)
    comparison = "better than" if (value < 0) == schema.is_cost else "worse than"
    return (
        f"{value:{spec}} ({CONFIDENCE_LEVEL:.0%} interval {low:{spec}} to {high:{spec}})"
        f", {'not yet told apart from' if low <= 0 <= high else comparison} {lift.reference}"
    )
