"""Agents for the evaluation tests, which name them as `sample_agents:function`. Worker processes import this."""

import os
import pathlib
import random
import signal
import time

import numpy as np

from framestep import agents

NOTES = "FRAMESTEP_TEST_NOTES"  # A folder, through which a test and these agents talk.


class Policy:
    def __init__(self, choose):
        self.step = choose

    def reset(self):
        pass


def like_random(num_actions, seed, processor):
    return agents.RandomAgent(num_actions, seed, processor=processor)


def own_atari(num_actions):
    return agents.RandomAgent(num_actions)


def late_torch(num_actions):
    import torch

    return Policy(lambda _: int(torch.randint(num_actions, ())))


def always_up():
    def choose(timestep):
        assert timestep.observation.shape == (84, 84, 4)
        return 1

    return Policy(choose)


def unseeded(num_actions):
    return Policy(lambda _: (random.randrange(num_actions) + np.random.randint(num_actions)) % num_actions)  # noqa: NPY002


def watched(num_actions, seed, game, processor):
    """The random agent. It notes each start, and in Qbert obeys the files `wait`, `die`, `die_once` and `raise`."""
    notes = pathlib.Path(os.environ[NOTES])
    (notes / f"started-{game}-{seed}-{os.getpid()}").touch()
    if game == "qbert":
        while (notes / "wait").exists():
            time.sleep(0.01)
        if (notes / "raise").exists():
            raise KeyError("no such policy")
        if (notes / "die_once").exists() or (notes / "die").exists():
            (notes / "die_once").unlink(missing_ok=True)
            os.kill(os.getpid(), signal.SIGKILL)
    return like_random(num_actions, seed, processor)


def of_the_node(num_actions, processor):
    import ray

    return like_random(num_actions, int(ray.get_runtime_context().get_node_id()[:8], 16), processor)


def starts(notes, game):
    """The process id of each start that `watched` has noted."""
    return [int(path.name.rpartition("-")[2]) for path in notes.glob(f"started-{game}-*")]


def holds(action, note="none"):
    return Policy(lambda _: action)


def no_agent():
    return 7


def needs_more(num_actions, learning_rate):
    return agents.RandomAgent(num_actions)
