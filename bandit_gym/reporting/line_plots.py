"""Grids of line plots whose lines are distinguishable in color and in grayscale."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .style import escape_matplotlib_text, get_colors, style_axes

_PANELS_PER_ROW = 3
_DASH_PATTERNS = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)))
# Five dash patterns and eight markers give forty distinct styles without color.
_MARKERS = "os^Dv*PX"
# A legend with more entries goes below its panel, where it covers no line.
_MAX_INSIDE_LEGEND_ENTRIES = 5
_MAX_LINE_LENGTH = 52


def create_line_styles(labels: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    """Return the `Axes.plot` keyword arguments for each distinct label."""
    unique_labels = list(dict.fromkeys(labels))
    colors = get_colors(len(unique_labels))
    return {
        label: {
            "color": colors[index],
            "linestyle": _DASH_PATTERNS[index % len(_DASH_PATTERNS)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "markersize": 4.5,
            # Offset the markers, so that coinciding lines all stay visible.
            "markevery": (0.02 + 0.16 * index / len(unique_labels), 0.16),
        }
        for index, label in enumerate(unique_labels)
    }


def create_panel_grid(panel_count: int, labels: Sequence[str] = ()) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `panel_count` axes, each with room for a legend of `labels`."""
    column_count = 2 if panel_count == 4 else min(panel_count, _PANELS_PER_ROW)
    row_count = math.ceil(panel_count / column_count)
    is_legend_below = len(labels) > _MAX_INSIDE_LEGEND_ENTRIES
    legend_row_count = len(labels) / _count_legend_columns(labels) if is_legend_below else 0
    size = 1.8 + 4.6 * column_count, (4.2 + 0.2 * legend_row_count) * row_count
    figure = Figure(size, dpi=110, layout="constrained")
    return figure, [figure.add_subplot(row_count, column_count, i + 1) for i in range(panel_count)]


def wrap_text(text: object) -> str:
    """Return user-supplied `text`, wrapped and escaped for a title or a legend."""
    return escape_matplotlib_text(textwrap.fill(str(text), _MAX_LINE_LENGTH))


def finalize_axes(axes: Axes) -> None:
    """Apply the shared style to `axes`, and add a legend if any line has a label."""
    style_axes(axes)
    labels = axes.get_legend_handles_labels()[1]
    layout: dict[str, Any] = {}
    if len(labels) > _MAX_INSIDE_LEGEND_ENTRIES:
        layout = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14)}
        layout["ncols"] = _count_legend_columns(labels)
    if labels:
        axes.legend(frameon=False, fontsize=9, handlelength=3.6, **layout)


def _count_legend_columns(labels: Sequence[str]) -> int:
    return 2 if max(map(len, labels)) <= _MAX_LINE_LENGTH / 2 else 1
