"""What recording costs, how large a game is, and how quick a `Dataset` is.

Usage: python benchmarks/recording.py [cost] [windows]
"""

import functools
import statistics
import sys
import tempfile
import time

import numpy as np
from timing import GAMES

import framestep
from framestep import recordings

RUNS, TURNS, STEPS_IN_A_TURN, WINDOWS = 4, 200, 10, 300


def seconds_of_turns(game: str, recipe: str, folder: str) -> np.ndarray:
    """Twins play the same steps in short turns, so that the machine's drift affects both alike. The second records."""
    twins = [framestep.make(game, recipe=recipe, seed=1, record=record) for record in (None, folder)]
    for twin in twins:
        twin.reset()
        twin.step(0)  # The engine makes its plan.
    random, seconds = np.random.default_rng(0), np.empty((TURNS, 2))
    for turn in range(TURNS):
        actions = random.integers(twins[0].action_spec().num_values, size=STEPS_IN_A_TURN).tolist()
        for index in random.permutation(2):
            start = time.perf_counter()
            for action in actions:
                twins[index].step(action)
            seconds[turn, index] = time.perf_counter() - start
    return seconds


def cost(game: str, recipe: str, folder: str) -> float:
    """The share of its speed that an environment loses, with every reset and every file counted.

    Every run plays the same turns, and each turn counts with its median, which leaves out the machine's hiccups.
    """
    plain, recording = np.median([seconds_of_turns(game, recipe, folder) for _ in range(RUNS)], axis=0).sum(axis=0)
    return 1 - plain / recording


def print_costs() -> None:
    print(f"{'':22}{'speed lost':>12}{'steps a game':>14}{'bytes a game':>14}")
    for recipe in "gymnasium", "sb3":
        for game in GAMES:
            with tempfile.TemporaryDirectory() as folder:
                lost, games = cost(game, recipe, folder), recordings.load(folder)
                steps = statistics.fmean(game.frames / 4 for game in games)
                size = statistics.fmean(game.path.stat().st_size for game in games)
            print(f"{f'{game}, {recipe}':22}{lost:12.1%}{steps:14,.0f}{size:14,.0f}", flush=True)


def microseconds_a_timestep(data: recordings.Dataset) -> float:
    indices, start = np.random.default_rng(0).integers(len(data), size=WINDOWS), time.perf_counter()
    for index in indices:
        data[index]
    return (time.perf_counter() - start) / WINDOWS / data.length * 1e6


def print_windows() -> None:
    pipelines = {name: name for name in ("iris", "dqn_zoo", "gymnasium", "diamond", "acme")}
    pipelines["whole frames"] = framestep.recipes.get("iris", resize_shape=None)
    print(f"\n{'µs a timestep':26}{'observation':>28}{'length 1':>10}{'length 20':>10}")
    for game in "pong", "yars_revenge":  # The second has the pictures that compress worst.
        with tempfile.TemporaryDirectory() as folder:
            env, random = (
                framestep.make(game, seed=1, record=folder, max_episode_frames=1_200),
                np.random.default_rng(0),
            )
            while not env.step(random.integers(env.action_spec().num_values)).last():
                pass
            for name, pipeline in pipelines.items():
                build = functools.partial(recordings.Dataset, recordings.load(folder), pipeline)
                single, long = build(length=1), build(length=20)
                observation = single[0]["observation"][0]
                figures = "".join(f"{microseconds_a_timestep(data):10.0f}" for data in (single, long))
                print(f"{f'{game}, {name}':26}{f'{observation.dtype} {observation.shape}':>28}{figures}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("cost", "windows"):
        {"cost": print_costs, "windows": print_windows}[part]()
