"""make_gymnasium, and the adapters in both directions."""

import dm_env
import gymnasium
import numpy as np
import pytest
from dm_env import specs
from gymnasium import spaces
from support import ScriptedGame, random_actions

import framestep
from framestep import environments, processors, recipes


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("recipe", ["dqn_zoo", "sb3"])
def test_a_seeded_reset_gives_the_run_of_make(recipe):
    env, reference = (
        framestep.make_gymnasium("breakout", recipe=recipe),
        framestep.make("breakout", recipe=recipe, seed=5),
    )
    env.reset(seed=9)
    env.step(1)
    assert np.array_equal(env.reset(seed=5)[0], reference.reset().observation)
    for action in random_actions(reference, 250):
        (observation, reward, terminated, _, info), timestep = env.step(action), reference.step(action)
        assert np.array_equal(observation, timestep.observation)
        assert (reward, info["discount"], terminated) == (timestep.reward, timestep.discount, timestep.last())
        assert info["lives"] == reference.ale.lives()
        if terminated:
            assert np.array_equal(env.reset()[0], reference.reset().observation)


def test_it_works_under_record_episode_statistics_and_renders():
    env = framestep.make_gymnasium("pong", max_noops=0, max_episode_frames=12, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    info = [env.step(0) for _ in range(3)][-1][4]
    assert (info["episode"]["l"], info["game"]) == (3, {"score": 0, "frames": 12, "steps": 3})
    assert np.array_equal(env.render(), env.unwrapped.ale.getScreenRGB())
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


class Foreign(dm_env.Environment):
    def __init__(self, timestep):
        self._timestep = timestep

    def reset(self):
        return dm_env.restart({"x": 0.0})

    def step(self, action):
        return self._timestep

    def observation_spec(self):
        return {"x": specs.Array((), float)}

    def action_spec(self):
        return specs.BoundedArray((2,), np.float32, -1, 1)


@pytest.mark.parametrize(
    ("kind", "discount", "flags"),
    [("LAST", 0.99, (False, True)), ("LAST", 0.0, (True, False)), ("MID", 0.0, (False, False))],
)
def test_a_foreign_dm_envs_discount_tells_why_it_ended(kind, discount, flags):
    env = environments.ToGymnasium(Foreign(dm_env.TimeStep(dm_env.StepType[kind], 1.0, discount, {"x": 2.0})))
    with pytest.raises(ValueError, match=r"seed=0.*Foreign.*reseed"):
        env.reset(seed=0)
    env.reset()
    observation, _, *ended, _ = env.step(env.action_space.sample())
    assert tuple(ended) == flags and observation in env.observation_space


class Validating(dm_env.Environment):
    action_meanings = ("NOOP", "UP", "DOWN", "LEFT", "RIGHT")

    def __init__(self, action_spec):
        self.spec, self.actions = action_spec, []

    def reset(self):
        return dm_env.restart(self.observation_spec().generate_value())

    def step(self, action):
        pairs = [(self.spec[key], action[key]) for key in self.spec] if type(action) is dict else [(self.spec, action)]
        self.actions.append([spec.validate(value).tolist() for spec, value in pairs])
        return dm_env.transition(0.0, self.observation_spec().generate_value())

    def observation_spec(self):
        return specs.Array((8, 8, 3), np.uint8)

    def action_spec(self):
        return self.spec


def test_a_dm_env_gets_actions_of_its_specs_type():
    game = Validating(specs.DiscreteArray(5))
    recipe = recipes.Recipe("own", wrappers=(recipes.Noops(1, 1),), stages=(processors.SelectPicture(),))
    for env in framestep.make_gymnasium(lambda: game, recipe=recipe), environments.ToGymnasium(game):
        env.reset(), env.step(3), env.step(np.int64(4))
        with pytest.raises(ValueError, match=r"from 0 to 4, got 1\.5"):
            env.step(1.5)
    assert game.actions == [[0], [3], [4], [3], [4]]

    game = Validating({"button": specs.DiscreteArray(2), "stick": specs.BoundedArray((1,), np.float32, 0, 1)})
    env = environments.ToGymnasium(game)
    env.reset(), env.step({"button": 1, "stick": [0.5]})
    assert game.actions == [[1, [0.5]]]


class Inventory(gymnasium.Env):
    action_space = spaces.MultiDiscrete([2, 3])
    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (8, 8), np.uint8),
        items=spaces.MultiDiscrete([3, 4], start=[1, 0]),
        keys=spaces.MultiBinary(3),
        level=spaces.Discrete(4, start=1),
    )

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


@pytest.mark.parametrize("first", [(), (lambda timestep: timestep._replace(reward=1.0),)])
@pytest.mark.parametrize("stacked", ["picture", "keys"])
def test_entries_that_no_stage_touches_keep_their_spaces(first, stacked):
    stages = processors.SelectPicture(), *first, processors.OnKey(stacked, processors.FrameStack(2))
    env = framestep.make_gymnasium(Inventory, recipe=recipes.Recipe("own", wrappers=(), stages=stages))
    changed = [key for key, space in env.observation_space.items() if space != Inventory.observation_space[key]]
    assert changed == [stacked] and env.action_space == Inventory.action_space
    assert env.reset()[0] in env.observation_space and env.step([1, 2])[0] in env.observation_space


def test_reset_options_that_the_game_cannot_read_are_refused_and_change_nothing():
    env = framestep.make_gymnasium("pong")
    env.reset(seed=1, options={})
    before = env.get_state()
    with pytest.raises(ValueError, match=r"\['mode'\].*make_gymnasium\(game, mode=4\)"):
        env.reset(seed=2, options={"mode": 4})
    assert env.get_state() == before


def test_an_environment_that_skips_frames_is_refused():
    with pytest.raises(ValueError, match="frameskip=1"):
        environments.FromGymnasium(gymnasium.make("ALE/Pong-v5"))


def test_any_environment_with_pictures_feeds_the_processors():
    inner = gymnasium.wrappers.GrayscaleObservation(ScriptedGame(), keep_dim=True)
    pipeline = processors.Sequential(processors.SelectPicture(), processors.Resize((84, 84)), processors.ScaleToFloat())
    env = environments.ToGymnasium(environments.ProcessedEnvironment(environments.FromGymnasium(inner), pipeline))
    assert env.observation_space == gymnasium.spaces.Box(0, 1, (84, 84, 1), np.float32)
    env.reset()
    assert [env.step(0)[0] for _ in range(6)][-1].max() == pytest.approx(6 / 255, abs=1.1 / 255)
    with pytest.raises(ValueError, match="expected pictures"):
        environments.FromGymnasium(gymnasium.make("CartPole-v1"))


def test_reset_options_reach_the_inner_environment_at_its_next_reset():
    seen = []

    class Game(ScriptedGame):
        def reset(self, *, seed=None, options=None):
            seen.append(options)
            return super().reset(seed=seed)

    lives = environments.EpisodicLife(environments.FromGymnasium(Game(lives=lambda frame: 3 - (frame > 0))))
    env = environments.ToGymnasium(environments.ProcessedEnvironment(lives, processors.atari()))
    env.reset(options={"level": 1})
    env.reset()
    assert env.step(0)[2]
    env.reset(options={"level": 2})  # The game goes on after its lost life.
    assert seen == [{"level": 1}, None]
    env.reset()
    env.reset()
    assert seen[2:] == [{"level": 2}, None]
