"""Choose a price from a grid. The price is the arm's feature, so nearby prices share evidence."""

import numpy as np
from gymnasium import spaces

from agents import LinUCB
from bandit_gym import Catalog

rng = np.random.default_rng(0)
prices = np.arange(5.0, 60.5, 1.0)
agent = LinUCB(spaces.Box(0, 1, (1,)), Catalog(prices), seed=0)


def compute_purchase_probability(budget, price):
    """The customers' behavior, which the agent never sees."""
    return 1 / (1 + np.exp((price - 20 - 25 * budget) / 5))


for _ in range(20):  # Daily batches of customers, each with a budget score from 0 to 1.
    budgets = rng.random(300)
    actions, _ = agent.decide(budgets[:, None], holdout=0.1)
    has_bought = rng.random(300) < compute_purchase_probability(budgets, prices[actions])
    agent.update_batch(budgets[:, None], actions, has_bought * prices[actions])

for budget in (0.1, 0.5, 0.9):
    learned = prices[agent.estimates([budget]).mean.argmax()]
    optimal = prices[(prices * compute_purchase_probability(budget, prices)).argmax()]
    print(f"budget score {budget}: learned price {learned:.0f}, optimal price {optimal:.0f}")
