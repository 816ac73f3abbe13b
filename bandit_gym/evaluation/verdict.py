"""The verdict of an evaluation, in plain words for a reader who is not a statistician."""

import pandas as pd

from .group_verdict import describe_groups, describe_unsupported_groups
from .report_data import EscapeFunction, ReportData

_MAX_NAMES = 3


def format_verdict(data: ReportData, escape: EscapeFunction = str) -> str:
    """Return which policy to deploy and its lift, or that the log is inconclusive."""
    if messages := data.log.list_messages("blocking"):
        return " ".join(["This log cannot tell which policy to deploy.", *map(escape, messages)])

    def format_names(rows: pd.DataFrame) -> str:
        names = ", ".join(data.format_name(row, escape) for _, row in rows[:_MAX_NAMES].iterrows())
        return names + f" and {len(rows) - _MAX_NAMES:,} more" * (len(rows) > _MAX_NAMES)

    outcome = escape(data.log.outcome)
    metric = f"the {outcome} rate" if data.is_rate else f"average {outcome}"
    effect = f"would {'lower' if data.log.is_cost else 'raise'} {metric} from"
    baseline_name = data.format_name(data.baseline, escape)
    baseline_value = data.format_value(data.baseline.value)
    is_default = data.baseline.kind == "logging"
    suffix = "" if is_default else f" under {baseline_name}"
    candidates = data.table[~data.table.is_baseline]
    reliable = candidates[candidates.can_tell]
    worse = reliable[reliable.max_gain < 0]
    others = reliable.drop(worse.index)

    if (best := data.winner) is not None:
        sentences = [
            f"Deploying {data.format_name(best, escape)} {effect} "
            f"{data.format_value(best.value - best.lift)}{suffix}"
            f" to about {data.format_value(best.value)}; 95% interval for the change "
            f"{data.format_lift_interval(best)}, allowing for its being picked from "
            f"{len(candidates):,} candidates."
        ]
        sentences += describe_groups(data, escape)
        if best.active_fraction < 1:
            sentences.append(f"It was available for {best.active_fraction:.0%} of the rows.")
        is_tied = (others.lift - best.lift + best.value).between(best.low, best.high)
        if len(ties := others[is_tied].drop(best.name)):
            sentences.append(f"Too close to call against it: {format_names(ties)}.")
    elif len(worse) == len(candidates):
        sentences = [
            f"Keep {baseline_name}: every candidate would do worse than its {baseline_value}."
        ]
    else:
        reference = f"the old policy's {baseline_value}" if is_default else baseline_value + suffix
        sentences = [
            f"This log cannot tell whether any of the {len(candidates):,} candidates {effect} "
            f"{reference}."
        ]
        if len(others):
            sentences.append(
                f"The most promising, {format_names(others[:1])}, would change it by anything "
                f"from {data.format_lift_interval(others.iloc[0])} (95% interval)."
            )
            sentences += describe_groups(data, escape)
        if len(worse):
            sentences.append(f"Shown to do worse: {format_names(worse)}.")
    if unreliable_count := len(candidates) - len(reliable):
        subject = "they" if is_default else "they or the baseline"
        units = "rows" if data.log.design.clusters is None else "rows or clusters"
        sentences.append(
            f"For {'all' if reliable.empty else f'{unreliable_count:,}'} of the candidates it has "
            f"too few {units}, or too few rewards, where {subject} "
            f"would act, so they get no figure."
        )
        sentences += describe_unsupported_groups(data, escape)
    if data.log.dataset.propensities is None:
        sentences.append("This assumes that the old policy used only the context given here.")
    return " ".join([*sentences, *map(escape, data.log.list_messages("caveat"))])
