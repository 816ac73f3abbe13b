import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym
from agents import LinTS, LinUCB, NeuralLinearAR, Uniform
from bandit_gym.envs.quadrant_shift import QuadrantShift
from tests.support.comparisons import run_comparison
from tests.support.factories import create_agent, create_env, run_steps


def test_trial_equals_manual_loop_with_its_three_seeds():
    results = run_comparison()
    assert results.regret["ts"].shape == (4, 60)
    assert results.trials["instance_seed"].nunique() == 4
    assert results.trials["episode_seed"].nunique() == 4
    for row in results.trials.query("agent == 'ts'").itertuples():
        env = gym.make("QuadrantShift-v0", instance_seed=row.instance_seed)
        agent = create_agent(LinTS, env, row.agent_seed, alpha=0.5)
        _, info = run_steps(env, agent, 60, row.episode_seed)
        assert results.regret["ts"][row.trial, -1] == row.regret == info["cumulative_regret"]


@pytest.mark.slow
def test_trial_is_independent_of_other_agents_trials_and_jobs():
    expected = run_comparison({"neural": NeuralLinearAR}, trials=2)
    actual = run_comparison({"uniform": "Uniform", "neural": "agents:NeuralLinearAR"}, jobs=2)
    np.testing.assert_array_equal(actual.regret["neural"][:2], expected.regret["neural"])


def test_seed_changes_the_trials():
    assert not np.array_equal(run_comparison(seed=1).regret["ucb"], run_comparison().regret["ucb"])


def test_workers_receive_envs_and_agents_defined_only_in_the_parent():
    class LocalEnv(QuadrantShift):
        pass

    agents = {"ucb": lambda *args, seed: LinUCB(*args, seed=seed)}
    expected = run_comparison().regret["ucb"]
    bandit_gym.register("Local-v0", LocalEnv)
    try:
        for env in ("Local-v0", gym.spec("Local-v0"), LocalEnv, "bandit_gym:QuadrantShift-v0"):
            actual = run_comparison(agents, env, jobs=2).regret["ucb"]
            np.testing.assert_array_equal(actual, expected)
    finally:
        del gym.registry["Local-v0"]


def test_unpicklable_agent_requires_one_job(tmp_path):
    def create_locked_agent(*args, seed, lock):
        return Uniform(*args, seed=seed)

    agents = {"a": partial(create_locked_agent, lock=threading.Lock())}
    assert run_comparison(agents, out=tmp_path).failures.empty
    with pytest.raises(ValueError, match="jobs=1"):
        run_comparison(agents, jobs=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": {"a": create_agent(LinUCB, create_env("context"))}}, "functools.partial"),
        ({"agents": [LinUCB]}, "labels"),
        ({"agents": {"a": "LinUBC"}}, "LinUBC"),
        ({"agents": {"a": LinUCB, "b": partial(LinUCB, alpha=-1)}}, "'b': alpha"),
        ({"env": create_env("context")}, "factory"),
        ({"env": lambda: create_env("context")}, "instance_seed"),
        ({"env_kwargs": {"horizont": 5}}, "horizont"),
        ({"agents": {"a": partial(LinUCB, seed=3)}}, "seed"),
        ({"trials": 0}, "trials"),
        ({"jobs": 0}, "jobs"),
        ({"feedback_every": 0}, "feedback_every"),
    ],
)
def test_invalid_argument_is_named_and_leaves_no_directory(arguments, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        run_comparison(**arguments, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
