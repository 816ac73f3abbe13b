"""The reward simulator and the offline/online split of `LoggedBandit-v0`."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner

import bandit_gym
from bandit_gym.cli import main
from tests.support.synthetic_logs import compute_click_rates, create_offer_table, read_offer_log


def create_reward_table(reward_type):
    table = create_offer_table()
    rng = np.random.default_rng(1)
    values = {
        "clicks": table.click,
        "spend": table.click * rng.lognormal(size=len(table)),
        "continuous": table.click + rng.normal(size=len(table)),
    }
    return table.assign(click=values[reward_type])


@pytest.mark.parametrize("role", ["reward", "cost"])
@pytest.mark.parametrize("reward_type", ["clicks", "spend", "continuous"])
@pytest.mark.statistical
def test_simulated_rewards_match_logged_distribution_and_off_policy_estimates(reward_type, role):
    log = read_offer_log(create_reward_table(reward_type), **{"reward": None, role: "click"})
    env = gym.make("LoggedBandit-v0", log=log)
    sign = -1 if role == "cost" else 1
    values = bandit_gym.evaluate(log, {}).summary().value[-3:]
    np.testing.assert_allclose(sign * env.simulation.means.mean(axis=0), values)
    rng = np.random.default_rng(0)
    rounds = env.draw_rounds(rng, 50_000)
    rewards = sign * (rounds.payoffs + env.draw_noise(rng, rounds))
    np.testing.assert_allclose(rewards.mean(axis=0), values, rtol=0.08, atol=0.02)
    assert rewards.std() == pytest.approx(log.dataset.rewards.std(), rel=0.1)
    assert np.mean(rewards == 0) == pytest.approx(np.mean(log.dataset.rewards == 0), abs=0.03)
    if reward_type == "clicks":
        assert set(rewards.ravel()) == {0, 1}


def test_simulator_recovers_optimal_arms_and_offline_rows_are_held_out():
    table = create_offer_table()
    log = read_offer_log(table)
    env = gym.make("LoggedBandit-v0", log=log)
    optimal_arms = compute_click_rates(table.x).argmax(axis=1)
    assert np.mean(env.simulation.means.argmax(axis=1) == optimal_arms) > 0.9
    assert sorted([*env.logged_rows, *env.online_rows]) == list(range(1500))
    np.testing.assert_array_equal(env.offline_dataset.rewards, table.click[env.logged_rows])
    online_contexts = {
        row.tobytes() for row in env.draw_rounds(np.random.default_rng(0), 5000).observations
    }
    assert online_contexts <= {row.tobytes() for row in log.dataset.contexts}
    assert not online_contexts & {row.tobytes() for row in env.offline_dataset.contexts}
    with pytest.raises(ValueError, match="only 750 of the log's 1,500 rows"):
        gym.make("LoggedBandit-v0", log=log, n_offline=751)


def test_equal_contexts_have_equal_means():
    table = create_offer_table().assign(x=lambda table: np.sign(table.x))
    env = gym.make("LoggedBandit-v0", log=read_offer_log(table, context=["x"]))
    assert len(np.unique(env.simulation.means, axis=0)) == 2


def test_arm_without_samples_emits_warning():
    with pytest.warns(UserWarning, match="extrapolated: 'new'"):
        gym.make("LoggedBandit-v0", log=read_offer_log(create_offer_table(300), arms=["new"]))


@pytest.mark.statistical
def test_run_command_reads_log_file_and_reports_model_relative_regret(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create_offer_table().to_csv("log.csv")
    log = {"source": "log.csv", "action": "offer", "reward": "click", "context": ["x"]}
    command = (
        "run --env LoggedBandit-v0 --agent LinUCB --agent Uniform --trials 2 --jobs 1 --out out"
    )
    result = CliRunner().invoke(main, [*command.split(), "--set", f"log={log}"])
    for text in (result.output, Path("out/report.md").read_text("utf-8")):
        assert "relative to a model" in text
    regret = bandit_gym.Results.load("out").summary()["mean"]
    assert regret["LinUCB"] < regret["Uniform"] / 3
