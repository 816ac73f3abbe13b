"""Adapters that give this library and its peers one interface for timing.

Each `create_*_step` takes `contexts` (n_steps, dim) and `rewards` (n_steps, n_arms), and returns a
function of the step index that selects an arm and updates the agent. Each `fit_*` trains on a
dataset, and returns the function that selects arms for a batch. Inputs are converted to each
library's format before timing starts.
"""

import numpy as np
from gymnasium import spaces

import agents

TRAINING_SCHEDULE = {"hidden_sizes": (50, 50), "retrain_interval": 50, "train_steps": 100}


def create_builtin_step(contexts, rewards, agent_class=agents.LinUCB, **hyperparameters):
    observation_space = spaces.Box(-np.inf, np.inf, contexts.shape[1:])
    agent = agent_class(
        observation_space, spaces.Discrete(len(rewards[0])), seed=0, **hyperparameters
    )
    rows = list(contexts.astype(np.float32))

    def run_step(t):
        arm = agent.act(rows[t])
        agent.update(rows[t], arm, rewards[t][arm])

    return run_step


def create_obp_step(contexts, rewards):
    from obp.policy import LinUCB

    policy = LinUCB(dim=contexts.shape[1], n_actions=len(rewards[0]), epsilon=1.0)
    rows = list(contexts[:, None])

    def run_step(t):
        arm = policy.select_action(rows[t])[0]
        policy.update_params(arm, rewards[t][arm], rows[t])

    return run_step


def create_river_step(contexts, rewards):
    from river import bandit

    policy = bandit.LinUCBDisjoint(seed=0)
    arms = range(len(rewards[0]))
    rows = _convert_to_dicts(contexts)

    def run_step(t):
        arm = policy.pull(arms, context=rows[t])
        policy.update(arm, rows[t], rewards[t][arm])

    return run_step


def create_contextualbandits_step(contexts, rewards):
    from contextualbandits.online import LinUCB

    policy = LinUCB(len(rewards[0]), njobs=1, random_state=1)
    rows = list(contexts[:, None])

    def run_step(t):
        arm = policy.predict(rows[t])
        policy.partial_fit(rows[t], arm, np.array([float(rewards[t][arm[0]] > 0)]))

    return run_step


def create_mabwiser_step(contexts, rewards):
    from mabwiser.mab import MAB, LearningPolicy

    policy = MAB(list(range(len(rewards[0]))), LearningPolicy.LinUCB())
    rows = list(contexts[:, None])
    policy.fit([0], [0.0], rows[0])

    def run_step(t):
        arm = policy.predict(rows[t])
        policy.partial_fit([arm], [rewards[t][arm]], rows[t])

    return run_step


def create_vowpalwabbit_step(contexts, rewards):
    """Return a step function for SquareCB."""
    from vowpalwabbit import Workspace

    workspace = Workspace("--cb_explore_adf --squarecb -q sa --quiet")
    shared = [
        "shared |s " + " ".join(f"{k}:{v:.4f}" for k, v in row.items())
        for row in _convert_to_dicts(contexts)
    ]
    arms = [f"|a arm{arm}" for arm in range(len(rewards[0]))]
    uniform_draws = np.random.default_rng(0).random(len(contexts))

    def run_step(t):
        lines = [shared[t], *arms]
        probabilities = workspace.predict(lines)
        arm = min(np.searchsorted(np.cumsum(probabilities), uniform_draws[t]), len(arms) - 1)
        lines[arm + 1] = f"0:{-rewards[t][arm]}:{probabilities[arm]} {arms[arm]}"
        workspace.learn(lines)

    return run_step


def create_gittins_step(contexts, rewards):
    """Return a step function for ε-greedy."""
    import gittins

    state = gittins.create(bits=12, horizon=3600.0)
    rows = _convert_to_dicts(contexts)
    arms = [(str(arm), {}) for arm in range(len(rewards[0]))]

    def run_step(t):
        record = gittins.decide(state, rows[t], arms, float(t), "benchmark")
        gittins.learn(state, record.decision_id, rewards[t][record.chosen], float(t))

    return run_step


def create_space_bandits_step(contexts, rewards):
    from space_bandits import NeuralBandits

    hyperparameters = {"layer_sizes": [50, 50], "initial_pulls": 2, "verbose": False}
    model = NeuralBandits(len(rewards[0]), contexts.shape[1], **hyperparameters)

    def run_step(t):
        arm = model.action(contexts[t])
        model.update(contexts[t], arm, rewards[t][arm])

    return run_step


def create_eager_torch_step(contexts, rewards):
    """Return a step function for NeuralLinear at its default schedule, in plain torch and NumPy."""
    import torch
    from torch import nn

    n_arms = len(rewards[0])
    rng = np.random.default_rng(0)
    rows = torch.tensor(contexts).float()
    body = nn.Sequential(nn.Linear(contexts.shape[1], 50), nn.ReLU(), nn.Linear(50, 50), nn.ReLU())
    network = nn.Sequential(body, nn.Linear(50, n_arms))
    adam = torch.optim.Adam(network.parameters(), 0.01)
    inverses = np.tile(4 * np.eye(50), (n_arms, 1, 1))
    moments = np.zeros((n_arms, 50))
    arms = np.zeros(len(rows), int)
    observed_rewards = np.zeros(len(rows), np.float32)

    def retrain_network(sample_count):
        for batch in rng.integers(sample_count, size=(100, 64)):
            adam.zero_grad()
            predictions = network(rows[batch]).gather(1, torch.tensor(arms[batch, None]))[:, 0]
            nn.functional.mse_loss(predictions, torch.tensor(observed_rewards[batch])).backward()
            adam.step()
        features = body(rows[:sample_count]).detach().double().numpy()
        for arm in range(n_arms):
            z = features[arms[:sample_count] == arm]
            y = observed_rewards[:sample_count][arms[:sample_count] == arm]
            inverses[arm] = np.linalg.inv(z.T @ z + 0.25 * np.eye(50))
            moments[arm] = z.T @ y

    def run_step(t):
        with torch.no_grad():
            z = body(rows[t]).double().numpy()
        gains = inverses @ z
        noise = np.sqrt(abs(gains @ z) / rng.gamma(6, 1 / 6, n_arms)) * rng.standard_normal(n_arms)
        arms[t] = arm = np.argmax((gains * moments).sum(axis=1) + noise)
        observed_rewards[t] = rewards[t][arm]
        inverses[arm] -= np.outer(gains[arm], gains[arm]) / (1 + gains[arm] @ z)
        moments[arm] += observed_rewards[t] * z
        if t % 50 == 49:
            retrain_network(t + 1)

    return run_step


def fit_builtin(contexts, arms, rewards):
    observation_space = spaces.Box(-np.inf, np.inf, contexts.shape[1:])
    agent = agents.LinUCB(observation_space, spaces.Discrete(arms.max() + 1), seed=0)
    agent.update_batch(contexts, arms, rewards)
    return agent.decide


def fit_contextualbandits(contexts, arms, rewards):
    from contextualbandits.online import LinUCB

    policy = LinUCB(int(arms.max()) + 1, njobs=1, random_state=1)
    return policy.fit(contexts, arms, (rewards > 0).astype(float)).predict


def fit_mabwiser(contexts, arms, rewards):
    from mabwiser.mab import MAB, LearningPolicy

    policy = MAB(list(range(arms.max() + 1)), LearningPolicy.LinUCB())
    policy.fit(arms, rewards, contexts)
    return policy.predict


def _convert_to_dicts(contexts):
    return [{f"x{column}": value for column, value in enumerate(row)} for row in contexts.tolist()]
