"""The `bandit-gym learn` and `bandit-gym batches` commands."""

from pathlib import Path
from typing import Any

import click

from .agent_file import agent_class_option, open_session
from .options import EXISTING_FILE
from .rule_options import reward_range_option
from .table_options import add_table_options, create_table_source


@click.command("learn")
@click.argument("agent_path", metavar="AGENT", type=EXISTING_FILE)
@click.argument("path", metavar="FILE", type=EXISTING_FILE)
@click.option("--action", metavar="COLUMN", help="The arms.  [default: as in the agent's log]")
@click.option("--reward", metavar="COLUMN", help="The rewards.  [default: as in the agent's log]")
@click.option("--cost", metavar="COLUMN", help="Instead of --reward, if the log had costs.")
@click.option("--out", type=Path, metavar="FILE", help="A new log of the rows that are learned.")
@click.option(
    "--remember",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="From now on, keep at least the latest N decisions.  [initially: 8,388,608]",
)
@click.option(
    "--missing-reward",
    type=float,
    metavar="X",
    help="The reward, such as 0, of each decision in the file's batches that has none.",
)
@click.option("--fair-sample", is_flag=True, help="Learn a partial batch even if it looks biased.")
@reward_range_option
@click.option("--ignore-context", is_flag=True, help="Do not check the file's context columns.")
@click.option("--allow-overrides", is_flag=True, help="Accept any arms that were sent instead.")
@agent_class_option
@add_table_options
def learn_rewards(
    agent_path: Path,
    path: Path,
    agent_class: str | None,
    table_options: dict[str, Any],
    **options: Any,
) -> None:
    """Update an AGENT with the rewards in a FILE that `decide` wrote, and print its lift so far.

    No decision is learned twice, and a changed reward is a correction. A decision with an empty
    reward stays pending for a later file.
    """
    from ..serving import report

    session = open_session(agent_path, agent_class)
    result = session.record_rewards(create_table_source(path, table_options), **options)
    lines = [
        f"{path}: {report.format_feedback_counts(result)}",
        report.format_change_points(result.change_points),
        report.format_total_lift(result.lift, result.schema),
        report.format_regression(result, result.schema),
        report.format_groups(result.groups, result.schema),
        report.format_floor(result.floor),
    ]
    click.echo("\n".join(filter(None, lines)))


@click.command("batches")
@click.argument("agent_path", metavar="AGENT", type=EXISTING_FILE)
@click.option("--undo", metavar="BATCH", help="Unlearn this batch's rewards.")
@click.option("--out", type=Path, metavar="FILE", help="A new log of all learned decisions.")
@agent_class_option
def manage_batches(
    agent_path: Path, undo: str | None, out: Path | None, agent_class: str | None
) -> None:
    """List an AGENT's stored batches, undo one, or export them as a log for `evaluate`."""
    if undo is not None and out is not None:
        raise click.UsageError("pass --undo or --out, not both")
    session = open_session(agent_path, agent_class)
    if undo is not None:
        click.echo(f"Batch {undo}: {session.undo_batch(undo):,} rewards undone")
    if out is not None:
        click.echo(f"{out}: {len(session.export_log(out)):,} rows")
    batches = session.list_batches()
    click.echo(batches.to_string(index=False) if len(batches) else "No decisions are stored")
