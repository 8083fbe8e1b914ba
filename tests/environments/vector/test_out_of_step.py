"""`send` and `recv`, against single environments."""

import collections
import json
import os
import signal
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from vector_support import SHORT, assert_same, make_vector, separate

import framestep


class Counter(gymnasium.Wrapper):
    """Counts the steps in place of playing them. Action 1 is slow, 2 kills the process and 3 has a large info."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Discrete(10**6)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return 0, {}

    def step(self, action):
        if action == 1:
            time.sleep(600)
        if action == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        self.count += 1
        return self.count, 0.0, False, False, {"ballast": bytes(300_000)} if action == 3 else {}


def info_of(batched, row):
    """One environment's info, without the keys that only EnvPool's calls add."""
    return {
        key: info_of(values, row) if isinstance(values, dict) else values[row]
        for key, values in batched.items()
        if f"_{key}" in batched and batched[f"_{key}"][row]
        if key not in ("reward", "terminated", "elapsed_step", "players")
    }


def rows(step):
    """Each environment's part of a batched step, in order."""
    *arrays, infos = step
    return [(*(array[row] for array in arrays), info_of(infos, row)) for row in range(len(arrays[0]))]


def act(index, history):
    return (index + len(history) // 3) % 4


def play_on(envs, histories, length):
    """Gives each environment its own fixed actions, until all histories have that length."""
    while min(map(len, histories)) < length:
        if len(env_id := envs.waiting[::-1]):
            envs.send([act(index, histories[index]) for index in env_id], env_id)
        for *step, info in rows(envs.recv()):
            histories[info.pop("env_id")].append((*step, info))
    return [history[:length] for history in histories]


def played_alone(index, mode, length):
    env = separate(["breakout"], mode, recipe=SHORT)
    observations, infos = env.reset(seed=5 + index)
    history = rows((observations, np.zeros(1), np.zeros(1, bool), np.zeros(1, bool), infos))
    while len(history) < length:
        history += rows(env.step([act(index, history)]))
    return history


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("mode", "num_envs", "batch_size", "num_workers"),
    [
        (AutoresetMode.SAME_STEP, 3, 2, 2),
        (AutoresetMode.NEXT_STEP, 3, 1, 0),
        (AutoresetMode.NEXT_STEP, 2, 2, 0),
    ],
)
def test_each_game_equals_a_single_one_and_goes_on_from_a_state(mode, num_envs, batch_size, num_workers):
    expected = [played_alone(index, mode, 80) for index in range(num_envs)]
    assert any(step[2] for step in expected[0]) and any(step[3] for step in expected[0])
    options = {"recipe": SHORT, "autoreset_mode": mode, "batch_size": batch_size}
    with make_vector("breakout", num_envs, num_workers=num_workers, **options) as envs:
        assert envs.observation_space.shape[0] == envs.action_space.shape[0] == batch_size
        envs.async_reset(seed=5)
        histories = [[] for _ in range(num_envs)]
        play_on(envs, histories, 30)
        state, so_far, waiting = json.dumps(envs.get_state()), [list(each) for each in histories], envs.waiting
        assert_same(play_on(envs, histories, 80), expected)
        envs.set_state(json.loads(state))
        assert_same(envs.waiting, waiting)
        assert_same(play_on(envs, so_far, 80), expected)


def test_uncollected_endings_are_saved_with_their_info():
    options = {"max_episode_frames": 4, "autoreset_mode": "SameStep", "batch_size": 1}
    with make_vector("pong", 1, num_workers=0, **options) as envs:
        envs.reset(seed=1)
        envs.send([0])
        state = json.loads(json.dumps(envs.get_state()))
        expected = envs.recv()
        assert expected[4]["final_info"]["game"]["frames"] >= 4
        envs.step([0])
        envs.set_state(state)
        assert_same(envs.recv(), expected)


def test_mistakes_are_refused_and_move_no_game():
    with make_vector("pong", 3, num_workers=0, batch_size=2, wrappers=[Counter]) as envs:
        with pytest.raises(RuntimeError, match=r"call async_reset\(\)"):
            envs.recv()
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.send([0], [1])
        assert envs.reset()[1]["env_id"].tolist() == [0, 1]
        for actions, env_id, message in [
            ([0, 0], [0, 0], r"\[0\] more than once"),
            ([0, 0], [0, 2], r"environments \[2\] have a result .* wait for an action, \[0, 1\]"),
            ([0, 0], [0, 3], "from 0 to 2"),
            ([0, 0], [0, -1], "from 0 to 2"),
            ([0, 0], [0.0, 1.0], "whole numbers"),
            ([0, 0], [True, False], "whole numbers"),
            ([0, 0], [[0, 1]], "whole numbers"),
            ([0], [0, 1], "expected 2 actions"),
            ([6, 0], [1, 0], "environment 1: .* got 6"),
        ]:
            for call in envs.send, envs.step:
                with pytest.raises(ValueError, match=message):
                    call(actions, env_id)
        with pytest.raises(RuntimeError, match=r"2 results, with 1 to come: send\(\) to more of \[0, 1\]"):
            envs.recv()
        with pytest.raises(RuntimeError, match=r"send\(\) and recv\(\)"):
            envs.step_async([0, 0])
        with pytest.raises(ValueError, match=r"environments \[2\] have a result"):
            envs.get_state(2)
        with pytest.raises(ValueError, match="async_reset"):
            envs.reset(options={"reset_mask": np.ones(3, bool)})
        assert envs.get_attr("count") == (0, 0, 0)
        counts, *_, infos = envs.step([0], [1])
        assert (counts.tolist(), infos["env_id"].tolist()) == ([1, 0], [1, 2])


def test_without_autoreset_a_finished_game_is_reset_by_its_mask():
    with make_vector("pong", 2, num_workers=0, batch_size=1, max_episode_frames=4, autoreset_mode="Disabled") as envs:
        envs.reset(seed=1)
        envs.step([0])
        assert envs.step([0])[3].all() and envs.waiting.tolist() == [0]
        with pytest.raises(gymnasium.error.ResetNeeded, match=r"environments \[0\] have finished"):
            envs.send([0])
        envs.async_reset(options={"reset_mask": np.array([True, False])})
        assert [(step[4]["env_id"].item(), step[3].item()) for step in (envs.recv(), envs.recv())] == [
            (1, True),
            (0, False),
        ]


@pytest.mark.sweep
def test_no_game_starves_or_waits_for_a_stuck_one_and_a_dead_worker_is_named():
    envs = framestep.make_vector("pong", 3, num_workers=2, batch_size=1, wrappers=[Counter])
    envs.async_reset()
    for _ in range(3):
        envs.recv()
    envs.send([1, 0, 0])
    served = collections.Counter()
    for _ in range(100):
        env_id = envs.recv()[4]["env_id"]
        served[env_id.item()] += 1
        envs.send([0], env_id)
    assert served == {1: 50, 2: 50}
    with pytest.raises(ValueError, match=r"environments \[0\] have a result"):
        envs.send([0], [0])
    with pytest.raises(RuntimeError, match=r"environments 1 to 2 \(pong\) was killed by SIGKILL"):
        for _ in range(3):
            envs.send([2], envs.recv()[4]["env_id"])
    assert envs.closed


@pytest.mark.sweep
def test_an_interrupted_recv_closes():
    envs = framestep.make_vector("pong", 2, num_workers=1, batch_size=1, wrappers=[Counter])
    envs.reset()
    envs.step([1])
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            envs.recv()
    finally:
        signal.signal(signal.SIGALRM, before)
    assert envs.closed


class Blank(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        return 0, {}


@pytest.mark.sweep
def test_full_pipes_in_both_directions_do_not_hang():
    envs = framestep.environments.VectorEnvironment(
        lambda _: Counter(Blank()), ["blank"] * 1000, 1, "NextStep", batch_size=1
    )
    envs.async_reset()
    for _ in range(1000):
        envs.recv()
    for index in range(1000):
        envs.send([3 if index < 5 else 0], [index])
    assert sorted(envs.recv()[4]["env_id"].item() for _ in range(1000)) == list(range(1000))
    envs.close()
