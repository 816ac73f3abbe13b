"""Colors, axis style and label formatting shared by all figures and printed tables."""

from itertools import cycle, islice

from matplotlib.axes import Axes

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#555555")


def get_colors(count: int) -> list[str]:
    """Return `count` hex colors, repeating the palette after seven."""
    return list(islice(cycle(_PALETTE), count))


def escape_matplotlib_text(text: object) -> str:
    """Escape `$`, which starts math mode, and a leading `_`, which hides a legend entry."""
    return str(text).replace("$", r"\$").replace("_", "\u200b_", str(text).startswith("_"))


def format_label(label: object, width: int = 40) -> str:
    """Return `label` truncated to `width` characters, with control characters escaped."""
    text = str(label) if str(label).isprintable() else repr(label)
    return text if len(text) <= width else text[: width - 1] + "…"


def style_axes(axes: Axes) -> None:
    """Hide the top and right spines of `axes`, and draw a light grid behind the data."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.6)
    axes.set_axisbelow(True)
