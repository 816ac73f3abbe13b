"""The contract of every built-in agent, on every problem type that it supports."""

import copy
import pickle

import numpy as np
import pytest

import agents
from bandit_gym import NotApplicableError, OfflineDataset
from tests.support.builtin_agents import (
    ALL_PAIRS,
    EXPLORE_IN_PHASES,
    IGNORE_OFFLINE_DATA,
    PAIRS_WITH_ARMS,
    SUPPORTED_PAIRS,
    can_learn,
    parametrize_agents,
    parametrize_supported,
    parametrize_with_arms,
)
from tests.support.factories import create_agent, create_env, run_steps


@parametrize_agents([pair for pair in ALL_PAIRS if pair not in SUPPORTED_PAIRS])
def test_unsupported_problem_type_error_names_an_alternative(agent_class, problem_type):
    with pytest.raises(NotApplicableError, match="LinUCB"):
        create_agent(agent_class, create_env(problem_type))


@parametrize_supported
@pytest.mark.slow
def test_same_seed_gives_same_actions(agent_class, problem_type):
    env = create_env(problem_type)
    first, second = (run_steps(env, create_agent(agent_class, env), 60)[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert all(action in env.action_space for action in first)


@parametrize_agents(
    [
        (agent_class, problem_type)
        for agent_class, problem_type in SUPPORTED_PAIRS
        if can_learn(agent_class, problem_type)
    ]
)
@pytest.mark.statistical
def test_regret_is_below_uniform_regret(agent_class, problem_type):
    def compute_regret(factory):
        envs = [create_env(problem_type, instance_seed=seed) for seed in range(2)]
        return sum(
            run_steps(env, create_agent(factory, env), 1000)[1]["cumulative_regret"] for env in envs
        )

    assert compute_regret(agent_class) < 0.7 * compute_regret(agents.Uniform)


UNBIASED_DATASET_KWARGS = {
    "context": {"offline_quadrant": None, "logged_arm_share": 0.25},
    "arm features": {"bias": 0},
    "arms": {"bias": 0},
    "ball": {"bias": 0},
}


@parametrize_agents(
    [
        (agent_class, problem_type)
        for agent_class, problem_type in SUPPORTED_PAIRS
        if can_learn(agent_class, problem_type)
    ],
    exclude=IGNORE_OFFLINE_DATA,
)
@pytest.mark.statistical
def test_unbiased_dataset_reduces_regret(agent_class, problem_type):
    env = create_env(problem_type, n_offline=4000, **UNBIASED_DATASET_KWARGS[problem_type])
    warm = create_agent(agent_class, env)
    cold = agent_class(env.observation_space, env.action_space, seed=0)
    steps = 300 if agent_class.__name__ in EXPLORE_IN_PHASES else 30
    regrets = [run_steps(env, agent, steps)[1]["cumulative_regret"] for agent in (warm, cold)]
    assert regrets[0] < 0.6 * regrets[1]


@parametrize_agents(PAIRS_WITH_ARMS, exclude={"Uniform"})
def test_estimates_and_actions_follow_rewards(agent_class, problem_type):
    env = create_env(problem_type, n_offline=0)
    agent = create_agent(agent_class, env)
    obs = env.reset(seed=0)[0]
    n_arms = env.action_space.n
    # Linear in the arms' features, if they have any.
    rewards = (
        obs[:, 0] / abs(obs[:, 0]).max()
        if problem_type == "arm features"
        else np.arange(n_arms) - 1.0
    )
    arms = np.arange(600) % n_arms
    agent.update_batch([obs] * 600, arms, rewards[arms])
    assert np.corrcoef(agent.estimates(obs).mean, rewards)[0, 1] > 0.9
    if agent_class.__name__ not in EXPLORE_IN_PHASES:  # Those follow a design, not rewards.
        assert rewards[[agent.act(obs) for _ in range(20)]].mean() > rewards.mean()


@parametrize_supported
@pytest.mark.slow
def test_restored_and_copied_agents_select_same_actions(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    run_steps(env, agent, 30)
    restored = agent_class(env.observation_space, env.action_space, seed=1)
    restored.restore(agent.state())
    copies = restored, copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))
    expected = run_steps(env, agent, 80, seed=1)[0]
    for agent_copy in copies:
        np.testing.assert_array_equal(run_steps(env, agent_copy, 80, seed=1)[0], expected)


@parametrize_supported
def test_invalid_input_is_named_and_has_no_side_effects(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    obs = env.reset(seed=0)[0]
    action = env.action_space.sample()
    initial_state = agent.state()
    for invalid in (obs * np.nan, obs + np.inf, np.append(obs, 1), None, "text"):
        with pytest.raises(ValueError, match="observation"):
            agent.act(invalid)
        with pytest.raises(ValueError, match="observation"):
            agent.update(invalid, action, 1.0)
    for invalid in (-1, 999, 0.5, None, action * np.nan):
        with pytest.raises(ValueError, match="action"):
            agent.update(obs, invalid, 1.0)
    for invalid in (np.nan, float("inf"), 1e200, None, "1", [1.0, 2.0]):
        with pytest.raises(ValueError, match="reward"):
            agent.update(obs, action, invalid)
    n_arms = env.problem.n_arms
    for invalid in ([False] * n_arms, [True] * (n_arms + 1), [2] * n_arms):
        with pytest.raises(ValueError, match="mask"):
            agent.act(obs, mask=invalid)
    np.testing.assert_equal(agent.state(), initial_state)


@parametrize_supported
def test_invalid_constructor_argument_is_named(agent_class, problem_type):
    env = create_env(problem_type)
    with pytest.raises(TypeError, match="no_such_setting"):
        create_agent(agent_class, env, no_such_setting=1)
    with pytest.raises(ValueError, match="seed"):
        create_agent(agent_class, env, seed=-1)
    with pytest.raises(ValueError, match="log's contexts"):
        agent_class(
            env.observation_space, env.action_space, OfflineDataset([[0.0] * 9], [0], [0.0])
        )


@parametrize_supported
def test_observations_outside_bounds_are_accepted(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    distant_obs = 50 * env.reset(seed=0)[0]
    agent.update(distant_obs.tolist(), agent.act(distant_obs), np.float32(1))
    assert agent.act(distant_obs) in env.action_space


@parametrize_agents(
    [
        (agent_class, problem_type)
        for agent_class, problem_type in SUPPORTED_PAIRS
        if problem_type == "ball"
    ]
)
def test_update_projects_action_like_environment(agent_class, problem_type):
    env = create_env(problem_type)
    first = create_agent(agent_class, env)
    second = create_agent(agent_class, env)
    unprojected = np.array([3.0, 4, 0, 0])
    first.update([1], unprojected, 1.0)
    second.update([1], env.action_space.project(unprojected), 1.0)
    np.testing.assert_equal(first.state(), second.state())


@parametrize_with_arms
def test_act_respects_mask(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    obs = env.reset(seed=0)[0]
    rng = np.random.default_rng(0)
    for _ in range(30):
        mask = rng.permutation(env.action_space.n) < 2
        assert mask[agent.act(obs, mask=mask)]


@parametrize_with_arms
def test_scores_have_no_side_effects(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    run_steps(env, agent, 10)
    initial_state = agent.state()
    assert agent.scores(env.reset(seed=1)[0]).shape == (env.action_space.n,)
    np.testing.assert_equal(agent.state(), initial_state)


@parametrize_supported
@pytest.mark.slow
def test_ties_are_broken_by_seed(agent_class, problem_type):
    env = create_env(problem_type, n_offline=0)
    obs = np.ones(env.observation_space.shape)
    assert len({str(create_agent(agent_class, env, seed).act(obs)) for seed in range(20)}) > 2


@parametrize_with_arms
@pytest.mark.parametrize("sample_count", [1, 2])
@pytest.mark.slow
def test_arms_absent_from_dataset_are_scored_and_explored(agent_class, problem_type, sample_count):
    env = create_env(problem_type)
    obs = env.reset(seed=0)[0]
    dataset = OfflineDataset(
        [obs] * sample_count, [0] * sample_count, [0.0] * sample_count, bias_bound=0.0
    )
    agent = agent_class(env.observation_space, env.action_space, dataset, seed=0)
    assert np.isfinite(agent.scores(obs)).all()
    assert len(set(run_steps(env, agent, 100)[0])) >= 3


def test_nan_score_raises_error():
    class NanScoreAgent(agents.Agent):
        def _scores(self, obs, rng):
            return np.array([0.0, np.nan, 1.0, 0.0])

    with pytest.raises(FloatingPointError, match="NaN"):
        create_agent(NanScoreAgent, create_env("context")).act([0, 0, 1])


@parametrize_agents(PAIRS_WITH_ARMS, exclude={"Uniform"})
def test_batch_estimates_equal_single_estimates(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    observations = env.offline_dataset.contexts[:5]
    expected = np.stack([agent.estimates(obs) for obs in observations], axis=1)
    np.testing.assert_allclose(agent.batch_estimates(observations), expected, 1e-4, 1e-5)
