"""The sentences of a verdict that name groups: those harmed, and those without evidence."""

from collections.abc import Iterator

import pandas as pd

from .report_data import EscapeFunction, ReportData

_MAX_NAMES = 10


def describe_groups(data: ReportData, escape: EscapeFunction) -> Iterator[str]:
    """Yield sentences that name each group in which the candidate is not shown to be as good."""
    if (rows := data.get_group_rows(data.candidate)) is None:
        return
    reliable = rows[rows.can_tell].sort_values("min_gain")
    harmed = reliable[reliable.max_gain < 0].sort_values("max_gain")
    uncertain = reliable[(reliable.min_gain < 0) & (reliable.max_gain >= 0)]
    if len(harmed):
        worst = harmed.iloc[0]
        yield (
            f"But it would harm {_format_names(harmed[:1], escape)} "
            f"({worst.rows / rows.rows.sum():.0%} of the rows), from "
            f"{data.format_value(worst.value - worst.lift)} to about "
            f"{data.format_value(worst.value)}; interval for the change "
            f"{data.format_lift_interval(worst)}."
        )
        if len(harmed) > 1:
            yield f"It would also harm {_format_names(harmed[1:], escape)}."
        yield f"Do not deploy it to {'those groups' if len(harmed) > 1 else 'that group'}."
    if not rows.can_tell.all():
        yield (
            f"The log cannot speak for {_format_names(rows[~rows.can_tell], escape)}: it has too "
            f"few rows or rewards there with the arms being compared."
        )
    if len(uncertain):
        subject = f' for "{escape(uncertain.index[0])}"' * (len(uncertain) > 1)
        yield (
            f"It is not known whether {_format_names(uncertain, escape)} would gain or lose "
            f"({data.format_lift_interval(uncertain.iloc[0])}{subject})."
        )
    if (rows.can_tell & (rows.min_gain > 0)).all():
        yield f"Every group of {escape(rows.index.name)} would gain."


def describe_unsupported_groups(data: ReportData, escape: EscapeFunction) -> Iterator[str]:
    """Yield at most one sentence, on a policy that gets no estimate because of some groups."""
    for _, policy in data.displayed_rows.query("not can_tell and not is_baseline").iterrows():
        rows = data.get_group_rows(policy)
        if rows is not None and rows.can_tell.any() and not rows.can_tell.all():
            names = _format_names(rows[~rows.can_tell], escape)
            yield f"For {data.format_name(policy, escape)}, it cannot speak for {names}."
            return


def _format_names(rows: pd.DataFrame, escape: EscapeFunction) -> str:
    names = ", ".join(f'"{escape(label)}"' for label in rows.index[:_MAX_NAMES])
    suffix = f" and {len(rows) - _MAX_NAMES:,} more" * (len(rows) > _MAX_NAMES)
    return f"{escape(rows.index.name)} {names}{suffix}"
