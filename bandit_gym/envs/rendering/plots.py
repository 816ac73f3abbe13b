"""Plots of the environments. Imported only when rendering, because matplotlib is slow to load."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from ...core import OfflineDataset, Problem
from ...reporting.style import get_colors, style_axes

# The maximum number of points in one scatter plot, to limit overplotting.
MAX_POINTS = 2000


class RenderableEnv(Protocol):
    """The attributes of `BanditEnv` that the plots read."""

    problem: Problem
    horizon: int
    offline_dataset: OfflineDataset
    history: list[tuple[np.ndarray, Any, float]]

    def plot(self, axes: Axes) -> None: ...


def render_frame(env: RenderableEnv) -> np.ndarray:
    """Return `env.plot` beside the cumulative regret, as uint8 RGB of shape (height, width, 3)."""
    figure = Figure(figsize=(9.6, 4.8), dpi=100)
    canvas = FigureCanvasAgg(figure)
    env.plot(figure.add_axes((0.07, 0.11, 0.4, 0.8)))

    regret = np.cumsum([0.0, *(regret for _, _, regret in env.history)])
    axes = figure.add_axes((0.69, 0.11, 0.28, 0.8))
    axes.plot(regret, color="black")
    axes.set(xlim=(0, env.horizon), ylim=(0, max(1, 1.1 * regret[-1])), xlabel="step")
    axes.set_title(f"Regret {regret[-1]:.1f} after {len(env.history)} steps")
    style_axes(axes)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def plot_disk(
    axes: Axes,
    env: RenderableEnv,
    expected_rewards: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray | None = None,
) -> None:
    """Plot the optimal arm over the unit disk, with the logged and the online actions."""
    palette = np.array(get_colors(env.problem.n_arms))
    x1, x2 = np.meshgrid(*[np.linspace(-1, 1, 400)] * 2)
    best_arms = expected_rewards(np.column_stack([x1.ravel(), x2.ravel()])).argmax(axis=1)
    axes.imshow(
        best_arms.reshape(x1.shape),
        extent=(-1, 1, -1, 1),
        origin="lower",
        cmap=ListedColormap(list(palette)),
        vmin=-0.5,
        vmax=len(palette) - 0.5,
        alpha=0.3,
    ).set_clip_path(_draw_unit_circle(axes))

    dataset = env.offline_dataset
    steps = env.history[-MAX_POINTS:]
    if len(dataset):
        x, y = dataset.contexts[:MAX_POINTS, :2].T
        axes.scatter(x, y, 20, palette[dataset.actions[:MAX_POINTS]], marker="x", linewidths=1)
    if steps:
        x, y = np.array([obs[:2] for obs, _, _ in steps]).T
        axes.scatter(x, y, 9, palette[[arm for _, arm, _ in steps]], linewidths=0)
    for arm, weight in enumerate([] if weights is None else weights):
        _draw_arrow(axes, weight, f"$\\theta_{arm}$", "black")

    handles: list[Any] = [Patch(color=c, label=f"arm {arm}") for arm, c in enumerate(palette)]
    for marker, label, has_points in [("x", "logged", len(dataset)), (".", "played", steps)]:
        if has_points:
            handles.append(Line2D([], [], color="black", marker=marker, linestyle="", label=label))
    add_legend(axes, handles=handles)
    axes.set(title="The best arm in each context", xlabel="$x_1$", ylabel="$x_2$")


def plot_parameter_plane(
    axes: Axes, env: RenderableEnv, theta: np.ndarray, offline_theta: np.ndarray
) -> None:
    """Plot logged and online features, projected onto the span of `theta` and `offline_theta`."""
    basis, triangular = np.linalg.qr(np.column_stack([theta, offline_theta]))
    plane = np.zeros((len(theta), 2))
    plane[:, : basis.shape[1]] = basis * np.where(triangular.diagonal() < 0, -1, 1)
    logged = env.problem.played_rows(env.offline_dataset)[1][:MAX_POINTS]
    online = [env.problem.played(obs, action)[1] for obs, action, _ in env.history[-MAX_POINTS:]]
    blue, orange = get_colors(2)

    _draw_unit_circle(axes)
    x, y = (logged @ plane).T
    axes.scatter(x, y, 12, orange, marker="x", linewidths=0.7, alpha=0.6, label="logged")
    x, y = (np.reshape(online, (-1, len(theta))) @ plane).T
    axes.scatter(x, y, 9, blue, linewidths=0, alpha=0.6, label="played")
    _draw_arrow(axes, theta @ plane, r"$\theta_*$", "black", below=True)
    _draw_arrow(axes, offline_theta @ plane, r"$\theta_{\mathrm{off}}$", "#8a4b00")
    axis_limit = 1.1 * max(1.0, float(abs(offline_theta @ plane).max()))
    add_legend(axes, markerscale=2)
    axes.set(title="Actions, in the plane of both parameters", xlim=(-axis_limit, axis_limit))
    axes.set(
        xlabel=r"along $\theta_*$",
        ylabel="along the rest of the bias",
        ylim=(-axis_limit, axis_limit),
    )


def plot_arm_means(
    axes: Axes, env: RenderableEnv, means: np.ndarray, offline_means: np.ndarray
) -> None:
    """Plot `means` and `offline_means`, each of shape (n_arms,), over the action frequencies."""
    plot_action_frequencies(axes, env)
    blue, orange = get_colors(2)
    arms = np.arange(len(means))
    axes.vlines(arms, means, offline_means, color="grey", linewidth=0.8)
    axes.plot(arms, means, "o", color=blue, markeredgecolor="black", label="true mean")
    axes.plot(arms, offline_means, "X", color=orange, markeredgecolor="black", label="log's mean")
    axes.set_title("Mean rewards, and shares of decisions")
    add_legend(axes)


def plot_click_rates(axes: Axes, env: RenderableEnv, means: np.ndarray) -> None:
    """Plot the true `means` and the logged means, with marker areas from action frequencies."""
    dataset = env.offline_dataset
    arms = np.arange(len(means))
    logged_counts = np.bincount(dataset.actions, minlength=len(arms))
    online_counts = np.bincount(np.array([a for _, a, _ in env.history], int), minlength=len(arms))
    with np.errstate(invalid="ignore"):
        logged_means = np.bincount(dataset.actions, dataset.rewards, len(arms)) / logged_counts
    axes.vlines(arms, means, logged_means, color="grey", linewidth=0.8, zorder=1)
    series = [("true mean", means, online_counts), ("log's mean", logged_means, logged_counts)]
    handles = []
    for (label, heights, counts), color in zip(series, get_colors(2), strict=True):
        areas = 8 + 700 * counts / max(1, counts.sum())
        axes.scatter(arms, heights, areas, color, linewidths=0, alpha=0.85)
        handles.append(Line2D([], [], color=color, marker="o", linestyle="", label=label))
    add_legend(axes, handles=handles)
    axes.margins(0.08)
    axes.set(title="Mean rewards; areas are shares of decisions", xlabel="arm", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    style_axes(axes)


def plot_action_frequencies(axes: Axes, env: RenderableEnv) -> None:
    """Plot the logged and the online action frequencies or, on the unit ball, the mean actions."""
    n_arms = env.problem.n_arms
    series: list[tuple[str, Any, float]] = [
        ("played", [action for _, action, _ in env.history], 0.2),
        ("logged", env.offline_dataset.actions, -0.2),
    ]
    for (label, actions, offset), color in zip(series, get_colors(2), strict=True):
        if n_arms:
            totals = np.bincount(np.array(actions, int), minlength=n_arms)
        else:
            totals = np.reshape(actions, (-1, env.problem.dim)).sum(axis=0)
        heights = totals / max(1, len(actions))
        axes.bar(np.arange(len(heights)) + offset, heights, 0.4, color=color, label=label)
    axes.set(title="Share of decisions" if n_arms else "Mean action")
    axes.set(xlabel="arm" if n_arms else "coordinate")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(axes)
    style_axes(axes)


def plot_catalog(axes: Axes, env: RenderableEnv, means: np.ndarray, logged_arm_count: int) -> None:
    """Plot each arm's online decisions against `means`, its mean reward; new arms apart."""
    actions = np.array([action for _, action, _ in env.history], int)
    counts = np.bincount(actions, minlength=len(means))
    groups = {"logged arms": slice(logged_arm_count), "new arms": slice(logged_arm_count, None)}
    for (label, arms), color in zip(groups.items(), get_colors(2), strict=True):
        axes.scatter(means[arms], counts[arms], 9, color, linewidths=0, alpha=0.7, label=label)
    axes.set(title="Online decisions for each arm", xlabel="the arm's mean reward")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(axes, markerscale=2)
    style_axes(axes)


def add_legend(axes: Axes, **kwargs: Any) -> None:
    """Add a frameless legend to the right of `axes`, passing `kwargs` to `Axes.legend`."""
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, **kwargs)


def _draw_unit_circle(axes: Axes) -> Circle:
    circle = Circle((0, 0), 1, fill=False, color="grey", linewidth=0.8)
    axes.add_patch(circle)
    axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), aspect="equal")
    axes.locator_params(nbins=5)
    axes.spines[["top", "right"]].set_visible(False)
    return circle


def _draw_arrow(axes: Axes, tip: np.ndarray, label: str, color: str, below: bool = False) -> None:
    """Draw a labeled arrow from the origin to `tip`. `below` forces the label under the tip."""
    arrow_style = {"arrowstyle": "-|>", "color": color, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (tip[0], tip[1]), (0, 0), arrowprops=arrow_style)
    offset = (0, -13 if below or tip[1] < 0 else 5)
    text = axes.annotate(
        label, (tip[0], tip[1]), offset, textcoords="offset points", ha="center", color=color
    )
    text.set_path_effects([withStroke(linewidth=3, foreground="white")])
