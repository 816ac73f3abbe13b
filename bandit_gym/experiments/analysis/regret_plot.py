"""Plots of cumulative regret."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...reporting.line_plots import create_line_styles, create_panel_grid, finalize_axes, wrap_text
from ...reporting.number_format import format_number
from .statistics import Estimate, compute_mean_and_sem

_POINTS_PER_CURVE = 500


class RegretCurves(Protocol):
    """The members of `Results` that are plotted."""

    labels: list[str]

    def curves(self, label: str) -> Iterator[np.ndarray]: ...

    def reference(self) -> Estimate | None: ...


def plot_regret(axes: Axes, results: RegretCurves, styles: Mapping[str, Any] | None = None) -> None:
    """Plot each agent's mean regret with a ±1 SEM band, in its line style from `styles`."""
    styles = styles or create_line_styles(results.labels)
    horizon = 1
    opacity = min(0.2, 0.8 / max(len(results.labels), 1))
    for label in results.labels:
        mean, sem = (np.insert(row, 0, 0) for row in compute_mean_and_sem(results.curves(label)))
        legend_label = wrap_text(f"{label}: {format_number(mean[-1]) or 'failed'}")
        horizon = max(horizon, len(mean) - 1)
        if np.isnan(mean[-1]):
            axes.plot([], [], " ", label=legend_label)
            continue
        steps = np.unique(np.linspace(0, len(mean) - 1, _POINTS_PER_CURVE).astype(int))
        axes.plot(steps, mean[steps], label=legend_label, **styles[label])
        band = (mean - sem)[steps], (mean + sem)[steps]
        axes.fill_between(steps, *band, color=styles[label]["color"], alpha=opacity, lw=0)
    if reference := results.reference():
        legend_label = f"full information: {format_number(reference.mean)}"
        axes.plot([0, horizon], [0, reference.mean], ":", color="black", label=legend_label)
    axes.set(xlabel="step", ylabel="cumulative regret (mean ± 1 SEM)", xlim=(0, horizon))
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    finalize_axes(axes)


def create_regret_figure(panels: Sequence[tuple[str, RegretCurves]]) -> Figure:
    """Return a figure with a panel per (title, results), and one line style per agent label."""
    styles = create_line_styles(label for _, results in panels for label in results.labels)
    figure, grid = create_panel_grid(len(panels), list(styles))
    for axes, (title, results) in zip(grid, panels, strict=True):
        plot_regret(axes, results, styles)
        axes.set_title(wrap_text(title))
    return figure
