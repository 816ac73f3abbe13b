"""The `bandit-gym arms` command."""

from pathlib import Path
from typing import Any

import click

from .agent_file import agent_class_option, open_session
from .options import EXISTING_FILE
from .rule_options import add_rule_options
from .table_options import add_table_options, create_table_source


@click.command("arms")
@click.argument("agent_path", metavar="AGENT", type=EXISTING_FILE)
@click.option("--add", multiple=True, metavar="ARM", help="A new arm; it gets forced exploration.")
@click.option("--retire", multiple=True, metavar="ARM", help="An arm never to select again.")
@click.option("--arm-features", metavar="FILE", help="An item table. Its new items are added.")
@click.option("--retire-missing", is_flag=True, help="Retire the arms that the item table lacks.")
@add_rule_options
@agent_class_option
@add_table_options
def manage_arms(
    agent_path: Path, agent_class: str | None, table_options: dict[str, Any], **options: Any
) -> None:
    """List an AGENT's arms, rules and lift so far; add and retire arms, or change the rules."""
    from ..serving import report
    from ..serving.candidates import MAX_LISTED_ARMS
    from ..serving.rules import describe_rules

    if options["arm_features"] is not None:
        options["arm_features"] = create_table_source(options["arm_features"], table_options)
    session = open_session(agent_path, agent_class)
    agent, schema, lift, rules, groups, floor = session.update_arms(**options)
    forced_arms = agent.arm_registry.get_forced_arms(1)
    first_arm = 0
    if schema.catalog is not None:
        first_arm = len(schema.arms) - 10 if len(schema.arms) > MAX_LISTED_ARMS else 0
        counts = f"{len(schema.arms):,} arms, {agent.arm_registry.retired.sum():,} of them retired"
        click.echo(counts + ". The newest:" * bool(first_arm))
    for arm, label in enumerate(schema.arms[first_arm:], first_arm):
        status = " (forced exploration)" * (arm in forced_arms)
        status = " (retired)" if agent.arm_registry.retired[arm] else status
        has_trust = hasattr(agent, "trust") and arm not in forced_arms
        trust = f", trust in earlier data {agent.trust[arm]:.2f}" if has_trust else ""
        click.echo(f"{arm:>3}  {label}{status}{trust}")
    rules_text = describe_rules(rules, schema)
    lines = [
        rules_text and f"Rules in force: {rules_text}",
        report.format_change_points(getattr(agent, "changes", ())),
        report.format_total_lift(lift, schema),
        report.format_groups(groups, schema),
        report.format_floor(floor),
    ]
    click.echo("\n".join(filter(None, lines)))
