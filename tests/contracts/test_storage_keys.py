"""The file keys of each agent and model are pinned.

If this fails for a layout that has been released, add a function to the class's `upgrades`, which
raises its version. Then, or for an unreleased one, run this file to pin the new layout.
"""

import json
import re

import pytest

import agents
import agents.models
from agents.serialization.header import build_header
from tests.support.builtin_agents import BUILTIN_AGENTS, SUPPORTED_PROBLEM_TYPES
from tests.support.factories import create_agent, create_env
from tests.support.paths import FIXTURES

PINNED_LAYOUTS = FIXTURES / "stored-names.json"
CASES = {agent_class.__name__: (agent_class, {}) for agent_class in BUILTIN_AGENTS} | {
    name: (agents.SquareCB, {"model": name})
    for name in agents.models.__all__
    if name != "RewardModel"
}


CASES["Conservative"] = agents.Conservative, {"base": agents.LinUCB}


def get_layout(case):
    agent_class, settings = CASES[case]
    agent = create_agent(
        agent_class,
        create_env(SUPPORTED_PROBLEM_TYPES.get(agent_class.__name__, ["context"])[0], n_offline=0),
        **settings,
    )
    header = build_header(agent, {}, agent.problem)

    def join_keys(entries):  # The items of a list share one key.
        return " ".join(sorted({re.sub(r"\.\d+\b", ".*", name) for name in entries}))

    return {
        "versions": header["versions"],
        "settings": {
            key: join_keys(values) for key, values in header["defaults"].items() if values
        },
        "attributes": join_keys(header["attributes"]),
        "arrays": join_keys(agent.state()),
    }


@pytest.mark.parametrize("case", CASES)
def test_file_keys_match_pinned_layout(case):
    assert get_layout(case) == json.loads(PINNED_LAYOUTS.read_text()).get(case), __doc__


if __name__ == "__main__":
    lines = (f'"{case}": {json.dumps(get_layout(case), sort_keys=True)}' for case in sorted(CASES))
    PINNED_LAYOUTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
