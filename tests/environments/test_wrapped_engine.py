"""Around a user's Gymnasium environment, the engine gives what the definitions give, and the game sees the same."""

import copy

import gymnasium
import numpy as np
import pytest
from support import ScriptedGame, digest

import framestep
from framestep import environments
from framestep import processors as p
from framestep.processors._engine import kernels


def assert_engine_equals_definitions(run):
    with kernels.definitions_only():
        expected = run()
    assert expected and run() == expected


def play(env, steps):
    """All that a caller can see, infos and errors too."""
    run = [digest(env.reset(seed=1))]
    for action in np.random.RandomState(0).randint(env.action_space.n, size=steps):
        try:
            run.append(digest(result := env.step(action)))
        except ZeroDivisionError:
            run.append("error")
            continue
        if result[2] or result[3]:
            run.append(digest(env.reset()))
    return run


def wrapped(game, recipe, **overrides):
    env = framestep.wrap(game, recipe=recipe, **overrides)
    assert not kernels.native() or not any(part.reason for part in framestep.explain(env))
    return env


class Odd(ScriptedGame):
    """Now and then it gives its results in another legal form, or fails."""

    observation_space = gymnasium.spaces.Box(0, 255, (90, 90, 3), np.uint8)

    def step(self, action):
        frame, reward, terminated, truncated, info = super().step(action)
        turn = len(self.actions) % 23
        if turn == 22:
            raise ZeroDivisionError
        frames = {1: frame[::-1], 2: frame.copy(), 3: frame.view(), 7: np.asarray(memoryview(frame))}
        rewards = {4: 2, 5: np.float32(0.1), 6: np.array(3.0), 8: 0.0}
        infos = {9: {"lives": np.int64(info["lives"])}, 10: info | {"extra": 1}}
        return (
            frames.get(turn, frame),
            rewards.get(turn, reward),
            np.bool_(terminated),
            truncated,
            infos.get(turn, info),
        )


@pytest.mark.sample(every=7)
@pytest.mark.parametrize("name", ["dqn_zoo", "gymnasium", "rllib", "bbf", "envpool_lives", "diamond", "iris", "sb3"])
@pytest.mark.parametrize("length", [41, 42, 43, 44])
def test_a_game_that_ends_on_any_frame_of_a_repeat(name, length):
    def run():
        game = ScriptedGame(length, truncates=length % 3 == 0, lives=lambda frame: 5 - frame // 19)
        return play(wrapped(game, name, max_noops=0, min_noops=0), 25), game.actions

    assert_engine_equals_definitions(run)


@pytest.mark.parametrize("name", ["dqn_zoo", "gymnasium"])
def test_results_of_any_form_and_errors_in_mid_repeat(name):
    def run():
        game = Odd(50, lives=lambda frame: 5 - frame // 19)
        return play(wrapped(game, name, max_noops=0, min_noops=0), 60), game.actions

    assert_engine_equals_definitions(run)


class Reusing(gymnasium.ObservationWrapper):
    """Draws each frame into one array. It also plays an extra frame now and then."""

    screen, steps = None, 0

    def observation(self, frame):
        self.screen = frame.copy() if self.screen is None else self.screen
        self.screen[:] = frame
        return self.screen

    def step(self, action):
        self.steps += 1
        if self.steps % 13 == 0:
            self.env.step(0)
        return super().step(action)


# Air Raid has grays that its colours do not tell.
@pytest.mark.parametrize("wrapper", [gymnasium.Wrapper, Reusing])
def test_ales_own_environment(wrapper, ales_air_raid):
    def run():
        env = wrapped(wrapper(ales_air_raid), "gymnasium", max_noops=2)
        return play(env, 30), digest(env.render())

    assert_engine_equals_definitions(run)


@pytest.fixture(scope="module")
def ales_air_raid():
    return gymnasium.make("ale_py:ALE/AirRaid-v5", frameskip=1, max_num_frames_per_episode=42)


def test_buttons_are_checked_and_handed_on_for_every_frame():
    class Buttons(ScriptedGame):
        action_space = gymnasium.spaces.MultiBinary(2)

        def step(self, action):
            result = super().step(action.tolist())
            action[:] = 0
            return result

    env = environments.ProcessedEnvironment(environments.FromGymnasium(game := Buttons()), p.atari())
    for _ in range(4):
        env.step([0, 1])
    with pytest.raises(ValueError, match="whole numbers"):
        env.step([0, 2])
    assert game.actions == [[0, 1]] * 12 and framestep.explain(env)[0].reason is None


def test_a_copy_goes_on_alike_after_the_engines_steps(ales_air_raid):
    env = wrapped(ales_air_raid, "gymnasium", max_noops=0)
    play(env, 5)
    twin = copy.deepcopy(env)
    assert digest(twin.step(2)) == digest(env.step(2))


def test_rewards_for_several_players_are_refused():
    env = framestep.wrap(ScriptedGame(reward=lambda frame: [1.0, 0.0] if frame == 7 else 0.0), max_noops=0)
    env.reset()
    env.step(0)
    with pytest.raises(ValueError, match=r"one player is supported, got \[1.0, 0.0\]"):
        env.step(0)
