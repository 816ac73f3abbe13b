"""Run the leaderboard, and write its tables and its figure."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data.io.csv_export import write_csv
from ...reporting.document import Report
from ...reporting.markdown import escape_markdown
from ..execution.runner import run_plan
from ..reports.study_report import format_footer, iterate_details
from ..reports.tables import Row, Runs, format_with_interval
from ..storage.export import export_results
from .agent_configs import (
    BASELINE_AGENT,
    TUNED_SUFFIX,
    AgentConfig,
    AgentInfo,
    build_plan,
    read_agent_registry,
)
from .figure import create_leaderboard_figure
from .results import EARLY_FRACTION, LeaderboardResults
from .scores import AgentScore, compute_rankings, estimate_gains, estimate_regret
from .suite import Suite, read_full_suite

_SCENARIOS_PER_TABLE = 6


class LeaderboardRun(NamedTuple):
    """Each experiment's results, the rankings by name, and notes on the shipped results."""

    runs: Runs
    rankings: dict[str, list[AgentScore]]
    notes: list[str]


def run_leaderboard(
    suite: Suite,
    configs: Mapping[str, AgentConfig],
    trial_count: int,
    seed: int,
    out: Path,
    **run_options: Any,
) -> LeaderboardRun:
    """Run the agents in `configs`, and rank them with the other agents of the shipped results.

    The directory `out` receives `report.md`, its figure and the data. `run_options` are passed to
    `run_plan`.
    """
    results = LeaderboardResults.create_empty(suite, configs, seed)
    reasons = results.merge_cached_results(LeaderboardResults.load(), trial_count)
    notes = []
    for reason in dict.fromkeys(reasons.values()):
        families = ", ".join(family for family in reasons if reasons[family] == reason)
        notes.append(f"The shipped results are left out of {families}: {reason}.")
    if cached_count := len(results.agent_infos) - len(configs):
        notes.append(
            f"{cached_count} agents did not run: their scores are the shipped results of the same "
            f"trials, and their timings are from another machine."
        )
    # The run stores the merged results, so that a later release renders the same report.
    spec = {"kind": "leaderboard", "board": results.model_dump(by_alias=True), "notes": notes}
    plan = build_plan(suite, configs, trial_count, seed)
    runs = run_plan(plan, out=out, report_spec=spec, **run_options)
    export_results(out, runs)
    report = Report(out)
    rankings = add_leaderboard(report, spec, runs)
    report.write_files()
    return LeaderboardRun(runs, rankings, notes)


def add_leaderboard(
    report: Report, report_spec: Mapping[str, Any], runs: Runs
) -> dict[str, list[AgentScore]]:
    """Add a finished run to `report`, write `scenarios.csv`, and return the rankings by name."""
    stored = report_spec.get("board")
    results = LeaderboardResults.from_dict(stored) if stored else _restore_version_1(runs)
    results.add_runs(runs)
    rankings = compute_rankings(results)
    write_csv(report.output_directory / "scenarios.csv", pd.DataFrame(_build_csv_rows(results)))
    trial_count = min(scenario.trial_count for scenario in results.scenarios.values())
    report.add_text(
        f"# Leaderboard v{results.suite_version}",
        f"{trial_count} paired trials from seed {results.seed}, with 95% jackknife confidence "
        f"intervals where there are enough trials. **Regret** is relative to the uniform policy's, "
        f"averaged over scenarios. **Gain** is the fraction of an agent's regret that the logged "
        f"data saves, after {EARLY_FRACTION:.0%} of the horizon and at the end; a negative gain is "
        f"negative transfer. ≈ marks a regret not significantly above the first's (Bonferroni). "
        f"A ranking covers the agents that ran all its scenarios. `scenarios.csv` has regret and "
        f"gains for each scenario.",
        *map(escape_markdown, report_spec.get("notes", [])),
    )
    if figure := create_leaderboard_figure(results, rankings):
        report.add_figure("leaderboard", figure, "Regret by family")
    for name, scores in rankings.items():
        report.add_text(f"## {name.capitalize()}")
        report.add_table(build_ranking_rows(scores, results), f"Leaderboard: {name}")
        if name in results.families:
            _add_scenario_tables(report, results, name, scores)
        for scenario_name in results.families.get(name, ()):
            if details := list(iterate_details(runs[scenario_name])):
                report.add_text(f"### {escape_markdown(scenario_name)}", *details)
    report.add_text(format_footer(runs))
    return rankings


def format_rank(rank: int, score: AgentScore) -> str:
    """Return the 1-based `rank`, with "≈" for a tie with the first, or "failed"."""
    if np.isnan(score.regret.mean):
        return "failed"
    return f"{rank}{'≈' if rank > 1 and score.tied_with_first else ''}"


def build_ranking_rows(scores: list[AgentScore], results: LeaderboardResults) -> Iterator[Row]:
    """Yield one table row for each of `scores`. Gains are blank without logged data."""
    for rank, score in enumerate(scores, 1):
        info = results.agent_infos[score.label]
        gains = {"Early gain": score.early_gain, "Gain": score.gain}
        worst_regret = format_with_interval(score.worst_regret, ".1%")
        microseconds = score.step_microseconds
        yield {
            "Rank": format_rank(rank, score),
            "Agent": score.label,
            "Given": ", ".join(info.known_parameters),
            "Regret": format_with_interval(score.regret, ".1%"),
            **{
                heading: format_with_interval(gain, "+.0%") if info.uses_offline_data else ""
                for heading, gain in gains.items()
            },
            "Worst scenario": f"{score.worst_scenario} {worst_regret}",
            "µs per step": "" if np.isnan(microseconds) else f"{microseconds:.0f}",
        }


def _add_scenario_tables(
    report: Report, results: LeaderboardResults, family: str, scores: list[AgentScore]
) -> None:
    """Add each agent's regret in each scenario of `family`, split into tables of readable width."""
    scenarios = list(results.families[family].items())
    for start in range(0, len(scenarios), _SCENARIOS_PER_TABLE):
        rows = [{"Agent": score.label} for score in scores]
        for name, scenario in scenarios[start : start + _SCENARIOS_PER_TABLE]:
            for row in rows:
                regret = estimate_regret(scenario, row["Agent"])
                row[f"{name} ({scenario.kind})"] = format_with_interval(regret, ".1%")
        report.add_table(rows, f"Regret in each scenario: {family}")


def _build_csv_rows(results: LeaderboardResults) -> Iterator[dict[str, Any]]:
    """Yield the rows of `scenarios.csv`: one for each scenario and agent."""
    for name, scenario in results.scenarios.items():
        for label in scenario.with_log:
            row: dict[str, Any] = {"scenario": name, "log": scenario.kind, "shift": scenario.shift}
            row["agent"] = label
            estimates = estimate_regret(scenario, label), *estimate_gains(scenario, label)
            columns = "relative_regret", "early_gain", "gain"
            for column, (mean, _, low, high, _) in zip(columns, estimates, strict=True):
                row |= {column: mean, f"{column}_low": low, f"{column}_high": high}
            yield row


def _restore_version_1(runs: Runs) -> LeaderboardResults:
    """Rebuild the scenario and agent metadata of a version 1 run, which stored only trials."""
    suite = read_full_suite().select_families(*(name.split("/")[0] for name in runs))
    suite.version = 1
    seed = next(iter(runs.values())).settings["agents"][BASELINE_AGENT]["seed"]
    results = LeaderboardResults.create_empty(suite, {}, seed)
    configs = read_agent_registry().agents
    for label in {label for run in runs.values() for label in run.labels}:
        config = configs.get(label.removesuffix(TUNED_SUFFIX))
        results.agent_infos[label] = config.get_info() if config else AgentInfo(origin="user")
    return results
