"""The click model, logging policy and change point of `Clicks-v0`."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from bandit_gym.envs.click_model import FORMS, LINKS


def create_env(**kwargs):
    return gym.make("bandit_gym:Clicks-v0", **kwargs)


def collect_steps(env, arm, step_count, seed=0):
    """Select `arm` for `step_count` steps; return observations, rewards and expected rewards."""
    obs = env.reset(seed=seed)[0]
    rows = []
    for _ in range(step_count):
        next_obs, reward, _, _, info = env.step(arm)
        rows.append((obs, reward, info["expected_reward"]))
        obs = next_obs
    return map(np.array, zip(*rows, strict=True))


def compute_click_ratios(env):
    """Return each logged arm's clicks divided by each arm's expected clicks in those contexts."""
    dataset = env.offline_dataset
    arm_indicators = np.eye(env.action_space.n)[dataset.actions].T
    return (arm_indicators @ dataset.rewards)[:, None] / (
        arm_indicators @ env.expected_rewards(dataset.contexts)
    )


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_mean_click_rate_is_calibrated_and_depends_only_on_useful_columns(form, link):
    for rate, n_arms, dim in [(0.001, 300, 30), (0.05, 6, 15), (0.8, 2, 2)]:
        env = create_env(
            click_rate=rate, n_arms=n_arms, dim=dim, form=form, link=link, n_offline=3000
        )
        contexts = env.offline_dataset.contexts
        probabilities = env.expected_rewards(contexts)
        assert probabilities.mean() == pytest.approx(rate, rel=0.08)
        assert 0 <= probabilities.min() < probabilities.max() <= 1
        assert len(env.useful_columns) == min(5, dim - 1)
        masked_contexts = np.zeros_like(contexts)
        masked_contexts[:, env.useful_columns] = contexts[:, env.useful_columns]
        np.testing.assert_array_equal(env.expected_rewards(masked_contexts), probabilities)


def test_instances_cover_all_forms_links_and_feature_types():
    envs = [create_env(instance_seed=seed, n_offline=500) for seed in range(10)]
    assert ({env.form for env in envs}, {env.link for env in envs}) == (set(FORMS), set(LINKS))
    contexts = envs[0].offline_dataset.contexts
    assert {len(set(column)) for column in contexts.T} >= {1, 2, 5, 500}
    assert (contexts[:, -5:-1].sum(axis=1) == 1).all()


@pytest.mark.statistical
def test_clicks_are_bernoulli_and_spend_is_log_normal():
    _, clicks, probabilities = collect_steps(create_env(click_rate=0.2, n_offline=0), 3, 5000)
    assert set(clicks) == {0, 1}
    assert clicks.mean() == pytest.approx(probabilities.mean(), abs=0.02)
    env = create_env(click_rate=0.2, spend=30)
    _, amounts, expected = collect_steps(env, 3, 5000)
    np.testing.assert_array_equal(amounts != 0, clicks)
    np.testing.assert_allclose(expected, 30 * probabilities)
    for rewards in (amounts, env.offline_dataset.rewards):
        assert stats.kstest(rewards[rewards > 0], stats.lognorm(1, 0, 30 / np.e**0.5).cdf)[1] > 0.01


@pytest.mark.statistical
def test_propensities_are_non_uniform_and_match_action_frequencies():
    dataset = create_env(n_offline=100_000, dim=4).offline_dataset
    assert dataset.propensities.max() > 5 * dataset.propensities.min()
    np.testing.assert_allclose(
        np.bincount(dataset.actions, 1 / dataset.propensities), len(dataset), rtol=0.1
    )


@pytest.mark.statistical
def test_log_kind_biases_logged_rewards_as_documented():
    clean, permuted, unfair = (
        create_env(log_kind=kind, n_offline=100_000, n_arms=4, dim=6, click_rate=0.3)
        for kind in ("clean", "permuted", "unfair")
    )
    np.testing.assert_allclose(compute_click_ratios(clean).diagonal(), 1, atol=0.05)
    expected_ratios = np.where(np.arange(4) == unfair.best_arm, 0.25, 1)
    np.testing.assert_allclose(compute_click_ratios(unfair).diagonal(), expected_ratios, atol=0.05)
    assert unfair.best_arm == clean.expected_rewards(clean.offline_dataset.contexts).sum(0).argmax()
    dataset = permuted.offline_dataset
    log_likelihoods = stats.bernoulli.logpmf(
        dataset.rewards[:, None], permuted.expected_rewards(dataset.contexts)
    )
    reward_arms = (np.eye(4)[dataset.actions].T @ log_likelihoods).argmax(axis=1)
    assert sorted(reward_arms) == [0, 1, 2, 3]
    assert (reward_arms != np.arange(4)).all()


def test_arm_ranking_reverses_at_change_point_in_every_episode():
    stationary = create_env()
    env = create_env(change_at=300)
    np.testing.assert_array_equal(env.offline_dataset.rewards, stationary.offline_dataset.rewards)
    for seed in (0, 1):
        contexts, _, expected = collect_steps(env, 2, 600, seed)
        before = stationary.expected_rewards(contexts)
        after = env.expected_rewards(contexts, 300)
        np.testing.assert_allclose(expected, np.r_[before[:300, 2], after[300:, 2]])
        np.testing.assert_array_equal(after.argsort(), before.argsort()[:, ::-1])
        assert after.mean() == pytest.approx(before.mean(), rel=0.05)


def test_gradual_change_is_linear_in_single_and_vector_envs():
    kwargs = {"change_at": 100, "change_over": 399, "horizon": 600, "n_offline": 0}
    env = create_env(**kwargs)
    contexts, _, expected = collect_steps(env, 2, 600)
    before, after = (env.expected_rewards(contexts, step)[:, 2] for step in (0, 10**6))
    progress = np.interp(np.arange(600), [99, 499], [0, 1])
    np.testing.assert_allclose(expected, before + progress * (after - before))

    envs = gym.make_vec("Clicks-v0", 2, **kwargs)
    envs.reset(seed=0)
    actual = [envs.step([2, 2])[4].get("expected_reward") for _ in range(700)]
    np.testing.assert_array_equal(np.array(actual[:600])[:, 0], expected)
    env.reset()
    second_episode_means = [env.step(2)[4]["expected_reward"] for _ in range(99)]
    np.testing.assert_array_equal(np.array(actual[601:])[:, 0], second_episode_means)


@pytest.mark.parametrize(
    "invalid_kwargs",
    [{"click_rate": 2}, {"spend": -1}, {"log_kind": "x"}, {"form": "x"}, {"change_over": 5}],
)
def test_invalid_keyword_raises_error_with_its_name(invalid_kwargs):
    with pytest.raises(ValueError, match=next(iter(invalid_kwargs))):
        create_env(**invalid_kwargs)


def test_level_cycles_and_declines_for_all_arms():
    stationary = create_env(n_offline=50)
    env = create_env(n_offline=50, level_cycle=[1, 0.75, 0], level_decay=0.9, level_steps=100)
    np.testing.assert_array_equal(env.offline_dataset.rewards, stationary.offline_dataset.rewards)
    levels = np.repeat([1, 0.75 * 0.9, 0, 0.9**3, 0.75 * 0.9**4], 100)
    for arm in (0, 3):
        contexts, rewards, means = collect_steps(env, arm, 500)
        np.testing.assert_allclose(means, levels * stationary.expected_rewards(contexts)[:, arm])
        assert not rewards[200:300].any()
    assert create_env(n_offline=0, level_cycle=[1000]).expected_rewards(contexts).max() == 1
    for invalid_cycle in ([], [-1], 0.5):
        with pytest.raises(ValueError, match="level_cycle"):
            create_env(level_cycle=invalid_cycle)
