"""`bandit-gym leaderboard`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import EXISTING_FILE, agent_option, parse_agent
from .running import add_run_options, manage_output_directory, report_run_status
from .table_options import add_table_options

if TYPE_CHECKING:
    from ..experiments.leaderboard.agent_configs import AgentConfig, SearchSpace
    from ..experiments.leaderboard.scores import AgentScore
    from ..experiments.leaderboard.suite import Suite

DEFAULT_TRIAL_COUNT = 5
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("leaderboard")
@agent_option
@click.option(
    "--zoo/--no-zoo",
    "run_builtin_agents",
    default=True,
    help="Run the built-in agents too, or use their shipped results.",
)
@click.option(
    "--tune",
    multiple=True,
    is_flag=False,
    flag_value="",
    metavar="[KEY=LOW:HIGH]",
    help="Also rank each --agent tuned, on the baselines' budget. Repeat it for each "
    "hyperparameter; without a value, it searches around every positive float default.",
)
@click.option(
    "--family", "families", multiple=True, metavar="NAME", help="Run only these families."
)
@click.option("--tables", type=EXISTING_DIRECTORY, help="Labeled tables, to add their family.")
@click.option(
    "--label",
    "label_columns",
    multiple=True,
    metavar="[TABLE=]COLUMN",
    help="The label column in --tables, for all or for one.  [default: class]",
)
@click.option("--warfarin", type=EXISTING_FILE, help="The IWPC table, to add its family.")
@click.option("--mushroom", type=EXISTING_FILE, help="UCI Mushroom, with label column `class`.")
@click.option("--shuttle", type=EXISTING_FILE, help="UCI Shuttle, with label column `class`.")
@add_table_options
@add_run_options
def rank_agents(
    agents: tuple[str, ...],
    run_builtin_agents: bool,
    tune: tuple[str, ...],
    families: tuple[str, ...],
    label_columns: tuple[str, ...],
    table_options: dict[str, Any],
    trials: int | None,
    seed: int | None,
    **options: Any,
) -> None:
    """Rank agents on fixed scenarios with helpful, useless and misleading logs."""
    from ..core.output_directory import validate_output_directory
    from ..experiments.leaderboard import agent_configs
    from ..experiments.leaderboard.report import run_leaderboard
    from ..experiments.leaderboard.suite import read_suite

    if not agents and (tune or not run_builtin_agents):
        raise click.UsageError(f"{'--tune' if tune else '--no-zoo'} needs at least one --agent")
    file_families = "warfarin", "mushroom", "shuttle", "tables"
    data_paths = {name: path for name in file_families if (path := options.pop(name))}
    if label_columns and "tables" not in data_paths:
        raise click.UsageError("--label names a column in --tables, which is missing")
    suite = read_suite(data_paths, families, label_columns, table_options)
    search_space = dict(map(_parse_search_range, filter(None, tune)))
    builtin_configs = agent_configs.read_agent_configs() if run_builtin_agents else {}
    user_configs = {}
    for text in agents:
        arguments = parse_agent(text)
        is_reserved = text in [*builtin_configs, agent_configs.BASELINE_AGENT]
        user_configs[f"{text} (yours)" if is_reserved else text] = agent_configs.AgentConfig(
            agent=arguments.pop("agent"), hyperparameters=arguments, origin="user"
        )
    with manage_output_directory(options) as output_directory:
        if tune and not options["resume"]:
            validate_output_directory(output_directory)  # Fail before the tuning, not after.
        for label, config in list(user_configs.items()) if tune else []:
            tuned_config = _tune_agent(label, config, suite, search_space, options)
            user_configs[label + agent_configs.TUNED_SUFFIX] = tuned_config
        runs, rankings, notes = run_leaderboard(
            suite,
            builtin_configs | user_configs,
            trials or DEFAULT_TRIAL_COUNT,
            seed or 0,
            **options,
        )
    _print_rankings(rankings, list(user_configs))
    for note in notes:
        click.echo(note)
    report_run_status(output_directory, runs)


def _parse_search_range(text: str) -> tuple[str, tuple[float, float]]:
    """Parse `KEY=LOW:HIGH` into (key, (low, high))."""
    name, _, bounds = text.partition("=")
    try:
        low, high = map(float, bounds.split(":"))
    except ValueError:
        low = high = math.nan
    if not (name and 0 < low < high < math.inf):
        raise click.UsageError(f"--tune takes KEY=LOW:HIGH with 0 < LOW < HIGH, got {text!r}")
    return name, (low, high)


def _tune_agent(
    label: str,
    config: "AgentConfig",
    suite: "Suite",
    search_space: "SearchSpace",
    options: Mapping[str, Any],
) -> "AgentConfig":
    """Tune `config` in each family of `suite`, print each result, and return the tuned copy."""
    from ..experiments.leaderboard.tuning import infer_search_space, tune_hyperparameters

    search_space = search_space or infer_search_space(config)
    run_options = {name: value for name, value in options.items() if name not in ("out", "resume")}
    tuned = {}
    for family in suite.families:
        best = tune_hyperparameters(suite, family, config, search_space, **run_options)
        if best is not None:
            tuned[family] = best
            click.echo(f"{label} in {family}: {best or 'its defaults'}")
    return config.apply_tuning(tuned)


def _print_rankings(rankings: Mapping[str, list["AgentScore"]], user_labels: list[str]) -> None:
    """Print the top three agents of each ranking, and the agents in `user_labels`."""
    from ..experiments.leaderboard.report import format_rank

    for name, scores in rankings.items():
        click.echo(f"{name}: regret relative to the uniform policy ({len(scores)} ranked)")
        for rank, score in enumerate(scores, 1):
            if rank <= 3 or score.label in user_labels:
                rank_text = format_rank(rank, score)
                click.echo(f"{rank_text:>8}  {score.regret.mean:6.1%}  {score.label}")
        for label in user_labels:
            if label not in [score.label for score in scores]:
                click.echo(f"{'n/a':>8}  {'':6}  {label}")
