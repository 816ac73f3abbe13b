"""The figure of a sweep: final regret against the first swept keyword."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator

from ...reporting.line_plots import create_line_styles, create_panel_grid, finalize_axes, wrap_text
from ...reporting.style import escape_matplotlib_text
from ..analysis.results import Results
from ..analysis.statistics import estimate_mean
from ..study import Experiment

# A logarithmic axis needs at least this ratio of the largest value to the smallest.
_MIN_LOG_SCALE_RATIO = 10
# Up to this many swept values get one tick each.
_MAX_TICK_COUNT = 10


def create_sweep_figure(
    experiment: Experiment,
    runs: Mapping[str, Results],
    slices: Sequence[tuple[dict[str, Any], list[str]]],
) -> Figure:
    """Return a figure with one panel for each of `slices`, from `experiment.get_sweep_slices()`."""
    sweep = experiment.sweep[0]
    points = experiment.get_sweep_points()
    styles = create_line_styles(label for point in points for label in runs[point].labels)
    figure, panels = create_panel_grid(len(slices), list(styles))
    figure.suptitle(wrap_text(experiment.title or experiment.env))
    all_means = []
    for axes, (fixed_values, run_names) in zip(panels, slices, strict=True):
        positions = _configure_x_axis(axes, sweep.values)
        order = np.argsort(positions)
        for label, style in styles.items():
            estimates = [
                estimate_mean(run.final(label) if label in run.labels else [np.nan])
                for run in (runs[run_names[index]] for index in order)
            ]
            means = [estimate.mean for estimate in estimates]
            sems = [estimate.sem for estimate in estimates]
            style["markevery"] = None  # Mark every swept value.
            axes.plot(positions[order], means, label=wrap_text(label), **style)
            axes.errorbar(positions[order], means, sems, fmt="none", color=style["color"], lw=1)
            all_means += means
        axes.set_title(wrap_text(", ".join(f"{k} = {v}" for k, v in fixed_values.items())))
        axes.set(xlabel=escape_matplotlib_text(sweep.keyword), ylabel="final regret (mean ± 1 SEM)")
        finalize_axes(axes)
    for axes in panels[1:]:
        axes.sharey(panels[0])
    _configure_y_axis(panels[0], [mean for mean in all_means if not math.isnan(mean)])
    return figure


def _configure_x_axis(axes: Axes, values: Sequence[Any]) -> np.ndarray:
    """Set the scale and the ticks for `values`; return their x positions, shape (n_values,)."""
    positions = np.arange(len(values))
    if all(type(value) in (int, float) and math.isfinite(value) for value in values):
        positions = np.array(values, float)
        _select_x_scale(axes, np.sort(positions))
        if len(values) > _MAX_TICK_COUNT:
            return positions
    labels = [escape_matplotlib_text(value) for value in values]
    is_crowded = len(labels) * max(map(len, labels)) > 50
    text_options: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
    axes.set_xticks(positions, labels, **text_options)
    axes.xaxis.set_minor_locator(NullLocator())
    return positions


def _select_x_scale(axes: Axes, values: np.ndarray) -> None:
    """Switch to a logarithmic x axis if the sorted `values` are more evenly spaced on it."""
    positive = values[values > 0]
    if values[0] < 0 or len(positive) < 2 or positive[-1] < _MIN_LOG_SCALE_RATIO * positive[0]:
        return
    # On a logarithmic axis, 0 is placed one decade below the smallest positive value.
    log_values = np.log10(np.maximum(values, positive[0] / 10))
    if np.diff(log_values).max() / np.ptp(log_values) <= np.diff(values).max() / np.ptp(values):
        if values[0] > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=positive[0], linscale=0.7)


def _configure_y_axis(axes: Axes, means: Sequence[float]) -> None:
    """Use a logarithmic y axis if `means` span a wide range, or else a linear one from 0."""
    axes.autoscale(axis="y")
    if not (means and 0 < _MIN_LOG_SCALE_RATIO * min(means) < max(means)):
        axes.set_ylim(bottom=0)
        return
    axes.set_yscale("log")
    if max(means) < 1000 * min(means):
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
