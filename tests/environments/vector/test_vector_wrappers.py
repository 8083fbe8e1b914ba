"""Users' own wrappers and spaces in the workers, against Gymnasium's own vector environment."""

import copy
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from vector_support import MODES, MODES_AND_WORKERS, SHORT, assert_same, make_vector, play, separate

import framestep
from framestep.environments.emulator import state_format


class Nested(gymnasium.Wrapper):
    """Changes the observations, actions, rewards and info, and reuses an array."""

    def __init__(self, env):
        super().__init__(env)
        extras = spaces.Tuple([spaces.Discrete(9), spaces.Box(-1, 1, (2,))])
        self.observation_space = spaces.Dict(screen=env.observation_space, extras=extras)
        self.action_space = spaces.Dict(fire=spaces.Discrete(2), stick=spaces.Box(-1, 1, (2,)))
        self.stick = np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        screen, info = self.env.reset(seed=seed)
        self.stick[:] = 0
        return {"screen": screen, "extras": (info["lives"], self.stick)}, dict(options or {})

    def step(self, action):
        self.stick[:] = action["stick"]
        screen, reward, *flags, info = self.env.step(1 if action["fire"] else 2 + int(action["stick"][0] > 0))
        return {"screen": screen, "extras": (info["lives"], self.stick)}, reward - 0.5, *flags, info | {"note": "hi"}


@pytest.mark.sweep
@pytest.mark.parametrize(("mode", "num_workers"), MODES_AND_WORKERS)
def test_nested_spaces_and_a_wrappers_own_endings(mode, num_workers):
    own = [Nested, functools.partial(wrappers.TimeLimit, max_episode_steps=7)]

    def run(envs):
        envs.action_space.seed(1)
        results = [envs.reset(seed=2, options={"level": 3})]
        for _ in range(20):
            results.append(envs.step(envs.action_space.sample()))
            if mode is gymnasium.vector.AutoresetMode.DISABLED and results[-1][3].any():
                results.append(envs.reset(options={"reset_mask": results[-1][3]}))
        return results

    expected = run(separate(["breakout"] * 2, mode, [*own, Copied, Reported], recipe=SHORT))
    assert expected[7][3].all()
    with make_vector(
        "breakout", 2, recipe=SHORT, wrappers=own, num_workers=min(num_workers, 1), autoreset_mode=mode
    ) as envs:
        assert_same(run(envs), expected)
        assert envs.call("get_action_meanings")[1][1] == "FIRE"
        for actions in [0, 0], {"fire": [0, 2], "stick": np.zeros((2, 2))}, {"fire": [0, 1], "stick": np.zeros(2)}:
            with pytest.raises(ValueError, match="expected 2 actions of Dict"):
                envs.step(actions)
        with pytest.raises(TypeError, match="TimeLimit cannot be saved: use a subclass with get_state"):
            envs.get_state()


class Copied(gymnasium.ObservationWrapper):
    """Gymnasium's `final_obs` would show the reused array as the reset has left it."""

    def observation(self, observation):
        return copy.deepcopy(observation)


class Reported(gymnasium.Wrapper):
    """Gymnasium's vector knows nothing of a game that a wrapper has cut."""

    def step(self, action):
        *results, info = self.env.step(action)
        if results[3]:
            tally = self.unwrapped.environment.tally
            info["game"] = {"score": tally.score, "frames": tally.frames, "steps": 7}
        return *results, info


class SaveableLimit(wrappers.TimeLimit):
    def get_state(self):
        return {"steps": self._elapsed_steps, "inner": self.env.get_state()}

    def set_state(self, state):
        observation = self.env.set_state(state["inner"])
        self._elapsed_steps = state["steps"]
        return observation


def test_a_wrapper_with_a_state_is_saved():
    with make_vector("pong", 1, num_workers=0, wrappers=[lambda env: SaveableLimit(env, 3)]) as envs:
        envs.reset(seed=1)
        latest = play(envs, 3)[-1]
        state, expected = envs.get_state(), play(envs, 6)
        assert latest[3].all() and expected[3][3].all()
        assert_same(envs.set_state(state), latest[0])
        assert_same(play(envs, 6), expected)


@pytest.mark.parametrize("mode", MODES)
def test_a_game_that_a_wrapper_cuts_is_reported(mode):
    settings = {"episode_statistics": True, "autoreset_mode": mode, "max_noops": 0}
    with make_vector("pong", 1, num_workers=0, wrappers=[lambda env: SaveableLimit(env, 70)], **settings) as envs:
        envs.reset(seed=1)
        steps = [envs.step([0]) for _ in range(70)]
        assert ["episode" in step[4] for step in steps] == [False] * 69 + [True]
        episode = steps[-1][4]["episode"]
        assert (episode["r"][0], episode["l"][0]) == (sum(step[1][0] for step in steps), 70) == (-1, 70)
        assert envs.is_wrapped(wrappers.TimeLimit) + envs.is_wrapped(Nested) == (True, False)


def test_a_member_is_not_saved_alone_where_its_wrappers_ending_would_be_lost():
    with make_vector("pong", 2, num_workers=0, wrappers=[lambda env: SaveableLimit(env, 1)]) as envs:
        envs.reset(seed=1)
        start = envs.get_state([0, 1])
        envs.step([0, 0])
        with pytest.raises(ValueError, match="a wrapper has just ended its episode"):
            envs.get_state(1)
        envs.set_state(start, [0, 1])
        assert envs.step([0, 0])[3].all()


def test_a_refused_member_state_changes_nothing(monkeypatch):
    single = framestep.make_gymnasium("pong", max_episode_frames=40)
    single.reset(seed=1)
    while not single.step(0)[3]:
        pass
    with make_vector("pong", 1, num_workers=0, autoreset_mode="SameStep", max_episode_frames=40) as envs:
        envs.reset(seed=2)
        before = envs.get_state()
        with pytest.raises(ValueError, match="finished episodes, and SAME_STEP"):
            envs.set_state(single.get_state(), 0)
        single.reset()
        with monkeypatch.context() as patch:  # A state that replays differently, as under another ale-py.
            as_state = state_format.SavedGame.as_state
            patch.setattr(state_format.SavedGame, "as_state", lambda self: as_state(self._replace(check=1)))
            foreign = single.get_state()
        with pytest.raises(state_format.EmulatorMismatchError, match="saved with ale-py"):
            envs.set_state(foreign, 0)
        assert envs.get_state() == before


def test_games_that_share_nine_actions_keep_them():
    with make_vector(["skiing", "lost_luggage"], 2, num_workers=0) as envs:
        assert envs.single_action_space.n == 9


def test_a_space_that_is_no_array_is_refused():
    def as_sequence(env):
        return wrappers.TransformObservation(env, tuple, spaces.Sequence(spaces.Discrete(9)))

    with pytest.raises(TypeError, match="but not Sequence"):
        make_vector("pong", 1, wrappers=[as_sequence])
