"""A shop with a click rate of about 10%, for tests of `ServingSession`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import agents
from bandit_gym import ServingSession, read_log
from bandit_gym.serving.fitting import create_agent_file

CLICK_RATES = {"none": 0.05, "coupon": 0.1, "gift": 0.15}


class Shop:
    """Sessions on agents that start from the same log, and simulated customers."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.messages = []
        offers = self.rng.choice(list(CLICK_RATES), 900)
        table = self.add_rewards(self.create_contexts(900).assign(offer=offers))
        self.log = read_log(table, "offer", "spend", ["device", "visits"])

    def create_session(self, name="a.agent", agent_class=agents.LinUCB):
        log = self.log
        agent = agent_class(log.observation_space, log.action_space, log.dataset, seed=0)
        create_agent_file(Path(name), agent, log, self.messages.append)
        return self.open_session(name)

    def open_session(self, name):
        return ServingSession(name, notify=self.messages.append)

    def create_contexts(self, row_count):
        devices = self.rng.choice(["phone", "laptop"], row_count)
        return pd.DataFrame({"device": devices, "visits": self.rng.integers(1, 20, row_count)})

    def add_rewards(self, table):
        is_click = self.rng.random(len(table)) < table.offer.map(CLICK_RATES).fillna(0.1)
        return table.assign(spend=is_click * self.rng.integers(10, 30, len(table)))

    def serve_batch(self, session, row_count=400):
        return self.add_rewards(session.choose_arms(self.create_contexts(row_count), holdout=0.3))

    def create_twins(self, batch_count=1, agent_class=agents.LinUCB):
        """Return two sessions, and for each a list of the same decisions under its own ids."""
        sessions = [self.create_session(name, agent_class) for name in ("a.agent", "b.agent")]
        batches = [[], []]
        for _ in range(batch_count):
            contexts = self.create_contexts(400)
            first, second = (session.choose_arms(contexts, holdout=0.3) for session in sessions)
            assert first.offer.equals(second.offer)
            batches[0].append(self.add_rewards(first))
            batches[1].append(second.assign(spend=batches[0][-1].spend))
        return sessions, batches

    @staticmethod
    def assert_same_state(session, expected_session):
        actual, expected = session.get_status(), expected_session.get_status()
        np.testing.assert_equal(actual.agent.state(), expected.agent.state())
        np.testing.assert_equal(actual.lift, expected.lift)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shop()
