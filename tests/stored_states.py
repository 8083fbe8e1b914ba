"""What the states in data/*/states.jsonl.xz were saved from. Each release ran this file to write them."""

import json
import lzma
import pathlib
import zlib

import dm_env
import gymnasium
import numpy as np

import framestep
from framestep import environments, processors, recipes

NUM_STEPS = 60


def read(name):
    text = lzma.decompress((pathlib.Path(__file__).parent / "data" / name).read_bytes())
    return list(map(json.loads, text.splitlines()))


class Bonus(environments.Wrapper):
    """A user's wrapper that adds a key to the state, and knows nothing of `seed`."""

    steps = 0

    def step(self, action):
        self.steps += 1
        timestep = super().step(action)
        return timestep if timestep.first() else timestep._replace(reward=timestep.reward + self.steps % 3)

    def get_state(self):
        return super().get_state() | {"steps": self.steps}

    def set_state(self, state):
        timestep = super().set_state(state)
        self.steps = state["steps"]
        return timestep


class Pipeline:
    """A pipeline alone, fed with frames that depend only on the actions."""

    def __init__(self, recipe):
        self.pipeline = recipes.get(recipe).processor() if isinstance(recipe, str) else recipe
        self.get_state, self.set_state = self.pipeline.get_state, self.pipeline.set_state
        self.pipeline(dm_env.restart(self._frame(9)))

    def _frame(self, action):
        frame = np.zeros((210, 160, 3), np.uint8)
        frame[20 * action : 20 * action + 30] = 200, 60, 20 * action
        return frame, np.int32(3)

    def step(self, action):
        return self.pipeline(dm_env.transition(float(action), self._frame(action)))


class Fight(Pipeline):
    def _frame(self, action):
        return super()._frame(action)[0], (170 - action, 100 + 3 * action)


class Doubled(environments.Wrapper):
    """A user's wrapper that holds only a setting."""

    def __init__(self, environment, factor=2):
        super().__init__(environment)
        self.factor = factor

    def step(self, action):
        timestep = super().step(action)
        return timestep if timestep.first() else timestep._replace(reward=self.factor * timestep.reward + 1)


class Shift:
    """A user's stage that saves its generator by hand."""

    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, timestep):
        return timestep._replace(observation=np.roll(timestep.observation, self.random.integers(-4, 5), axis=1))

    def get_state(self):
        return self.random.bit_generator.state

    def set_state(self, state):
        self.random.bit_generator.state = state


class Counter(dm_env.Environment):
    """Another library's game, which can be saved."""

    count = 0

    def reseed(self, seed):
        self.count = seed

    def reset(self):
        return dm_env.restart(self._picture())

    def step(self, action):
        self.count += 1 + int(action)
        return dm_env.transition(float(self.count % 3), self._picture())

    def _picture(self):
        return np.full((100, 90, 3), self.count % 256, np.uint8)

    def observation_spec(self):
        return dm_env.specs.Array((100, 90, 3), np.uint8)

    def action_spec(self):
        return dm_env.specs.DiscreteArray(3)

    def get_state(self):
        return {"count": self.count}

    def set_state(self, state):
        self.count = state["count"]
        return dm_env.transition(float(self.count % 3), self._picture())


class OwnSequence(processors.Sequential):
    pass


def made(game, recipe, **settings):
    return lambda seed: framestep.make(game, recipe=recipe, seed=seed, **settings)


def started(env, seed):
    env.reset(seed=seed)
    return env


def with_bonus(seed):
    game = Bonus(environments.GymAtari("seaquest", seed, sticky_actions=0.25))
    return Bonus(environments.ProcessedEnvironment(game, processors.atari()))


def vector(seed):
    envs = framestep.make_vector(["pong", "qbert"], 2, recipe="gymnasium", resize_shape=(21, 20), num_workers=0)
    return started(envs, seed)


def own_moves(seed):
    env = environments.GymAtari("breakout", seed, sticky_actions=0.5)
    play(env, 20)
    earlier = env.ale.cloneState(include_rng=True)
    play(env, 5)
    env.ale.restoreState(earlier)
    env.ale.setRAM(57, 9)
    env.ale.act(3, 0.5)
    return env


# For each case: what builds it from a seed, and how many steps it had taken.
CASES = {
    "dqn_zoo": (made("pong", "dqn_zoo"), 30),
    "before_reset": (made("freeway", "dopamine"), 0),
    "at_reset": (made("freeway", "dopamine"), 1),
    "rllib": (made("breakout", "rllib", sticky_actions=0.25), 45),
    "envpool_lives": (made("breakout", "envpool_lives", sticky_actions=0.25), 45),
    "bbf": (made("qbert", "bbf"), 70),
    "diamond": (made("ms_pacman", "diamond"), 30),
    "dreamerv3": (made("asterix", "dreamerv3"), 30),
    "miniature_golf": (made("miniature_golf", "gymnasium"), 120),
    "pitfall2": (made("pitfall2", "gymnasium"), 30),
    "video_chess": (made("video_chess", "gymnasium"), 30),
    "gymnasium": (
        lambda seed: started(framestep.make_gymnasium("breakout", recipe="sb3", sticky_actions=0.25), seed),
        50,
    ),
    "vector": (vector, 20),
    "own_wrapper": (with_bonus, 30),
    "own_moves": (own_moves, 0),
    "pipeline_dqn_zoo": (lambda _: Pipeline("dqn_zoo"), 14),
    "pipeline_sb3": (lambda _: Pipeline("sb3"), 15),
}


def own_parts(seed):
    recipe = recipes.get("sb3", resize_shape=(21, 20)).with_wrappers(Doubled)
    recipe = recipe.insert_after("Resize", Shift(), processors.MapObservation(lambda x: x // 2))
    return Doubled(framestep.make("breakout", recipe=recipe, seed=seed))


def nested(_):
    p = processors
    keyed = p.OnKey("a", p.ActionRepeat(3, 3), p.EachFrame([p.Thin(4), p.MapObservation(np.flipud)]), p.MaxPool())
    stack = OwnSequence(p.Select("a"), p.FrameStack(8))
    return Pipeline(p.Sequential(p.SelectPicture(), p.MapObservation(lambda x: {"a": x}), keyed, stack))


def fight(_):
    p = processors
    return Fight(p.Sequential(p.HealthReward(num_frames=6), p.SelectPicture(), p.Thin(4), p.ChannelHistory()))


def limited_vector(seed):
    envs = framestep.make_vector("pong", 2, recipe="sb3", resize_shape=(21, 20), max_episode_steps=40, num_workers=0)
    return started(envs, seed)


# These were first stored by f4cba89.
CASES |= {
    **{name: (made("breakout", name), 33) for name in ("pacman", "dqn_light", "tianshou", "rainbow", "iris", "spr")},
    "stale_in_mid_repeat": (lambda seed: recipes.get("bbf").environment("air_raid", seed), 28),
    "lives_in_mid_repeat": (lambda seed: recipes.get("sb3").environment("breakout", seed), 27),
    "observe": (made("pong", "sb3", resize_shape=(21, 20), observe=("action", "reward", "lives")), 9),
    "own_parts": (own_parts, 20),
    "nested": (nested, 13),
    "fight": (fight, 8),
    "foreign": (lambda seed: framestep.make(Counter, recipe="gymnasium", seed=seed, sticky_actions=0, max_noops=30), 9),
    "limited_vector": (limited_vector, 20),
}


def _num_actions(subject):
    if hasattr(subject, "action_spec"):
        return subject.action_spec().num_values
    return int(subject.action_space.n) if isinstance(subject, gymnasium.Env) else 6


def play(subject, num_steps):
    """Takes steps in any kind of environment, and returns a checksum of what they gave."""
    total = 0
    for step in range(num_steps):
        action = step * 7 // 5 % _num_actions(subject)
        if isinstance(subject, gymnasium.vector.VectorEnv):
            result = subject.step([action] * subject.num_envs)[:4]
        else:
            result = (subject.step(action) or ())[:4]
        for part in result:
            part = tuple(part.values()) if isinstance(part, dict) else part
            for value in part if isinstance(part, tuple) else [part]:
                total = zlib.crc32(np.ascontiguousarray(-1.0 if value is None else value, np.float64), total)
        if isinstance(subject, gymnasium.Env) and any(result[2:]):
            subject.reset()
    return total
