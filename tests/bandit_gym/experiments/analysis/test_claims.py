import numpy as np
import pytest

from bandit_gym.experiments.analysis.claims import evaluate_check
from bandit_gym.experiments.study import Check


@pytest.mark.parametrize(
    ("relation", "difference", "expected"),
    [
        ("below", -5, "holds"),
        ("below", 0, "undecided"),
        ("below", 5, "fails"),
        ("not above", 0, "holds"),
        ("not above", 5, "fails"),
        ("near", 5, "holds"),
        ("near", -10, "undecided"),
        ("near", -20, "fails"),
    ],
)
def test_verdict_follows_the_confidence_interval(relation, difference, expected):
    class StubResults:
        not_applicable = ()

        def final(self, label):
            return np.full(4, 100.0) + (label == "a") * (difference + np.array([-1, 1, -1, 1]))

    check = Check(left="e/a", relation=relation, right="e/b")
    _, actual = evaluate_check(check, {"e": StubResults()})
    assert actual == expected
