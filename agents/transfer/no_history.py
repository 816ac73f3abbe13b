"""The baseline that ignores logged data."""

from .wrapper import AgentWrapper


class NoHistory(AgentWrapper):
    """An online agent that starts cold, whatever the offline dataset.

    Args:
        base: The online agent's class. It needs only the standard constructor, `act` and `update`.
        **settings: Keyword arguments for `base`.
    """

    type_id = "NoHistory"
