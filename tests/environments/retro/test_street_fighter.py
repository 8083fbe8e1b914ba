"""Street Fighter's rules on a scripted fight, and the stages behind them. heavy/test_retro.py has the emulator."""

import copy
import json
import pickle
import time

import dm_env
import gymnasium
import numpy as np
import pytest
from support import assert_same_timestep

from framestep.environments import StreetFighterCustomWrapper
from framestep.processors import ChannelHistory, HealthReward, SelectPicture, Sequential, Thin

BUTTONS = np.int8([1, 0] * 6)


class ScriptedFight(gymnasium.Env):
    """`health` is (own, enemy) at the end of each step. In between it is nonsense, which must go unread."""

    action_space = gymnasium.spaces.MultiBinary(12)

    def __init__(self, health=((176, 176),) * 9, names=("agent_hp", "enemy_hp"), shape=(200, 256, 3)):
        self.health, self.names = health, names
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.screen = np.zeros(shape, np.uint8)
        self.actions, self.drawn = [], []

    def reset(self, *, seed=None, options=None):
        self.frame = 0
        return self._draw(), {"reset with": (seed, options)}

    def step(self, action):
        self.actions.append(action)
        self.frame += 1
        health = (-5, -5) if self.frame % 6 else self.health[self.frame // 6 - 1]
        return self._draw(), 99.0, True, False, dict(zip(self.names, health, strict=True))

    def render(self):
        self.drawn.append(self.frame)

    def _draw(self):
        self.screen[:] = 255
        self.screen[::2, ::2] = np.add((10, 100, 200), self.frame)
        return self.screen


def fight(health, reset_round=False, **options):
    env = StreetFighterCustomWrapper(ScriptedFight(health, **options), reset_round)
    env.reset()
    rewards, terminations, truncations = zip(*(env.step(BUTTONS)[1:4] for _ in health), strict=True)
    assert not any(truncations)
    return list(rewards), list(terminations)


@pytest.mark.parametrize("names", [("agent_hp", "enemy_hp"), ("health", "enemy_health")])
def test_damage(names):
    rewards, terminations = fight([(176, 176), (176, 166), (156, 166), (150, 160), (0, 0)], True, names=names)
    assert rewards == pytest.approx([0, 0.030, -0.020, 0.012, 0.330])
    assert not any(terminations)


@pytest.mark.parametrize("reset_round", [False, True])
@pytest.mark.parametrize(
    ("health", "reward"),
    [
        pytest.param((176, -1), 0.528, id="perfect win"),
        pytest.param((58, -1), 0.003 * 5.604079, id="win"),  # The cube root of 176.
        pytest.param((-1, 176), -0.176, id="perfect loss"),
        pytest.param((-1, 58), -0.001 * 5.604079, id="loss"),
        pytest.param((-1, -1), -0.001, id="double knock-out"),
    ],
)
def test_knock_out(health, reward, reset_round):
    assert fight([health], reset_round) == ([pytest.approx(reward)], [reset_round])


def test_losses_after_a_round_count_from_the_last_ordinary_step():
    rewards, _ = fight([(100, 10), (176, -1), (176, -1), (176, 176)])
    assert rewards == pytest.approx([0.422, 0.528, 0.528, 0.001 * (3 * -166 + 76)])


@pytest.mark.parametrize(("shape", "thinned"), [((200, 256, 3), (100, 128, 3)), ((7, 9, 3), (4, 5, 3))])
def test_pictures_and_health_start_over_at_each_reset(shape, thinned):
    env = StreetFighterCustomWrapper(ScriptedFight([(170, 176)] * 2, shape=shape))
    assert env.observation_space == gymnasium.spaces.Box(0, 255, thinned, np.uint8)
    for _ in range(2):
        first, info = env.reset(seed=4, options={"a": 1})
        second, reward, *_ = env.step(BUTTONS)
        third = env.step(BUTTONS)[0]
        for observation, color in (first, (10, 100, 200)), (second, (10, 103, 206)), (third, (16, 109, 212)):
            np.testing.assert_array_equal(observation, np.full(thinned, color, np.uint8), strict=True)
        assert (reward, info) == (pytest.approx(-0.006), {"reset with": (4, {"a": 1})})
    np.testing.assert_array_equal(env.unwrapped.actions, [BUTTONS] * 24)


@pytest.mark.parametrize(("limit", "reset_round"), [(8, False), (12, False), (12, True)])
def test_an_inner_truncation_is_passed_on_at_once(limit, reset_round):
    game = ScriptedFight([(176, 176), (-1, 9)])
    env = StreetFighterCustomWrapper(gymnasium.wrappers.TimeLimit(game, limit), reset_round)
    env.reset()
    assert env.step(BUTTONS)[2:4] == (False, False)
    observation, _, terminated, truncated, _ = env.step(BUTTONS)
    assert (terminated, truncated, game.frame, observation[0, 0, 2]) == (reset_round, True, limit, 200 + limit)


@pytest.mark.parametrize("rendering", [False, True])
def test_rendering_draws_and_waits_on_every_frame(rendering, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    env = StreetFighterCustomWrapper(ScriptedFight(), rendering=rendering)
    env.reset()
    env.step(BUTTONS)
    assert (env.unwrapped.drawn, waits) == (([1, 2, 3, 4, 5, 6], [0.01] * 6) if rendering else ([], []))


def test_misuse_is_explained():
    with pytest.raises(ValueError, match="RGB"):
        StreetFighterCustomWrapper(ScriptedFight(shape=(64,)))
    with pytest.raises(ValueError, match="reset_round"):
        StreetFighterCustomWrapper(ScriptedFight(), "yes")
    env = StreetFighterCustomWrapper(ScriptedFight(names=("score", "lives")))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(BUTTONS)
    env.reset()
    with pytest.raises(ValueError, match=r"score.*agent_hp"):
        env.step(BUTTONS)


def test_stages_take_other_settings():
    pipeline = Sequential(HealthReward(10, scale=1), SelectPicture(), Thin(3), ChannelHistory((0, 1)))
    picture = np.arange(32).reshape(4, 4, 2)
    pipeline(dm_env.restart((picture, (10, 10))))
    timestep = pipeline(dm_env.transition(7.0, (picture + 100, (9, 8)), 0.5))
    assert timestep[:3] == (dm_env.StepType.MID, 5, 0.5)
    assert timestep.observation.tolist() == [[[100, 1], [106, 7]], [[124, 25], [130, 31]]]


def test_stages_go_on_alike_after_saving_or_copying_in_mid_step():
    def build():
        return Sequential(HealthReward(num_frames=3), SelectPicture(), Thin(), ChannelHistory())

    pictures = np.random.RandomState(0).randint(256, size=(12, 4, 4, 3), dtype=np.uint8)
    timesteps = [dm_env.transition(0.0, (picture, (170 - i, 170 - 2 * i))) for i, picture in enumerate(pictures)]
    pipeline, restored = build(), build()
    for timestep in dm_env.restart(timesteps[0].observation), *timesteps[1:5]:
        pipeline(timestep)
    restored.set_state(json.loads(json.dumps(pipeline.get_state())))
    twins = restored, copy.deepcopy(pipeline), pickle.loads(pickle.dumps(pipeline))
    for timestep in timesteps[5:]:
        expected = pipeline(timestep)
        for twin in twins:
            assert_same_timestep(twin(timestep), expected)


def test_stages_refuse_bad_input():
    rgb = np.zeros((4, 4, 3), np.uint8)
    for build in lambda: Thin(0), lambda: ChannelHistory((1, -1)), lambda: ChannelHistory(3), lambda: HealthReward(0):
        with pytest.raises(ValueError, match="got"):
            build()
    for stage, observation in (ChannelHistory(), rgb), (HealthReward(), (rgb, (1, 1))):
        with pytest.raises(ValueError, match="before any FIRST"):
            stage(dm_env.transition(0.0, observation))
    with pytest.raises(TypeError, match="own health"):
        HealthReward()(dm_env.restart((rgb, 3)))
    history = ChannelHistory()
    with pytest.raises(ValueError, match="one age for each channel"):
        history(dm_env.restart(rgb[..., 0]))
    history(dm_env.restart(rgb))
    with pytest.raises(ValueError, match="changed"):
        history(dm_env.transition(0.0, rgb[1:]))


def test_a_hit_on_a_refused_frame_pays_when_the_frame_is_sent_again():
    pipeline = Sequential(HealthReward(num_frames=2), SelectPicture(), ChannelHistory())
    picture = np.zeros((4, 4, 3), np.uint8)
    pipeline(dm_env.restart((picture, (176, 176))))
    pipeline(dm_env.transition(0.0, (picture, (176, 176))))
    with pytest.raises(ValueError, match="float32"):
        pipeline(dm_env.transition(0.0, (picture.astype(np.float32), (176, 100))))
    assert pipeline(dm_env.transition(0.0, (picture, (176, 100)))).reward == pytest.approx(0.228)
