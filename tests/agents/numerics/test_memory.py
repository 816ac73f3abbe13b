"""Rejection of problem sizes that exceed the available memory."""

import sys

import pytest

from tests.support.subprocesses import run_python

CONSTRUCT_UNDER_MEMORY_LIMIT = """
import resource, agents
from gymnasium import spaces
resource.setrlimit(resource.RLIMIT_AS, (4_500_000_000,) * 2)
for cls, n_arms in [(agents.LinUCB, 100), (agents.HybridLinUCB, 30), (agents.WarmStart, 25)]:
    try:
        cls(spaces.Box(0, 1, (2000,)), spaces.Discrete(n_arms))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce RLIMIT_AS.")
@pytest.mark.slow
def test_constructor_rejects_size_above_memory_limit(tmp_path):
    assert (
        run_python(CONSTRUCT_UNDER_MEMORY_LIMIT, tmp_path).count(
            "more than this process can allocate"
        )
        == 3
    )
