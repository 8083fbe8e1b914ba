"""Finds the recipe, and the overrides, that come nearest to a run of someone's environment."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tqdm

from .. import environments, processors, recipes
from ..environments.sources import Game, is_function
from ..environments.wrappers import observe
from ..processors.pictures import RESIZE_METHODS
from ..processors.synthetic import ATARI_SPEC
from . import pixels
from .configuration import changed_settings
from .differences import Difference, first_difference, same_events
from .playing import Run, play_recipe

_PIXEL_STEPS = 20  # How many timesteps the gap between pictures is averaged over.
_NUM_STARTING_POINTS = 2
_MOST_REMEDIES = 12  # For each starting point.
_ALL_ACTIONS = 18
_TWO_PRESSES = 8  # The most frames that a reset plays without no-ops: two presses of four frames.

_PADDINGS = [{"stack_padding": padding} for padding in ("repeat_first", "zeros_before")]
# The overrides that may remove each kind of difference.
_REMEDIES: dict[str, list[dict[str, Any]]] = {
    "start": [*_PADDINGS, {"fire_reset": False}, {"fire_reset": True}],
    "axis order": [{"layout": "chw"}, {"layout": "cwh"}],
    "pixels": [
        *({"gray_method": method} for method in ("fixed_point", "emulator", "float64", "bt709")),
        *({"resize_method": method} for method in RESIZE_METHODS),
        *({"num_pooled_frames": count} for count in (1, 2)),
    ],
    "reward": [{"max_abs_reward": None}, {"max_abs_reward": 1.0}, {"reward_rule": "sign"}],
    "discount": [
        *({"additional_discount": factor} for factor in (1.0, 0.99)),
        *({"zero_discount_on_life_loss": zero} for zero in (False, True)),
    ],
    "ending": [
        {"episodic_life": False},
        *({"episodic_life": True, "life_check": check} for check in ("repeat", "frame")),
    ],
}


@dataclasses.dataclass
class Trial:
    recipe: recipes.Recipe
    run: Run
    difference: Difference | None
    # Sorts nearer trials first. It holds whether the shapes differ, how many timesteps differ in anything but
    # pixels, and the timestep of the first difference, negated so that a later one is nearer.
    standing: tuple[bool, int, int]
    pixel_gap: float = 0.0

    def improves_on(self, other: Trial) -> bool:
        """The pixel gap must at least halve, since a slightly smaller one may be chance."""
        return (self.standing, self.pixel_gap * 2) < (other.standing, other.pixel_gap)


def nearest(theirs: Run, game: Game, seed: int, overrides: dict[str, Any]) -> Trial:
    """Tries every recipe. If none matches, it goes on from the nearest ones, an override at a time."""
    trials, refusal = [], None
    for recipe in _with_progress(_candidates(theirs, game, overrides), "trying recipes"):
        try:
            trials.append(_try(recipe, theirs, game, seed))
        except (TypeError, ValueError) as error:  # Not every recipe suits a game that is not Atari's.
            refusal = refusal or error
            continue
        if trials[-1].difference is None:
            return trials[-1]
    if not trials:
        raise ValueError(f"no built-in recipe can play this game ({refusal}): give yours as the second side")
    starts = _with_progress(_nearest_first(trials)[:_NUM_STARTING_POINTS], "trying overrides")
    return _nearest_first([_improve(trial, theirs, game, seed, overrides) for trial in starts])[0]


def _with_progress(items: list[Any], title: str) -> Iterable[Any]:
    return tqdm.tqdm(items, title, unit=" recipes", leave=False, disable=None)  # Only on a terminal.


def _nearest_first(trials: list[Trial]) -> list[Trial]:
    """Sorts by how many other trials are clearly nearer. Ties go to the plainer recipe."""

    def rank(trial: Trial) -> tuple[int, ...]:
        return sum(other.improves_on(trial) for other in trials), *_plainness(trial.recipe)

    return sorted(trials, key=rank)


def _plainness(recipe: recipes.Recipe) -> tuple[int, int]:
    """Fewer overrides, then the better known recipe. Sticky actions come with a game's id, so they do not count."""
    best_known_first = [recipes.get(name).name for name in recipes.names()]
    return len(changed_settings(recipe)[1].keys() - {"sticky_actions"}), best_known_first.index(recipe.name)


def _candidates(theirs: Run, game: Game, overrides: dict[str, Any]) -> list[recipes.Recipe]:
    """The recipes to try. The plainest come first, so that the first match is the best one to report."""
    settings = dict(theirs.emulator.settings)
    if _observed(theirs.steps[0].observation):
        settings["observe"] = _observed(theirs.steps[0].observation)
    if getattr(theirs.actions, "num_values", None) == _ALL_ACTIONS and isinstance(game, str) and not is_function(game):
        with environments.GymAtari(game) as emulator:
            settings["full_action_space"] = emulator.action_spec().num_values != _ALL_ACTIONS
    candidates = _fitted(theirs, settings, overrides)
    if "max_noops" not in settings | overrides and (theirs.steps[0].frames_played or 0) <= _TWO_PRESSES:
        candidates += [recipe.replace(max_noops=0) for recipe in candidates if recipe.max_noops]
    return sorted(candidates, key=_plainness)


def _observed(observation: Any) -> tuple[str, ...]:
    """The value of `observe=` that gives a dict with these keys, if any does."""
    if not isinstance(observation, dict) or "observation" not in observation:
        return ()
    return tuple(name for name in observe.NAMES if name in observation)


def _fitted(theirs: Run, settings: dict[str, Any], overrides: dict[str, Any]) -> list[recipes.Recipe]:
    """Every recipe that takes `overrides`, with the settings and the shape that their environment shows."""
    fitted, refusal = [], None
    for recipe in map(recipes.get, recipes.names()):
        changes = {field: value for field, value in settings.items() if value != getattr(recipe, field)}
        try:
            recipe = recipe.replace(**changes | overrides)
        except ValueError as error:
            refusal = refusal or error
            continue
        shaped = list(dict.fromkeys(_shaped(recipe, pixels.largest(theirs.steps[0].observation), overrides)))
        fitted += [recipe] if recipe in shaped or not shaped else shaped
    if refusal and not fitted:
        raise refusal
    return fitted


def _shaped(recipe: recipes.Recipe, observation: Any, overrides: dict[str, Any]) -> Iterator[recipes.Recipe]:
    """The variants of `recipe` that give the shape of `observation`. An axis of 3 may be colours or a stack."""
    if observation is None or observation.ndim < 2:
        return
    for color in False, True:
        stack = pixels.split(observation, color=color)
        wanted = {"num_stacked_frames": len(stack), "grayscaling": stack[0].ndim == 2}
        sizes: tuple[dict[str, Any], ...] = {}, {"resize_shape": stack[0].shape[:2]}
        for size, layout in itertools.product(sizes, (recipe.layout, "hwc", "chw")):
            with contextlib.suppress(ValueError):
                variant = recipe.replace(**{**wanted, **size, "layout": layout, **overrides})
                if _long_axes(processors.output_spec(variant.processor(), ATARI_SPEC)) == _long_axes(observation):
                    yield variant
                    break


def _long_axes(array: Any) -> list[int]:
    return [length for length in np.shape(array) if length != 1]


def _improve(best: Trial, theirs: Run, game: Game, seed: int, overrides: dict[str, Any]) -> Trial:
    tried = {best.recipe}
    while best.difference is not None and len(tried) <= _MOST_REMEDIES:
        recipe = next((recipe for recipe in _remedied(best, theirs, overrides) if recipe not in tried), None)
        if recipe is None:
            break
        tried.add(recipe)
        with contextlib.suppress(ValueError):  # Such as an area resize that would enlarge.
            trial = _try(recipe, theirs, game, seed)
            best = trial if trial.improves_on(best) else best
    return best


def _remedied(trial: Trial, theirs: Run, overrides: dict[str, Any]) -> Iterator[recipes.Recipe]:
    remedies = _REMEDIES.get(trial.difference.kind, []) if trial.difference else []
    if repeat := theirs.frames_per_step():
        remedies = [{"num_action_repeats": repeat}, *remedies]
    for remedy in remedies:
        if not remedy.keys() & overrides.keys():
            with contextlib.suppress(ValueError):  # The setting does nothing in this recipe.
                recipe = trial.recipe.replace(**remedy)
                if "stages" not in changed_settings(recipe)[1]:  # The report must be able to name its overrides.
                    yield recipe


def _try(recipe: recipes.Recipe, theirs: Run, game: Game, seed: int) -> Trial:
    steps = len(theirs.steps) - 1
    ours = _in_their_form(play_recipe(recipe, game, seed, steps), theirs.steps[0].observation)
    if (difference := first_difference(theirs, ours)) is None:
        return Trial(recipe, ours, None, (False, 0, -steps - 1))

    out_of_step = sum(not same_events(a, b) for a, b in zip(theirs.steps, ours.steps, strict=True))
    pairs = list(zip(theirs.steps[: _PIXEL_STEPS + 1], ours.steps, strict=False))
    ours.steps = ours.steps[: difference.timestep + 2]  # Dozens of trials are kept, and the report needs no more.
    stacks = ((pixels.split(a.observation), pixels.split(b.observation)) for a, b in pairs)
    gaps = [pixels.gap(x, y).mean() for stack in stacks for x, y in zip(*stack, strict=False)]
    unlike = difference.kind in ("actions", "shape")
    return Trial(recipe, ours, difference, (unlike, out_of_step, -difference.timestep), float(np.mean(gaps or 0)))


def _in_their_form(ours: Run, theirs: Any) -> Run:
    """Overlooks axes of length 1 and a division by 255, which no override gives, and says so in the run's name."""
    first = ours.steps[0].observation
    if not isinstance(theirs, np.ndarray) or _long_axes(first) != _long_axes(theirs):
        return ours
    scaled = first.dtype == np.uint8 and theirs.dtype.kind == "f" and theirs.max() <= 1
    for step in ours.steps:
        observation = step.observation.reshape(theirs.shape)
        step.observation = np.divide(observation, 255, dtype=theirs.dtype) if scaled else observation
    ours.name += f", reshaped to {theirs.shape}" * (first.shape != theirs.shape) + ", divided by 255" * bool(scaled)
    return ours
