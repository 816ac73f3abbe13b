"""Label lookup."""

from bandit_gym.core import build_label_index


def test_build_label_index_maps_repeated_label_to_last_index():
    assert build_label_index("aba") == {"a": 2, "b": 1}


def test_build_label_index_marks_repeated_label_as_ambiguous():
    assert build_label_index("abaa", mark_ambiguous=True) == {"a": -1, "b": 1}
