"""The options for the rules that an agent is served under."""

import click

from .options import arm_cost_option, create_arm_value_option
from .table_options import Command

_OPTIONS = [
    click.option(
        "--baseline",
        metavar="ARM|COLUMN",
        help="The current policy: an arm, or a column of arms. The holdout then plays it.",
    ),
    click.option("--group", metavar="COLUMN", help="Groups, each with its own floor and lift."),
    click.option(
        "--max-loss",
        type=float,
        metavar="X",
        help="Keep the mean reward so far within X of the baseline's, in each group.",
    ),
    arm_cost_option,
    create_arm_value_option(
        "--capacity", "ARM=N", "The most rows of a batch that get an arm. Repeatable."
    ),
    click.option("--budget", type=float, metavar="X", help="The highest total cost of a batch."),
    click.option("--reset-rules", is_flag=True, help="First remove the rules of earlier calls."),
]
reward_range_option = click.option(
    "--reward-range", type=(float, float), metavar="LOW HIGH", help="The valid range from now on."
)


def add_rule_options(command: Command) -> Command:
    """Add the keywords of `ServingSession.update_rules` to `command`."""
    for option in reversed([*_OPTIONS, reward_range_option]):
        command = option(command)
    return command
