"""The `bandit-gym fit` command."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from ..core.agent_factory import resolve_agent
from .options import arm_cost_option, parse_agent
from .table_options import add_log_options, add_table_options, read_log_from_options


@click.command("fit")
@click.argument("log_path", metavar="LOG")
@add_log_options
@click.option(
    "--agent",
    "agent_text",
    default="AdaptiveTransfer",
    show_default=True,
    metavar="AGENT",
    help="LinUCB, my_module:MyAgent or 'LinUCB(alpha=0.5)'.",
)
@arm_cost_option
@click.option("--seed", type=click.IntRange(0), default=0, help="Seed for the agent.")
@click.option("--out", type=Path, required=True, metavar="FILE", help="A new file for the agent.")
@add_table_options
def fit_agent(
    log_path: str,
    log_options: dict[str, Any],
    table_options: dict[str, Any],
    agent_text: str,
    arm_cost: dict[str, float] | None,
    seed: int,
    out: Path,
) -> None:
    """Fit an agent to a LOG, and save it for `decide` and `learn`."""
    import agents

    from ..data.parsing.values import format_names
    from ..serving.files import validate_output_path
    from ..serving.fitting import create_agent_file

    validate_output_path(out)
    spec = parse_agent(agent_text)
    factory = resolve_agent(spec.pop("agent"), **spec)
    cls = factory.func if isinstance(factory, partial) else factory
    if not (isinstance(cls, type) and issubclass(cls, agents.Agent)):
        raise TypeError(f"--agent must be a subclass of agents.Agent to be saved, got {agent_text}")
    log = read_log_from_options(log_path, log_options, table_options)
    arguments = log.observation_space, log.action_space, log.dataset
    messages = [f"Warning: {message}" for message in log.warnings]
    create_agent_file(out, factory(*arguments, seed=seed), log, messages.append, arm_cost)
    click.echo(f"{out}: {cls.__name__}, from {len(log.dataset):,} rows of {log_path}")
    click.echo("\n".join([f"Arms: {format_names(log.arms)}", log.account(), *messages]))
