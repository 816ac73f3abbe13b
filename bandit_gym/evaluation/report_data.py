"""An evaluation's estimates, ranked and formatted for the verdict, the report and the plot."""

from collections.abc import Callable

import pandas as pd

from ..data.described_log import DescribedLog
from ..reporting.number_format import count_decimal_places, format_fixed_point

_MAX_DISPLAYED_ROWS = 15
_MAX_EXTRA_DIGITS = 4

# Makes user-supplied text safe for an output format.
EscapeFunction = Callable[[object], str]


class ReportData:
    """The policies in order of lift, with one number format for all of them.

    Args:
        log: The evaluated log.
        table: One row per policy: its summary, its cross-checks, and its `kind`, `is_baseline` and
            `active_fraction`.
        group_table: The result of `build_group_table`, if the log has groups.

    Attributes:
        table: The rows from best to worst, with unreliable estimates last. The added columns
            `min_gain` and `max_gain` bound the improvement, by the lift's confidence interval.
        displayed_rows: `table` without the worst single-arm policies, if there are many.
        baseline: The row of the policy that lift is measured against.
        winner: The reliable row with the highest positive `min_gain`, or None.
        candidate: The winner, or else the best row that is reliable and not the baseline, or None.
        is_rate: Whether every outcome is 0 or 1, so that means are shown as percentages.
    """

    def __init__(
        self, log: DescribedLog, table: pd.DataFrame, group_table: pd.DataFrame | None
    ) -> None:
        self.log = log
        sign = -1 if log.is_cost else 1
        self._group_table = group_table
        table = self._add_gains(table).assign(sort_key=(sign * table.lift).where(table.can_tell))
        table = table.sort_values(["sort_key", "effective_rows"], ascending=False, kind="stable")
        self.table = table
        is_arm = (table.kind == "arm") & ~table.is_baseline
        max_arm_count = max(5, _MAX_DISPLAYED_ROWS - (~is_arm).sum())
        self.displayed_rows = table[~is_arm | (is_arm.cumsum() <= max_arm_count)]
        self.baseline = table[table.is_baseline].iloc[0]
        gains = table.min_gain[table.can_tell & (table.min_gain > 0)]
        self.winner = table.loc[gains.idxmax()] if len(gains) else None
        ranking = gains.nlargest(1) if len(gains) else table[table.can_tell & ~table.is_baseline]
        self.candidate = table.loc[ranking.index[0]] if len(ranking) else None
        self.is_rate = bool(((log.dataset.rewards == 0) | (log.dataset.rewards == sign)).all())
        self._scale = 100 if self.is_rate else 1
        # The last digit resolves both the logging policy's interval and its value.
        logged = table[table.kind == "logging"].iloc[0]
        magnitudes = [(logged.high - logged.low) / 5, abs(logged.value)]
        resolution = self._scale * min(filter(None, magnitudes), default=0.01)
        self._digits = count_decimal_places(resolution)

    def get_group_rows(self, row: pd.Series | None) -> pd.DataFrame | None:
        """Return the policy in `row` by group, with `min_gain` and `max_gain`, if there are any."""
        if self._group_table is None or self.log.groups is None or row is None:
            return None
        return self._add_gains(self._group_table.loc[row.name]).rename_axis(self.log.groups.name)

    def _add_gains(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(
            min_gain=-table.lift_high if self.log.is_cost else table.lift_low,
            max_gain=-table.lift_low if self.log.is_cost else table.lift_high,
        )

    def format_value(self, value: float) -> str:
        """Format a mean outcome, as a percentage if `is_rate`."""
        return format_fixed_point(self._scale * value, self._digits, unit="%" * self.is_rate)

    def format_lift(self, *lifts: float) -> str:
        """Format a lift, or the two bounds of its interval, in percentage points if `is_rate`.

        A bound that would round to 0 gets more digits, since its sign decides the verdict.
        """
        texts = []
        for lift in lifts:
            digits = self._digits
            if len(lifts) > 1 and abs(self._scale * lift) > 10.0 ** -(digits + _MAX_EXTRA_DIGITS):
                digits = max(digits, count_decimal_places(abs(self._scale * lift)))
            texts.append(format_fixed_point(self._scale * lift, digits, signed=True))
        return " to ".join(texts)

    def format_lift_interval(self, row: pd.Series) -> str:
        """Format the interval of the lift in `row` for use in a sentence."""
        return self.format_lift(row.lift_low, row.lift_high) + " points" * self.is_rate

    def format_name(self, row: pd.Series, escape: EscapeFunction = str) -> str:
        """Format the policy in `row` for use in a sentence."""
        if row.kind == "logging":
            return "the old policy"
        return f'"{escape(row.name)}"' if row.kind in ("arm", "uniform") else escape(row.name)
