"""A few rules that play Pong, Breakout and Freeway from the console's RAM, for a report with something to show.

framestep evaluate --agent=examples.scripted_agent:Scripted --games=pong,breakout,freeway --observe=ram
"""

import dm_env
import numpy as np

REST, FIRE, RIGHT, LEFT = range(4)  # In Pong the last two move the paddle up and down.
UP = 1  # In Freeway.


def pong(ram: list[int]) -> int:
    ball, paddle = ram[54], ram[60] + 5
    return REST if not ball else towards(paddle - ball, 7)


def breakout(ram: list[int]) -> int:
    ball, paddle, is_served = ram[99], ram[72] + 8, ram[101] > 0
    return towards(ball - paddle, 6) if is_served else FIRE


def freeway(_ram: list[int]) -> int:
    return UP


def towards(gap: int, tolerance: int) -> int:
    return REST if abs(gap) <= tolerance else RIGHT if gap > 0 else LEFT


RULES = {rule.__name__: rule for rule in (pong, breakout, freeway)}


class Scripted:
    """Follows its game's rule, except for a share `epsilon` of random actions."""

    def __init__(self, game: str, num_actions: int, seed: int, epsilon: float = 0.01) -> None:
        self._rule, self._num_actions, self._epsilon = RULES[game], num_actions, epsilon
        self._random = np.random.default_rng(seed)

    def step(self, timestep: dm_env.TimeStep) -> int:
        if self._random.random() < self._epsilon:
            return int(self._random.integers(self._num_actions))
        return self._rule(timestep.observation["ram"].tolist())

    def reset(self) -> None:
        pass
