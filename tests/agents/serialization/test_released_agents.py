"""Agents saved by earlier releases load, and select the actions that they selected there."""

import io
import zipfile

import numpy as np
import pytest

import agents
from tests.support.paths import FIXTURES

RECORDS = [
    path
    for archive in sorted(FIXTURES.glob("agents-v*.zip"))
    for path in zipfile.Path(archive).iterdir()
    if path.suffix == ".agent"
]
# Its model was replaced after format 1, so loading refits it on the stored samples.
REFITTED_AGENT = "AdaptiveTransfer"


def load_record(record, tmp_path):
    """Return the agent, and the next steps that it took in the release that saved it."""
    (tmp_path / "agent").write_bytes(record.read_bytes())
    steps = np.load(io.BytesIO((record.parent / f"{record.stem}.npz").read_bytes()))
    return agents.load(tmp_path / "agent"), list(zip(*steps.values(), strict=True))


def test_fixture_archives_contain_records():
    assert len(RECORDS) > 100


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.stem)
@pytest.mark.slow
def test_released_agent_reproduces_recorded_actions(record, tmp_path):
    agent, steps = load_record(record, tmp_path)
    for step, (obs, expected, reward) in enumerate(steps):
        if step == len(steps) // 2:  # Saving in the current format must lose nothing.
            agent.save(tmp_path / "agent")
            agent = agents.load(tmp_path / "agent")
        actual = agent.act(obs)
        assert actual in agent.action_space
        if not record.stem.startswith(REFITTED_AGENT):
            np.testing.assert_allclose(actual, expected, atol=1e-3)
        agent.update(obs, expected, reward)


def test_released_agent_loads_with_its_schema():
    agent = agents.load(FIXTURES / "agent-with-schema-v1.npz")
    np.testing.assert_allclose(
        agent.scores([0.3, -0.4, 1]), [0.61962, 0.76841, 0.39057, 0.65454], atol=1e-4
    )
    agent.add_arm("new")
    assert agent.schema.arms == ["a", "b", "c", "d", "new"]
    assert agent.schema.feature_names == ["x", "y", "constant"]
