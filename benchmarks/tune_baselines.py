"""Tune the leaderboard's baselines, with equal budgets and on seeds that no ranking uses."""

import json

import click

from bandit_gym.experiments.leaderboard.agent_configs import (
    TUNED_HYPERPARAMETERS_PATH,
    read_agent_registry,
)
from bandit_gym.experiments.leaderboard.tuning import tune_hyperparameters
from benchmarks.leaderboard_data import add_selection_options, read_suite_with_data, select_configs


@click.command()
@add_selection_options
def main(data_directory, prefixes, families, missing, jobs):
    """Rewrite the shipped hyperparameters of the selected agents and families.

    DATA contains warfarin_cs234.csv.gz, mushroom.csv.gz, shuttle.csv.gz and the directory tables.
    """
    suite = read_suite_with_data(data_directory, families)
    registry = read_agent_registry()
    for label, config in select_configs(registry.agents, prefixes).items():
        if not config.search_names:
            continue
        for family in filter(config.includes_family, suite.families):
            tuned = json.loads(TUNED_HYPERPARAMETERS_PATH.read_text("utf-8"))
            if missing and family in tuned.get(label, {}):
                continue
            bounds = registry.get_search_space(config, family)
            best = tune_hyperparameters(suite, family, config, bounds, jobs=jobs, progress=False)
            print(label, family, best, flush=True)
            if best is not None:
                tuned.setdefault(label, {})[family] = best
                text = json.dumps(tuned, indent=1, ensure_ascii=False)
                TUNED_HYPERPARAMETERS_PATH.write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
