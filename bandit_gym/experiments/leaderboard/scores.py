"""Leaderboard scores and rankings, with Student confidence intervals from a jackknife over trials.

A statistic is held as jackknife replicates, shape (1 + n_groups,): its value on all trials, then
with each group of trials left out. Ratios and differences of replicates are therefore paired. A
group is one trial, except in a family that has more trials than the others in its ranking.
A bootstrap interval would be far too narrow at five trials.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..analysis.statistics import Estimate, estimate_mean
from .agent_configs import BASELINE_AGENT
from .results import LeaderboardResults, ScenarioResults, TrialMetrics

OVERALL = "overall"
CONTEXT_VECTORS = "context vectors"
# An interval with a larger ratio of high to low only shows that there are too few trials.
_MAX_INTERVAL_RATIO = 100

FamilyResults = Mapping[str, ScenarioResults]


class AgentScore(NamedTuple):
    """One agent's scores in one ranking. A failed trial makes the estimates NaN."""

    label: str
    regret: Estimate
    tied_with_first: bool
    early_gain: Estimate
    gain: Estimate
    worst_scenario: str
    worst_regret: Estimate
    step_microseconds: float


class RelativeRegret(NamedTuple):
    """Jackknife replicates of mean regret divided by the baseline's, each (1 + n_groups,)."""

    early: np.ndarray
    final: np.ndarray


def compute_rankings(results: LeaderboardResults) -> dict[str, list[AgentScore]]:
    """Return the rankings by name, best first: overall, context vectors, and each family."""

    def has_shipped_agent(family: FamilyResults) -> bool:
        labels = {label for scenario in family.values() for label in scenario.with_log}
        return any(results.agent_infos[x].origin != "user" for x in labels - {BASELINE_AGENT})

    # A family with only the user's agents would exclude all others from the overall ranking.
    shared = [name for name, family in results.families.items() if has_shipped_agent(family)]
    shared = shared or list(results.families)
    with_context = [name for name in shared if name not in results.without_context_vectors]
    groups = {OVERALL: shared} if len(shared) > 1 else {}
    if 1 < len(with_context) < len(shared):
        groups[CONTEXT_VECTORS] = with_context
    groups |= {name: [name] for name in results.families}
    return {
        name: _rank_agents([results.families[family] for family in group])
        for name, group in groups.items()
    }


def estimate_regret(scenario: ScenarioResults, label: str) -> Estimate:
    """Return the final regret of the agent `label` as a fraction of the baseline's."""
    return _estimate_ratio(_compute_regret(scenario.with_log, label, scenario.trial_count).final)


def estimate_gains(scenario: ScenarioResults, label: str) -> list[Estimate]:
    """Return the fractions of early and of final regret that the logged data saves `label`."""
    with_log = _compute_regret(scenario.with_log, label, scenario.trial_count)
    without_log = _compute_regret(scenario.without_log, label, scenario.trial_count)
    return _compute_gains(with_log, without_log)


def _rank_agents(families: Sequence[FamilyResults]) -> list[AgentScore]:
    """Return the scores of the agents that ran every scenario of `families`, best first."""
    scenarios = {name: scenario for family in families for name, scenario in family.items()}
    # Each family has equal weight, whatever its number of scenarios.
    weights = [1 / len(families) / len(family) for family in families for _ in family]
    group_count = min(scenario.trial_count for scenario in scenarios.values())
    by_scenario = {
        label: [_compute_regret(s.with_log, label, group_count) for s in scenarios.values()]
        for label in next(iter(scenarios.values())).with_log
        if label != BASELINE_AGENT and all(label in s.with_log for s in scenarios.values())
    }
    means = {label: RelativeRegret(*np.average(r, 0, weights)) for label, r in by_scenario.items()}
    labels = sorted(means, key=lambda label: np.nan_to_num(means[label].final[0], nan=np.inf))

    scores = []
    for label in labels:
        no_log = [_compute_regret(s.without_log, label, group_count) for s in scenarios.values()]
        no_log_mean = RelativeRegret(*np.average(no_log, 0, weights))
        early_gain, gain = _compute_gains(means[label], no_log_mean)
        worst_name = list(scenarios)[np.argmax([regret.final[0] for regret in by_scenario[label]])]
        with np.errstate(all="ignore"):
            log_ratio = np.log(means[label].final / means[labels[0]].final)
            is_tied = _estimate_from_replicates(log_ratio, len(labels) - 1).low <= 0
        # The median ignores a process's first trial, which includes JIT compilation.
        times = [np.median(s.with_log[label].step_microseconds) for s in scenarios.values()]
        score = AgentScore(
            label=label,
            regret=_estimate_ratio(means[label].final),
            tied_with_first=is_tied,
            early_gain=early_gain,
            gain=gain,
            worst_scenario=worst_name,
            worst_regret=estimate_regret(scenarios[worst_name], label),
            step_microseconds=float(np.average(times, 0, weights)),
        )
        scores.append(score)
    return scores


def _compute_regret(
    metrics: Mapping[str, TrialMetrics], label: str, group_count: int
) -> RelativeRegret:
    """Return the relative regret of `label`; all NaN if `metrics` lacks that agent."""
    if label not in metrics:
        return RelativeRegret(*np.full((2, 1 + group_count), np.nan))
    agent_means, baseline_means = (
        _compute_jackknife_means(np.transpose([m.early_regrets, m.final_regrets]), group_count).T
        for m in (metrics[label], metrics[BASELINE_AGENT])
    )
    with np.errstate(all="ignore"):
        return RelativeRegret(*agent_means / baseline_means)


def _compute_jackknife_means(values: np.ndarray, group_count: int) -> np.ndarray:
    """Return the replicates of the mean of `values`: (n_trials, ...) to (1 + group_count, ...)."""
    groups = np.arange(len(values)) % group_count
    subsets = [values[groups != i] if group_count > 1 else values for i in range(group_count)]
    return np.array([subset.mean(axis=0) for subset in [values, *subsets]])


def _estimate_from_replicates(replicates: np.ndarray, comparison_count: int = 1) -> Estimate:
    """Return the Student interval of the jackknife pseudo-values of `replicates`."""
    leave_one_out = replicates[1:]
    deviations = (len(leave_one_out) - 1) * (leave_one_out.mean() - leave_one_out)
    return estimate_mean(replicates[0] + deviations, comparison_count)


def _estimate_ratio(replicates: np.ndarray) -> Estimate:
    """Return the estimate of a non-negative statistic, with its interval from the log scale."""
    with np.errstate(all="ignore"):
        log_estimate = _estimate_from_replicates(np.log(replicates))
        low, high, median = np.exp([log_estimate.low, log_estimate.high, log_estimate.median])
    if high > _MAX_INTERVAL_RATIO * low:
        low = high = np.nan
    return Estimate(replicates[0], replicates[0] * log_estimate.sem, low, high, median)


def _compute_gains(with_log: RelativeRegret, without_log: RelativeRegret) -> list[Estimate]:
    """Return 1 − `with_log` / `without_log`, for early and for final regret."""
    with np.errstate(all="ignore"):
        ratios = [_estimate_ratio(ratio) for ratio in np.divide(with_log, without_log)]
    return [Estimate(1 - r.mean, r.sem, 1 - r.high, 1 - r.low, 1 - r.median) for r in ratios]
