"""Costs, capacities and budgets, on offers whose true means are known."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import agents
from bandit_gym import ServingSession, read_log
from bandit_gym.core import Estimates
from bandit_gym.serving.agent_file import AgentFile
from bandit_gym.serving.drawing import DrawRequest, draw_decisions
from bandit_gym.serving.fitting import create_agent_file
from bandit_gym.serving.limits import Limits
from bandit_gym.serving.pricing import Softmax
from bandit_gym.serving.row_rules import RowRules
from bandit_gym.serving.rules import Rules

ARMS = ["none", "email", "coupon", "gift"]
COSTS = {"email": 0.1, "coupon": 0.3, "gift": 0.7}
COST_ARRAY = np.array([0, 0.1, 0.3, 0.7])


def create_contexts(row_count, seed=1):
    return pd.DataFrame(np.random.default_rng(seed).random((row_count, 2)), columns=["x", "y"])


def compute_means(table):
    """Rich customers, with a high x, spend most, but poor ones gain most from a gift."""
    x, y = table.x.to_numpy(), table.y.to_numpy()
    return 3 * x[:, None] + np.column_stack([0 * x, 0.4 * y, 0.2 + y * 0.8, 2 - 2 * x])


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    table = create_contexts(8000, seed=0)
    arms = rng.integers(4, size=len(table))
    rewards = compute_means(table)[np.arange(len(table)), arms] + rng.normal(0, 0.2, len(table))
    table = table.assign(offer=np.array(ARMS)[arms], spend=rewards)
    return read_log(table, "offer", "spend", ["x", "y"], arms=ARMS)


@pytest.fixture
def create_session(log, tmp_path):
    def create(agent_class=agents.SquareCB):
        agent = agent_class(log.observation_space, log.action_space, log.dataset, seed=0)
        create_agent_file(tmp_path / "a.agent", agent, log, lambda message: None)
        return ServingSession(tmp_path / "a.agent")

    return create


def solve_linear_program(gains, capacity, budget):
    row_count = len(gains)
    usage = [np.array(ARMS) == arm for arm in capacity] + [COST_ARRAY]
    bounds = [*capacity.values(), min(budget, row_count)]
    assignment = np.kron(np.eye(row_count), np.ones(4))
    limits = np.tile(usage, row_count)
    return -linprog(-gains.ravel(), limits, bounds, assignment, np.ones(row_count)).fun


@pytest.mark.parametrize("agent_class", [agents.AdaptiveTransfer, agents.LinTS, agents.SquareCB])
@pytest.mark.parametrize(
    ("capacity", "budget"),
    [({}, math.inf), ({"gift": 40, "coupon": 60}, math.inf), ({}, 30), ({"gift": 10}, 45.05)],
)
@pytest.mark.slow
def test_gain_is_near_linear_program_within_limits(create_session, agent_class, capacity, budget):
    options = {"arm_cost": COSTS, "capacity": capacity, "budget": budget}
    table = create_session(agent_class).choose_arms(create_contexts(500), **options)
    arms = table.offer.map(ARMS.index).to_numpy()
    assert all(np.sum(table.offer == arm) <= count for arm, count in capacity.items())
    assert COST_ARRAY[arms].sum() <= budget + 1e-9
    means = compute_means(table)
    gains = means - means[:, :1] - COST_ARRAY
    assert gains[np.arange(500), arms].sum() > 0.95 * solve_linear_program(gains, capacity, budget)


@pytest.mark.statistical
def test_propensities_are_the_frequencies_of_arms(create_session, log):
    session = create_session(agents.Uniform)
    session.update_rules(arm_cost=COSTS, capacity={"coupon": 1}, budget=1.5)
    stored = AgentFile.load(session.path, {})
    masks = np.ones((6, 4), bool)
    masks[:2, 0] = masks[1, 3] = False
    request = DrawRequest(log.dataset.contexts[:6], masks, RowRules(None, None), 0.2, False)
    draws = pd.concat(pd.DataFrame(draw_decisions(stored, request).decisions) for _ in range(250))
    assert masks[draws.index, draws.arm].all()
    assert draws.held_out.mean() == pytest.approx(0.2, abs=0.035)
    for _, rows in draws.groupby([draws.index, "arm"]):
        assert np.ptp(rows.propensity) < 1e-9
        expected = 250 * rows.propensity.iloc[0]
        assert abs(len(rows) - expected) < 4 * math.sqrt(expected * (1 - expected / 250))


def test_capacities_that_leave_no_slack_are_met(create_session):
    capacity = {"none": 0, "email": 150, "coupon": 49, "gift": 1}
    table = create_session().choose_arms(create_contexts(200), capacity=capacity)
    assert table.offer.value_counts().to_dict() == {"email": 150, "coupon": 49, "gift": 1}


@pytest.mark.parametrize(("budget", "expected_count"), [(0.3, 3), (0.29999999, 2), (0, 0)])
def test_budget_is_exact_for_decimal_costs(create_session, budget, expected_count):
    options = {"arm_cost": COSTS, "budget": budget, "arms": ["none", "email"]}
    table = create_session().choose_arms(create_contexts(100), **options)
    assert np.sum(table.offer == "email") == expected_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"capacity": {"none": 10, "email": 20, "gift": 0}, "arms": ["none", "email"]},
            "^--capacity none=10, --capacity email=20 cannot be met: each of the 100 rows",
        ),
        (
            {"capacity": {"none": 50, "gift": 5}, "arm_cost": COSTS, "budget": 4.9},
            "^--capacity none=50, --budget 4.9 cannot be met",
        ),
        ({"capacity": {"gift": 5}, "holdout": 0.4}, "^--capacity gift=5 .* with --holdout"),
        (
            {"capacity": {"gift": 50}, "baseline": "gift", "max_loss": 0.01},
            "^--capacity gift=50 .* with --max-loss",
        ),
        ({"budget": 5}, "--budget needs --arm-cost"),
        ({"capacity": {"gift": 2.5}}, "--capacity of 'gift' must be an integer"),
        ({"capacity": {"voucher": 2}}, "'voucher' is not among the arms"),
        ({"arm_cost": {"gift": math.nan}}, "--arm-cost of 'gift' must be a finite number"),
    ],
)
def test_impossible_limits_are_named_and_change_nothing(create_session, options, message):
    session = create_session()
    content = session.path.read_bytes()
    with pytest.raises(ValueError, match=message):
        session.choose_arms(create_contexts(100), **options)
    assert session.path.read_bytes() == content


def test_limits_outlast_calls_corrections_and_restored_backups(create_session):
    session = create_session()
    backup = session.path.read_bytes()
    first = session.choose_arms(create_contexts(100)).assign(spend=np.linspace(0, 3, 100))
    session.record_rewards(first)
    session.update_rules(capacity={"gift": 3})
    session.record_rewards(first.assign(spend=first.spend + 0.1))
    Path(session.path).write_bytes(backup)
    with pytest.warns(UserWarning, match="caught up"):
        table = session.choose_arms(create_contexts(100), capacity={"coupon": 4})
    assert table.offer.value_counts()[["gift", "coupon"]].tolist() == [3, 4]
    with pytest.raises(ValueError, match="served with --capacity gift=3, --capacity coupon=4"):
        session.choose_arm({"x": 0.1, "y": 0.5})
    session.update_rules(capacity={"gift": math.inf, "coupon": math.inf})
    assert session.choose_arm({"x": 0.1, "y": 0.5})["offer"] in ARMS


def test_single_requests_work_in_net_reward(create_session):
    session = create_session(agents.LinTS)
    context = {"x": 0.2, "y": 0.9}
    assert session.choose_arm(context)["offer"] == "gift"
    session.update_rules(arm_cost={"gift": 1.2})
    decision = session.choose_arm(context, explain=True)
    assert [decision[name] for name in ("offer", "runner_up", "reason")] == [
        "coupon",
        "gift",
        "best",
    ]


def test_explanations_give_net_reward_runner_up_and_limit(create_session):
    options = {"arm_cost": COSTS, "capacity": {"gift": 50}, "holdout": 0.1, "explain": True}
    table = create_session(agents.LinTS).choose_arms(create_contexts(1000), **options)
    net_means = pd.DataFrame(compute_means(table) - COST_ARRAY, columns=ARMS)
    true_values = net_means.to_numpy()[np.arange(1000), table.offer.map(ARMS.index)]
    assert np.mean(table.expected_reward_low < true_values) > 0.9
    assert np.mean(table.expected_reward_high > true_values) > 0.9
    assert np.max(table.expected_reward_high - table.expected_reward_low) < 0.5
    assert (table.reason == "holdout").equals(table.holdout == 1)
    is_best = table.offer == net_means.idxmax(axis=1)
    assert is_best[table.reason == "best"].mean() > 0.95
    limited = table[table.reason == "limit"]
    assert len(limited) > 200
    assert (limited.runner_up == "gift").all()


def test_explain_does_not_change_decisions(shop):
    contexts = shop.create_contexts(200)
    sessions = [shop.create_session(name, agents.SquareCB) for name in ("a.agent", "b.agent")]
    plain = sessions[0].choose_arms(contexts, holdout=0.2)
    explained = sessions[1].choose_arms(contexts, holdout=0.2, explain=True)
    assert plain[["offer", "propensity"]].equals(explained[["offer", "propensity"]])
    assert set(explained.reason) == {"best", "exploration", "holdout"}


@pytest.mark.parametrize("options", [{"explain": True}, {"arm_cost": COSTS}])
def test_agent_without_estimates_refuses_costs_and_explanations(create_session, options):
    with pytest.raises(ValueError, match="needs expected rewards, but Uniform keeps no estimates"):
        create_session(agents.Uniform).choose_arms(create_contexts(10), **options)


def test_limits_hold_with_thousands_of_different_masks(log):
    rng = np.random.default_rng(0)
    schema = log.schema.model_copy(update={"arms": list(range(15))})
    rules = Rules(costs={arm: arm / 10 for arm in range(1, 15)}, capacities={0: 500}, budget=1200)
    masks = (rng.random((3000, 15)) < 0.5) | (np.arange(15) == 1)
    softmax = Softmax.from_estimates(Estimates(rng.random((3000, 15)), 0.05 * masks), masks)
    limits = Limits(rules, schema)
    policy = softmax.compute_probabilities(softmax.find_prices(limits.constraints, np.ones(3000)))
    probabilities = limits.fit_probabilities(policy, 0 * policy, masks, "")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    arms = limits.draw_arms(probabilities, rng)
    assert masks[np.arange(3000), arms].all()
    assert np.sum(arms == 0) <= 500
    assert 1190 < arms.sum() / 10 <= 1200
