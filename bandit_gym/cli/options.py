"""Options that several commands share."""

import ast
from pathlib import Path
from typing import Any

import click

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

agent_option = click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="AGENT",
    help="LinUCB, my_module:MyAgent or 'LinUCB(alpha=0.5)'. Repeat it for each agent.",
)


def create_arm_value_option(option: str, metavar: str, help: str) -> Any:
    """Create a repeatable `ARM=NUMBER` option, whose value is a dict by arm name, or None."""

    def parse_pairs(_context: click.Context, _option: Any, texts: Any) -> dict[str, float] | None:
        values: dict[str, float] = {}
        for text in texts:
            arm, _, number = text.rpartition("=")
            if not arm:
                raise click.UsageError(f"{option} takes {metavar}, got {text!r}")
            if arm in values:
                raise click.UsageError(f"{option} names the arm {arm!r} twice")
            try:
                values[arm] = float(number)
            except ValueError:
                raise click.UsageError(f"{option} takes {metavar}, got {text!r}") from None
        return values or None

    return click.option(option, multiple=True, metavar=metavar, callback=parse_pairs, help=help)


arm_cost_option = create_arm_value_option(
    "--arm-cost", "ARM=X", "The cost of one use of an arm, in units of reward. Repeatable."
)


def parse_keyword(text: str) -> tuple[str, Any]:
    """Return the key and value of `KEY=VALUE`. The value is a Python literal or else a string."""
    key, separator, value = text.partition("=")
    if not separator:
        raise click.UsageError(f"--set takes KEY=VALUE, got {text!r}")
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return key, value


def parse_agent(text: str) -> dict[str, Any]:
    """Return `Name(key=value, …)` as a study file's agent table. Unquoted names are strings."""
    import_path, parenthesis, arguments = text.partition("(")
    try:
        call = ast.parse(f"f({arguments if parenthesis else ')'}", mode="eval").body
    except SyntaxError:
        call = None
    if not isinstance(call, ast.Call) or call.args:
        raise click.UsageError(f"--agent takes Name or 'Name(key=value, …)', got {text!r}")
    return {"agent": import_path} | dict(map(parse_keyword, map(ast.unparse, call.keywords)))
