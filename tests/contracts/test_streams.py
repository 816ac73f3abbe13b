"""The random streams of a released id are fixed. A change requires a new `-vN` version."""

import json

import gymnasium as gym
import numpy as np
import pytest

from tests.support.factories import ENV_VARIANTS
from tests.support.paths import FIXTURES

GOLDEN_PATH = FIXTURES / "streams.json"
SHIFTED_VARIANT = (
    "QuadrantShift-v0",
    {"reward_shift": 0.5, "online_concentration": 0.5, "reward": "linear"},
)
CLICKS_VARIANTS = [
    ("Clicks-v0", {"form": "linear", "link": "additive", "log_kind": "permuted", "spend": 20}),
    ("Clicks-v0", {"form": "steps", "link": "logistic", "log_kind": "unfair", "click_rate": 0.5}),
    ("Clicks-v0", {"form": "curved", "change_at": 100}),
    ("Clicks-v0", {"form": "interactions", "change_at": 50, "change_over": 200}),
    ("Clicks-v0", {"form": "segments", "n_arms": 40, "dim": 6}),
]
CATALOG_VARIANTS = [
    *(("Catalog-v0", {"form": form}) for form in ("bilinear", "sparse", "curved", "segments")),
    ("Catalog-v0", {"log_kind": "unfair", "rewards": np.sin(np.arange(400).reshape(10, 40))}),
]


def compute_checksums(name, kwargs):
    """Return a weighted sum of each stream, across a block boundary and into a second episode."""
    env = gym.make(name, instance_seed=3, n_offline=300, **kwargs)
    dataset = env.offline_dataset
    action = np.ones(env.action_space.shape, int)
    env.reset(seed=5)
    steps = [env.step(action) for _ in range(300)]
    env.reset()
    steps += [env.step(action) for _ in range(10)]
    online = zip(*((obs, reward, info["regret"]) for obs, reward, _, _, info in steps), strict=True)
    columns = [
        np.ravel(column) for column in (dataset.contexts, dataset.actions, dataset.rewards, *online)
    ]
    return [float(column @ np.cos(np.arange(len(column)))) for column in columns]


def format_variant_name(name, kwargs):
    return " ".join([name, *(value for value in kwargs.values() if isinstance(value, str))])


@pytest.mark.parametrize(
    ("name", "kwargs"), [*ENV_VARIANTS, SHIFTED_VARIANT, *CLICKS_VARIANTS, *CATALOG_VARIANTS]
)
def test_random_streams_match_golden_values(name, kwargs):
    expected = json.loads(GOLDEN_PATH.read_text())[format_variant_name(name, kwargs)]
    np.testing.assert_allclose(compute_checksums(name, kwargs), expected, rtol=1e-5, atol=1e-4)
