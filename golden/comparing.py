"""Compares two recipes, two environments, or an environment with every recipe."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import processors, recipes
from .._internal import checks
from .._internal.files import Path
from ..environments.games import settings_of
from ..environments.sources import Game, game_label, is_function
from ..processors import synthetic
from ..recipes import assembly
from ..recipes.making import as_played
from ..recipes.table import differences, table
from . import drawing, pixels, playing, recognition
from .configuration import MAX_STEPS, describe_recipe, without_episodes
from .differences import excused_pictures, first_difference
from .drawing import Card
from .playing import Run
from .tracer import layers_of

Side = str | recipes.Recipe | Callable[..., Any]

_DEFAULT_GAME = "pong"
_ARRANGING = (processors.FrameStack, processors.SwapAxes, processors.MergeChannels)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The result of `compare`. It is true if nothing differs, and prints as its report.

    Attributes:
        report: What was found, in words.
        kind: The kind of the first difference: "actions", "shape", "axis order", "start", "pixels", "entry",
            "reward", "discount" or "ending". Between two recipes it is "settings". None if nothing differs.
        timestep: The number of the first timestep that differs.
        recipe: The recipe that an environment was compared with.
        pixel_difference: For two recipes, the mean difference between their pixels, from 0 to 255.
    """

    report: str
    kind: str | None = None
    timestep: int | None = None
    recipe: recipes.Recipe | None = None
    pixel_difference: float | None = None

    def __bool__(self) -> bool:
        return self.kind is None

    def __str__(self) -> str:
        return self.report


def compare(
    one: Side,
    other: Side | None = None,
    *,
    game: Game | None = None,
    seed: int = 1,
    steps: int = 500,
    output: Path | None = None,
    **overrides: Any,
) -> Comparison:
    """Finds where two recipes or environments differ, or which recipe an environment follows.

    Args:
        one: A recipe, its name, or a function that returns a Gymnasium, dm_env or Stable-Baselines3 environment. The
            function may take arguments named `game` and `seed`.
        other: The second side, in the same forms. Without it, `one` is compared with every recipe.
        game: A game's name, or a function that builds an environment, for the recipes to play. The default is the
            environment's own game, or else Pong.
        seed: Seeds the game and the random actions.
        steps: How many steps to play.
        output: A .png file in which to draw both sides and their difference.
        **overrides: Replace fields of every recipe in the comparison.
    """
    path = None if output is None else drawing.output_path(output, ".png")
    seed, steps = checks.integer("seed", seed, 0), checks.integer("steps", steps, 1, MAX_STEPS)
    sides = [_side(side, overrides) for side in ([one] if other is None else [one, other])]
    of_the_id: dict[str, Any] = {}
    if isinstance(game, str) and not is_function(game):
        sides = [side if callable(side) else as_played(game, side) for side in sides]
        game, of_the_id = game_label(game), settings_of(game)
    builders = [side for side in sides if callable(side)]
    if not builders:
        if other is None:
            raise ValueError(f"a recipe needs something to be compared with: add another one after {sides[0].name}")
        return _compare_recipes(sides[0], sides[1], game or _DEFAULT_GAME, seed, steps, path)
    if overrides and len(builders) == 2:
        raise ValueError(f"{', '.join(overrides)} can only change a recipe: set it in your own environments")

    played = [playing.play(_name(build), build, game or _DEFAULT_GAME, seed, steps) for build in builders]
    known_game = _game_of(played, game)
    if known_game is None and len(played) == 1 and not hasattr(played[0].actions, "num_values"):
        raise ValueError(
            f"{played[0].name} has no discrete actions, so it is no Atari game: name the function that builds the "
            "game without its preprocessing, with --environment_name=module:function or game=..."
        )
    game = known_game or _DEFAULT_GAME
    if other is None:
        played.append(recognition.nearest(played[0], game, seed, of_the_id | overrides).run)
    for index, side in enumerate(sides):
        if not callable(side):
            played.insert(index, playing.play_recipe(side, game, seed, steps))
    first, second = played
    comparison = _compare_runs(first, second, known_game, seed, searched=other is None)
    if path is not None:
        timestep = steps if comparison.timestep is None else comparison.timestep
        stacks = (pixels.split(run.steps[timestep].observation) for run in played)
        _draw(path, f"{game_label(game)}, seed {seed}, timestep {timestep}", first.name, second.name, *stacks)
    return comparison


def _side(side: Any, overrides: dict[str, Any]) -> Any:
    if isinstance(side, str | os.PathLike | recipes.Recipe):
        return recipes.get(side, **overrides)
    if not callable(side):
        raise TypeError(f"give a recipe, or a function that returns an environment, got {side!r:.100}")
    return side


def _name(build: Any) -> str:
    return f"{build.__module__}:{build.__name__}" if hasattr(build, "__name__") else "your environment"


def _game_of(played: list[Run], given: Game | None) -> Game | None:
    if is_function(given):
        return given
    game = given
    for run in played:
        if (found := run.emulator.game) is not None:
            if game not in (None, found):
                raise ValueError(f"{run.name} plays {found}, not {game}: both sides must play one game")
            game = found
    return game


def _compare_runs(one: Run, other: Run, game: Game | None, seed: int, searched: bool) -> Comparison:
    recipe, difference = other.recipe or one.recipe, first_difference(one, other)
    where = f"{game_label(game or _DEFAULT_GAME)}, seed {seed}" if game or recipe else f"seed {seed}"
    if difference is None:
        lines = [f"{one.name} {'matches the recipe' if searched else 'equals'} {other.name} ({where})"]
        return Comparison("\n  ".join([*lines, *_coverage(one, other)]), recipe=recipe)

    verdict = "matches no recipe. The nearest is" if searched else "differs from"
    lines = [
        f"{one.name} {verdict} {other.name} ({where})",
        f"first difference at timestep {difference.timestep}, in {difference.kind}: {difference.detail}",
        *_suspects(one, other),
    ]
    if recipe and not game:
        lines.append(f"the game's name is unknown: if it is not {_DEFAULT_GAME}, give --environment_name or game=...")
    return Comparison("\n  ".join(lines), difference.kind, difference.timestep, recipe)


def _coverage(one: Run, other: Run) -> Iterator[str]:
    """Lines for the report on what an equal run has tested, since it may have met no reward or ending."""
    rewards, endings = (sum(bool(getattr(step, event)) for step in one.steps) for event in ("reward", "ending"))
    yield f"timesteps compared: {len(one.steps)}, rewards other than 0: {rewards}, episode endings: {endings}"
    if not (rewards and endings):
        yield f"more steps would also test the {'endings' if rewards else 'rewards'}"
    if rewards and all(abs(step.reward or 0) <= 1 for step in one.steps):
        yield "no reward went beyond 1: unless this game has larger ones, clipping was not tested"
    if count := excused_pictures(one, other):
        yield f"a game's very last picture is not compared ({count} differed): framestep shows the frames last played"


def _suspects(one: Run, other: Run) -> Iterator[str]:
    for what, (first, second) in (
        ("sticky actions", [run.emulator.settings.get("sticky_actions") for run in (one, other)]),
        ("the frames in a step", [run.frames_per_step() for run in (one, other)]),
    ):
        if None not in (first, second) and first != second:
            yield f"{what} differ too: {first} against {second}"
    for run in one, other:
        if isinstance(run.emulator.frameskip, tuple):
            yield (
                f"{run.name} skips a random number of frames, which no recipe does: keep its game, and put "
                "framestep.wrap(env, recipe=..., num_action_repeats=1) around it"
            )
        elif run.emulator.frameskip != 1 and run.frames_per_step() not in (None, run.emulator.frameskip):
            yield f"{run.name} repeats actions on a game with frameskip={run.emulator.frameskip}: give it frameskip=1"
        if not run.seeded:
            yield f"{run.name} could not be given the seed: add an argument named seed to it"


def _compare_recipes(
    one: recipes.Recipe, other: recipes.Recipe, game: Game, seed: int, steps: int, path: pathlib.Path | None
) -> Comparison:
    means: list[float] = []
    shares, largest = [], 0
    for number, first, second in picture_pairs(one, other, game, seed, steps):
        gap = pixels.gap(first, second)
        if gap.max() >= largest:
            worst, largest = (number, first, second), int(gap.max())
        means.append(gap.mean())
        shares.append(np.count_nonzero(gap) / gap.size)

    label, settings = game_label(game), differences([one, other])
    lines = [table([one, other]) if settings else "No setting differs.", ""]
    if not means:
        raise ValueError(f"{one.name} and {other.name} give no arrays of numbers to compare")
    (number, first, second), mean = worst, float(np.mean(means))
    lines.append(f"{len(means)} pictures of the same raw frames of {label}, seed {seed}, upright and unstacked:")
    if first.shape != second.shape:
        lines.append(f"  the shapes differ, {first.shape} against {second.shape}, so the second is stretched to fit")
    amount = (
        f"{100 * np.mean(shares):.3g}% of the pixels differ, by up to {largest} of 255; the mean over all is {mean:.3g}"
    )
    lines.append(f"  {amount if largest else 'every pixel is equal'}")
    if path is not None:
        heading = f"{label}, seed {seed}, frame {number}, which has the largest difference"
        _draw(path, heading, describe_recipe(one), describe_recipe(other), [first], [second])
    return Comparison("\n".join(lines), "settings" if settings else None, pixel_difference=mean)


def _draw(
    path: pathlib.Path, heading: str, name: str, other_name: str, stack: list[np.ndarray], other_stack: list[np.ndarray]
) -> None:
    """Draws the two pictures that differ most. Stacks are lined up at their newest."""
    pairs = list(zip(reversed(stack), reversed(other_stack), strict=False))
    if not pairs:
        raise ValueError(f"there is no picture to draw to {path}: the observations hold no arrays of numbers")
    age, (first, second) = max(enumerate(pairs), key=lambda item: pixels.gap(*item[1]).sum())
    gap = pixels.gap(first, second)
    cards = []
    for title, whole, picture in (name, stack, first), (other_name, other_stack, second):
        place = [f"picture {len(whole) - age} of {len(whole)} in the stack"] if len(whole) > 1 else []
        cards.append(Card(title, [f"{picture.dtype} {picture.shape}", *place], [picture]))
    legend = ["black: equal", f"red to yellow: up to {gap.max()} of 255"] if gap.any() else ["none"]
    drawing.save(drawing.sheet(heading, [*cards, Card("Difference", legend, [pixels.heat(gap)])]), path)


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
