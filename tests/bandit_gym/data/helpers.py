"""Sample data and reader shortcuts shared by the tests of `bandit_gym.data`."""

import gymnasium as gym
import numpy as np
import pandas as pd

from bandit_gym import read_log, read_table
from bandit_gym.data.encoding.encoder import fit_encoder
from bandit_gym.data.io.loading import open_table
from bandit_gym.data.type_inference import infer_column_types
from tests.support.synthetic_tables import create_offer_table

_RNG = np.random.default_rng(0)
AMOUNTS = _RNG.integers(50, 400, 300)
AGES = _RNG.integers(20, 71, 1000)
HEADERLESS = "41,7,12,yes\n35,5,18,no\n52,9,11,yes\n28,3,14,no\n47,7,19,yes"
CSV_TEXT = "city,offer,spend\nZürich,email,1.5\n#1 Oslo,call,-2\nRome,email,\n"
EXPECTED_VALUES = {
    "city": ["zürich", "#1 oslo", "rome"],
    "offer": ["email", "call", "email"],
    "spend": [1.5, -2, None],
}


def create_table(values, name="x"):
    """Create a table with the columns `arm` and `pay`, and `values` in the column `name`."""
    arms = np.where(np.arange(len(values)) < len(values) / 2, "a", "b")
    return pd.DataFrame({"arm": arms, "pay": np.arange(len(values)) % 3 / 2, name: values})


def read_context_column(values, name="x", **kwargs):
    """Read a log whose only context column holds `values`."""
    return read_log(create_table(values, name), "arm", "pay", [name], **kwargs)


def create_env(data, label, **kwargs):
    """Create a Classification-v0 environment from the table `data`."""
    return gym.make("Classification-v0", data=data, label=label, n_offline=2, **kwargs)


def create_classification_env(values, name="x"):
    """Create a Classification-v0 environment with `values` in the column `name`."""
    return create_env(create_table(values, name), "arm")


def fit_columns(categorical=(), **columns):
    """Return the encoder fitted to `columns`, and their contexts."""
    table = read_table(pd.DataFrame(columns))
    typed_columns = infer_column_types(map(table.get_column, table.column_names), categorical)
    return fit_encoder(typed_columns, len(table))


def read_offer_log(source=None, **kwargs):
    """Read `source`, by default the synthetic offer table, with `kwargs` over default columns."""
    defaults = {"action": "offer", "reward": "spend", "context": ["age", "city"]}
    return read_log(create_offer_table() if source is None else source, **(defaults | kwargs))


def read_rewards(source, **kwargs):
    """Return the `pay` column of `source` as a list of rewards."""
    return read_log(source, "arm", "pay", [], **kwargs).dataset.rewards.tolist()


def read_values(source):
    """Return the parsed values of `source`, in the structure of `EXPECTED_VALUES`."""
    table = open_table(source, ["offer", "spend"])
    return {
        column.name.lower(): [column.parsed_values[code] for code in column.codes]
        for column in map(table.get_column, EXPECTED_VALUES)
    }
