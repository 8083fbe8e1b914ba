"""`evaluate` with a `Batched` policy, beside `make_vector` and beside one row at a time.

Each figure is agent steps a second, from the call to its return, so with starting the workers and loading the games.
"""

from __future__ import annotations

import contextlib
import itertools
import pathlib
import tempfile
import time
from collections.abc import Iterator

import numpy as np

import framestep
from framestep import agents
from framestep.agents.evaluation import score_file

GAME, NUM_ACTIONS, REPEAT = "ms_pacman", 9, 4
ROWS, EPISODES = 16, 64
SECONDS_A_CALL = 0.002
EPISODES_ONE_AT_A_TIME = 8  # Its speed does not depend on how many there are.


def random_actions(rows: int) -> Iterator[np.ndarray]:
    return itertools.cycle(np.random.default_rng(0).integers(NUM_ACTIONS, size=(10_007, rows)))


def evaluation(
    rows: int, num_episodes: int, seconds_a_call: float, num_workers: int | None = None
) -> tuple[int, float]:
    """The steps played, and the seconds taken."""
    actions = random_actions(rows)

    def act(observations: np.ndarray, first: np.ndarray) -> np.ndarray:
        end = time.perf_counter() + seconds_a_call
        while time.perf_counter() < end:  # A sleep would overshoot.
            pass
        return next(actions)

    with tempfile.TemporaryDirectory() as folder:
        path, start = pathlib.Path(folder, "scores.csv"), time.perf_counter()
        agents.evaluate(agents.Batched(act, rows), path, games=GAME, num_episodes=num_episodes, num_workers=num_workers)
        seconds = time.perf_counter() - start
        return sum(row.frames for row in score_file.read(path)) // REPEAT, seconds


def vector(num_steps: int) -> tuple[float, float]:
    """The seconds for as many steps of `make_vector`: in all, and without its start."""
    start = time.perf_counter()
    with contextlib.closing(framestep.make_vector(GAME, ROWS)) as envs:
        envs.reset(seed=1)
        started = time.perf_counter()
        for actions in itertools.islice(random_actions(ROWS), num_steps // ROWS):
            envs.step(actions)
        stepping = time.perf_counter() - started
    return time.perf_counter() - start, stepping


def main() -> None:
    evaluation(1, 1, 0.0)  # Does the late imports.
    steps, seconds = evaluation(ROWS, EPISODES, 0.0)
    in_all, stepping = vector(steps)
    print(f"{EPISODES} episodes of {GAME} in {ROWS} rows, in steps a second")
    print(f"make_vector                    {steps / in_all:7,.0f}, and {steps / stepping:,.0f} once it has started")
    print(f"a policy that costs nothing    {steps / seconds:7,.0f}: {in_all / seconds:.2f} of that (floor 0.7)")

    steps, seconds = evaluation(1, EPISODES_ONE_AT_A_TIME, SECONDS_A_CALL, num_workers=0)
    single = steps / seconds
    steps, seconds = evaluation(ROWS, EPISODES, SECONDS_A_CALL)
    print(f"2 ms a call, one row at a time {single:7,.0f}")
    print(f"2 ms a call, {ROWS} rows           {steps / seconds:7,.0f}: {steps / seconds / single:.1f} times (floor 4)")


if __name__ == "__main__":
    main()
