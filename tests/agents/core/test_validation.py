"""Resolution of arm labels in a batch of updates."""

import numpy as np
import pandas as pd
import pytest

import agents
import bandit_gym


def create_labeled_agent(labels):
    table = pd.DataFrame({"x": range(len(labels)), "arm": labels, "paid": 0.0})
    log = bandit_gym.read_log(table, action="arm", reward="paid", context=["x"])
    agent = agents.UCB1(log.observation_space, log.action_space)
    agent.schema = log.schema
    return agent, log.dataset.contexts[:2]


@pytest.mark.parametrize(
    ("labels", "actions", "kwargs"),
    [
        (["a", "b", "c"], ["c", "b"], {}),
        (["a", "b", "c"], pd.Series(["c", "b"], dtype="category"), {}),
        (["a", "b", "c"], np.array([2, 1]), {}),
        ([10, 20, 30], np.array([30, 20]), {}),
        ([10, 20, 30], [2, 1], {}),
        ([1, 2, 3], [2, 1], {}),
        ([1, 2, 3], [3, 2], {"labels": True}),
    ],
)
def test_update_batch_accepts_labels(labels, actions, kwargs):
    agent, observations = create_labeled_agent(labels)
    agent.update_batch(observations, actions, [5, 7], **kwargs)
    assert agent.estimates(observations[0]).mean.tolist() == [0, 7, 5]


def test_update_batch_rejects_unknown_or_ambiguous_label():
    agent, observations = create_labeled_agent([1, 2, 3])
    for actions, message in [([1, "z"], "'z' is not among"), ([3, 2], "labels=True")]:
        with pytest.raises(ValueError, match=message):
            agent.update_batch(observations, actions, [5, 7])
    agent.schema = None
    with pytest.raises(ValueError, match="only with a schema"):
        agent.update_batch(observations, ["a", "b"], [5, 7])
    assert not agent.estimates(observations[0]).mean.any()
