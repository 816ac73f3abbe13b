"""Conversion of state to named arrays and back."""

import numpy as np

import agents
from agents.core.samples import SampleBuffer
from agents.state import Stateful
from tests.support.factories import create_spaces
from tests.support.saved_agents import save_and_load


class Tree(Stateful):
    state_names = ("nodes", "name")
    growing_names = ("nodes",)

    def __init__(self):
        self.nodes = np.zeros(1)
        self.name = None


class Forest(agents.Uniform):
    state_names = ("trees", "notes")

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.trees = [Tree()]
        self.notes = []


def test_resized_lists_and_arrays_are_restored(tmp_path):
    agent = Forest(*create_spaces(1, 2))
    agent.trees.append(Tree())
    agent.trees[1].nodes = np.arange(5.0)
    agent.trees[1].name = "oak"
    agent.notes = [1, np.ones(2)]
    loaded = save_and_load(agent, tmp_path, cls=Forest)
    assert [(len(tree.nodes), tree.name) for tree in loaded.trees] == [(1, None), (5, "oak")]
    np.testing.assert_equal(loaded.state(), agent.state())


def test_appended_children_are_restored_from_unmodified_template():
    class BufferList(Stateful):
        state_names = ("buffers",)

        def __init__(self, *sizes):
            self.buffers = [SampleBuffer(1, float) for _ in sizes]
            for buffer, size in zip(self.buffers, sizes, strict=True):
                buffer.add(0, np.ones((size, 1)), 1.0)

    buffer_list = BufferList(0)
    buffer_list.restore(BufferList(100, 300).state())
    assert [buffer.size for buffer in buffer_list.buffers] == [100, 300]
