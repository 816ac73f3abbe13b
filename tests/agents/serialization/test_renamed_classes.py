"""Renaming a user-defined class does not rerun its upgrades."""

import numpy as np
import pytest

import agents
from agents.serialization.renamed_classes import resolve_versions
from agents.state import Stored
from tests.support.factories import create_spaces
from tests.support.saved_agents import save_and_load


def double_totals(template, stored):
    return Stored(stored.arrays | {"totals": 2 * stored.arrays["totals"]}, stored.attributes)


def create_class(name, upgrade_count, subclass_name=None):
    def initialize_agent(self, *args, **kwargs):
        agents.Uniform.__init__(self, *args, **kwargs)
        self.totals = np.ones(1)

    members = {"state_names": ("totals",), "upgrades": (double_totals,) * upgrade_count}
    cls = type(name, (agents.Uniform,), members | {"__init__": initialize_agent})
    return type(subclass_name, (cls,), {}) if subclass_name else cls


@pytest.mark.parametrize("old_subclass", [None, "Child"])
@pytest.mark.parametrize("new_subclass", [None, "Child", "RenamedChild"])
@pytest.mark.parametrize(("upgrade_count", "expected"), [(1, 1), (2, 2)])
def test_only_new_upgrades_run(old_subclass, new_subclass, upgrade_count, expected, tmp_path):
    old_class = create_class("Old", 1, old_subclass)
    new_class = create_class("New", upgrade_count, new_subclass)
    agent = old_class(*create_spaces(1, 2))
    assert save_and_load(agent, tmp_path, cls=new_class).totals == expected
    wrapper = agents.NoHistory(*create_spaces(1, 2), base=old_class)
    assert save_and_load(wrapper, tmp_path, base=new_class).learner.totals == expected


def test_ambiguous_rename_raises_error():
    with pytest.raises(ValueError, match="upgrades of Old to the classes First, Second"):
        resolve_versions({"own Old": 2}, {"own First": 2, "own Second": 2})
