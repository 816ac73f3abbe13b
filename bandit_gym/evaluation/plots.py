"""The plot of an evaluation: each policy's value and lift, with their confidence intervals."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..reporting.style import escape_matplotlib_text, format_label, get_colors, style_axes
from .report_data import ReportData

_BLUE, _, _GREEN = get_colors(3)
_GRAY = "#666666"


def plot_policy_values(data: ReportData) -> Figure:
    """Return two forest plots: the values, and the lifts, whose intervals decide the verdict."""
    rows = data.displayed_rows
    figure = Figure(figsize=(10, 1.5 + 0.32 * len(rows)), dpi=120, layout="constrained")
    value_axes, lift_axes = figure.subplots(1, 2, sharey=True)
    lift_axes.axvline(0, color=_GRAY, linestyle=":", linewidth=1)
    for y, (_, row) in enumerate(rows.iterrows()):
        color = "black" if row.is_baseline else _GREEN if row.min_gain > 0 else _BLUE
        if row.can_tell or row.kind == "logging":
            _plot_interval(value_axes, y, row.value, row.low, row.high, _GRAY)
            _add_label(value_axes, y, data.format_value(row.value), _GRAY)
        else:
            _add_label(value_axes, y, "cannot tell", _GRAY)
        if row.is_baseline:
            _add_label(lift_axes, y, "baseline", color)
        elif row.can_tell:
            _plot_interval(lift_axes, y, row.lift, row.lift_low, row.lift_high, color)
            _add_label(lift_axes, y, data.format_lift(row.lift_low, row.lift_high), color)

    outcome = _format_text(data.log.outcome)
    metric = f"{outcome} rate" if data.is_rate else f"average {outcome}"
    value_axes.set_yticks(range(len(rows)), list(map(_format_text, rows.index)))
    value_axes.set_ylim(len(rows) - 0.5, -0.5)
    value_axes.set_xlabel(f"{metric}{' (less is better)' * data.log.is_cost}, with 95% intervals")
    lift_axes.set_xlabel(f"change{' in points' * data.is_rate}, with simultaneous 95% intervals")
    subject = "No candidate is shown to beat" if data.winner is None else "Green beats"
    figure.suptitle(f"{subject} {data.format_name(data.baseline, _format_text)}")
    if data.is_rate:
        value_axes.xaxis.set_major_formatter(PercentFormatter(1))
        lift_axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    for axes in (value_axes, lift_axes):
        axes.locator_params("x", nbins=5)
        style_axes(axes)
    return figure


def _plot_interval(axes: Axes, y: int, value: float, low: float, high: float, color: str) -> None:
    axes.plot([low, high], [y, y], color=color, linewidth=2)
    axes.plot(value, y, "o", color=color)


def _add_label(axes: Axes, y: int, text: str, color: str) -> None:
    axes.text(1.02, y, text, color=color, va="center", transform=axes.get_yaxis_transform())


def _format_text(text: object) -> str:
    return escape_matplotlib_text(format_label(text))
