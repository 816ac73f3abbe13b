"""Record the per-trial results that the package ships."""

import time

import click

from bandit_gym.experiments.execution.runner import run_plan
from bandit_gym.experiments.leaderboard.agent_configs import (
    BASELINE_AGENT,
    build_plan,
    read_agent_configs,
)
from bandit_gym.experiments.leaderboard.results import SHIPPED_RESULTS_PATH, LeaderboardResults
from bandit_gym.experiments.leaderboard.suite import read_full_suite
from benchmarks.leaderboard_data import add_selection_options, read_suite_with_data, select_configs

SEED = 0
TRIAL_COUNT = 10
LONG_TRIAL_COUNT = 5


@click.command()
@add_selection_options
def main(data_directory, prefixes, families, missing, jobs):
    """Rerun the selected agents on the selected families, and keep all other results.

    DATA contains warfarin_cs234.csv.gz, mushroom.csv.gz, shuttle.csv.gz and the directory tables.
    """
    suite = read_suite_with_data(data_directory, families)
    all_configs = read_agent_configs(include_external=True)
    empty = LeaderboardResults.create_empty(suite.select_families(), all_configs, SEED)
    for name, family in suite.families.items():
        start_time = time.perf_counter()
        cached = LeaderboardResults.load() if SHIPPED_RESULTS_PATH.exists() else empty
        cached_labels = {x for s in cached.families.get(name, {}).values() for x in s.with_log}
        configs = {
            label: config
            for label, config in select_configs(all_configs, prefixes).items()
            if config.includes_family(name) and not (missing and label in cached_labels)
        }
        if not configs:
            continue
        family_suite = suite.select_families(name)
        trial_count = LONG_TRIAL_COUNT if family.is_long else TRIAL_COUNT
        plan = build_plan(family_suite, configs, trial_count, SEED)
        runs = run_plan(plan, jobs=jobs, progress=False)
        if errors := [error for run in runs.values() for error in run.failures["error"]]:
            raise click.ClickException(errors[0])
        results = LeaderboardResults.create_empty(family_suite, configs, SEED)
        if (reasons := results.merge_cached_results(cached, trial_count)) and cached_labels:
            print(f"{name}: the other agents' results are dropped, as {reasons[name]}")
        results.add_runs(runs)
        save_results(empty, cached.families | results.families)
        print(f"{name}: {time.perf_counter() - start_time:.0f} s", flush=True)


def save_results(template, families):
    """Save `families` in the suite's order, with only the agents and the metadata of `template`."""
    ordered = {name: families[name] for name in read_full_suite().families if name in families}
    results = template.model_copy(update={"families": ordered})
    labels = [BASELINE_AGENT, *template.agent_infos]
    for scenario in results.scenarios.values():
        scenario.with_log, scenario.without_log = (
            {label: metrics[label] for label in labels if label in metrics}
            for metrics in (scenario.with_log, scenario.without_log)
        )
    results.save()


if __name__ == "__main__":
    main()
