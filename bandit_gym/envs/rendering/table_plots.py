"""Plots of the table environments."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.decomposition import PCA

from ...reporting.style import escape_matplotlib_text, get_colors, style_axes
from ..table_env import TableEnv
from .plots import MAX_POINTS, add_legend


def plot_principal_components(axes: Axes, env: TableEnv, pca: PCA) -> None:
    """Plot the logged and the online contexts in the two components of `pca`."""
    blue, orange = get_colors(2)
    steps = env.history[-MAX_POINTS:]
    layers: list[tuple[str, Any, str, str]] = [
        ("best arm\nplayed", [obs for obs, _, regret in steps if not regret], blue, "."),
        ("other arm\nplayed", [obs for obs, _, regret in steps if regret], "#777777", "+"),
        ("logged", env.offline_dataset.contexts[:MAX_POINTS], orange, "x"),
    ]
    for label, rows, color, marker in layers:
        if len(rows):
            x, y = pca.transform(np.array(rows)).T
            axes.scatter(x, y, 18, color, marker=marker, linewidths=1, label=label)
    if axes.collections:
        add_legend(axes, markerscale=1.5)
    axes.set(title="Logged and online rows", xlabel="first principal component", ylabel="second")
    style_axes(axes)


def plot_doses(axes: Axes, env: TableEnv, groups: np.ndarray) -> None:
    """Plot the distributions of correct and selected doses. `groups` names each patient's group."""
    labels = env.examples.labels
    bars = [("log\nneeded", labels[env.logged_rows]), ("log\ngiven", env.offline_dataset.actions)]
    for rows in env.online_pool.strata:
        bars.append((f"{escape_matplotlib_text(groups[rows[0]])}\nneeded", labels[rows]))
    bars.append(("online\ngiven", np.array([arm for _, arm, _ in env.history], int)))

    counts = np.array([np.bincount(doses, minlength=3) for _, doses in bars])
    fractions = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    positions = np.arange(len(bars)) + 0.5 * (np.arange(len(bars)) > 1)
    for arm, color in enumerate(get_colors(3)):
        bottoms = fractions[:, :arm].sum(axis=1)
        axes.bar(
            positions, fractions[:, arm], bottom=bottoms, color=color, label=str(env.arms[arm])
        )
    axes.set_xticks(positions, [name for name, _ in bars])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(title="Doses needed and given", ylim=(0, 1))
    add_legend(axes, reverse=True)
    style_axes(axes)
