"""The leaderboard's summary figure, sized for a README."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...reporting.style import escape_matplotlib_text, get_colors, style_axes
from .agent_configs import TUNED_SUFFIX, AgentInfo
from .results import LeaderboardResults
from .scores import CONTEXT_VECTORS, OVERALL, AgentScore

_WIDTH_INCHES = 8.4
_ROW_HEIGHT_INCHES = 0.21
_MARGIN_INCHES = 1.3
_FONT_SIZE = 9
_MAX_NAME_LENGTH = 36
# The heat map is white from this multiple of a family's least regret.
_MAX_REGRET_RATIO = 4
_TITLES = {CONTEXT_VECTORS: "All families with context vectors", OVERALL: "All families"}


def create_leaderboard_figure(
    results: LeaderboardResults, rankings: Mapping[str, list[AgentScore]]
) -> Figure | None:
    """Plot the main ranking with its intervals, above a heat map of regret by agent and family.

    Returns:
        The figure, or None if no agent has a score.
    """
    rankings = {
        name: finished
        for name, scores in rankings.items()
        if (finished := [score for score in scores if not np.isnan(score.regret.mean)])
    }
    if not rankings:
        return None
    main_name = next(name for name in (CONTEXT_VECTORS, OVERALL, *rankings) if name in rankings)
    families = {name: scores for name, scores in rankings.items() if name in results.families}
    panel_agents = [_list_agents(rankings[main_name])]
    if len(families) > 1:
        panel_agents.append(_list_agents(rankings[main_name], *families.values()))
    row_counts = list(map(len, panel_agents))
    height = sum(_MARGIN_INCHES + _ROW_HEIGHT_INCHES * count for count in row_counts)
    figure = Figure((_WIDTH_INCHES, height), dpi=150, layout="constrained")
    panels = figure.subplots(len(row_counts), squeeze=False, height_ratios=row_counts)[:, 0]

    _plot_ranking(panels[0], rankings[main_name], panel_agents[0])
    figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize=_FONT_SIZE)
    if len(panels) > 1:
        _plot_family_heat_map(panels[1], families, panel_agents[1])
    titles = [
        _TITLES.get(main_name, main_name),
        "Each family, in %: the better of defaults and tuned. Darker is better.",
    ]
    for axes, agents, title in zip(panels, panel_agents, titles, strict=False):
        axes.set_title(title, loc="left", size=_FONT_SIZE + 1, pad=8)
        _label_rows(axes, agents, results.agent_infos)
    return figure


def _list_agents(*rankings: list[AgentScore]) -> list[str]:
    """Return the distinct agent names. An agent's default and tuned variants share one."""
    names = (score.label.removesuffix(TUNED_SUFFIX) for scores in rankings for score in scores)
    return list(dict.fromkeys(names))


def _plot_ranking(axes: Axes, scores: list[AgentScore], agents: list[str]) -> None:
    for is_tuned, color in zip((False, True), get_colors(2), strict=True):
        selected = [score for score in scores if score.label.endswith(TUNED_SUFFIX) == is_tuned]
        if not selected:
            continue
        rows = np.array([agents.index(s.label.removesuffix(TUNED_SUFFIX)) for s in selected])
        y = rows + (0.12 if is_tuned else -0.12)
        means, _, lows, highs, _ = np.transpose([score.regret for score in selected])
        axes.hlines(y, lows, highs, color=color, linewidth=1)
        label = "tuned for each family" if is_tuned else "defaults"
        axes.plot(means, y, "D" if is_tuned else "o", color=color, markersize=4, label=label)
    # The means set the limit, as an interval from a few trials can be arbitrarily wide.
    axes.set_xlim(0, 1.15 * scores[-1].regret.mean or 1)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:g}%")
    axes.set_xlabel("regret relative to the uniform policy, with 95% intervals", size=_FONT_SIZE)
    style_axes(axes)


def _plot_family_heat_map(
    axes: Axes, families: Mapping[str, list[AgentScore]], agents: list[str]
) -> None:
    regrets = np.full((len(agents), len(families)), np.nan)
    for column, scores in enumerate(families.values()):
        for score in reversed(scores):  # An agent's better variant is written last.
            row = agents.index(score.label.removesuffix(TUNED_SUFFIX))
            regrets[row, column] = score.regret.mean
    clipped = np.maximum(regrets, 1e-9)
    ratios = clipped / np.nanmin(clipped, axis=0)
    norm = LogNorm(1 / 1.4, _MAX_REGRET_RATIO)
    axes.imshow(ratios, "Blues_r", norm, aspect="auto", interpolation="none")
    for row, column in np.argwhere(~np.isnan(regrets)):
        percent = 100 * regrets[row, column]
        axes.text(
            column,
            row,
            f"{percent:.{1 if percent < 9.95 else 0}f}",
            color="white" if ratios[row, column] < 1.4 else "black",
            weight="bold" if ratios[row, column] == 1 else "normal",
            size=_FONT_SIZE,
            ha="center",
            va="center_baseline",
        )
    axes.set_xticks(range(len(families)), families, rotation=30, ha="right", rotation_mode="anchor")
    axes.spines[:].set_visible(False)


def _label_rows(axes: Axes, agents: list[str], agent_infos: Mapping[str, AgentInfo]) -> None:
    """Write each agent's name and known parameters on the y axis; the user's are bold."""
    axes.set_yticks(range(len(agents)))
    axes.set_ylim(len(agents) - 0.5, -0.5)
    axes.tick_params(labelsize=_FONT_SIZE, length=0)
    infos = [agent_infos.get(name) or agent_infos[name + TUNED_SUFFIX] for name in agents]
    names = [
        name + (f" (given {', '.join(info.known_parameters)})" if info.known_parameters else "")
        for name, info in zip(agents, infos, strict=True)
    ]
    tick_labels = [escape_matplotlib_text(_truncate_middle(name)) for name in names]
    for text, info in zip(axes.set_yticklabels(tick_labels), infos, strict=True):
        text.set_fontweight("bold" if info.origin == "user" else "normal")


def _truncate_middle(name: str) -> str:
    """Shorten a long `name` in the middle, as distinguishing hyperparameters come last."""
    half = _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:half]}…{name[-half:]}"
