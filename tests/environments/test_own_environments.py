"""Users' own environments, wrappers and subclasses among framestep's."""

import copy
import itertools
import pickle

import dm_env
import gymnasium
import numpy as np
import pytest
from dm_env import specs
from gymnasium.envs.registration import EnvSpec

import framestep
from framestep import agents, environments, processors, recipes
from framestep.environments import Ending


class PlainGame(dm_env.Environment):
    """Knows nothing of framestep. It is worth 5 on frames 2 and 12, and loses a life on frame 8."""

    def __init__(self, *lengths):
        self.lengths = itertools.cycle(lengths)

    def reset(self):
        self.frame, self.length = 0, next(self.lengths)
        return dm_env.restart(self.observe())

    def step(self, action):
        self.frame += 1
        kind = dm_env.termination if self.frame == self.length else dm_env.transition
        return kind(5.0 * (self.frame in (2, 12)), self.observe())

    def observe(self):
        return np.zeros((210, 160, 3), np.uint8), np.int32(3 - (self.frame >= 8))

    def observation_spec(self):
        return specs.Array((210, 160, 3), np.uint8), specs.Array((), np.int32)

    def action_spec(self):
        return specs.DiscreteArray(2)

    def get_state(self):
        return {"frame": self.frame}

    def set_state(self, state):
        self.frame = state["frame"]


class Still:
    def step(self, timestep):
        return 0

    def reset(self):
        pass


def test_a_plain_games_scores_are_raw_and_whole():
    env = environments.ProcessedEnvironment(environments.EpisodicLife(PlainGame(20)), processors.atari())
    assert list(itertools.islice(agents.play(Still(), env), 2)) == [(10, 20)] * 2
    gym_env = environments.ToGymnasium(env)
    assert gym_env.reset()[1]["lives"] == 3
    state = env.get_state()
    gym_env.step(0)
    env.set_state(state)
    assert (env.tally.score, env.tally.frames) == (0, 0)


def test_a_plain_game_that_ends_between_lives_gets_a_new_cap():
    env = environments.FrameCap(environments.EpisodicLife(PlainGame(9, 99)), 20)
    assert list(itertools.islice(agents.play(Still(), env), 2)) == [(5, 9), (10, 21)]  # One no-op is not counted.


def test_a_wrapper_may_say_why_it_ended_an_episode():
    class OneStep(environments.Wrapper):
        def step(self, action):
            self.ending, self.lives = Ending.CAP, 7
            return self.environment.step(action)._replace(step_type=dm_env.StepType.LAST, discount=0.0)

    frames = OneStep(environments.GymAtari("pong", 1))
    env = environments.ToGymnasium(environments.ProcessedEnvironment(frames, processors.atari()))
    env.reset()
    *_, terminated, truncated, info = env.step(0)
    assert (terminated, truncated, info["lives"]) == (False, True, 7)


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("game", ["air_raid", "riverraid"])
@pytest.mark.parametrize("between", [lambda env: env, environments.Wrapper])
def test_the_emulators_gray_comes_before_the_pooling_of_a_start(game, between):
    frames = environments.PressOnReset(between(environments.GymAtari(game, 0)), [1, 2], 4, 2)
    pipeline = recipes.get("gymnasium", resize_shape=None).processor()
    first = environments.ProcessedEnvironment(frames, pipeline).reset()

    reference, grays = environments.GymAtari(game, 0), []
    reference.reset()
    for action in [1] * 4 + [2] * 4:
        reference.step(action)
        grays.append(reference.ale.getScreenGrayscale())
    assert np.array_equal(first.observation[-1], np.maximum(*grays[-2:]))


@pytest.mark.parametrize("wrap", [environments.EpisodicLife, lambda env: environments.PressOnReset(env, [1])])
def test_wrappers_that_need_raw_frames_refuse_processed_ones(wrap):
    with pytest.raises(ValueError, match="inside ProcessedEnvironment"):
        wrap(framestep.make("pong"))


def test_a_wrapper_that_skips_frames_is_refused():
    skipping = gymnasium.wrappers.MaxAndSkipObservation(gymnasium.make("ale_py:PongNoFrameskip-v4"), 4)
    with pytest.raises(ValueError, match=r"4 frames a step.*remove the wrapper"):
        recipes.wrap_dqn_light(skipping).reset()
    allowed = environments.FromGymnasium(skipping, allow_frameskip=True)
    allowed.reset()
    allowed.step(0)
    assert allowed.tally.frames == 4


def test_a_subclass_of_gym_atari_keeps_its_attributes_in_a_copy():
    class Bonus(environments.GymAtari):
        def __init__(self):
            super().__init__("pong", 1)
            self.bonus = 3

    assert copy.deepcopy(Bonus()).bonus == 3


def test_an_environment_with_a_lambda_for_a_pipeline_pickles():
    env = framestep.make_gymnasium("pong", pipeline=lambda: processors.atari(resize_shape=(9, 8)))
    assert gymnasium.make(pickle.loads(pickle.dumps(env)).spec).reset()[0].shape == (9, 8, 4)


def test_a_spec_goes_through_json():
    text = framestep.make_gymnasium("pong", recipe="atlantis").spec.to_json()
    assert gymnasium.make(EnvSpec.from_json(text)).reset()[0].shape == (4, 84, 92)


def test_a_ptan_wrapper_can_be_copied():
    env = copy.deepcopy(recipes.wrap_atlantis(gymnasium.make("ale_py:AtlantisNoFrameskip-v4")))
    assert env.reset(seed=1)[0].shape == (4, 84, 92)
