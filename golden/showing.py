"""Pictures of what a pipeline makes of a game."""

from __future__ import annotations

import collections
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
from ..environments.sources import Game, game_label
from ..processors import synthetic
from ..processors._engine.kernels import definitions_only
from . import drawing, pixels
from .configuration import Configuration, Pipeline, configure, describe_recipe
from .drawing import Card
from .tracer import Tracer, parts_of

_MAX_GIF_STEPS = 1_000
_FRAMES_PER_SECOND = 60
_MOST_SPELT_OUT = 8  # A list of so many numbers is written, and not drawn.
_DARK = 32  # Values below this, such as MiniGrid's codes, would look black.
_SHORTEST_GIF_FRAME = 20  # Milliseconds. Browsers slow anything shorter down.

# What each layer gave on the way to one timestep: the raw frames, then each stage's outputs.
_Layers = list[list[dm_env.TimeStep]]
# One layer's pictures, by the key of their entry. A plain observation has the key "".
_Entries = dict[str, list[np.ndarray]]


@definitions_only()
def show(
    output: Path,
    pipeline: Pipeline | None = None,
    *,
    game: Game = "pong",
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
        game: A game's name, or a function that builds an environment.
        seed: Seeds the game and the random actions.
        steps: How many steps of the game to play.
        **overrides: Replace the recipe's fields.
    """
    path = drawing.output_path(output, ".png", ".gif")
    configuration = configure(pipeline, game=game, recipe=recipe, seed=seed, steps=steps, **overrides)
    animated = path.suffix.lower() == ".gif"
    if animated and steps > _MAX_GIF_STEPS:
        raise ValueError(f"steps={steps} is past the limit of {_MAX_GIF_STEPS:,} for a GIF: use fewer")
    own = configuration.recipe.pipeline is not None
    heading = f"{game_label(game)}, {'your own pipeline' if own else f'recipe {describe_recipe(configuration.recipe)}'}"
    descriptions = configuration.stages() + ["Observe"] * bool(configuration.recipe.observe)

    images, durations = [], []
    for timestep, layers in enumerate(_play(configuration)):
        if animated:
            entries = _entries(layers)
            # No text here may change, so that every image has the size of the first.
            cards = [Card("The game", (), _largest(entries[0])[-1:]), *_what_the_agent_sees(entries[-1])]
            images.append(_with_palette(drawing.sheet(heading, cards)))
            durations.append(max(_SHORTEST_GIF_FRAME, round(100 * len(layers[0]) / _FRAMES_PER_SECOND) * 10))
        elif timestep == steps:
            cards = _cards(descriptions, layers)
            drawing.save(drawing.sheet(f"{heading}, seed {seed}, timestep {steps}", cards), path)
    if animated:
        drawing.save(images[0], path, save_all=True, append_images=images[1:], duration=durations, loop=0)


def _play(configuration: Configuration) -> Iterator[_Layers]:
    # `observe=` goes around the pipeline, so only the whole environment gives its entries.
    beside = list(map(_without_the_observation, configuration.timesteps())) if configuration.recipe.observe else []
    tracer = Tracer(configuration.processor(), _keep)
    with configuration.frames() as environment:
        for number, (_, layers) in enumerate(tracer.play(environment, configuration.seed, configuration.steps)):
            if beside:
                (output,) = layers[-1]
                layers.append([output._replace(observation={"observation": output.observation} | beside[number])])
            yield layers


def _without_the_observation(timestep: dm_env.TimeStep) -> dict[str, Any]:
    return {key: value for key, value in timestep.observation.items() if key != "observation"}


def _keep(output: dm_env.TimeStep | None, earlier: list[dm_env.TimeStep] | None) -> list[dm_env.TimeStep] | None:
    return earlier if output is None else [*(earlier or ()), copy.deepcopy(output)]


def _arrays(timestep: dm_env.TimeStep) -> Iterator[tuple[str, np.ndarray]]:
    """Each array, with the keys that lead to it through dictionaries."""
    for path, array in synthetic.leaves(timestep.observation):
        yield " ".join(key for key in re.findall(r"\[(.*?)\]", path) if not key.isdigit()), array


def _is_spelt_out(array: np.ndarray) -> bool:
    return array.ndim < 2 and array.size <= _MOST_SPELT_OUT


def _entries(layers: _Layers) -> list[_Entries]:
    # After a stage has turned an entry gray, an axis of length 3 is a stack and not colours.
    in_color: dict[str, bool] = {}
    result = []
    for outputs in layers:
        entries: _Entries = {}
        for key, array in itertools.chain.from_iterable(map(_arrays, outputs)):
            color = in_color.get(key, all(in_color.values()))
            pictures = [] if _is_spelt_out(array) else pixels.split(array, color=color)
            if array.ndim > 1 and pictures:
                in_color[key] = pictures[0].ndim == 3
            if pictures:
                entries.setdefault(key, []).extend(pictures)
        result.append(entries)
    return result


def _largest(entries: _Entries) -> list[np.ndarray]:
    return max(entries.values(), key=lambda pictures: pictures[0].size, default=[])


def _what_the_agent_sees(entries: _Entries) -> list[Card]:
    cards = [Card(f"The agent sees{f': {key}' * bool(key)}", (), pictures) for key, pictures in entries.items()]
    return cards or [Card("The agent sees", ["no arrays"])]


def _cards(descriptions: list[str], layers: _Layers) -> list[Card]:
    """Each stage's settings, and what it changed."""
    entries, notes = _entries(layers), list(map(_notes, layers))
    cards = [Card("Raw frames", notes[0], _last_of_each(list(entries[0].values())))]
    for number, description in enumerate(descriptions, 1):
        earlier = entries[number - 1].values()
        changed = [now for now in entries[number].values() if not any(_same(now, before) for before in earlier)]
        name, settings, place = parts_of(description)
        lines = [*filter(None, re.split(r", (?=\w+=)", settings))]
        lines += [note for note in notes[number] if note not in notes[number - 1]]
        lines += ["pictures unchanged"] * bool(entries[number] and not changed)
        cards.append(Card(f"{number}. {name}{place}", lines, _last_of_each(changed)))
    return list(map(_brightened, cards))


def _brightened(card: Card) -> Card:
    pictures = list(map(pixels.as_bytes, card.pictures))
    brightest = max((int(picture.max()) for picture in pictures), default=0)
    if not 0 < brightest < _DARK:
        return card
    factor = 255 // brightest
    return Card(card.title, [*card.notes, f"drawn {factor} times as bright"], [each * factor for each in pictures])


def _same(pictures: list[np.ndarray], others: list[np.ndarray]) -> bool:
    return len(pictures) == len(others) and all(map(np.array_equal, pictures, others))


def _last_of_each(entries: list[list[np.ndarray]]) -> list[np.ndarray]:
    """The pictures of a lone entry. Several entries share a card's room, so that none pushes another out."""
    room = max(drawing.MOST_PICTURES // len(entries), 1) if len(entries) > 1 else 0
    return [picture for pictures in entries for picture in pictures[-room:]]


def _notes(outputs: list[dm_env.TimeStep]) -> list[str]:
    forms: dict[str, list[str]] = {}
    for key, array in _arrays(outputs[-1]):
        if array.ndim or key:  # The count of lives has no key.
            forms.setdefault(key, []).append(str(array) if _is_spelt_out(array) else f"{array.dtype} {array.shape}")
    _, rewards, discounts = (" ".join(column) for column in zip(*map(synthetic.scalars, outputs), strict=True))
    shapes = [f"{key}: " * bool(key) + _counted(kinds) for key, kinds in forms.items()]
    return [*shapes, f"reward {rewards}", f"discount {discounts}"]


def _counted(kinds: list[str]) -> str:
    counts = collections.Counter(kinds)
    return ", ".join(f"{count} x {kind}" if count > 1 else kind for kind, count in counts.items())


def _with_palette(image: Image.Image) -> Image.Image:
    # With even values only, the grays and a game's colours all fit in 255 entries, so still parts do not flicker.
    # GIF's 256th entry stays free to mark the pixels that did not change, which makes the file much smaller.
    return image.point(lambda value: value & ~1).quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
