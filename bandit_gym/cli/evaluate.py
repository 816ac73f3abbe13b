"""The `bandit-gym evaluate` command."""

import warnings
from pathlib import Path
from typing import Any

import click

from ..core.agent_factory import resolve_agent
from ..core.output_directory import validate_output_directory
from .options import agent_option, arm_cost_option, parse_agent
from .running import generate_output_path
from .table_options import add_log_options, add_table_options, read_log_from_options


@click.command("evaluate")
@click.argument("log_path", metavar="LOG")
@add_log_options
@agent_option
@click.option(
    "--baseline",
    metavar="NAME",
    help="The arm, policy or column of the current policy's arms to measure lift against.",
)
@arm_cost_option
@click.option("--seed", type=click.IntRange(0), default=0, help="Seed for the folds and agents.")
@click.option("--out", type=Path, metavar="DIR", help="A new directory.  [default: results/…]")
@add_table_options
def evaluate_policies(
    log_path: str,
    log_options: dict[str, Any],
    table_options: dict[str, Any],
    agents: tuple[str, ...],
    baseline: str | None,
    arm_cost: dict[str, float] | None,
    seed: int,
    out: Path | None,
) -> None:
    """Estimate from a LOG which policy to deploy, and its lift.

    Without --agent, it evaluates AdaptiveTransfer, LinUCB and SquareCB.
    """
    from ..evaluation.off_policy import evaluate, find_baseline_column

    output_directory = validate_output_directory(out or generate_output_path())
    specs = {text: parse_agent(text) for text in agents}
    policies = {text: resolve_agent(spec.pop("agent"), **spec) for text, spec in specs.items()}
    log = read_log_from_options(log_path, log_options, table_options)
    if column := find_baseline_column(baseline, log):
        log = read_log_from_options(log_path, log_options | {"baseline": column}, table_options)
        baseline = None
    with warnings.catch_warnings():  # The report's diagnostics have the same text.
        warnings.filterwarnings("ignore", "The importance weights of")
        evaluation = evaluate(
            log, policies or None, baseline=baseline, arm_cost=arm_cost, seed=seed
        )
    click.echo(f"{evaluation}\n\n{log.account()}")
    click.echo(f"\nReport: {evaluation.report(output_directory)}")
