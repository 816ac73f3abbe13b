"""`bandit-gym run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import EXISTING_FILE, agent_option, parse_agent, parse_keyword
from .running import add_run_options, run_and_report
from .table_options import add_table_options, create_table_source

if TYPE_CHECKING:
    from ..experiments.study import Study


@click.command("run")
@click.argument("file", required=False, type=EXISTING_FILE)
@click.option("--env", metavar="ID", help="An environment, instead of a study file.")
@click.option("--set", "keywords", multiple=True, metavar="KEY=VALUE", help="A keyword for --env.")
@agent_option
@click.option(
    "--feedback-every",
    type=click.IntRange(1),
    metavar="STEPS",
    help="Deliver rewards to the agents in batches of this many steps.",
)
@add_table_options
@add_run_options
def run_study(
    file: Path | None,
    env: str | None,
    keywords: tuple[str, ...],
    agents: tuple[str, ...],
    feedback_every: int | None,
    table_options: dict[str, Any],
    **options: Any,
) -> None:
    """Run a TOML study FILE, or some agents on one environment."""
    from ..experiments.study import Study
    from ..experiments.toml import read_toml

    if file and not (env or keywords or agents):
        study = read_toml(file, Study)
    elif not file and env and agents:
        tables = {text: parse_agent(text) for text in agents}
        env_kwargs = dict(map(parse_keyword, keywords))
        study = Study.model_validate({"env": env, "env_kwargs": env_kwargs, "agents": tables})
    else:
        raise click.UsageError("give either a study file, or --env and at least one --agent")
    for experiment in study.experiments:
        experiment.feedback_every = feedback_every or experiment.feedback_every
    if table_options:
        _apply_table_options(table_options, study)
    run_and_report([study], **options)


def _apply_table_options(table_options: dict[str, Any], study: "Study") -> None:
    """Add `table_options` to each file that `study` passes to an environment as `data`."""

    def add_options(data: Any) -> Any:
        if isinstance(data, dict):
            return data | table_options
        return create_table_source(data, table_options)

    agents = [agent for experiment in study.experiments for agent in experiment.agents.values()]
    tables: list[Any] = [*study.experiments, *study.portraits, *agents]
    data_tables = [table for table in tables if table.env_kwargs.get("data") is not None]
    sweeps = [sweep for experiment in study.experiments for sweep in experiment.sweep]
    data_sweeps = [sweep for sweep in sweeps if sweep.keyword == "data"]
    if not data_tables and not data_sweeps:
        raise click.UsageError("options for reading a table require one: --set data=FILE")
    for table in data_tables:
        table.env_kwargs["data"] = add_options(table.env_kwargs["data"])
    for sweep in data_sweeps:
        sweep.values = [add_options(data) for data in sweep.values]
