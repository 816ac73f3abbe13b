import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from bandit_gym.cli import main


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize(
    "arguments", [["list"], ["run", "--help"], ["run", "study.toml", "--jobs=1"]]
)
def test_commands_run_with_any_output_encoding(arguments, encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = 'env = "BiasedArms-v0"\ntrials = 1\nenv_kwargs.horizon = 5\nagents."ε 日" = "UCB1"'
    Path("study.toml").write_text(study, "utf-8")
    assert CliRunner(encoding).invoke(main, arguments, catch_exceptions=False).exit_code == 0


@pytest.mark.slow
def test_large_libraries_are_imported_lazily(tmp_path):
    program = """
import sys, gymnasium as gym, bandit_gym, bandit_gym.cli
env = gym.make("QuadrantShift-v0")
env.reset()
assert not {"agents", "torch", "numba", "pandas", "matplotlib"} & set(sys.modules)
from agents import ArtificialReplay, LinUCB
spaces = env.observation_space, env.action_space
ArtificialReplay(*spaces, env.offline_dataset, base=LinUCB).act([0, 0, 1])
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0
