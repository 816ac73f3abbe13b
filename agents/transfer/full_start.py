"""The baseline that treats logged data as online data."""

from .wrapper import AgentWrapper


class FullStart(AgentWrapper):
    """An online agent that is trained on the whole offline dataset before its first step.

    Args:
        base: The online agent's class. It needs only the standard constructor, `act` and `update`.
        **settings: Keyword arguments for `base`.
    """

    type_id = "FullStart"
    pretrains_learner = True
