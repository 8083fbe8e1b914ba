"""The pictures that two recipes make of the same raw frames."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .. import environments, processors, recipes
from .._tracing import synthetic
from ..recipes import assembly
from . import pixels


def picture_pairs(
    one: recipes.Recipe, other: recipes.Recipe, game: str, seed: int, steps: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The number of each frame at which both give a timestep, and their newest pictures, upright.

    The game has no wrappers, and lasts for `steps` of the first recipe.
    """
    pipelines, (repeat, _) = (_unstacked(one), _unstacked(other)), assembly.action_repeat(one)
    with environments.GymAtari(game, seed) as emulator:
        num_actions = emulator.action_spec().num_values
        for number in range(steps * repeat + 1):
            frame = emulator.step(synthetic.action(seed, (number - 1) // repeat + 1, num_actions))
            first, second = (pipeline(frame) for pipeline in pipelines)
            # A last picture follows each recipe's rule for a short repeat, and dqn_zoo's may be black.
            if first is not None and second is not None and not frame.last():
                yield number, pixels.split(first.observation)[-1], pixels.split(second.observation)[-1]


def _unstacked(recipe: recipes.Recipe) -> processors.Sequential:
    arranging = processors.FrameStack | processors.SwapAxes | processors.MergeChannels
    return processors.Sequential(*(stage for stage in recipe.processor() if not isinstance(stage, arranging)))
