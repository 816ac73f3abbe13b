"""A synthetic log with known click rates: arm 0 is best for x < 0, arm 1 for x > 0, arm 2 never."""

import numpy as np
import pandas as pd

import bandit_gym

# The true value of the optimal policy and of each baseline.
TRUE_VALUES = {"best": 0.6, "uniform": 0.3, "always a": 0.4, "always b": 0.4, "always c": 0.1}


def compute_click_rates(x):
    """Return each arm's expected reward, shape (n_samples, 3)."""
    return np.column_stack([np.where(x < 0, 0.6, 0.2), np.where(x < 0, 0.2, 0.6), 0.1 + 0 * x])


def create_offer_table(
    row_count=1500, logging_policy=lambda x: np.full((len(x), 3), 1 / 3), seed=0
):
    """Return a log as a table. `logging_policy` maps `x` to probabilities, shape (n_samples, 3)."""
    rng = np.random.default_rng(seed)
    x, irrelevant = rng.uniform(-1, 1, (2, row_count))
    probabilities = logging_policy(x)
    actions = (probabilities / rng.standard_exponential(probabilities.shape)).argmax(axis=1)
    logged_index = np.arange(row_count), actions
    clicks = (rng.random(row_count) < compute_click_rates(x)[logged_index]).astype(int)
    columns = {"x": x, "irrelevant": irrelevant, "offer": np.array(["a", "b", "c"])[actions]}
    return pd.DataFrame(columns | {"click": clicks, "propensity": probabilities[logged_index]})


def read_offer_log(table, **options):
    """Return `table` as a `Log`. `options` override the default arguments of `read_log`."""
    defaults = {"reward": "click", "context": ["x", "irrelevant"], "propensity": "propensity"}
    return bandit_gym.read_log(table, "offer", **defaults | options)


def compute_optimal_policy(table):
    """Return the optimal action probabilities, shape (n_samples, 3)."""
    return np.eye(3)[(table.x > 0).astype(int)]
