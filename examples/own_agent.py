"""A user-defined agent: any class with this constructor, `act` and `update`."""

import numpy as np

import bandit_gym


class EpsilonGreedy:
    def __init__(self, observation_space, action_space, offline_dataset, seed):
        self.rng = np.random.default_rng(seed)
        self.totals = np.zeros(action_space.n)
        self.counts = np.ones(action_space.n)

    def act(self, obs):
        if self.rng.random() < 0.1:
            return self.rng.integers(len(self.counts))
        return np.argmax(self.totals / self.counts)

    def update(self, obs, action, reward):
        self.totals[action] += reward
        self.counts[action] += 1


agents = {"EpsilonGreedy": EpsilonGreedy, "LinUCB": "LinUCB", "Uniform": "Uniform"}
print(bandit_gym.compare("QuadrantShift-v0", agents, trials=10))
