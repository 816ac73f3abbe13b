"""Factories for small environments and agents, and a loop that runs them."""

import gymnasium as gym
import numpy as np

import bandit_gym  # noqa: F401
from tests.support.synthetic_tables import create_patient_table

_ENV_KEYWORDS = {
    "Warfarin": {"data": create_patient_table()},
    "Catalog": {"n_arms": 12, "n_candidates": 5, "click_rate": 0.3},
}
ENV_VARIANTS = [
    (spec.id, _ENV_KEYWORDS.get(spec.name, {}))
    for spec in gym.registry.values()
    if str(spec.entry_point).startswith("bandit_gym.envs")
] + [
    ("BiasedLinear-v0", {"action_set": "fixed"}),
    ("BiasedLinear-v0", {"action_set": "hypercube", "dim": 4}),
]
PROBLEM_TYPES = {
    "context": ("QuadrantShift-v0", {"reward": "linear", "online_quadrant": None}),
    "arm features": ("BiasedLinear-v0", {"action_set": "fixed", "dim": 4, "n_offline": 60}),
    "arms": ("BiasedArms-v0", {"n_arms": 4, "n_offline": 20, "noise_std": 0.2}),
    "ball": ("BiasedLinear-v0", {"dim": 4, "n_offline": 60}),
}


def create_env(problem_type, **kwargs):
    """Create the environment for a key of `PROBLEM_TYPES`; `kwargs` override its defaults."""
    env_id, defaults = PROBLEM_TYPES[problem_type]
    return gym.make(env_id, **defaults | kwargs)


def create_agent(agent_class, env, seed=0, **settings):
    """Create an agent with the spaces and the offline dataset of `env`."""
    spaces = env.observation_space, env.action_space
    return agent_class(*spaces, env.offline_dataset, seed=seed, **settings)


def run_steps(env, agent, steps, seed=0):
    """Reset `env` and run `agent` for `steps` steps. Return the actions and the last `info`."""
    obs, info = env.reset(seed=seed)
    actions = []
    for _ in range(steps):
        actions.append(agent.act(obs))
        next_obs, reward, _, _, info = env.step(actions[-1])
        agent.update(obs, actions[-1], reward)
        obs = next_obs
    return np.array(actions), info


def create_spaces(dim, n_arms):
    """Return an unbounded observation space of shape (dim,), and `Discrete(n_arms)`."""
    return gym.spaces.Box(-np.inf, np.inf, (dim,)), gym.spaces.Discrete(n_arms)
