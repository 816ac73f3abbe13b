"""The options and the session that the serving commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.agent_factory import resolve_agent

if TYPE_CHECKING:
    from ..serving.session import ServingSession

agent_class_option = click.option(
    "--agent", "agent_class", metavar="MODULE:CLASS", help="The agent's class, if user-defined."
)


def open_session(path: Path, agent_class: str | None) -> "ServingSession":
    """Return a session on the agent at `path` that prints its messages."""
    from ..serving.session import ServingSession

    own_code = {} if agent_class is None else {"cls": resolve_agent(agent_class)}
    return ServingSession(path, notify=click.echo, **own_code)
