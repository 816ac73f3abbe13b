"""Vowpal Wabbit and LightGBM as batch agents on a `Catalog`, for catalog.py."""

import lightgbm
import numpy as np
from vowpalwabbit import Workspace


def list_candidates(mask):
    """Return each row's arm indices, from boolean masks or from lists of indices."""
    return [np.flatnonzero(row) for row in mask] if mask.dtype == bool else list(mask)


def standardize(values, reference):
    """Return `values` as standard scores of `reference`, without its constant columns."""
    varying = reference.std(axis=0) > 0
    return (values - reference.mean(axis=0))[:, varying] / reference.std(axis=0)[varying]


class VowpalWabbit:
    """`--cb_explore_adf` with user × item interactions and item ids, trained on the log first.

    Args:
        options: Its exploration and learning options.
        weighted: Whether it is given the propensities, which weight its updates. Otherwise every
            sample has the same weight, which is a plain regression with a lower variance.
    """

    grid = tuple(
        {"options": f"{exploration} -l {rate}", "weighted": weighted}
        for exploration, weighted, rate in [
            *(("--epsilon 0.02", False, rate) for rate in (0.003, 0.01, 0.03, 0.1, 0.3, 1)),
            *(("--epsilon 0.02", True, rate) for rate in (0.003, 0.03)),
            ("--squarecb --gamma_scale 1000", False, 0.03),
            ("--epsilon 0.02 -q ui", False, 0.03),
        ]
    )
    tuned = {"clicks": grid[8], "ratings": grid[5]}  # noqa: RUF012

    def __init__(self, observation_space, action_space, log, seed, options, weighted):
        self.workspace = Workspace(f"--cb_explore_adf -q ua -b 22 {options} --quiet")
        self.rng = np.random.default_rng(seed)
        self.weighted = weighted
        self.reference = log.contexts
        self.reward_mean = log.rewards.mean()
        features = standardize(action_space.arm_features, action_space.arm_features)
        self.arms = [
            f"|a {self.format_features(row)} |i {arm}_" for arm, row in enumerate(features)
        ]
        patterns = log.masks.list_patterns()
        self.candidates = [patterns[index] for index in log.masks.pattern_indices]
        self.propensities = log.propensities
        self.update_batch(log.contexts, log.actions, log.rewards)

    def decide(self, contexts, mask):
        self.candidates = list_candidates(mask)
        actions = np.empty(len(contexts), int)
        self.propensities = np.empty(len(contexts))
        for row, shared in enumerate(self.format_contexts(contexts)):
            arms = self.candidates[row]
            lines = [shared, *(self.arms[arm] for arm in arms.tolist())]
            probabilities = np.array(self.workspace.predict(lines))
            column = (probabilities / self.rng.standard_exponential(len(arms))).argmax()
            actions[row] = arms[column]
            self.propensities[row] = probabilities[column]
        return actions, self.propensities

    def update_batch(self, contexts, actions, rewards):
        """Learn the last batch. Unweighted, the `mtr` update needs only the chosen arm's line."""
        for row, shared in enumerate(self.format_contexts(contexts)):
            action = actions[row]
            arms = self.candidates[row].tolist() if self.weighted else []
            propensity = self.propensities[row] if self.weighted else 1
            label = f"0:{self.reward_mean - rewards[row]:.6g}:{propensity:.6g}"
            others = [self.arms[arm] for arm in arms if arm != action]
            self.workspace.learn([shared, f"{label} {self.arms[action]}", *others])

    def format_contexts(self, contexts):
        rows = standardize(contexts, self.reference)
        return [f"shared |u {self.format_features(row)}" for row in rows]

    @staticmethod
    def format_features(row):
        return " ".join(f"{index}:{value:.4g}" for index, value in enumerate(row.tolist()))


class LightGBM:
    """Boosted trees on the context, the arm's features and its id, refitted after each batch."""

    grid = (
        {"num_leaves": 7, "rounds": 100},
        {"num_leaves": 31, "rounds": 60},
        {"num_leaves": 15, "rounds": 200},
    )
    tuned = {"clicks": grid[2], "ratings": grid[2]}  # noqa: RUF012
    epsilon = 0.02

    def __init__(self, observation_space, action_space, log, seed, rounds, **parameters):
        self.rng = np.random.default_rng(seed)
        self.arm_features = np.column_stack([action_space.arm_features, range(action_space.n)])
        self.rounds = rounds
        objective = "binary" if np.isin(log.rewards, (0, 1)).all() else "regression"
        self.parameters = parameters | {"objective": objective, "learning_rate": 0.05}
        self.parameters |= {"min_data_in_leaf": 40, "max_bin": 63, "num_threads": 1, "verbose": -1}
        self.features = []
        self.rewards = []
        self.update_batch(log.contexts, log.actions, log.rewards)

    def decide(self, contexts, mask):
        rows, arms = mask.nonzero()
        scores = np.full(mask.shape, -np.inf)
        features = np.hstack([contexts[rows], self.arm_features[arms]])
        scores[rows, arms] = self.booster.predict(features, num_threads=1)
        is_random = self.rng.random(len(mask)) < self.epsilon
        scores[is_random] = mask[is_random] * self.rng.random(mask[is_random].shape)
        return scores.argmax(axis=1), None

    def update_batch(self, contexts, actions, rewards):
        self.features.append(np.hstack([contexts, self.arm_features[actions]]))
        self.rewards.append(rewards)
        samples = lightgbm.Dataset(np.vstack(self.features), np.concatenate(self.rewards))
        self.booster = lightgbm.train(self.parameters, samples, self.rounds)
