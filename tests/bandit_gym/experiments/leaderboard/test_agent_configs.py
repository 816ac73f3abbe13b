import gymnasium as gym
import numpy as np

from bandit_gym.core import Shape
from bandit_gym.experiments.leaderboard.agent_configs import (
    AgentConfig,
    build_plan,
    read_agent_configs,
)
from bandit_gym.experiments.leaderboard.suite import read_suite


def test_logged_data_does_not_change_the_online_rounds_of_any_scenario():
    suite = read_suite({})
    for name, trial_specs in build_plan(suite, {"a": AgentConfig(agent="LinUCB")}, 1, 0).items():
        steps = []
        for trial_spec in trial_specs.values():  # Uniform runs without the logged data.
            env = gym.make(trial_spec.env, **trial_spec.env_kwargs)
            env.action_space.seed(0)
            steps.append((env.reset(seed=0), env.step(env.action_space.sample())))
        np.testing.assert_equal(*steps, err_msg=name)
        lacks_context_vectors = name.split("/")[0] in suite.without_context_vectors
        assert lacks_context_vectors == (env.problem.shape is not Shape.CONTEXT)


def test_plan_gives_builtin_agents_only_their_declared_inputs():
    plan = build_plan(read_suite({}), read_agent_configs(), 1, 0)
    trial_specs = plan["ball/small-bias"]
    assert trial_specs["HybridLinUCB"].agent.keywords == {"noise_std": 0.5}
    assert not hasattr(trial_specs["AdaptiveTransfer"].agent, "keywords")
    assert trial_specs["LinUCB, no log"].env_kwargs["n_offline"] == 0
    assert {spec.feedback_every for spec in plan["clicks/clean"].values()} == {500}
