"""`Classification-v0` with its offline and online rows in different domains."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

TABLE = pd.DataFrame(
    {
        "x": np.random.default_rng(0).standard_normal(90),
        "site": np.tile(["north", "south", "west"], 30),
        "label": np.arange(90) % 2,
    }
)


def create_env(**kwargs):
    defaults = {"domain": "site", "offline_domain": "north", "online_domain": "south"}
    return gym.make("bandit_gym:Classification-v0", data=TABLE, label="label", **defaults | kwargs)


def collect_online_rows(env):
    values = [env.reset(seed=0)[0][0], *(env.step(0)[0][0] for _ in range(200))]
    return set(np.flatnonzero(np.isin(env.examples.contexts[:, 0], values)))


def test_log_and_online_rounds_cover_their_domains_without_observing_them():
    env = create_env()
    assert set(env.logged_rows) == set(range(0, 90, 3))
    assert collect_online_rows(env) == set(range(1, 90, 3))
    assert env.observation_space.shape == (2,)
    assert env.unused_columns == {"site": "is the domain"}


def test_shared_domain_is_split_into_disjoint_rows():
    env = create_env(offline_domain=["north", "south"], log_pool_share=0.4)
    offline_rows = set(env.logged_rows)
    assert TABLE.site[list(offline_rows)].value_counts().to_dict() == {"north": 30, "south": 12}
    assert collect_online_rows(env) == set(range(1, 90, 3)) - offline_rows


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"online_domain": "east"}, "online_domain must be .*north.*got 'east'"),
        ({"offline_domain": []}, "offline_domain must be"),
        ({"domain": None}, "passed together"),
        ({"features": ["x", "site"]}, "domain 'site' cannot"),
        ({"domain": "label"}, "domain 'label' cannot"),
    ],
)
def test_invalid_domain_raises_error(kwargs, message):
    with pytest.raises(ValueError, match=message):
        create_env(**kwargs)
