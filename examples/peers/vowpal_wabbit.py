"""Vowpal Wabbit's SquareCB as an agent. Needs `pip install vowpalwabbit`."""

from collections import deque

import numpy as np
from vowpalwabbit import Workspace

from bandit_gym.core import NotApplicableError, Problem, Shape


class SquareCB:
    def __init__(
        self, observation_space, action_space, log, seed, gamma_scale=10.0, learning_rate=0.5
    ):
        if Problem(observation_space, action_space).shape is not Shape.CONTEXT:
            raise NotApplicableError("this adapter supports only context vectors")
        options = f"--gamma_scale {gamma_scale} --learning_rate {learning_rate}"
        self.workspace = Workspace(f"--cb_explore_adf --squarecb -q ax {options} --quiet")
        self.arms = [f"|a arm{arm}" for arm in range(action_space.n)]
        self.rng = np.random.default_rng(seed)
        # The propensities of pending decisions. Studies deliver rewards in decision order.
        self.propensities = deque()
        if log:
            uniform = np.full(len(log), 1 / len(self.arms))
            self.propensities.extend(uniform if log.propensities is None else log.propensities)
            for sample in zip(log.contexts, log.actions, log.rewards, strict=True):
                self.update(*sample)

    def act(self, obs):
        probabilities = np.array(self.workspace.predict(self.format_example(obs)))
        action = int((probabilities / self.rng.standard_exponential(len(probabilities))).argmax())
        self.propensities.append(probabilities[action])
        return action

    def update(self, obs, action, reward):
        lines = self.format_example(obs)
        lines[1 + action] = f"0:{-reward}:{self.propensities.popleft()} {self.arms[action]}"
        self.workspace.learn(lines)

    def format_example(self, obs):
        """Return a multiline example: the shared features, then one line for each arm."""
        features = " ".join(f"{i}:{value:.6g}" for i, value in enumerate(obs.tolist()) if value)
        return [f"shared |x {features}", *self.arms]
