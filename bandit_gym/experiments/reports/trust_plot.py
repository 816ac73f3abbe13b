"""The figure of an agent's `trust` attribute (its weight on the logged data) over time."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...reporting.line_plots import create_line_styles, create_panel_grid, finalize_axes, wrap_text

# More arms than this are drawn as a heat map.
_MAX_LINE_COUNT = 5
_AXIS_LABEL = "mean trust in the logged data"


def create_trust_figure(titled_tables: Sequence[tuple[str, pd.DataFrame]]) -> Figure:
    """Return a figure with one panel for each (title, table); a table is steps × arms."""
    figure, panels = create_panel_grid(len(titled_tables))
    for axes, (title, table) in zip(panels, titled_tables, strict=True):
        axes.set(title=wrap_text(title), xlabel="step")
        if table.shape[1] > _MAX_LINE_COUNT:
            heat_map = axes.pcolormesh(
                table.index, table.columns, table.T, cmap="cividis", vmin=0, vmax=1, rasterized=True
            )
            axes.set_ylabel("arm")
            axes.yaxis.set_major_locator(MaxNLocator(integer=True))
            figure.colorbar(heat_map, label=_AXIS_LABEL)
            continue
        for arm, style in create_line_styles(table.columns).items():
            axes.plot(table[arm], label=f"arm {arm}" if table.shape[1] > 1 else None, **style)
        axes.set(ylabel=_AXIS_LABEL, ylim=(0, 1.02))
        finalize_axes(axes)
    return figure
