"""What it costs to edit a recipe, to see more than a picture and to take frames from elsewhere. Part of speed.py."""

from __future__ import annotations

import functools
import itertools

import gymnasium
from emulators import emulate, stepping
from pipeline import game_frames
from timing import Contender, over_games, speeds, timed

import framestep
from framestep import processors, recipes

BOTH = "action", "reward"
SB3 = recipes.get("sb3")
EDITED = SB3.insert_before("Resize", processors.Crop(rows=(34, 194))).without("SignReward")
_SELECT, *_PICTURE_STAGES = SB3.processor()
ON_KEY = SB3.with_wrappers(recipes.Observe("action")).replace(
    stages=(_SELECT, processors.OnKey("observation", *_PICTURE_STAGES))
)


def gymnasium_game(game: str) -> gymnasium.Env:
    return gymnasium.make(f"ale_py:{game.title().replace('_', '')}NoFrameskip-v4")


def streaming(game: str, steps: int) -> Contender:
    timesteps = processors.stream(SB3.processor(), itertools.cycle(game_frames(game)))
    return timed(lambda: list(itertools.islice(timesteps, steps)))


def measure(game: str, steps: int = 25) -> dict[str, float]:
    make, make_gymnasium = (
        functools.partial(maker, recipe=SB3) for maker in (framestep.make, framestep.make_gymnasium)
    )
    environments = {
        "make": make(game),
        "make, edited by name": make(game, recipe=EDITED),
        "make, observe action and reward": make(game, observe=BOTH),
        "make_gymnasium": gymnasium.wrappers.Autoreset(make_gymnasium(game)),
        "make_gymnasium, observe action and reward": gymnasium.wrappers.Autoreset(make_gymnasium(game, observe=BOTH)),
        "every frame's action, stages in OnKey": make(game, recipe=ON_KEY),
        "a function that builds ale-py's environment": make(functools.partial(gymnasium_game, game)),
    }
    contenders = {"bare emulator": timed(lambda: emulate(game, steps))}
    for name, environment in environments.items():
        environment.reset()
        contenders[name] = stepping(environment.step, game, steps)
    return speeds(contenders | {"stream, over stored frames": streaming(game, steps)}, 40)


if __name__ == "__main__":
    over_games("Fraction of the bare emulator's speed", measure)
