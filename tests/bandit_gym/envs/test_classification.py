"""The features, rewards and context shift of `Classification-v0`."""

import tomllib

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import bandit_gym  # noqa: F401
from tests.support.synthetic_tables import (
    MUSHROOM_PAYOFFS,
    create_mushroom_table,
    get_real_data_path,
    run_constant_arm_episode,
    to_row_set,
)


def create_env(**kwargs):
    return gym.make(
        "Classification-v0", **({"data": create_mushroom_table(), "label": "class"} | kwargs)
    )


def test_default_env_rewards_correct_digit():
    env = gym.make("Classification-v0", horizon=200)
    digits = load_digits()
    observations, rewards, infos = run_constant_arm_episode(env, arm=3)
    pixel_std = digits.data.std(axis=0)
    z_scores = np.clip(
        (digits.data - digits.data.mean(axis=0)) / np.where(pixel_std, pixel_std, 1), -10, 10
    )
    is_varying = pixel_std > 0.1
    row_indices = [
        abs(z_scores - obs[:-1])[:, is_varying].sum(axis=1).argmin() for obs in observations
    ]
    np.testing.assert_array_equal(rewards, digits.target[row_indices] == 3)
    assert env.arms == list(range(10))
    assert infos.reference_regret.mean() < 0.02


def test_context_shift_restricts_only_offline_contexts():
    unshifted, shifted = (
        gym.make("Classification-v0", context_shift=shift, n_offline=1000) for shift in (0, 0.75)
    )
    full_dataset = unshifted.offline_dataset
    shifted_dataset = shifted.offline_dataset
    assert to_row_set(shifted_dataset.contexts) < to_row_set(full_dataset.contexts)
    assert len(to_row_set(shifted_dataset.contexts)) == pytest.approx(
        len(to_row_set(full_dataset.contexts)) / 4, abs=2
    )
    np.testing.assert_array_equal(shifted_dataset.actions, full_dataset.actions)
    online_contexts = run_constant_arm_episode(unshifted)[0]
    np.testing.assert_array_equal(run_constant_arm_episode(shifted)[0], online_contexts)
    distances = [
        np.linalg.norm(dataset.contexts.mean(0) - online_contexts.mean(0))
        for dataset in (full_dataset, shifted_dataset)
    ]
    assert distances[1] > 4 * distances[0]


@pytest.mark.statistical
def test_payoffs_from_toml_support_stochastic_rewards():
    kwargs = tomllib.loads("payoffs = {skip = {e = 0, p = 0}, eat = {e = 5, p = [5, -35]}}")
    env = create_env(**kwargs, horizon=3000, n_offline=3000, context_shift=0)
    _, rewards, infos = run_constant_arm_episode(env, arm=env.arms.index("eat"))
    is_poisonous = infos.optimal_action == 0
    assert set(rewards[~is_poisonous]) == {5}
    assert set(rewards[is_poisonous]) == {5, -35}
    assert rewards[is_poisonous].mean() == pytest.approx(-15, abs=2)
    assert set(infos.regret[is_poisonous]) == {15}
    assert not infos.reference_regret.any()
    dataset = env.offline_dataset
    assert set(dataset.rewards[dataset.actions == 0]) == {0}
    assert set(dataset.rewards[dataset.actions == 1]) == {5, -35}


def test_string_payoff_keys_match_integer_classes():
    table = create_mushroom_table().replace({"class": {"e": 1, "p": 2}})
    env = create_env(data=table, payoffs={"a": {"1": 7, "2": 0}, "b": {"1": 0, "2": 3}})
    assert set(run_constant_arm_episode(env)[1]) == {0, 7}


def test_features_exclude_identifiers_dates_and_label():
    table = create_mushroom_table().sort_values("class")
    extended_table = table.assign(
        sample_id=range(200),
        code=[f"m{row}" for row in range(200)],
        found=pd.date_range("2024-01-01", periods=200).strftime("%d.%m.%Y"),
        empty=None,
    )
    with pytest.warns(
        UserWarning, match="'sample_id'.*'code'.*'found', which holds dates.*'empty'"
    ):
        env = create_env(data=extended_table)
    assert env.examples.encoder.columns == ["odor", "stalk-root", "grams"]
    assert list(env.unused_columns) == ["sample_id", "code", "found", "empty"]
    assert create_env(features="GRAMS").feature_names == ["grams", "constant"]


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"label": None}, "data and label must be passed together"),
        ({"label": "kind"}, "no column 'kind'"),
        ({"features": ["odor", "Class"]}, "cannot also be one of the features"),
        ({"label": "stalk-root"}, r"row \d+ and \d+ more: '\?' is a missing label"),
        ({"data": create_mushroom_table().assign(**{"class": "e"})}, "every row has the class 'e'"),
        ({"data": create_mushroom_table(1100), "label": "grams"}, "the limit is 1,000"),
        ({"payoffs": {"skip": {"e": 0}, "eat": {"e": 5}}}, r"each of the classes \['e', 'p'\]"),
        ({"payoffs": MUSHROOM_PAYOFFS | {"skip": {"e": [], "p": 0}}}, r"\['skip'\]\['e'\]"),
        ({"context_shift": 2}, "context_shift"),
        ({"log_pool_share": 1}, "log_pool_share"),
    ],
)
def test_invalid_input_raises_descriptive_error(kwargs, message):
    with pytest.raises(ValueError, match=message):
        create_env(**kwargs)


@pytest.mark.statistical
def test_shuttle_dataset_has_known_accuracy():
    env = create_env(data=get_real_data_path("shuttle.csv.gz"), horizon=5000)
    infos = run_constant_arm_episode(env)[2]
    assert 1 - infos.regret.mean() == pytest.approx(0.79, abs=0.02)
    assert infos.reference_regret.mean() < 0.05


@pytest.mark.statistical
def test_mushroom_dataset_has_known_regret():
    env = create_env(
        data=get_real_data_path("mushroom.csv.gz"), payoffs=MUSHROOM_PAYOFFS, horizon=4000
    )
    assert env.observation_space.shape == (118,)
    assert run_constant_arm_episode(env)[2].regret.mean() == pytest.approx(
        5 * 4208 / 8124, abs=0.15
    )
