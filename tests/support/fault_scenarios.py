"""Logs from ordinary operations that mislead a naive evaluation, with each arm's true lift."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bandit_gym


class FaultLog(NamedTuple):
    """A table, the arguments of `read_log`, and true lifts and values by policy label."""

    table: pd.DataFrame
    options: dict[str, Any]
    lifts: dict[str, float]
    values: dict[str, float]
    baseline: str | None = None

    def read(self, **overrides):
        options = {"context": ["x"], "propensity": "propensity"} | self.options | overrides
        return bandit_gym.read_log(self.table, "arm", "reward", **options)

    def evaluate(self, policies=None, **overrides):
        log = self.read(**overrides)
        return bandit_gym.evaluate(log, policies or {}, baseline=self.baseline, progress=False)


def sample_table(rng, probabilities, means, noise_std=None):
    """Return a log of arms a, b, c, …; `probabilities` and `means` have shape (n_rows, n_arms)."""
    actions = (probabilities / rng.standard_exponential(probabilities.shape)).argmax(axis=1)
    index = np.arange(len(actions)), actions
    rates = np.broadcast_to(means, probabilities.shape)[index]
    rewards = rng.normal(rates, noise_std) if noise_std else (rng.random(len(rates)) < rates) * 1
    columns = {"x": rng.normal(size=len(actions)), "arm": np.array(list("abcd"))[actions]}
    return pd.DataFrame(columns | {"reward": rewards, "propensity": probabilities[index]})


def create_null_log(table, value, **options):
    """Return `table` as a log in which every arm has the same true `value`."""
    labels = [f"always {arm}" for arm in table.arm.unique()]
    return FaultLog(table, options, dict.fromkeys(labels, 0.0), dict.fromkeys(labels, value))


def create_added_arm_log(rng, has_mask=True, row_count=4000):
    """Arm c, which pays 15% less, is added as a season with doubled rewards begins."""
    is_late = np.arange(row_count) >= row_count // 2
    probabilities = np.where(is_late[:, None], 1 / 3, [0.5, 0.5, 0])
    table = sample_table(rng, probabilities, np.outer(0.2 + 0.2 * is_late, [1, 1, 0.85]))
    # Against the late logging policy, which has a value of 0.38.
    lifts = {"always a": 0.01, "always b": 0.01, "always c": -0.02 if has_mask else -0.04}
    values = {"always a": 0.3, "always b": 0.3, "always c": 0.27 if has_mask else 0.34}
    if not has_mask:
        return FaultLog(table, {}, lifts, values)
    table["decision_id"] = [f"d{index}" for index in range(row_count)]
    table["available_arms"] = np.where(is_late, "a|b|c", "a|b")
    table["decision_time"] = np.where(is_late, "2024-12-01T03:00:00Z", "2024-11-01T03:00:00Z")
    return FaultLog(table.sample(frac=1, random_state=rng), {"propensity": None}, lifts, values)


def create_eligibility_log(rng, row_count=4000, **options):
    """70% of the rows are eligible for arm b, which doubles a conversion rate of 10%."""
    is_eligible = rng.random(row_count) < 0.7
    table = sample_table(rng, np.where(is_eligible[:, None], 0.5, [1, 0]), [0.1, 0.2])
    table["eligible"] = np.where(is_eligible, "*", "a")
    lifts = {"always a": -0.035, "always b": 0.035}
    values = {"always a": 0.1, "always b": 0.17}
    return FaultLog(table, {"mask": "eligible"} | options, lifts, values)


def create_filled_propensity_log(rng, row_count=3000):
    """The logging policy is 60/30/10 by segment, but every propensity is recorded as 1/3."""
    segments = rng.integers(3, size=row_count)
    probabilities = np.array([np.roll([0.6, 0.3, 0.1], shift) for shift in range(3)])[segments]
    table = sample_table(rng, probabilities, 0.1 + 0.1 * segments[:, None])
    table = table.assign(segment=np.array(list("uvw"))[segments], propensity=1 / 3)
    return create_null_log(table, 0.2, context=["x", "segment"])


def create_cluster_log(rng, cluster_count=40, size=100, is_randomized=True, **options):
    """Each unit has its own mean and, if `is_randomized`, one arm. The arms have no effect."""
    units = rng.permutation(np.arange(cluster_count).repeat(size))
    means = rng.normal(15, 3, cluster_count)[units, None]
    probabilities = np.eye(2)[rng.integers(2, size=cluster_count)][units]
    if not is_randomized:
        probabilities = np.full(probabilities.shape, 0.5)
    table = sample_table(rng, probabilities, means, noise_std=5)
    table = table.assign(unit=[f"u{unit}" for unit in units], propensity=0.5)
    return create_null_log(table, 15.0, **options)


def create_ramp_log(rng, has_time=True, row_count=4000):
    """Arm b, which is worse, goes from 10% to 90% of the rows as the base rate doubles."""
    is_late = np.arange(row_count) >= row_count // 2
    probabilities = np.where(is_late[:, None], [0.1, 0.9], [0.9, 0.1])
    table = sample_table(rng, probabilities, 0.1 + 0.1 * is_late[:, None] - [0, 0.02])
    options = {"propensity": None}
    if has_time:
        table = table.assign(day=np.arange(row_count) // 100).sample(frac=1, random_state=rng)
        options["time"] = "day"
    lifts = {"always a": 0.01, "always b": -0.01}
    return FaultLog(table, options, lifts, {"always a": 0.15, "always b": 0.13})


def create_first_arm_propensity_log(rng, row_count=1000):
    """The propensity column holds the probability of arm b, whichever arm was logged."""
    table = sample_table(rng, np.tile([0.8, 0.2], (row_count, 1)), 0.2)
    return create_null_log(table.assign(propensity=0.2), 0.2)


def create_small_control_log(rng, row_count=6000):
    """94% of the rows get arm b, which adds 4.3 points to the control arm a."""
    table = sample_table(rng, np.tile([0.06, 0.94], (row_count, 1)), [0.05, 0.093])
    lifts = {"always b": 0.043, "old policy": 0.94 * 0.043}
    return FaultLog(table, {}, lifts, {"always a": 0.05, "always b": 0.093}, baseline="a")


def create_leakage_log(rng, column, row_count=2000, **options):
    """The context has `revenue`, which restates the reward, or `opened`, which only b can set."""
    table = sample_table(rng, np.full((row_count, 2), 0.5), 0.1)
    table["revenue"] = 20 * table.reward
    table["opened"] = (table.arm == "b") & (rng.random(row_count) < 0.3 + 0.5 * table.reward)
    return create_null_log(table, 0.1, context=["x", column], **options)


FAULT_SCENARIOS = {
    "added arm, from decide": create_added_arm_log,
    "added arm, no mask": partial(create_added_arm_log, has_mask=False),
    "eligibility": create_eligibility_log,
    "eligibility, no propensities": partial(create_eligibility_log, propensity=None),
    "filled propensities": create_filled_propensity_log,
    "one arm's propensity": create_first_arm_propensity_log,
    "40 shops": partial(create_cluster_log, cluster="unit"),
    "40 shops, detected, no propensities": partial(create_cluster_log, propensity=None),
    "12 shops": partial(create_cluster_log, cluster_count=12, cluster="unit"),
    "300 customers": partial(create_cluster_log, cluster_count=300, size=20, cluster="unit"),
    "300 repeat customers, detected": partial(
        create_cluster_log, cluster_count=300, size=20, is_randomized=False
    ),
    "ramp, with time": create_ramp_log,
    "ramp, in time order": partial(create_ramp_log, has_time=False),
    "small control": create_small_control_log,
    "revenue in context": partial(create_leakage_log, column="revenue"),
    "opened in context": partial(create_leakage_log, column="opened"),
    "opened, no propensities": partial(create_leakage_log, column="opened", propensity=None),
}


def score_fault_log(fault):
    """Return whether `evaluate` rejects `fault`, names a winner, and covers each true number."""
    try:
        summary = fault.evaluate().summary()
    except ValueError:
        return {"rejected": True, "cannot tell": False, "winner": False, "false winner": False}
    reliable = summary[summary.can_tell]
    lifts = pd.Series(fault.lifts)
    winners = reliable.lift_low[reliable.lift_low > 0].index.intersection(lifts.index)
    truth = reliable.assign(true_lift=lifts, true_value=pd.Series(fault.values))
    return {
        "rejected": False,
        "cannot tell": reliable.index.intersection(lifts.index).empty,
        "winner": len(winners) > 0,
        "false winner": (lifts[winners] <= 0).any(),
        "lifts covered": not truth.eval("true_lift < lift_low or true_lift > lift_high").any(),
        "values covered": truth.dropna(subset="true_value")
        .eval("low <= true_value <= high")
        .mean(),
    }
