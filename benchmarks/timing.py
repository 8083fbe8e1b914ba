"""Times contenders in alternating rounds, so that a machine's drift affects all alike."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping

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
    """Each contender's speed as a multiple of the first one's: the median over the rounds, after a warm-up."""
    ratios: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in trange(rounds + 1, leave=False, disable=None):
        seconds = [contender() for contender in contenders.values()]
        for name, own in zip(contenders, seconds, strict=True):
            ratios[name].append(seconds[0] / own)
    return {name: statistics.median(values[1:]) for name, values in ratios.items()}


def over_games(title: str, measure: Callable[[str], dict[str, float]]) -> dict[str, float]:
    """Prints `measure` for each game, and returns the geometric means."""
    results = [measure(game) for game in GAMES]
    means = {name: statistics.geometric_mean(result[name] for result in results) for name in results[0]}
    print(f"\n{title:48}" + "".join(f"{heading:>11}" for heading in (*GAMES, "mean")))
    for name in means:
        print(f"{name:48}" + "".join(f"{result[name]:11.2f}" for result in (*results, means)), flush=True)
    return means
