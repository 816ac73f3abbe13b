"""Measure the optimality gap of Hybrid LinUCB's unit-ball solver, and its effect on regret."""

from functools import partial
from itertools import product

import numba
import numpy as np

import bandit_gym
from agents import HybridLinUCB
from tests.support.ball_oracles import compute_optimality_gap, record_solver_states

ENV_CONFIGS = [
    {"n_offline": sample_count, "bias": bias}
    for sample_count, bias in product([1000, 5000], [0, 0.1, 0.9])
]


@numba.njit(fastmath=True)
def run_first_order_ascent(thetas, matrices, action):
    """Update `action` by first-order ascent to a relative tolerance of 1e-9; return its value."""
    dim = len(action)
    value = -np.inf
    gradients = np.empty_like(thetas)
    while True:
        first = second = projection = squared_gap = squared_norm = 0.0
        for bound in range(2):
            square = 0.0
            for i in range(dim):
                product_entry = 0.0
                for j in range(dim):
                    product_entry += matrices[bound, i, j] * action[j]
                gradients[bound, i] = product_entry
                square += product_entry * action[i]
            for i in range(dim):
                gradients[bound, i] = thetas[bound, i] + gradients[bound, i] / np.sqrt(square)
        for i in range(dim):
            gap = gradients[1, i] - gradients[0, i]
            first += gradients[0, i] * action[i]
            second += gradients[1, i] * action[i]
            projection += gap * gradients[1, i]
            squared_gap += gap * gap
        previous_value = value
        value = min(first, second)
        if value - previous_value <= 1e-9 * abs(value):
            return value
        weight = min(1.0, max(0.0, projection / squared_gap))
        for i in range(dim):
            action[i] = weight * gradients[0, i] + (1 - weight) * gradients[1, i]
            squared_norm += action[i] ** 2
        action /= np.sqrt(squared_norm)


class FirstOrderHybridLinUCB(HybridLinUCB):
    """Uses the best of five ascents: from the last action, and ± two random points."""

    last_action = None

    def _maximiser(self, rng):
        thetas, matrices = self.compute_ball_bounds()
        points = rng.standard_normal((2, self.problem.dim))
        starts = [*points, *-points, thetas[1] if self.last_action is None else self.last_action]
        starts = [start / np.linalg.norm(start) for start in starts]
        self.last_action = max(
            starts, key=lambda start: run_first_order_ascent(thetas, matrices, start)
        )
        return self.last_action


def main():
    rng = np.random.default_rng(0)
    gaps = [
        compute_optimality_gap(*state, starts=rng.standard_normal((200, 10)))
        for env_kwargs, seed in product(ENV_CONFIGS, range(5))
        for state in record_solver_states(
            set(rng.choice(2000, 7, replace=False)), seed, **env_kwargs
        )
    ]
    fraction = np.mean(np.less(gaps, 1e-3))
    print(f"{len(gaps)} states: {fraction:.1%} within 0.1% of the best of 200 SLSQP starts")
    print(f"largest optimality gap: {max(gaps):.1e}", flush=True)

    agents = {
        "Newton": partial(HybridLinUCB, noise_std=0.5),
        "first-order": partial(FirstOrderHybridLinUCB, noise_std=0.5),
    }
    for env_kwargs in ENV_CONFIGS:
        results = bandit_gym.compare(
            "BiasedLinear-v0", agents, 30, env_kwargs=env_kwargs, progress=False
        )
        regret = results.final("first-order").mean()
        difference = results.paired("Newton", "first-order")
        print(
            f"{env_kwargs}: regret {regret:.1f} with first-order ascent; Newton differs by "
            f"{difference.mean / regret:+.1%} "
            f"({difference.low / regret:+.1%}, {difference.high / regret:+.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main()
