from click.testing import CliRunner

from bandit_gym.cli import main


def test_list_prints_environments_and_agents():
    output = CliRunner().invoke(main, ["list"], catch_exceptions=False).output
    assert "QuadrantShift-v0" in output
    assert "HybridLinUCB" in output
