"""Other libraries' Atari pipelines, and what it means for a recipe to equal one."""

import collections
import dataclasses
import functools

import ale_py
import gymnasium
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, GrayscaleObservation, ResizeObservation

from framestep import make_gymnasium, processors, recipes
from framestep.environments import GymAtari

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def raw_game(game, sticky_actions=0.0, max_episode_frames=108_000, **settings):
    """ale-py's Gymnasium environment, frame by frame, under framestep's names for the settings."""
    return gymnasium.make(
        f"ALE/{game.title().replace('_', '')}-v5",
        frameskip=1,
        repeat_action_probability=sticky_actions,
        max_num_frames_per_episode=max_episode_frames,
        **settings,
    )


class Refused(Exception):
    """The peer cannot play this game."""


def beside_gymnasium(game, steps, seed=0, sticky_actions=0.25, max_noops=30, **settings):
    try:
        peer = AtariPreprocessing(raw_game(game, sticky_actions, **settings), noop_max=max_noops)
    except ValueError as error:
        if "NOOP" not in str(error):
            raise
        raise Refused(error) from error
    ours = make_gymnasium(game, recipe="gymnasium", sticky_actions=sticky_actions, max_noops=max_noops, **settings)
    return compare(ours, FrameStackObservation(peer, 4), steps, seed)


def beside_sb3(game, steps, seed=0, **settings):
    try:
        peer = SB3Peer(raw_game(game, **settings))
    except AssertionError as error:
        raise Refused("AtariWrapper asserts that its actions start with NOOP, FIRE and one more") from error
    ours = make_gymnasium(game, recipe="sb3", **settings)
    return compare(ours, peer, steps, seed, stack_axis=-1, whole_repeat=4)


def beside_ale_vector(game, steps, seed=0, **settings):
    ours = make_gymnasium(game, recipe="ale_vector", max_noops=0, **settings)
    return compare(ours, ale_vector_peer(game, noop_max=0, **settings), steps, seed)


def beside_envpool(game, steps, seed=0, pipeline=None, **settings):
    # noop_max=1 pins EnvPool's draw: no no-ops in a game with FIRE, and one in a game without.
    peer = envpool_peer(game, noop_max=1, **settings)
    ours = make_gymnasium(game, recipe="envpool", max_noops=0, pipeline=pipeline, **settings)
    if "FIRE" not in ours.get_action_meanings():
        ours = make_gymnasium(game, recipe="envpool", min_noops=1, max_noops=1, pipeline=pipeline, **settings)
    return compare(ours, peer, steps, seed, whole_repeat=4)


def beside_envpool_lives(game, steps, seed=0, **settings):
    peer = envpool_peer(game, noop_max=1, episodic_life=True, reward_clip=True, **settings)
    noops = int("FIRE" not in GymAtari(game).action_meanings)
    ours = make_gymnasium(game, recipe="envpool_lives", min_noops=noops, max_noops=noops, **settings)
    return compare(ours, peer, steps, seed, whole_repeat=4)


def cleanrl_wrappers(game, **settings):
    """Stable-Baselines3's wrappers under Gymnasium's resize, gray and stack. Gymnasium 1 takes BT.709 gray."""
    from stable_baselines3.common import atari_wrappers as sb3

    env = sb3.EpisodicLifeEnv(sb3.MaxAndSkipEnv(sb3.NoopResetEnv(raw_game(game, **settings), 30), 4))
    env = sb3.ClipRewardEnv(sb3.FireResetEnv(env) if "FIRE" in env.unwrapped.get_action_meanings() else env)
    return FrameStackObservation(GrayscaleObservation(ResizeObservation(env, (84, 84))), 4)


def beside_cleanrl(game, steps, seed=0, **settings):
    ours = make_gymnasium(game, recipe="cleanrl", gray_method="bt709", **settings)
    return compare(ours, cleanrl_wrappers(game, **settings), steps, seed, whole_repeat=4)


def beside_plain_rules(recipe, game, steps, seed=0, max_episode_frames=100_000):
    from plain_protocols import PROTOCOLS

    declared = recipes.get(recipe)
    noops = int(np.random.RandomState(seed).randint(declared.min_noops, declared.max_noops + 1))
    ours = make_gymnasium(game, recipe=recipe, min_noops=noops, max_noops=noops, max_episode_frames=max_episode_frames)
    return compare(ours, PROTOCOLS[recipe](game, noops, max_episode_frames), steps, seed, stack_axis=None)


def envpool_cropped():
    """The `envpool` pipeline on the top 210 rows, which are all that EnvPool reads of a taller game."""
    return recipes.get("envpool").insert_before("Resize", processors.Crop((0, 210))).processor()


BESIDE = {
    "gymnasium": beside_gymnasium,
    "sb3": beside_sb3,
    "ale_vector": beside_ale_vector,
    "envpool": beside_envpool,
    "envpool_lives": beside_envpool_lives,
    "cleanrl": beside_cleanrl,
    "envpool_cropped": functools.partial(beside_envpool, pipeline=envpool_cropped),
    **{recipe: functools.partial(beside_plain_rules, recipe) for recipe in ("rainbow", "spr", "seed_rl")},
}


def ale_vector_peer(game, max_episode_frames=108_000, **settings):
    return OnlyMember(AtariVectorEnv(game, 1, num_threads=1, max_num_frames_per_episode=max_episode_frames, **settings))


def envpool_peer(game, max_episode_frames=108_000, **settings):
    import envpool

    task = "".join(map(str.capitalize, game.split("_"))) + "-v5"
    if task not in envpool.list_all_envs():
        raise Refused(f"EnvPool has no {task}")
    pool = envpool.make_gymnasium(task, max_episode_steps=max_episode_frames // 4, **settings)
    return OnlyMember(pool, takes_seed=False)


class SB3Peer:
    """`AtariWrapper` under `VecFrameStack`, as a single environment."""

    def __init__(self, env, **wrapper_settings):
        from stable_baselines3.common.atari_wrappers import AtariWrapper
        from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

        self.vector = VecFrameStack(DummyVecEnv([lambda: _FlagsInInfo(AtariWrapper(env, **wrapper_settings))]), 4)

    def reset(self, seed=None):
        if seed is not None:
            self.vector.seed(seed)
            self._newest = self.vector.reset()[0]
        return self._newest, {}

    def step(self, action):
        (self._newest,), (reward,), _, (info,) = self.vector.step([action])
        return info.get("terminal_observation", self._newest), reward, *info["flags"], info

    def close(self):
        self.vector.close()


class _FlagsInInfo(gymnasium.Wrapper):
    """A VecEnv merges terminated and truncated."""

    def step(self, action):
        *results, info = super().step(action)
        return *results, {**info, "flags": results[2:]}


class OnlyMember:
    """A vector environment of one, which resets on the step after an ending, as a single environment."""

    def __init__(self, vector, takes_seed=True):
        self.vector, self._takes_seed, self._ended = vector, takes_seed, False

    def reset(self, seed=None):
        if self._ended:
            observations = self.vector.step(np.zeros(1, np.int32))[0]
        else:
            observations = (self.vector.reset(seed=seed) if self._takes_seed else self.vector.reset())[0]
        self._ended = False
        return observations[0].copy(), {}

    def step(self, action):
        *results, info = self.vector.step(np.array([action], np.int32))
        observation, reward, terminated, truncated = (values[0] for values in results)
        self._ended = terminated or truncated
        return observation.copy(), reward, terminated, truncated, {"lives": info["lives"][0]}

    def close(self):
        self.vector.close()


@dataclasses.dataclass
class Comparison:
    difference: str | None = None
    # What the run went through, so that a test can insist on it.
    seen: collections.Counter = dataclasses.field(default_factory=collections.Counter)


def compare(ours, peer, steps, seed=0, stack_axis=0, whole_repeat=None):
    """Plays both with the same random actions up to their first difference, and closes them.

    Everything is compared but the newest picture of a game's last step: peers show an old picture there,
    and framestep the frames last played. Some peers are up to date if that step played `whole_repeat` frames,
    and then that picture counts too. It always counts with `stack_axis=None`.
    """
    result = Comparison()
    try:
        for where, got, wanted in _side_by_side(ours, peer, steps, seed, stack_axis, whole_repeat, result.seen):
            if not np.array_equal(got, wanted) or (isinstance(got, np.ndarray) and got.dtype != wanted.dtype):
                result.difference = where if np.ndim(got) > 1 else f"{where}: {got}, but the peer has {wanted}"
                break
    finally:
        ours.close()
        peer.close()
    return result


def _side_by_side(ours, peer, steps, seed, stack_axis, whole_repeat, seen):
    (got, info), (wanted, _) = ours.reset(seed=seed), peer.reset(seed=seed)
    yield "the first picture", got, wanted
    for step, action in enumerate(np.random.RandomState(seed).randint(ours.action_space.n, size=steps), 1):
        lives = info["lives"]
        repeat_end = whole_repeat and ours.ale.getEpisodeFrameNumber() + whole_repeat
        got, reward, terminated, truncated, info = ours.step(action)
        wanted, *outcome, peer_info = peer.step(action)
        yield (
            f"(reward, terminated, truncated, lives) at step {step}",
            [reward, terminated, truncated, info["lives"]],
            [*outcome, peer_info["lives"]],
        )
        last_picture_counts = "game" in info and whole_repeat and ours.ale.getEpisodeFrameNumber() == repeat_end
        if "game" in info and not last_picture_counts and stack_axis is not None:
            got, wanted = np.delete(got, -1, stack_axis), np.delete(wanted, -1, stack_axis)
        yield f"the picture at step {step}", got, wanted

        events = {
            "reward": reward,
            "lost life": info["lives"] < lives,
            "game over": terminated and not truncated and "game" in info,
            "cap": truncated,
            "last picture": last_picture_counts,
        }
        seen.update(event for event, happened in events.items() if happened)
        if terminated or truncated:
            (got, info), (wanted, _) = ours.reset(), peer.reset()
            yield f"the first picture after step {step}", got, wanted


def assert_equal_through(events, comparison):
    assert comparison.difference is None, comparison.difference
    assert set(events) <= set(comparison.seen), f"the run was too short to prove this: {comparison.seen}"
