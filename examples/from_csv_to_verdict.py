"""Off-policy evaluation: from a CSV of logged offers to a verdict on what to deploy."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bandit_gym

directory = Path(tempfile.mkdtemp(prefix="verdict-"))

# A synthetic log. The logging policy favors coupons, which are best only for new customers.
rng = np.random.default_rng(0)
row_count = 4000
logging_policy = {"coupon": 0.5, "free shipping": 0.25, "nothing": 0.25}
table = pd.DataFrame(
    {
        "months": rng.integers(1, 37, row_count),
        "device": rng.choice(["phone", "laptop"], row_count),
        "offer": rng.choice(list(logging_policy), row_count, p=list(logging_policy.values())),
    }
)
is_optimal = table.offer == np.where(table.months <= 12, "coupon", "free shipping")
table["propensity"] = table.offer.map(logging_policy)
table["visit"] = (rng.random(row_count) < 0.1 + 0.15 * is_optimal).astype(int)
table.to_csv(directory / "offers.csv", index=False)

log = bandit_gym.read_log(
    directory / "offers.csv",
    action="offer",
    reward="visit",
    context=["months", "device"],
    propensity="propensity",
)
# An agent to train, and a fixed rule as action probabilities, shape (n_samples, n_arms).
rule = pd.get_dummies(table.device.map({"phone": "coupon", "laptop": "free shipping"}))
policies = {"LinUCB": "LinUCB", "by device": rule.reindex(columns=log.arms, fill_value=False)}
evaluation = bandit_gym.evaluate(log, policies)
print(evaluation)
print(f"\nReport: {evaluation.report(directory / 'report')}")
