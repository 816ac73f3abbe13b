"""The figures of docs/deployment.md: `python -m benchmarks.deployment COMMAND`."""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog

import agents
from bandit_gym import ServingSession, read_log
from bandit_gym.data.io.loading import Snapshot
from bandit_gym.envs.iwpc import DOSES, read_patients
from bandit_gym.serving.fitting import create_agent_file
from tests.bandit_gym.core.test_floor import is_violated, simulate_batches


@click.group()
@click.option("--seed", default=100)
@click.pass_context
def main(context, seed):
    context.obj = np.random.default_rng(seed)
    context.meta["directory"] = context.with_resource(tempfile.TemporaryDirectory())


def create_session(table, action, reward, context):
    log = read_log(table, action, reward, context)
    agent = agents.AdaptiveTransfer(log.observation_space, log.action_space, log.dataset, seed=0)
    path = Path(tempfile.mkdtemp(dir=click.get_current_context().meta["directory"]), "a.agent")
    create_agent_file(path, agent, log, lambda message: None)
    return ServingSession(path, notify=lambda message: None)


@main.command("floor")
@click.pass_obj
def measure_floor(rng):
    """Violations and cost, for an agent that departs on every row: 40 batches of 500."""
    for gain, max_loss, delay in [
        *((gain, 0.05, 0) for gain in (-0.6, -0.25, -0.07, 0.05, 0.2)),
        (-0.25, 0.05, 5),
        (0.2, 0.05, 5),
        (0.2, 0.02, 0),
        (0.05, 0.02, 0),
    ]:
        means = [(0.6, 0.6 + gain)] * 40
        runs = [simulate_batches(rng, means, 500, (delay, delay), max_loss) for _ in range(100)]
        violation_count = sum(is_violated(gains, max_loss) for gains, _ in runs)
        shares = np.mean([departures.reshape(40, -1).mean(axis=1) for _, departures in runs], 0)
        takeover = np.argmax(shares > 0.9) + 1 if shares.max() > 0.9 else None
        print(
            f"{gain=} {max_loss=} {delay=}: {violation_count} of 100 violated, {shares.mean():.1%} "
            f"departures, 90% from batch {takeover}"
        )


@main.command("limits")
@click.pass_obj
def measure_limits(rng):
    """CPU time for 100,000 rows, and the gain over arm A as a fraction of the linear program's."""
    arms = np.array(list("ABCDE"))
    costs = np.array([0, 0.05, 0.1, 0.2, 0.4])
    weights = rng.normal(0, 0.3, (4, 5))

    def create_contexts(row_count):
        table = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=list("wxyz"))
        return table, table.to_numpy() @ weights + costs

    log, means = create_contexts(20_000)
    logged = rng.integers(5, size=len(log))
    log = log.assign(arm=arms[logged], reward=rng.normal(means[log.index, logged], 0.5))
    for row_count in (5000, 100_000):
        table, means = create_contexts(row_count)
        bounds = np.array([0.05, 0.1, 0.04]) * row_count
        limits = {"capacity": {"B": bounds[0], "E": bounds[1]}, "budget": bounds[2]}
        for rules in ({}, limits | {"arm_cost": dict(zip(arms, costs, strict=True))}):
            session = create_session(log, "arm", "reward", list("wxyz"))
            start_time = time.process_time()
            chosen = session.choose_arms(table, **rules).arm.map(list(arms).index)
            print(f"{row_count:,} rows, {list(rules)}: {time.process_time() - start_time:.2f} s")
        if row_count == 5000:
            gains = means - means[:, :1] - costs
            usage = np.tile([arms == "B", arms == "E", costs], row_count)
            assignment = sparse.kron(sparse.eye(row_count), np.ones((1, 5)))
            optimum = -linprog(-gains.ravel(), usage, bounds, assignment, np.ones(row_count)).fun
            print(f"{gains[table.index, chosen].sum() / optimum:.1%} of the optimum")


@main.command("warfarin")
@click.argument("path")
@click.pass_obj
def measure_warfarin(rng, path):
    """Correct doses by race against the fixed dose, after a log of 1,000 White patients."""
    examples, races = read_patients(Snapshot.from_source(path), False)
    features = pd.DataFrame(examples.contexts).add_prefix("x")
    doses = np.array(DOSES)
    patients = features.assign(race=races, label=doses[examples.labels])
    patients = patients.sample(frac=1, random_state=rng)
    log = patients[patients.race == "White"][:1000].assign(dose=rng.choice(doses, 1000))
    online = patients.drop(log.index)
    false_labels = log.label.map(dict(zip(doses, np.roll(doses, 1), strict=True)))
    for log_kind, labels in (("true", log.label), ("false", false_labels)):
        for max_loss in (None, 0.05):
            table = log.assign(correct=(log.dose == labels).astype(int))
            session = create_session(table, "dose", "correct", list(features))
            session.update_rules(baseline="medium", group="race", max_loss=max_loss)
            batches = []
            for start in range(0, len(online), 500):
                batch = session.choose_arms(online[start : start + 500])
                batches.append(batch.assign(correct=(batch.dose == batch.label).astype(int)))
                session.record_rewards(batches[-1])
            served = pd.concat(batches)
            gains = (served.correct - (served.label == "medium")).groupby(served.race)
            worst_losses = -gains.expanding().mean().groupby("race").min()
            summary = gains.agg(["size", "mean"]).assign(worst_loss=worst_losses)
            print(f"{log_kind} log, {max_loss=}\n{summary.round(3)}", flush=True)


@main.command("hillstrom")
@click.argument("path")
@click.pass_obj
def measure_hillstrom(rng, path):
    """Net visits per customer on half of the experiment, after fitting to the other half."""
    customers = pd.read_csv(path).sample(frac=1, random_state=rng)
    log, test = customers[:32_000], customers[32_000:]
    context = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]
    costs = {"Mens E-Mail": 0.03, "Womens E-Mail": 0.02}
    net_rewards = test.visit - test.segment.map(costs).fillna(0)
    print(net_rewards.groupby(test.segment).agg(["mean", "sem"]).round(4))
    for limits in (
        {},
        {"capacity": {"Mens E-Mail": 5000}},
        {"capacity": {"Mens E-Mail": 5000}, "budget": 250},
    ):
        session = create_session(log, "segment", "visit", context)
        chosen = session.choose_arms(test[context], arm_cost=costs, **limits).segment
        matched = net_rewards[chosen == test.segment]
        cost = chosen.map(costs).sum()
        print(
            limits,
            chosen.value_counts().to_dict(),
            f"{cost=:.2f} {matched.mean():.4f} ± {matched.sem():.4f}",
        )


if __name__ == "__main__":
    main()
