"""Data files and options shared by the scripts that tune and record the leaderboard."""

from pathlib import Path

import click

from bandit_gym.experiments.leaderboard.suite import read_suite

FILE_NAMES = {
    "warfarin": "warfarin_cs234.csv.gz",
    "mushroom": "mushroom.csv.gz",
    "shuttle": "shuttle.csv.gz",
    "tables": "tables",
}


def add_selection_options(command):
    """Add the DATA argument, and the options that select agents and families, to `command`."""
    directory = click.Path(exists=True, file_okay=False, path_type=Path)
    for option in [
        click.option("--jobs", type=int, help="Processes to use.  [default: all cores]"),
        click.option("--missing", is_flag=True, help="Only what the package does not ship yet."),
        click.option("--family", "families", multiple=True, help="Only these families."),
        click.option("--agent", "prefixes", multiple=True, help="Only labels with this prefix."),
        click.argument("data_directory", metavar="DATA", type=directory),
    ]:
        command = option(command)
    return command


def read_suite_with_data(data_directory, families):
    """Return the suite of `families`, with each of `FILE_NAMES` that is in `data_directory`."""
    paths = {family: data_directory / name for family, name in FILE_NAMES.items()}
    return read_suite({family: path for family, path in paths.items() if path.exists()}, families)


def select_configs(configs, prefixes):
    """Return the `configs` whose label starts with one of `prefixes`; all if there are none."""
    for prefix in prefixes:
        if not any(label.startswith(prefix) for label in configs):
            raise click.UsageError(f"no label starts with {prefix!r}")
    return {label: config for label, config in configs.items() if label.startswith(prefixes or "")}
