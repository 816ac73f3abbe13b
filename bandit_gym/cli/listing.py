"""`bandit-gym list`."""

from importlib import import_module
from pkgutil import resolve_name

import click
import gymnasium as gym


@click.command("list")
def list_components() -> None:
    """List the environments and the agents."""
    agents = import_module("agents")
    sections = {
        "Environments": {
            spec.id: resolve_name(spec.entry_point)
            for spec in gym.registry.values()
            if isinstance(spec.entry_point, str) and spec.entry_point.startswith("bandit_gym.")
        },
        "Agents": {
            name: value
            for name, value in sorted(vars(agents).items())
            if isinstance(value, type) and value is not agents.Agent
        },
    }
    formatter = click.HelpFormatter(max_width=120)
    for heading, classes in sections.items():
        with formatter.section(heading):
            formatter.write_dl(
                [(name, cls.__doc__.split("\n")[0]) for name, cls in classes.items()]
            )
    click.echo(formatter.getvalue(), nl=False)
