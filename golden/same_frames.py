"""The pictures that two recipes make of the same raw frames."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from .. import processors, recipes
from ..environments.sources import Game
from ..recipes import assembly
from . import pixels, synthetic
from .configuration import without_episodes
from .tracer import layers_of

_ARRANGING = (processors.FrameStack, processors.SwapAxes, processors.MergeChannels)


def picture_pairs(
    one: recipes.Recipe, other: recipes.Recipe, game: Game, seed: int, steps: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The number of each frame at which both give a picture, and their newest ones, upright.

    The game has none of the wrappers that start and end episodes, and lasts for `steps` of the first recipe.
    """
    sides = [(without_episodes(recipe), _unstacked(recipe, seed)) for recipe in (one, other)]
    repeat, _ = assembly.repeat_of(one.processor())
    with contextlib.ExitStack() as stack:
        # Equal games are played once, since some emulators allow one in a process.
        games = {bare: stack.enter_context(bare.environment(game, seed)) for bare in dict(sides)}
        for number in range(steps * repeat + 1):
            step = (number - 1) // repeat + 1
            frames = {bare: env.step(synthetic.action_in(env.action_spec(), seed, step)) for bare, env in games.items()}
            outputs = [pipeline(frames[bare]) for bare, pipeline in sides]
            # A last picture follows each recipe's rule for a short repeat, and dqn_zoo's may be black.
            first, second = (pixels.split(t.observation) if t and not t.last() else [] for t in outputs)
            if first and second:
                yield number, first[-1], second[-1]


def _unstacked(recipe: recipes.Recipe, seed: int) -> processors.Sequential:
    layers = [layer for layer in layers_of(recipe.processor()) if not isinstance(layer.stage, _ARRANGING)]
    pipeline = processors.Sequential(*(layer.processor() for layer in layers))
    processors.reseed(pipeline, seed)
    return pipeline
