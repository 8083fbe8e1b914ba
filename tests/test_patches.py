"""Users' patches of framestep run in workers too, or are refused there."""

import copy
import functools
import sys
import threading
from unittest import mock

import dm_env
import msgspec
import pytest
from vector_support import make_vector

from framestep import environments, processors
from framestep._internal import patches, processes
from framestep.environments import tally


def in_a_worker(*functions):
    """What each function returns, or the TypeError that it raises. One worker calls them all."""

    def call(function):
        try:
            return function()
        except TypeError as error:
            return str(error)

    return list(processes.in_order(call, functions, 1))


def doubled(call):
    @functools.wraps(call)
    def patched(self, timestep):
        timestep = call(self, timestep)
        return timestep._replace(reward=timestep.reward and 2 * timestep.reward)

    return patched


def test_playing_and_copying_patch_nothing():
    with make_vector("pong", 1, num_workers=0) as envs:
        envs.reset(seed=1), copy.deepcopy(envs).step([0]), envs.set_state(envs.get_state())
    msgspec.convert({}, tally.Tally)  # It keeps a cache in the class.
    assert patches.current() == []


def test_a_vectors_workers_play_the_patched_game(monkeypatch):
    step = environments.GymAtari.step
    monkeypatch.setattr(environments.GymAtari, "step", lambda *given: step(*given)._replace(reward=3.0))
    monkeypatch.setattr(processors.SignReward, "__call__", doubled(processors.SignReward.__call__))
    with make_vector("pong", 1, recipe="sb3", num_workers=1) as envs:
        envs.reset(seed=1)
        assert envs.step([0])[1].tolist() == [2]


def test_each_kind_of_patch_arrives_or_refuses_when_it_is_used(monkeypatch):
    monkeypatch.setattr(processors.ClipReward, "added", property(lambda self: 7), raising=False)
    monkeypatch.delattr(processors.ClipReward, "__call__")
    monkeypatch.setattr(processors, "atari", functools.wraps(processors.atari)(lambda: "mine"))
    monkeypatch.setitem(tally.WRAPS_AT, "pong", 10)
    monkeypatch.setattr(processors.SignReward, "__call__", mock.Mock(lock=threading.Lock()))
    monkeypatch.setattr(processors, "stream", processors.stage_name)
    monkeypatch.setattr(processors.stage, "reseed", functools.cache(processors.stage.reseed))
    *arrived, locked, cached = in_a_worker(
        lambda: processors.ClipReward(1).added,
        lambda: "__call__" in vars(processors.ClipReward),
        lambda: processors.atari(),
        lambda: tally.WRAPS_AT["pong"],
        lambda: processors.stream.__name__,
        lambda: processors.SignReward()(None),
        lambda: processors.stage.reseed(None, 1),
    )
    assert arrived == [7, False, "mine", 10, "stage_name"]
    assert "SignReward.__call__ is patched" in locked and "num_workers=0" in locked and "num_workers=0" in cached


PATCHING = """
from framestep.processors import SignReward

call = SignReward.__call__
SignReward.__call__ = lambda self, timestep: (result := call(self, timestep))._replace(reward=2 * result.reward)
"""


@pytest.fixture
def patching_module(tmp_path, monkeypatch):
    (tmp_path / "patching.py").write_text(PATCHING)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(processors.SignReward, "__call__", processors.SignReward.__call__)
    yield __import__("patching")
    del sys.modules["patching"]


def test_a_module_that_patches_at_its_import_does_not_patch_twice(patching_module):
    timestep = dm_env.transition(5.0, None)

    def reward():
        return processors.SignReward()(timestep).reward

    assert [reward(), *in_a_worker(reward, lambda: __import__("patching") and reward())] == [2, 2, 2]
