import gzip

import pytest

from bandit_gym.experiments.leaderboard.results import (
    FORMAT_VERSION,
    SHIPPED_RESULTS_PATH,
    LeaderboardResults,
)
from bandit_gym.experiments.leaderboard.suite import read_suite


def test_newer_format_version_is_rejected():
    with pytest.raises(ValueError, match="upgrade"):
        LeaderboardResults.from_dict({"format": FORMAT_VERSION + 1})


def test_save_reproduces_the_keys_and_values_of_the_shipped_file(tmp_path):
    path = tmp_path / "results.json.gz"
    LeaderboardResults.load().save(path)
    is_equal = gzip.decompress(path.read_bytes()) == gzip.decompress(
        SHIPPED_RESULTS_PATH.read_bytes()
    )
    assert is_equal  # A diff of the two long lines would take minutes.


def test_merge_requires_equal_seed_and_data_and_enough_trials():
    shipped = LeaderboardResults.load()

    def get_skip_reason(seed=0, trial_count=5, checksum=""):
        results = LeaderboardResults.create_empty(read_suite({}, ["arms"]), {}, seed)
        results.families["arms"]["arms/one-arm"].checksum = checksum
        reasons = results.merge_cached_results(shipped, trial_count)
        assert bool(reasons) != bool(results.agent_infos)
        return reasons.get("arms")

    assert get_skip_reason() is None
    assert "seed 0" in get_skip_reason(seed=1)
    assert "only 10 trials" in get_skip_reason(trial_count=11)
    assert "other data" in get_skip_reason(checksum="0123")
