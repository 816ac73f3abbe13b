"""Adding and retiring arms."""

import numpy as np
import pandas as pd
import pytest

import agents
import bandit_gym
from bandit_gym import NotApplicableError
from tests.support.builtin_agents import (
    CANNOT_ADD_ARMS,
    PAIRS_WITH_ARMS,
    parametrize_agents,
    parametrize_with_arms,
)
from tests.support.factories import create_agent, create_env, create_spaces, run_steps


@parametrize_agents(PAIRS_WITH_ARMS, exclude=CANNOT_ADD_ARMS)
@pytest.mark.slow
def test_add_arm_keeps_estimates_forces_uniform_probability_and_is_saved(
    agent_class, problem_type, tmp_path
):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    n_arms = env.action_space.n
    run_steps(env, agent, 30)
    obs = env.reset(seed=1)[0]
    old_means = None if agent_class is agents.Uniform else agent.estimates(obs).mean
    assert agent.add_arm() == n_arms == agent.action_space.n - 1
    obs = np.vstack([obs, -obs[0]]) if problem_type == "arm features" else obs
    if old_means is not None:
        np.testing.assert_allclose(agent.estimates(obs).mean[:-1], old_means, atol=0.02)
    actions, propensities = agent.decide([obs] * 200)
    assert propensities[actions == n_arms].mean() == pytest.approx(1 / (n_arms + 1))

    agent.update_batch([obs] * 30, actions[:30], np.arange(30) % 2)
    agent.update(obs, n_arms, 1.0)
    agent.retire_arm(0)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    np.testing.assert_equal(loaded.decide([obs] * 20), agent.decide([obs] * 20))
    assert [loaded.act(obs) for _ in range(5)] == [agent.act(obs) for _ in range(5)]


@parametrize_agents(
    [
        (agent_class, problem_type)
        for agent_class, problem_type in PAIRS_WITH_ARMS
        if agent_class.__name__ in CANNOT_ADD_ARMS
    ]
)
def test_unsupported_add_arm_raises_without_side_effects(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    with pytest.raises(NotApplicableError, match="cannot add arms"):
        agent.add_arm()
    np.testing.assert_array_equal(
        run_steps(env, agent, 5)[0], run_steps(env, create_agent(agent_class, env), 5)[0]
    )


def test_add_arm_rejects_subclass_with_new_state_and_unit_ball():
    class CountingAgent(agents.LinUCB):
        state_names = ("pulls",)

    with pytest.raises(NotApplicableError, match="no _grow"):
        CountingAgent(*create_spaces(1, 2)).add_arm()
    with pytest.raises(NotApplicableError, match="unit ball"):
        create_agent(agents.LinUCB, create_env("ball")).add_arm()


@parametrize_with_arms
def test_retired_arm_is_never_selected(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    obs = env.reset(seed=0)[0]
    n_arms = env.action_space.n
    best_arm = agent.act(obs)
    agent.retire_arm(best_arm)
    agent.update(obs, best_arm, 5.0)
    assert best_arm not in [
        *run_steps(env, agent, 10)[0],
        *agent.decide([obs] * 50, holdout=0.5).actions,
    ]
    with pytest.raises(ValueError, match="retired"):
        agent.act(obs, mask=np.arange(n_arms) == best_arm)


@pytest.mark.parametrize("new_arm_mean", [15, 25])
@pytest.mark.parametrize("alpha", [None, 0, 1000])
@pytest.mark.statistical
def test_new_arm_fraction_converges_over_batches(alpha, new_arm_mean):
    agent = agents.LinUCB(*create_spaces(1, 4), alpha=alpha, seed=0)
    rng = np.random.default_rng(0)
    means = np.array([20, 20.5, 21, 19, new_arm_mean])
    batch = np.ones((2000, 1))
    new_arm_fractions = []
    agent.update_batch(batch, np.arange(2000) % 4, rng.normal(means[np.arange(2000) % 4]))
    new_arm = agent.add_arm()
    for _ in range(4):
        actions = agent.decide(batch).actions
        agent.update_batch(batch, actions, rng.normal(means[actions]))
        new_arm_fractions.append(np.mean(actions == new_arm))
    assert new_arm_fractions[0] == pytest.approx(0.2, abs=0.03)
    assert new_arm_fractions[1] < 0.5
    assert alpha == 1000 or new_arm_fractions[-1] == (new_arm_mean == 25)


def test_new_arms_under_masks_have_expected_probabilities():
    agent = agents.LinUCB(*create_spaces(1, 2), seed=0)
    agent.update_batch([[1], [1]], [0, 1], [0, 1])
    assert [agent.add_arm(), agent.add_arm()] == [2, 3]
    masks = [[1, 1, 1, 1], [0, 0, 1, 1], [1, 0, 0, 1], [1, 1, 0, 0]]
    expected = [[0, 0.5, 0.25, 0.25], [0, 0, 0.5, 0.5], [0.5, 0, 0, 0.5], [0, 1, 0, 0]]
    np.testing.assert_allclose(agent.batch_probabilities([[1]] * 4, mask=masks), expected)
    np.testing.assert_allclose(agent.probabilities([1]), expected[0])
    assert {agent.act([1]) for _ in range(50)} == {1, 2, 3}


def test_labels_track_added_arms_and_retired_arms_accept_rewards(tmp_path):
    table = pd.DataFrame({"city": list("abab"), "offer": list("xyyx"), "reward": [1, 1, 0, 0]})
    log = bandit_gym.read_log(table, action="offer", reward="reward", context=["city"])
    agent = agents.UCB1(log.observation_space, log.action_space, log.dataset)
    agent.add_arm("z")
    agent.save(tmp_path / "agent", log.schema)
    loaded = agents.load(tmp_path / "agent")
    obs = log.encode({"city": "a"})
    loaded.add_arm()
    loaded.retire_arm("x")
    loaded.update_batch([obs, obs], ["x", "z"], [8, 4])
    assert (loaded.schema.arms, log.schema.arms) == (["x", "y", "z", "arm 3"], ["x", "y"])
    assert loaded.estimates(obs).mean.tolist() == [3, 0.5, 4, 0]
    for method, arm, message in [
        (loaded.add_arm, "x", "already"),
        (loaded.add_arm, ["x"], "label must be"),
        (loaded.retire_arm, "w", "not among"),
        (loaded.retire_arm, 4, "not among"),
    ]:
        with pytest.raises(ValueError, match=message):
            method(arm)
    loaded.retire_arm(1)
    loaded.retire_arm(2)
    with pytest.raises(ValueError, match="only one left"):
        loaded.retire_arm(3)


def test_delayed_update_may_omit_features_of_added_arm():
    env = create_env("arm features")
    extended = create_agent(agents.LinUCB, env)
    original = create_agent(agents.LinUCB, env)
    obs = env.reset(seed=0)[0]
    new_arm = extended.add_arm()
    for agent in (extended, original):
        agent.update(obs, 1, 2.0)
        agent.update_batch([obs], [2], [3.0])
    np.testing.assert_equal(extended.posterior.state(), original.posterior.state())
    with pytest.raises(ValueError, match="observation must have shape"):
        extended.update(obs, new_arm, 1.0)
