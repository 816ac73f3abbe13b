"""The `bandit-gym decide` command."""

from pathlib import Path
from typing import Any

import click

from .agent_file import agent_class_option, open_session
from .options import EXISTING_FILE
from .rule_options import add_rule_options
from .table_options import add_table_options, create_name_list_option, create_table_source

_MAX_LISTED_ARMS = 20


@click.command("decide")
@click.argument("agent_path", metavar="AGENT", type=EXISTING_FILE)
@click.argument("path", metavar="TABLE", type=EXISTING_FILE)
@click.option(
    "--out", type=Path, required=True, metavar="FILE", help="A new .csv, .parquet or .xlsx file."
)
@click.option(
    "--holdout",
    default=0.0,
    metavar="FRACTION",
    help="The fraction of rows, such as 0.1, that get the baseline or else a random arm, "
    "to measure lift.  [default: 0]",
)
@create_name_list_option("--arms", "Select only from these arms.")
@create_name_list_option("--exclude", "Do not select these arms.")
@click.option("--mask", metavar="COLUMN", help="Each row's available arms, as A|B, or * for all.")
@click.option("--top-k", type=int, metavar="K", help="Rank K arms, and write a row for each slot.")
@click.option("--action", metavar="NAME", help="The new column of arms.  [default: as in the log]")
@click.option(
    "--reward",
    "--cost",
    "reward",
    metavar="NAME",
    help="The empty column.  [default: as in the log]",
)
@click.option("--propensity", metavar="NAME", help="The propensity column.  [default: propensity]")
@add_rule_options
@click.option(
    "--explain",
    is_flag=True,
    help="Add the expected reward with its interval, the runner-up, and the reason for the arm.",
)
@agent_class_option
@add_table_options
def choose_arms(
    agent_path: Path,
    path: Path,
    agent_class: str | None,
    table_options: dict[str, Any],
    **options: Any,
) -> None:
    """Choose an arm for each row of a TABLE of contexts.

    The output has the table's columns, then the arm, its propensity, the holdout flag, the decision
    id, an empty reward column, the available arms and the time. Fill in the rewards, and pass the
    file to `learn`.

    The baseline, groups, floor, costs and limits stay in force for later calls.
    """
    from ..serving.columns import HOLDOUT_COLUMN

    session = open_session(agent_path, agent_class)
    table = session.choose_arms(create_table_source(path, table_options), **options)
    held_out_count = table[HOLDOUT_COLUMN].sum()
    click.echo(f"{options['out']}: {len(table):,} decisions, {held_out_count:,} of them held out")
    counts = table[table.attrs["action"]].value_counts()
    for arm, count in counts.iloc[:_MAX_LISTED_ARMS].items():
        click.echo(f"{count:>11,}  {arm}")
    if len(others := counts.iloc[_MAX_LISTED_ARMS:]):
        click.echo(f"{others.sum():>11,}  over {len(others):,} other arms")
    if table.attrs["rules"]:
        click.echo(f"Rules in force: {table.attrs['rules']}")
