"""Times contenders in alternating rounds, so that a machine's drift affects all alike."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tqdm import trange

GAMES = ("pong", "breakout", "ms_pacman", "seaquest")

# Does one round's work, and returns the seconds that count.
Contender = Callable[[], float]


def timed(work: Callable[[], object]) -> Contender:
    def contender() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return contender


def speeds(contenders: Mapping[str, Contender], rounds: int) -> dict[str, float]:
    """Each contender's speed as a multiple of the first one's: the median over the rounds."""
    return speeds_of_runs(contenders, rounds, 1)[0]


def speeds_of_runs(contenders: Mapping[str, Contender], rounds: int, runs: int) -> list[dict[str, float]]:
    """`speeds` several times over."""
    names, order = list(contenders), random.Random(0)
    ratios: dict[str, list[float]] = {name: [] for name in names}
    for _ in trange(runs * rounds, leave=False, disable=None):
        seconds = {}
        # A contender pays for the cold caches and sleeping cores that the one before has left. So the order changes,
        # and each plays a turn that does not count.
        for name in order.sample(names, len(names)):
            contenders[name]()
            seconds[name] = contenders[name]()
        for name in names:
            ratios[name].append(seconds[names[0]] / seconds[name])
    return [
        {name: statistics.median(values[start : start + rounds]) for name, values in ratios.items()}
        for start in range(0, runs * rounds, rounds)
    ]


def over_games(title: str, measure: Callable[[str], dict[str, float]]) -> dict[str, float]:
    """Prints `measure` for each game, and returns the geometric means."""
    return {name: spread.middle for name, spread in over_runs(title, lambda game: [measure(game)]).items()}


class Spread(NamedTuple):
    low: float
    middle: float
    high: float


def over_runs(
    title: str, measure: Callable[[str], list[dict[str, float]]], games: Sequence[str] = GAMES
) -> dict[str, Spread]:
    """Prints each game's median over the runs. Returns their geometric mean, and the range of each run's own mean."""
    results, spreads = [measure(game) for game in games], {}
    print(f"\n{title:48}" + "".join(f"{heading:>11}" for heading in (*games, "mean")))
    for name in results[0][0]:
        table = [[run[name] for run in runs] for runs in results]
        means = [statistics.geometric_mean(run) for run in zip(*table, strict=True)]
        medians = [statistics.median(runs) for runs in table]
        mean = statistics.geometric_mean(medians)
        spread = spreads[name] = Spread(min(mean, *means), mean, max(mean, *means))
        figures = "".join(f"{figure:11.2f}" for figure in (*medians, mean))
        print(f"{name:48}{figures}" + (f"   ({spread.low:.2f} to {spread.high:.2f})" if means[1:] else ""), flush=True)
    return spreads
