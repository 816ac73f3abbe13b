"""The geometry of the report's line charts, in percent of the plot area. It holds no user text."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator


class Chart(NamedTuple):
    """A line chart, measured from the top left.

    Attributes:
        line: The SVG path through the values, with a gap at each missing one.
        markers: The SVG path of one zero-length segment for each value.
        band: The SVG polygon points of the confidence band, or "".
        ticks: The label of each horizontal grid line, by its y coordinate.
        zero: The y coordinate of 0, or None if it is outside the chart.
    """

    line: str
    markers: str
    band: str
    ticks: dict[float, str]
    zero: float | None


def compute_ticks(values: np.ndarray, interval_count: int) -> np.ndarray:
    """Return round, ascending tick values that enclose the finite `values`."""
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = finite.min(), finite.max()
    if np.isclose(low, high, 1e-9, 0):
        low, high = min(low, 0), max(high, 0) or float(low == 0)
    return np.asarray(MaxNLocator(interval_count, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))


def create_chart(
    values: np.ndarray,
    ticks: np.ndarray,
    format_tick: Callable[[float], str],
    bounds: np.ndarray | None = None,
) -> Chart:
    """Lay out a chart whose vertical range is that of `ticks`.

    Args:
        values: One for each period, shape (n_periods,). NaN is a gap.
        ticks: The result of `compute_ticks`.
        format_tick: Formats a tick's value.
        bounds: The band's lower and upper bounds, shape (2, n_periods), which are clipped.
    """

    def scale_values(numbers: np.ndarray) -> np.ndarray:
        return (100 * (ticks[-1] - numbers) / np.ptp(ticks)).clip(0, 100).round(1)

    indices = np.flatnonzero(np.isfinite(values))
    xs = (100 * (indices + 0.5) / len(values)).round(1)
    points = list(map("{},{}".format, xs, scale_values(values[indices])))
    commands = np.where(np.diff(indices, prepend=-2) == 1, "L", "M")
    band = ""
    if bounds is not None and points:
        low, high = scale_values(bounds[:, indices])
        if len(points) == 1:  # A polygon needs a width.
            xs, low, high = xs + np.array([-1.5, 1.5]), low.repeat(2), high.repeat(2)
        band = " ".join(map("{},{}".format, [*xs, *xs[::-1]], [*low, *high[::-1]]))
    return Chart(
        line="".join(map("{}{}".format, commands, points)),
        markers="".join(map("M{}h0".format, points)),
        band=band,
        ticks=dict(zip(scale_values(ticks).tolist(), map(format_tick, ticks), strict=True)),
        zero=float(scale_values(np.zeros(1))[0]) if ticks[0] <= 0 <= ticks[-1] else None,
    )
