"""Run one agent for one episode with the Gymnasium API."""

import gymnasium as gym

import bandit_gym  # noqa: F401 (registers the environments)
from agents import NeuralLinearAR

env = gym.make("QuadrantShift-v0")
agent = NeuralLinearAR(env.observation_space, env.action_space, env.offline_dataset, seed=0)

obs, info = env.reset(seed=0)
truncated = False
while not truncated:
    action = agent.act(obs)
    next_obs, reward, _, truncated, info = env.step(action)
    agent.update(obs, action, reward)
    obs = next_obs
print(f"regret {info['cumulative_regret']:.1f}, after replaying {agent.n_replayed} logged samples")
