"""framestep beside the bare emulator and its peers, on one core and on all. Draws the README's chart."""

from __future__ import annotations

import contextlib
import functools
import os
import pathlib
from collections.abc import Callable
from typing import Any

import envpool
import gymnasium
import numpy as np
import observing
from ale_py.vector_env import AtariVectorEnv
from emulators import bare_in_lockstep, bare_processes, emulate, sending, stepping
from gymnasium import wrappers
from matplotlib.figure import Figure
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack
from timing import Contender, Spread, over_games, over_runs, speeds_of_runs, timed

import framestep
from framestep import agents, environments, processors

CORES = len(os.sched_getaffinity(0))
NUM_ENVS = 8 * CORES
CHART = pathlib.Path(__file__).parents[1] / "docs" / "images" / "speed.png"
BARE, ASYNC = "bare emulator", ", async"
RUNS = 3
RECIPES = "dqn_zoo", "gymnasium", "sb3", "envpool"  # protocols.py has them all.
# Loading 16 games for each contender takes a minute. One of these has short games, and one has long ones.
VECTOR_GAMES = "breakout", "ms_pacman"


def title_of(game: str) -> str:
    return game.title().replace("_", "")


def gymnasium_wrappers(game: str) -> gymnasium.Env:
    frames = gymnasium.make(f"ale_py:ALE/{title_of(game)}-v5", frameskip=1)
    return wrappers.FrameStackObservation(wrappers.AtariPreprocessing(frames), 4)


def vector_peers(game: str, num_envs: int, cores: int) -> dict[str, Any]:
    options = {"start_method": "fork"} if cores > 1 else {}
    kind = SubprocVecEnv if cores > 1 else DummyVecEnv
    sb3 = make_atari_env(f"{title_of(game)}NoFrameskip-v4", num_envs, vec_env_cls=kind, vec_env_kwargs=options)
    return {
        "Stable-Baselines3": VecFrameStack(sb3, 4),
        "EnvPool": envpool.make_gymnasium(f"{title_of(game)}-v5", num_envs=num_envs, num_threads=cores),
        "ALE vector": AtariVectorEnv(game, num_envs, num_threads=cores),
    }


def opened(stack: contextlib.ExitStack, env: Any) -> Callable[[Any], object]:
    stack.callback(env.close)
    env.reset()
    return env.step


def on_the_agents_side(game: str, steps: int) -> Callable[[], None]:
    environment = environments.GymAtari(game, 1)
    loop = agents.run_loop(agents.RandomAgent(environment.action_spec().num_values, 1), environment)

    def play() -> None:
        for _ in range(4 * steps):
            next(loop)

    return play


def with_own_parts(game: str) -> dict[str, environments.ProcessedEnvironment]:
    def playing(pipeline: processors.Sequential) -> environments.ProcessedEnvironment:
        return environments.ProcessedEnvironment(environments.GymAtari(game, 1), pipeline)

    first = playing(processors.Sequential(lambda timestep: timestep, processors.atari()))
    later = playing(processors.atari().insert_after("MaxPool", lambda timestep: timestep))
    wrapped = environments.AtariEnvironmentWrapper(environments.Wrapper(environments.GymAtari(game, 1)))
    return {"a function first": first, "a function after pooling": later, "a wrapper": wrapped}


def one_environment(game: str, steps: int = 30) -> list[dict[str, float]]:
    with contextlib.ExitStack() as stack:
        singles = {f"framestep {name}": framestep.make(game, recipe=name) for name in RECIPES}
        singles |= {f"framestep atari(), {name}": env for name, env in with_own_parts(game).items()}
        singles["framestep gymnasium, as a Gymnasium env"] = wrappers.Autoreset(
            framestep.make_gymnasium(game, recipe="gymnasium")
        )
        singles["Gymnasium"] = wrappers.Autoreset(gymnasium_wrappers(game))
        contenders = {BARE: timed(lambda: emulate(game, steps))}
        contenders["framestep atari(), held by an agent"] = timed(on_the_agents_side(game, steps))
        contenders |= {name: stepping(opened(stack, env), game, steps) for name, env in singles.items()}
        for name, env in vector_peers(game, 1, 1).items():
            contenders[name] = stepping(opened(stack, env), game, steps, 1)
        return speeds_of_runs(contenders, 9, RUNS)


def asynchronous(stack: contextlib.ExitStack, game: str, steps: int) -> dict[str, Contender]:
    """Half of the environments at a time, whichever are ready first."""
    half = NUM_ENVS // 2
    ours = framestep.make_vector(game, NUM_ENVS, recipe="envpool", batch_size=half)
    pool = envpool.make_gymnasium(f"{title_of(game)}-v5", num_envs=NUM_ENVS, batch_size=half, num_threads=CORES)
    ale = AtariVectorEnv(game, NUM_ENVS, batch_size=half, num_threads=CORES)
    for env in ours, pool, ale:
        stack.callback(env.close)
    ours.async_reset()
    pool.async_reset()
    ale.reset()  # It has no async_reset, so its first batch is sent on here.
    ale.send(np.zeros(half, np.int64))
    loops = {
        "framestep envpool": (ours.send, ours.recv),
        "EnvPool": (pool.send, pool.recv),
        "ALE vector": (lambda actions, _: ale.send(actions), ale.recv),
    }
    return {name + ASYNC: sending(*loop, game, 2 * steps, half) for name, loop in loops.items()}


def many_environments(game: str, steps: int = 30) -> list[dict[str, float]]:
    with contextlib.ExitStack() as stack:
        builders = [functools.partial(gymnasium_wrappers, game)] * NUM_ENVS
        envs = {
            "Gymnasium": gymnasium.vector.AsyncVectorEnv(builders),
            **vector_peers(game, NUM_ENVS, CORES),
            "framestep envpool": framestep.make_vector(game, NUM_ENVS, recipe="envpool"),
            "framestep sb3": framestep.make_sb3(game, NUM_ENVS),
        }
        contenders = {BARE: bare_processes(stack, game, steps * NUM_ENVS, CORES)}
        contenders["bare emulators, sync"] = bare_in_lockstep(stack, game, steps, NUM_ENVS, CORES)
        contenders |= {name: stepping(opened(stack, env), game, steps, NUM_ENVS) for name, env in envs.items()}
        return speeds_of_runs(contenders | asynchronous(stack, game, steps), 7, RUNS)


def draw(panels: dict[str, dict[str, Spread]]) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    shown = ["framestep envpool", "framestep sb3", "ALE vector", "EnvPool", "Gymnasium", "Stable-Baselines3"]
    labels = [f"{name.replace(' ', ', ')} recipe" if "framestep" in name else name for name in shown]
    for axes, (title, shares) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        for row, name in enumerate(shown):
            if name not in shares:
                note = "make_sb3 is sync only" if "framestep" in name else "sync only"
                axes.text(0.02, row, note, va="center", color="gray")
                continue
            low, middle, high = shares[name]
            color = "tab:blue" if "framestep" in name else "gray"
            bar = axes.barh(row, middle, xerr=[[middle - low], [high - middle]], color=color, capsize=3)
            axes.bar_label(bar, fmt="%.2f", label_type="center", color="white", weight="bold")
        axes.axvline(1, color="black", linestyle=":")
        axes.set(title=title, xlim=(0, 1.15), ylim=(len(shown) - 0.4, -0.6))
        axes.set_yticks(range(len(shown)), labels)
        axes.spines[["top", "right"]].set_visible(False)
    caption = (
        f"Fraction of the bare emulator's speed, on {CORES} cores for many environments. Whiskers span {RUNS} runs."
    )
    figure.supxlabel(caption, size="medium")
    figure.savefig(CHART, dpi=110)
    print(f"\nDrew {CHART}")


if __name__ == "__main__":
    one = over_runs("One environment", one_environment)
    over_games("Composed on the recipe sb3", observing.measure)
    many = over_runs(f"{NUM_ENVS} environments on {CORES} cores", many_environments, VECTOR_GAMES)
    apart = {name.removesuffix(ASYNC): spread for name, spread in many.items() if name.endswith(ASYNC)}
    draw({"One environment": one, f"{NUM_ENVS} environments, sync": many, f"{NUM_ENVS} environments, async": apart})
