"""Pictures of what a pipeline makes of a game."""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Iterator
from typing import Any

import dm_env
import numpy as np
from PIL import Image

from .. import recipes
from .._internal.files import Path
from .._tracing import hashing
from .._tracing.configuration import Configuration, Pipeline, configure, describe_recipe
from .._tracing.tracer import Game, Stages, name_of
from ..processors.repeat import MAX_REPEATS
from ..recipes.recipe import has_code
from . import drawing, pixels
from .drawing import Card

_MAX_GIF_STEPS = 1_000
_FRAMES_PER_SECOND = 60
_SHORTEST_GIF_FRAME = 20  # Milliseconds. Browsers slow anything shorter down.

# What each layer gave on the way to one timestep: the raw frames, then each stage's outputs.
_Layers = list[list[dm_env.TimeStep]]


def show(
    output: Path,
    pipeline: Pipeline | None = None,
    *,
    game: str = "pong",
    recipe: str | recipes.Recipe = "dqn_zoo",
    seed: int = 1,
    steps: int = 100,
    **overrides: Any,
) -> None:
    """Plays random actions, and draws what the pipeline makes of the game.

    Args:
        output: A .png file for a sheet of every stage's output at the last step, or a .gif file for an animation of
            the game beside what the agent sees.
        pipeline: Your own processor, or a function that builds one. The recipe then only starts and ends episodes.
        game: The game's name.
        recipe: A recipe, or its name.
        seed: Seeds the game and the random actions.
        steps: How many steps of the game to play.
        **overrides: Replace the recipe's fields.
    """
    path = drawing.output_path(output, ".png", ".gif")
    configuration = configure(pipeline, game=game, recipe=recipe, seed=seed, steps=steps, **overrides)
    animated = path.suffix.lower() == ".gif"
    if animated and steps > _MAX_GIF_STEPS:
        raise ValueError(f"steps={steps} is past the limit of {_MAX_GIF_STEPS:,} for a GIF: use fewer")
    stages = Stages(configuration.processor())
    own = has_code(configuration.recipe)
    heading = (
        f"{configuration.game}, {'your own pipeline' if own else f'recipe {describe_recipe(configuration.recipe)}'}"
    )

    images, durations = [], []
    for timestep, layers in enumerate(_play(configuration, stages)):
        if animated:
            # No text here may change, so that every image has the size of the first.
            cards = [Card("The game", (), _pictures(layers, 0)[-1:]), Card("The agent sees", (), _pictures(layers, -1))]
            images.append(_with_palette(drawing.sheet(heading, cards)))
            durations.append(max(_SHORTEST_GIF_FRAME, round(100 * len(layers[0]) / _FRAMES_PER_SECOND) * 10))
        elif timestep == steps:
            drawing.save(drawing.sheet(f"{heading}, seed {seed}, timestep {steps}", _cards(stages, layers)), path)
    if animated:
        drawing.save(images[0], path, save_all=True, append_images=images[1:], duration=durations, loop=0)


def _play(configuration: Configuration, stages: Stages) -> Iterator[_Layers]:
    with configuration.recipe.environment(configuration.game, configuration.seed) as environment:
        game = Game(environment, configuration.seed, stages)
        for timestep in range(configuration.steps + 1):
            layers: _Layers = [[] for _ in range(len(stages.descriptions) + 1)]
            for frame in itertools.islice(game.frames(timestep), MAX_REPEATS):
                for outputs, output in zip(layers, stages.layers(frame), strict=True):
                    if output is not None:
                        outputs.append(copy.deepcopy(output))
                if stages.output is not None or not frame.mid():
                    break
            if stages.output is None:
                silent = stages.descriptions[layers.index([]) - 1]
                raise ValueError(f"{name_of(silent)} gave None in place of timestep {timestep}: it must return one")
            yield layers


def _pictures(layers: _Layers, index: int) -> list[np.ndarray]:
    # After a stage has turned the pictures gray, an axis of length 3 is a stack and not colours.
    earlier = (picture for outputs in layers[:index] for picture in pixels.split(outputs[-1].observation))
    color = all(picture.ndim == 3 for picture in earlier)
    return [picture for output in layers[index] for picture in pixels.split(output.observation, color=color)]


def _cards(stages: Stages, layers: _Layers) -> list[Card]:
    """Each stage's settings, and what it changed."""
    cards = [Card("Raw frames", _notes(layers[0]), _pictures(layers, 0))]
    before = cards[0].pictures
    for number, description in enumerate(stages.descriptions, 1):
        now = _pictures(layers, number)
        unchanged = len(now) == len(before) and all(map(np.array_equal, now, before))
        settings = re.split(r", (?=\w+=)", description.partition("(")[2].removesuffix(")"))
        changes = [note for note in _notes(layers[number]) if note not in _notes(layers[number - 1])]
        notes = [*filter(None, settings), *changes, *["pictures unchanged"] * unchanged]
        cards.append(Card(f"{number}. {name_of(description)}", notes, () if unchanged else now))
        before = now
    return cards


def _notes(outputs: list[dm_env.TimeStep]) -> list[str]:
    arrays = (array for _, array in hashing.leaves(outputs[-1].observation))
    kinds = itertools.groupby(f"{array.dtype} {array.shape}" for array in arrays if array.ndim)
    counted = ((len(list(same)), kind) for kind, same in kinds)
    shapes = ", ".join(f"{count} x {kind}" if count > 1 else kind for count, kind in counted)
    _, rewards, discounts = (" ".join(column) for column in zip(*map(hashing.scalars, outputs), strict=True))
    return [shapes, f"reward {rewards}", f"discount {discounts}"]


def _with_palette(image: Image.Image) -> Image.Image:
    # With even values only, the grays and a game's colours all fit in 255 entries, so still parts do not flicker.
    # GIF's 256th entry stays free to mark the pixels that did not change, which makes the file much smaller.
    return image.point(lambda value: value & ~1).quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
