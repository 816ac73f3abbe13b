"""A custom environment: define the spaces, the offline dataset and the sampling of rounds."""

import numpy as np
from gymnasium import spaces

import bandit_gym


class Thermostat(bandit_gym.BanditEnv):
    """Heat or cool, given the temperature. The offline dataset has only winter temperatures."""

    def __init__(self, **kwargs):  # instance_seed, horizon, n_offline and render_mode
        super().__init__(spaces.Box(-1, 1, (2,)), spaces.Discrete(2), noise_std=0.3, **kwargs)
        self.setpoint = self.instance_stream("problem").uniform(-0.5, 0.5)
        temperatures = self.instance_stream("log contexts").uniform(-1, 0, self.n_offline)
        rounds = self.create_rounds(temperatures)
        actions = self.instance_stream("log actions").integers(2, size=self.n_offline)
        rewards = rounds.payoffs[np.arange(self.n_offline), actions] + self.log_noise()
        self.offline_dataset = bandit_gym.OfflineDataset(rounds.observations, actions, rewards)

    def draw_rounds(self, rng, size):
        return self.create_rounds(rng.uniform(-1, 1, size))

    def create_rounds(self, temperatures):
        """Return one round for each of `temperatures`. Arm 0 heats, and arm 1 cools."""
        observations = np.column_stack([temperatures, np.ones_like(temperatures)])
        return bandit_gym.Rounds(observations, np.outer(temperatures - self.setpoint, [-1, 1]))


bandit_gym.register("Thermostat-v0", Thermostat)
print(bandit_gym.compare("Thermostat-v0", {"UCB": "LinUCB", "Thompson": "LinTS"}, trials=10))
