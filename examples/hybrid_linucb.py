"""Hybrid LinUCB: a large offline dataset reduces regret only if its bias is small."""

from functools import partial

import bandit_gym
from agents import OFUL, HybridLinUCB, NoHistory

agents = {
    "online": partial(NoHistory, base=OFUL, noise_std=0.5),
    "hybrid": partial(HybridLinUCB, noise_std=0.5),
}
for bias in (0.1, 0.9):
    env_kwargs = {"n_offline": 5000, "bias": bias}
    print(f"V = {bias}")
    print(bandit_gym.compare("BiasedLinear-v0", agents, trials=8, env_kwargs=env_kwargs))
