"""Rendering the monitoring report as one HTML page, without scripts or external resources."""

import math
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd

from ...core import write_atomically
from ...reporting.number_format import count_decimal_places, format_fixed_point
from ...reporting.style import format_label, get_colors
from ..agent_file import AgentFile
from ..files import validate_output_path
from ..history import Transaction
from ..lift import MIN_REWARD_COUNT, Lift
from ..monitoring import estimate_total_lift, summarize_groups
from .charts import Chart, compute_ticks, create_chart
from .statistics import compute_statistics

_FILE_PREFIX = '<!DOCTYPE html>\n<meta name="generator" content="bandit-gym report">\n'
# Further arms are pooled in one row.
_MAX_ARM_ROWS = 200


class OutcomeFormat(NamedTuple):
    """Formats mean outcomes. If `is_rate`, they are percentages, and differences are points."""

    is_rate: bool
    decimal_places: int

    def format_mean(self, value: float) -> str:
        """Format a mean outcome; return "-" for NaN."""
        scaled = value * 100**self.is_rate
        return format_fixed_point(scaled, self.decimal_places, unit="%" * self.is_rate)

    def format_difference(self, value: float) -> str:
        """Format a signed difference, with more digits if it would round to 0."""
        scaled = value * 100**self.is_rate
        if math.isinf(scaled):
            return "−∞" if scaled < 0 else "+∞"
        extra_digits = np.clip(count_decimal_places(abs(scaled) or 1) - self.decimal_places, 0, 2)
        text = format_fixed_point(scaled, self.decimal_places + extra_digits, signed=True)
        return text.replace("-", "−")

    def format_tick(self, value: float) -> str:
        """Format a round number on an axis."""
        return f"{value * 100**self.is_rate:z,.10g}".replace("-", "−")


class ArmRow(NamedTuple):
    """One arm's totals and charts. `arm` is its index, or None for the pooled rare arms."""

    arm: int | None
    decision_count: int
    mean: float
    shares: np.ndarray
    share_chart: Chart
    mean_chart: Chart


def write_page(transaction: Transaction, path: Path) -> None:
    """Write the report to `path`, which must be a new file or an earlier report."""
    is_report = False
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            is_report = file.read(len(_FILE_PREFIX)) == _FILE_PREFIX
    if not is_report:
        validate_output_path(path)
    page = _FILE_PREFIX + _render_page(transaction)
    with write_atomically(path, overwrite=is_report) as temporary_path:
        temporary_path.write_text(page, "utf-8", "backslashreplace")


def _render_page(transaction: Transaction) -> str:
    stored = transaction.stored
    statistics = compute_statistics(transaction)
    outcome_format = _choose_format(stored)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests.update(nan=pd.isna, finite=math.isfinite)
    environment.filters.update(
        count="{:,.0f}".format,
        percent=_format_percent,
        date=lambda time: f"{time.day} {time:%b %Y}",
        label=lambda label, width=200: format_label(label, width),
        mean=outcome_format.format_mean,
        difference=outcome_format.format_difference,
        number="{:,.10g}".format,
    )
    return environment.get_template("report.html").render(
        statistics._asdict(),
        name=transaction.path.name,
        now=datetime.now(UTC),
        stored=stored,
        schema=stored.schema,
        is_rate=outcome_format.is_rate,
        min_reward_count=MIN_REWARD_COUNT,
        colors=get_colors(6),
        rules=stored.rules,
        baseline_start=pd.Timestamp(stored.rules.baseline_time, unit="us"),
        lift=estimate_total_lift(transaction),
        groups=summarize_groups(transaction),
        lift_chart=_create_lift_chart(statistics.lifts, outcome_format),
        arm_rows=_create_arm_rows(statistics.arms, outcome_format, stored.schema.is_cost),
        log_sentences=stored.agent.describe_log() if hasattr(stored.agent, "describe_log") else [],
    )


def _choose_format(stored: AgentFile) -> OutcomeFormat:
    rewards = np.append(stored.profile.recent, stored.profile.observed_range)
    outcomes = -rewards if stored.schema.is_cost else rewards
    is_rate = bool(len(outcomes) and np.isin(outcomes, (0, 1)).all() and not stored.rules.costs)
    # Three digits of a typical outcome or, if they vary little, of their spread.
    magnitudes = [abs(outcomes).mean(), 10 * outcomes.std()] if len(outcomes) else []
    magnitude = min(filter(None, magnitudes), default=1.0) * 100**is_rate
    return OutcomeFormat(is_rate, count_decimal_places(magnitude / 100))


def _format_percent(fraction: float) -> str:
    return "<1%" if 0 < fraction < 0.005 else ">99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def _create_lift_chart(lifts: list[Lift], outcome_format: OutcomeFormat) -> Chart | None:
    values, lows, highs = np.array([lift[:3] for lift in lifts]).reshape(-1, 3).T
    if not len(indices := np.flatnonzero(np.isfinite(values))):
        return None
    # The first intervals can be wide enough to flatten the rest, so they may be clipped.
    limit = 3 * np.abs([lows[indices[-1]], highs[indices[-1]]]).max()
    bounds = np.append(lows[indices], highs[indices]).clip(-limit, limit)
    ticks = compute_ticks(np.concatenate([[0], values, bounds]), 5)
    return create_chart(values, ticks, outcome_format.format_tick, np.array([lows, highs]))


def _create_arm_rows(
    totals: pd.DataFrame, outcome_format: OutcomeFormat, is_cost: bool
) -> list[ArmRow]:
    """Return a row for each arm in `totals`, the most frequent first, on common scales."""
    if totals.empty:
        return []
    ranking = totals.decisions.groupby("arm").sum().sort_values(ascending=False, kind="stable")
    arms = ranking.index[:_MAX_ARM_ROWS].tolist()
    ranks = pd.Series(np.arange(len(ranking)).clip(max=_MAX_ARM_ROWS), ranking.index)
    rows = totals.reset_index()
    table = totals.groupby([rows.arm.map(ranks).to_numpy(), "period"]).sum().unstack(fill_value=0)
    outcome_sums = table.reward_sum * (-1 if is_cost else 1)
    shares = (table.decisions / table.decisions.sum()).to_numpy()
    means = (outcome_sums / table.learned).where(table.learned >= MIN_REWARD_COUNT).to_numpy()
    total_means = outcome_sums.sum(axis=1) / table.learned.sum(axis=1)
    share_ticks = compute_ticks(np.append(shares[:_MAX_ARM_ROWS], 0), 2)
    mean_ticks = compute_ticks(means, 2)
    unit = "%" * outcome_format.is_rate
    return [
        ArmRow(
            arm,
            table.decisions.iloc[rank].sum(),
            total_means.iloc[rank],
            shares[rank],
            create_chart(
                shares[rank],
                compute_ticks(np.append(shares[rank], 0), 2) if arm is None else share_ticks,
                lambda share: f"{100 * share:.3g}%",
            ),
            create_chart(means[rank], mean_ticks, lambda x: outcome_format.format_tick(x) + unit),
        )
        for rank, arm in enumerate([*arms, None][: len(table)])
    ]
