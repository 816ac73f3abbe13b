"""Another library's agent in a study. Needs `pip install mabwiser`."""

from mabwiser.mab import MAB, LearningPolicy

import bandit_gym


class MABWiser:
    def __init__(self, observation_space, action_space, offline_dataset, seed):
        self.mab = MAB(list(range(action_space.n)), LearningPolicy.LinUCB(), seed=seed)
        self.mab.fit(offline_dataset.actions, offline_dataset.rewards, offline_dataset.contexts)

    def act(self, obs):
        return self.mab.predict(obs[None])

    def update(self, obs, action, reward):
        self.mab.partial_fit([action], [reward], obs[None])


print(bandit_gym.compare("QuadrantShift-v0", {"MABWiser": MABWiser, "LinUCB": "LinUCB"}, trials=4))
