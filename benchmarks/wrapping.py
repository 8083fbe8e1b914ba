"""`framestep.wrap` beside the wrappers that it replaces, around the same Gymnasium environment."""

from __future__ import annotations

import functools
from collections.abc import Callable

import gymnasium
from emulators import stepping
from gymnasium import wrappers
from stable_baselines3.common.atari_wrappers import AtariWrapper
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack
from timing import over_games, speeds

import framestep


def frames(game: str) -> gymnasium.Env:
    return gymnasium.make(f"ale_py:{game.title().replace('_', '')}NoFrameskip-v4")


def beside_gymnasium(game: str) -> dict[str, gymnasium.Env]:
    theirs = wrappers.FrameStackObservation(wrappers.AtariPreprocessing(frames(game)), 4)
    ours = framestep.wrap(frames(game), recipe="gymnasium", sticky_actions=0)
    return {
        "AtariPreprocessing and its stack": wrappers.Autoreset(theirs),
        "wrap": wrappers.Autoreset(ours),
    }


def beside_sb3(game: str) -> dict[str, VecEnv]:
    theirs = VecFrameStack(DummyVecEnv([lambda: AtariWrapper(Monitor(frames(game)))]), 4)
    ours = DummyVecEnv([lambda: framestep.wrap(Monitor(frames(game)), recipe="sb3")])
    return {"AtariWrapper and VecFrameStack": theirs, "wrap": ours}


def measure(build: Callable[[str], dict], game: str, steps: int = 25) -> dict[str, float]:
    contenders = {}
    for name, env in build(game).items():
        env.reset()
        contenders[name] = stepping(env.step, game, steps, *[1] * isinstance(env, VecEnv))
    return speeds(contenders, 40)


if __name__ == "__main__":
    over_games("Gymnasium", functools.partial(measure, beside_gymnasium))
    over_games("Stable-Baselines3", functools.partial(measure, beside_sb3))
