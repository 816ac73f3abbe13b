"""Rendering a diagnosis as text and as a figure."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA
from tabulate import tabulate

from ...reporting.number_format import format_statistic
from ...reporting.style import escape_matplotlib_text, format_label, get_colors, style_axes
from ..parsing.values import format_names
from .diagnosis import MIN_SAMPLE_COUNT, SUPPORT_QUANTILE, CovariateShift, Diagnosis

_MAX_ARMS = 50
_MAX_LIST_ITEMS = 5
_MAX_POINTS = 1500
_BLUE, _ORANGE, _, _RED = get_colors(4)


def format_diagnosis(diagnosis: Diagnosis) -> str:
    """Return the text report: arms, directions, possible leakage and covariate shift."""
    sections = [_format_arms(diagnosis.arm_statistics)] if len(diagnosis.arm_statistics) else []
    if diagnosis.directions.shape[1] > 1:
        sections.append(_format_directions(diagnosis))
    if diagnosis.leakage_features:
        sections.append(
            f"Possible leakage (nearly collinear with the {diagnosis.outcome}, so perhaps "
            f"recorded after it): {format_names(diagnosis.leakage_features)}"
        )
    if diagnosis.shift is not None:
        sections.append(_format_shift(diagnosis.shift))
    return "\n\n".join(sections)


def plot_diagnosis(diagnosis: Diagnosis) -> Figure:
    """Return a figure with the arms in the top row, and directions and shift in the bottom row."""
    arms = _select_most_frequent_arms(diagnosis.arm_statistics)
    mosaic = [["counts", "means"]] if len(arms) else []
    bottom_row = ["directions"] if diagnosis.directions.shape[1] > 1 else []
    bottom_row += ["shift"] if diagnosis.shift is not None else []
    mosaic += [[bottom_row[0], bottom_row[-1]]] if bottom_row else []
    heights = [max(2.5, 1 + 0.17 * len(arms)) if row[0] == "counts" else 4 for row in mosaic]
    figure = Figure(figsize=(10, sum(heights)), dpi=100, layout="constrained")
    panels = figure.subplot_mosaic(mosaic, height_ratios=heights)  # type: ignore[arg-type]
    if len(arms):
        _plot_arms(panels["counts"], panels["means"], arms, diagnosis.outcome)
    if "directions" in panels:
        _plot_eigenvalues(panels["directions"], diagnosis.eigenvalues)
    if diagnosis.shift is not None:
        _plot_shift(panels["shift"], diagnosis.shift)
    for axes in panels.values():
        style_axes(axes)
    return figure


def _select_most_frequent_arms(arms: pd.DataFrame) -> pd.DataFrame:
    return arms.nlargest(_MAX_ARMS, "rows") if len(arms) > _MAX_ARMS else arms


def _format_arms(arms: pd.DataFrame) -> str:
    """Format the table of arm statistics, and list the missing and under-sampled arms."""
    displayed = _select_most_frequent_arms(arms)
    rows = [
        [format_label(arm), f"{count:,}", *map(format_statistic, statistics)]
        for arm, count, *statistics in displayed.itertuples()
    ]
    alignment = ["left"] + ["right"] * displayed.shape[1]
    lines = [tabulate(rows, ["arm", *displayed], disable_numparse=True, colalign=alignment)]
    if len(displayed) < len(arms):
        lines.append(f"These are the {len(displayed)} most frequent of {len(arms):,} arms.")
    is_under_sampled = arms.rows.between(1, MIN_SAMPLE_COUNT - 1)
    for heading, mask in [
        ("Missing arms", arms.rows == 0),
        (f"Under-sampled arms (under {MIN_SAMPLE_COUNT} rows)", is_under_sampled),
    ]:
        names = f" ({format_names(arms.index[mask].tolist(), 15)})" if mask.any() else ""
        lines.append(f"{heading}: {mask.sum():,} of {len(arms):,}{names}")
    return "\n".join(lines)


def _format_directions(diagnosis: Diagnosis) -> str:
    """Format the count of poorly covered directions, and list the worst ones."""
    eigenvalues = diagnosis.eigenvalues
    count = int((eigenvalues < MIN_SAMPLE_COUNT).sum())
    heading = f"Poorly covered directions (under {MIN_SAMPLE_COUNT} equivalent samples)"
    lines = [
        f"  {eigenvalues[i]:5.1f} samples  {_format_loadings(diagnosis.directions.iloc[i])}"
        for i in range(min(count, _MAX_LIST_ITEMS))
    ]
    return "\n".join([f"{heading}: {count} of {len(eigenvalues)}", *lines])


def _format_loadings(direction: pd.Series) -> str:
    """Format the three largest loadings of `direction`, relative to the largest."""
    loadings = direction.sort_values(key=abs, ascending=False, kind="stable")
    loadings = loadings / loadings.iloc[0]
    loadings = loadings[abs(loadings) >= 0.2]
    terms = [f"{value:+.1f} ({format_label(name, 60)})" for name, value in loadings[:3].items()]
    return " ".join(terms + ["…"] * (len(loadings) > 3))


def _format_shift(shift: CovariateShift) -> str:
    """Format the distance between the means, the most shifted features and the support."""
    largest = shift.by_feature[abs(shift.by_feature) >= 0.1][:_MAX_LIST_ITEMS]
    lines = [
        f"Covariate shift: the new mean is {shift.distance:.2f} standard deviations from the log's",
        *(f"  {value:+6.2f}  {format_label(name, 60)}" for name, value in largest.items()),
        f"Outside the log's support: {shift.is_outside.mean():.1%} of new contexts "
        f"(about {1 - SUPPORT_QUANTILE:.0%} without shift)",
    ]
    return "\n".join(lines)


def _plot_arms(count_axes: Axes, mean_axes: Axes, arms: pd.DataFrame, outcome: str) -> None:
    """Plot each arm's sample count, and its mean outcome with two standard errors."""
    y = np.arange(len(arms))
    count_axes.barh(y, arms.rows, color=np.where(arms.rows < MIN_SAMPLE_COUNT, _RED, _BLUE))
    count_axes.set_title(f"Rows for each arm (red: under {MIN_SAMPLE_COUNT})")
    style: dict[str, Any] = {"fmt": "o", "markersize": 4, "color": _BLUE, "label": "unweighted"}
    mean_axes.errorbar(arms[f"mean {outcome}"], y, xerr=2 * arms["standard error"], **style)
    if "weighted mean" in arms:
        style |= {"color": _ORANGE, "label": "weighted", "xerr": 2 * arms["weighted error"]}
        mean_axes.errorbar(arms["weighted mean"], y + 0.25, **style)
        mean_axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2, frameon=False)
    mean_axes.set_title(f"Mean {outcome} ± 2 standard errors")
    for axes in (count_axes, mean_axes):
        axes.set_yticks(y, [escape_matplotlib_text(format_label(arm, 20)) for arm in arms.index])
        axes.set_ylim(len(arms) - 0.5, -0.5)


def _plot_eigenvalues(axes: Axes, eigenvalues: np.ndarray) -> None:
    """Plot the Gram eigenvalues against the threshold `MIN_SAMPLE_COUNT`."""
    colors = np.where(eigenvalues < MIN_SAMPLE_COUNT, _RED, _BLUE)
    axes.scatter(np.arange(len(eigenvalues)) + 1, eigenvalues, 20, colors)
    axes.axhline(MIN_SAMPLE_COUNT, color=_RED, linestyle=":")
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(-0.3, 3 * eigenvalues.max(initial=MIN_SAMPLE_COUNT))
    axes.set(title="Coverage of each direction", xlabel="direction", ylabel="equivalent samples")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _plot_shift(axes: Axes, shift: CovariateShift) -> None:
    """Plot the logged and new contexts on their first two principal components."""
    samples = [shift.logged_contexts[:_MAX_POINTS], shift.new_contexts[:_MAX_POINTS]]
    with np.errstate(invalid="ignore"):  # Identical rows make the explained variance ratio 0 / 0.
        points = PCA(2, random_state=0).fit_transform(np.concatenate(samples))
    logged, new = np.split(points, [len(samples[0])])
    is_outside = shift.is_outside[:_MAX_POINTS]
    axes.scatter(logged[:, 0], logged[:, 1], 14, _ORANGE, marker="x", lw=0.8, label="logged")
    for label, mask, color in [("inside", ~is_outside, _BLUE), ("outside", is_outside, "k")]:
        axes.scatter(new[mask, 0], new[mask, 1], 7, color, lw=0, alpha=0.7, label=f"new, {label}")
    axes.set_title(f"{shift.is_outside.mean():.0%} of new contexts lie outside the log's support")
    axes.set(xlabel="first principal component", ylabel="second principal component")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3, frameon=False)
