"""Corrupted logs, a batched episode loop and a unit conversion, for tests of transfer."""

import dataclasses

import gymnasium as gym
import numpy as np


def run_batches(env, agent, batch_count, batch_size, first_batch=0):
    """Run `agent` on Clicks-v0. Return each batch's regret and the uniform policy's, (n, 2)."""
    regrets = []
    for index in range(first_batch, first_batch + batch_count):
        rng = np.random.default_rng([env.instance_seed, index])
        contexts = env.draw_rounds(rng, batch_size).observations
        means = env.expected_rewards(contexts, index * batch_size)
        actions = agent.decide(contexts).actions
        selected = means[range(batch_size), actions]
        agent.update_batch(contexts, actions, rng.random(batch_size) < selected)
        best = means.max(axis=1)
        regrets.append([(best - selected).sum(), (best - means.mean(axis=1)).sum()])
    return np.array(regrets)


def flip_rewards(env, dataset):
    return 2 * dataset.rewards.mean() - dataset.rewards


def penalize_best_arm(env, dataset):
    """Lower the rewards of the best arm on average, until it just trails in every context."""
    means = env.draw_rounds(np.random.default_rng(0), 4096).payoffs
    best_arm = means.mean(axis=0).argmax()
    leads = means[:, best_arm] - np.delete(means, best_arm, axis=1).max(axis=1)
    return dataset.rewards - (leads.max() + 0.2 * means.std()) * (dataset.actions == best_arm)


def create_corrupted_env(env_id, corrupt_rewards, **kwargs):
    """Return an environment whose logged rewards are `corrupt_rewards(env, dataset)`."""
    env = gym.make(env_id, **kwargs)
    rewards = corrupt_rewards(env, env.offline_dataset)
    env.offline_dataset = dataclasses.replace(env.offline_dataset, rewards=rewards, bias_bound=None)
    return env


class RescaledAgent:
    """Passes an agent rewards and contexts under affine maps, each a (scale, offset) pair."""

    def __init__(self, agent_class, reward_map, context_map, env):
        self.reward_map = reward_map
        self.context_map = context_map
        contexts, rewards = self._convert_units(
            env.offline_dataset.contexts, env.offline_dataset.rewards
        )
        dataset = dataclasses.replace(env.offline_dataset, contexts=contexts, rewards=rewards)
        self.agent = agent_class(env.observation_space, env.action_space, dataset, seed=0)

    def act(self, obs):
        return self.agent.act(self._convert_units(obs, 0)[0])

    def update(self, obs, action, reward):
        obs, reward = self._convert_units(obs, reward)
        self.agent.update(obs, action, reward)

    def _convert_units(self, obs, reward):
        scale, offset = self.reward_map
        return obs * self.context_map[0] + self.context_map[1], reward * scale + offset
