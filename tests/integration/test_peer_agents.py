"""The adapters of other libraries' agents in examples/peers."""

import pytest

import bandit_gym


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("package", "agent"),
    [
        ("vowpalwabbit", "examples.peers.vowpal_wabbit:SquareCB"),
        ("contextualbandits", "examples.peers.contextual_bandits:LinUCB"),
    ],
)
def test_peer_agent_learns_from_logged_data_and_from_delayed_rewards(package, agent):
    pytest.importorskip(package)

    def compute_relative_regret(n_offline, feedback_every):
        env_kwargs = {"reward": "linear", "online_quadrant": None, "offline_quadrant": None}
        results = bandit_gym.compare(
            "QuadrantShift-v0",
            {"peer": agent, "uniform": "Uniform"},
            trials=2,
            env_kwargs=env_kwargs | {"n_offline": n_offline, "horizon": 500},
            feedback_every=feedback_every,
            jobs=1,
            progress=False,
        )
        return results.final("peer").mean() / results.final("uniform").mean()

    assert compute_relative_regret(n_offline=500, feedback_every=500) < 0.5
    assert compute_relative_regret(n_offline=0, feedback_every=20) < 0.7
