"""The LinUCB of `contextualbandits` as an agent. Needs `pip install contextualbandits`."""

import numpy as np
from contextualbandits import online

from bandit_gym.core import NotApplicableError, Problem, Shape


class LinUCB:
    def __init__(self, observation_space, action_space, log, seed, alpha=1.0, regularization=1.0):
        if Problem(observation_space, action_space).shape is not Shape.CONTEXT:
            raise NotApplicableError("this adapter supports only context vectors")
        self.policy = online.LinUCB(
            int(action_space.n), alpha, regularization, random_state=np.random.default_rng(seed)
        )
        if log:
            self.update_batch(log.contexts, log.actions, log.rewards)

    def act(self, obs):
        return int(self.policy.predict(obs[None])[0])

    def update(self, obs, action, reward):
        self.update_batch([obs], [action], [reward])

    def update_batch(self, observations, actions, rewards):
        self.policy.partial_fit(np.array(observations), np.array(actions), np.array(rewards))
