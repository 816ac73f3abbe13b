"""The rules that an agent is served under. They stay in its file until they are changed."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import numpy as np

from ..core import validate_integer, validate_number
from ..data.arm_values import resolve_arm_costs, resolve_arm_values
from ..data.encoding.column_encoders import FrozenModel
from ..data.labels import find_arm_indices
from ..data.parsing.values import format_names, normalize_text
from ..data.schema import LogSchema


class RuleOptions(TypedDict, total=False):
    """The keywords of `ServingSession.update_rules`. None leaves a rule as it is."""

    baseline: Any
    group: str | None
    max_loss: float | None
    arm_cost: Mapping[Any, float] | None
    capacity: Mapping[Any, float] | None
    budget: float | None
    reward_range: tuple[float, float] | None
    reset_rules: bool


class Rules(FrozenModel):
    """The rules in force. Arms are given by index. The field names are a stored format.

    Attributes:
        baseline_arm: The baseline, if it is one arm.
        baseline_column: The column of each row's baseline arm, if it is not.
        group: The column of groups.
        max_loss: The floor's allowed mean loss.
        costs: The nonzero cost of each arm.
        capacities: The most decisions of a batch that each limited arm may get.
        budget: The highest total cost of a batch.
        baseline_time: When the baseline last changed, in microseconds since the Unix epoch.
        start_time: When the baseline or `group` last changed.
        reward_center: The mean reward that was known when the floor first allowed a departure.
    """

    baseline_arm: int | None = None
    baseline_column: str | None = None
    group: str | None = None
    max_loss: float | None = None
    costs: dict[int, float] = {}  # noqa: RUF012
    capacities: dict[int, int] = {}  # noqa: RUF012
    budget: float | None = None
    baseline_time: int = 0
    start_time: int = 0
    reward_center: float | None = None

    @property
    def has_baseline(self) -> bool:
        return self.baseline_arm is not None or self.baseline_column is not None

    @property
    def has_limits(self) -> bool:
        return bool(self.capacities) or self.budget is not None

    @property
    def changes_draw(self) -> bool:
        """Whether decisions differ from the agent's own."""
        return self.has_baseline or self.has_limits or bool(self.costs)

    def get_costs(self, arm_count: int) -> np.ndarray:
        """Return each arm's cost, shape (n_arms,)."""
        costs = np.zeros(arm_count)
        costs[list(self.costs)] = list(self.costs.values())
        return costs


def merge_rules(rules: Rules, schema: LogSchema, options: RuleOptions) -> Rules:
    """Return `rules` with the changes in `options`, or raise ValueError for an invalid one."""
    if unknown := options.keys() - RuleOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword arguments: {format_names(sorted(unknown))}")
    times = rules.model_dump(include={"baseline_time", "start_time", "reward_center"})
    fields = (Rules(**times) if options.get("reset_rules") else rules).model_dump()
    arms = schema.arms
    if (baseline := options.get("baseline")) is not None:
        if not np.isscalar(baseline):
            raise TypeError(f"--baseline must name an arm or a column, got {type(baseline)}")
        (arm,) = find_arm_indices(arms, [baseline])
        fields["baseline_arm"] = arm if arm >= 0 else None
        fields["baseline_column"] = None if arm >= 0 else normalize_text(baseline)
    if (group := options.get("group")) is not None:
        if not np.isscalar(group):
            raise TypeError(f"--group must name one column, got {type(group)}")
        fields["group"] = normalize_text(group)
    for name, value in (("max_loss", options.get("max_loss")), ("budget", options.get("budget"))):
        if value is not None:
            option = "--" + name.replace("_", "-")
            fields[name] = None if value == math.inf else validate_number(option, value, 0)
    if (arm_cost := options.get("arm_cost")) is not None:
        costs = resolve_arm_costs(arms, arm_cost)
        fields["costs"] |= {arm: costs[arm] for arm in find_arm_indices(arms, arm_cost)}
        fields["costs"] = {arm: cost for arm, cost in fields["costs"].items() if cost}
    if (capacity := options.get("capacity")) is not None:
        for arm, count in resolve_arm_values("--capacity", arms, capacity).items():
            fields["capacities"].pop(arm, None)
            if count != math.inf:
                count = int(count) if isinstance(count, float) and count.is_integer() else count
                fields["capacities"][arm] = validate_integer(f"--capacity of {arms[arm]!r}", count)
    now = time.time_ns() // 1000
    if any(fields[name] != getattr(rules, name) for name in ("baseline_arm", "baseline_column")):
        fields |= {"baseline_time": now, "start_time": now}
    if fields["group"] != rules.group:
        fields["start_time"] = now
    merged = Rules(**fields)
    if merged.max_loss is not None and not merged.has_baseline:
        raise ValueError("--max-loss needs --baseline: an arm, or a column of arms")
    if merged.budget is not None and not merged.costs:
        raise ValueError("--budget needs --arm-cost: without costs, no arm uses the budget")
    return merged


def describe_rules(rules: Rules, schema: LogSchema) -> str:
    """Return `rules` as the options that set them, or "" if there are none."""
    return ", ".join(_iterate_options(rules, schema))


def _iterate_options(rules: Rules, schema: LogSchema) -> Iterator[str]:
    if rules.baseline_arm is not None:
        yield f"--baseline {schema.arms[rules.baseline_arm]}"
    if rules.baseline_column is not None:
        yield f"--baseline {rules.baseline_column} (a column)"
    if rules.group is not None:
        yield f"--group {rules.group}"
    if rules.max_loss is not None:
        yield f"--max-loss {rules.max_loss:g}"
    yield from (f"--arm-cost {schema.arms[arm]}={cost:g}" for arm, cost in rules.costs.items())
    yield from (f"--capacity {schema.arms[arm]}={count}" for arm, count in rules.capacities.items())
    if rules.budget is not None:
        yield f"--budget {rules.budget:.15g}"
