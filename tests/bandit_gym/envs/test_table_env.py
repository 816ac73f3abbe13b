"""The behavior that `Warfarin-v0` and `Classification-v0` inherit from `TableEnv`."""

import os
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from bandit_gym.envs import classification
from tests.support.synthetic_tables import (
    MUSHROOM_PAYOFFS,
    create_mushroom_table,
    create_patient_table,
    run_constant_arm_episode,
    to_row_set,
)

create_warfarin_env = partial(
    gym.make, "Warfarin-v0", data=create_patient_table(), horizon=300, n_offline=300
)
create_mushroom_env = partial(
    gym.make,
    "Classification-v0",
    data=create_mushroom_table(),
    label="class",
    horizon=300,
    n_offline=300,
)
parametrize_table_envs = pytest.mark.parametrize(
    "create_env", [create_warfarin_env, create_mushroom_env], ids=["warfarin", "classification"]
)


@parametrize_table_envs
def test_env_passes_gymnasium_checker_and_renders_steps(create_env):
    check_env(create_env(), skip_render_check=True)
    env = create_env(render_mode="rgb_array", horizon=20)
    before = env.render()
    run_constant_arm_episode(env)
    assert (env.render() != before).any()


@parametrize_table_envs
def test_shorter_dataset_and_horizon_are_prefixes(create_env):
    short = create_env(n_offline=70, horizon=50)
    long = create_env(n_offline=30_000, horizon=700)
    for name in ["contexts", "actions", "rewards", "propensities"]:
        rows = getattr(long.offline_dataset, name)
        np.testing.assert_array_equal(getattr(short.offline_dataset, name), rows[:70])
    np.testing.assert_array_equal(
        run_constant_arm_episode(short)[0], run_constant_arm_episode(long)[0][:50]
    )
    np.testing.assert_array_equal(
        run_constant_arm_episode(create_env(n_offline=0))[0],
        run_constant_arm_episode(create_env())[0],
    )


@parametrize_table_envs
def test_offline_and_online_rows_are_disjoint_and_spaces_are_constant(create_env):
    for seed in range(3):
        env = create_env(instance_seed=seed)
        online = run_constant_arm_episode(env, seed=seed)[0]
        assert not to_row_set(online) & to_row_set(env.offline_dataset.contexts)
        assert env.observation_space == create_env(instance_seed=9, n_offline=0).observation_space
        assert all(map(env.observation_space.contains, [*online, *env.offline_dataset.contexts]))


@parametrize_table_envs
def test_long_horizon_repeats_rows_in_shuffled_epochs(create_env):
    first_epoch, second_epoch = run_constant_arm_episode(create_env())[0][:240].reshape(2, 120, -1)
    assert len(to_row_set(first_epoch)) == 120
    assert to_row_set(first_epoch) == to_row_set(second_epoch)
    assert (first_epoch != second_epoch).any()


@parametrize_table_envs
def test_shift_parameters_have_independent_effects(create_env):
    baseline = create_env()
    dataset = baseline.offline_dataset
    corrupted = create_env(corrupted_share=0.5)
    skewed = create_env(logged_arm=0, logged_arm_share=0.95)
    for env in (corrupted, skewed):
        np.testing.assert_array_equal(env.offline_dataset.contexts, dataset.contexts)
        np.testing.assert_array_equal(
            run_constant_arm_episode(env)[0], run_constant_arm_episode(baseline)[0]
        )
    np.testing.assert_array_equal(corrupted.offline_dataset.actions, dataset.actions)
    assert (corrupted.offline_dataset.rewards != dataset.rewards).any()
    assert (skewed.offline_dataset.actions == 0).mean() == pytest.approx(0.95, abs=0.04)
    assert skewed.offline_dataset.propensities.max() == 0.95


@parametrize_table_envs
@pytest.mark.parametrize(
    ("corrupted_share", "corruption", "expected_rate"),
    [(0, "swap", 1), (1, "swap", 0), (0.3, "swap", 0.7), (1, "random", None)],
)
@pytest.mark.statistical
def test_corruption_determines_reward_rate_of_correct_arm(
    create_env, corrupted_share, corruption, expected_rate
):
    env = create_env(n_offline=8000, corrupted_share=corrupted_share, corruption=corruption)
    dataset = env.offline_dataset
    uniform_rate = 1 / len(env.arms)
    is_correct = dataset.actions == env.examples.labels[env.logged_rows]
    assert dataset.rewards[is_correct].mean() == pytest.approx(
        uniform_rate if expected_rate is None else expected_rate, abs=0.03
    )
    if expected_rate is None:
        assert dataset.rewards[~is_correct].mean() == pytest.approx(uniform_rate, abs=0.03)


def test_random_streams_match_golden_values():
    def compute_checksums(env):
        _, rewards, infos = run_constant_arm_episode(env, arm=1, seed=5)
        dataset = env.offline_dataset
        series = [env.logged_rows, dataset.actions, dataset.rewards, infos.optimal_action, rewards]
        return [int(np.arange(len(values)) @ values) for values in series]

    kwargs = {"instance_seed": 3, "corrupted_share": 0.3}
    mixture_kwargs = {"online_groups": {"White": 2, "Black": 1}, "corruption": "swap"}
    for env, expected in [
        (create_warfarin_env(**kwargs), [5116064, 46641, 19950, 46181, 28147]),
        (create_warfarin_env(**kwargs, **mixture_kwargs), [5429060, 46641, 16082, 45834, 23116]),
        (
            create_mushroom_env(**kwargs, payoffs=MUSHROOM_PAYOFFS),
            [4294149, 22310, -63370, 30998, -56670],
        ),
        (gym.make("Classification-v0", **kwargs), [40789013, 207696, 5747, 2242180, 48667]),
    ]:
        assert compute_checksums(env) == expected


def test_encoded_table_is_cached_until_its_content_changes(tmp_path):
    table = create_mushroom_table()
    path = tmp_path / "table.csv"
    table.to_csv(path, index=False)
    file_stat = path.stat()
    for data in (table, path):
        assert (
            create_mushroom_env(data=data).examples
            is create_mushroom_env(data=data, instance_seed=1).examples
        )
    before = create_mushroom_env(data=path).examples.labels

    table["class"] = table["class"].map({"e": "p", "p": "e"})
    table.to_csv(path, index=False)
    os.utime(path, ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))
    for data in (table, path):
        env = classification.Classification(data=data, label="class")
        np.testing.assert_array_equal(env.examples.labels, 1 - before)
    with pytest.raises(ValueError, match="read-only"):
        env.examples.contexts[0] = 0
