import hashlib
import json
import tomllib

import pytest

from bandit_gym.experiments.study import STUDIES_DIRECTORY


@pytest.mark.parametrize(("version", "expected"), [(1, "d9b898b3ef96"), (2, "46edd4c5075f")])
def test_scenario_files_match_their_pinned_checksums(version, expected):
    text = (STUDIES_DIRECTORY / f"leaderboard_v{version}.toml").read_text("utf-8")
    digest = hashlib.sha256(json.dumps(tomllib.loads(text), sort_keys=True).encode()).hexdigest()
    assert digest[:12] == expected
