"""Deriving one recipe from another: what an override implies, which ones are refused, and how two recipes differ."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, TypeVar

from .. import processors
from .._internal import checks
from ..processors import stage_name
from . import parts
from .field_views import GRAYS, LISTINGS
from .fields import FIELDS, SETTINGS, RecipeFields, disabled_by, own_fields, refuse_beside_pipeline
from .wrapper_declarations import Fire, Lives, Noops

AnyRecipe = TypeVar("AnyRecipe", bound=RecipeFields)

# What other libraries call our fields.
_OTHER_NAMES = {
    **dict.fromkeys(["repeat_action_probability", "action_repeat_probability"], "sticky_actions"),
    **dict.fromkeys(["reward_clip", "clip_reward", "clip_rewards", "reward_clipping"], "max_abs_reward"),
    **dict.fromkeys(["frameskip", "frame_skip", "skip"], "num_action_repeats"),
    **dict.fromkeys(["stack_num", "stack_size", "n_stack", "frame_stack", "framestack"], "num_stacked_frames"),
    **dict.fromkeys(["screen_size", "img_height", "img_width"], "resize_shape"),
    **dict.fromkeys(["gray_scale", "grayscale", "grayscale_obs"], "grayscaling"),
    **dict.fromkeys(["max_num_frames_per_episode", "max_episode_steps"], "max_episode_frames"),
    **dict.fromkeys(["terminal_on_life_loss", "episode_life"], "episodic_life"),
    "noop_max": "max_noops",
    "use_fire_reset": "fire_reset",
}


class UnknownFieldError(ValueError, TypeError):
    """A TypeError too, since callers such as TorchRL try a keyword and back off at one."""


def check_name(kind: str, name: Any) -> str:
    if name == "obs_type":
        raise UnknownFieldError(
            f"unknown {kind} 'obs_type'. For colour, pass grayscaling=False. For the console's RAM beside the picture, "
            "pass observe=('ram',). For RAM alone, use recipes.Observe('ram') and Select('ram'): see docs/how-to.md"
        )
    if name in _OTHER_NAMES:
        # TorchRL tries `frameskip`, and backs off only at Python's own words.
        raise UnknownFieldError(
            f"unexpected keyword argument {name!r}. In framestep it is called {_OTHER_NAMES[name]!r}"
        )
    try:
        return checks.choice(kind, name, FIELDS)
    except ValueError as error:
        raise UnknownFieldError(str(error)) from None


def overridden(base: AnyRecipe, overrides: Mapping[str, Any]) -> AnyRecipe:
    """`base` with `overrides` and what they imply. One that has no effect, or breaks another field, is refused."""
    for name in overrides:
        check_name("override", name)
    if None not in (overrides.get("max_abs_reward"), overrides.get("reward_rule")):
        raise ValueError(f"give max_abs_reward or reward_rule={overrides['reward_rule']!r}, not both")
    implied: dict[str, Any] = {}
    if overrides.get("max_noops") == 0:
        implied["min_noops"] = 0
    if overrides.keys() & {"min_noops", "max_noops"}:
        implied["fire_counts_as_noop"] = False  # Explicit counts are no-ops really played.
    if overrides.keys() & {"max_abs_reward", "reward_rule"}:
        implied |= {"max_abs_reward": None, "reward_rule": None}
    recipe = with_fields(base, {**implied, **overrides})

    refuse_beside_pipeline(recipe, overrides)
    for name in overrides:
        if setting := disabled_by(recipe, name):
            raise ValueError(f"{name} does nothing in {recipe.name} with {setting}: change that too")
    if "resize_shape" in overrides and recipe.resize_shape != base.resize_shape and _counts_resized_rows(recipe):
        for name in "crop_rows", "filled_rows":
            if getattr(recipe, name) and name not in overrides:
                raise ValueError(
                    f"resize_shape={recipe.resize_shape} does not fit {base.name}, whose {name} count rows of a "
                    f"{base.resize_shape} picture: use another recipe, or give {name} too"
                )
    wrappers = recipe.wrappers if "wrappers" in overrides else None
    if wrappers and _only_adds(wrappers) and (dropped := _protocols_wrappers(base)):
        raise ValueError(
            f"wrappers= replaces the whole list, so {base.name} would lose its {dropped}. To keep them, use "
            f"recipes.get({base.name!r}).with_wrappers({stage_name(wrappers[0])})"
        )
    if "gray_method" in overrides and (base.gray_method == "emulator") != (recipe.gray_method == "emulator"):
        _warn_of_grays_place(recipe)
    return recipe


def caution_about_settings(recipe: RecipeFields, settings: Mapping[str, Any]) -> None:
    """Warns of what a hand-written file sets in vain. One that `save` wrote has every field, whether in use or not."""
    always_saved = [field.name for field in SETTINGS if not field.kw_only and field.name in own_fields(recipe)]
    if settings.keys() >= set(always_saved):
        return
    for name in settings:
        if setting := disabled_by(recipe, name):
            warnings.warn(f"{name} does nothing in {recipe.name} with {setting}: change that too", stacklevel=3)
    if "gray_method" in settings:
        _warn_of_grays_place(recipe)


def _counts_resized_rows(recipe: RecipeFields) -> bool:
    """Whether rows that are cropped or filled would be those of the resized picture, as they are in the shorthand."""
    kinds, resize = [type(stage) for stage in parts.each_part(recipe.stages or ())], processors.Resize
    return resize not in kinds or bool({processors.Crop, processors.FillRows} & set(kinds[kinds.index(resize) :]))


def _only_adds(wrappers: Any) -> bool:
    return not any(type(wrapper) in (Noops, Fire, Lives) for wrapper in wrappers)


def _protocols_wrappers(recipe: RecipeFields) -> str:
    present = {"no-ops": recipe.max_noops, "presses": recipe.fire_reset, "rule for lives": recipe.episodic_life}
    return ", ".join(name for name, value in present.items() if value)


def _warn_of_grays_place(recipe: RecipeFields) -> None:
    """The shorthand takes the emulator's gray before the pooling, and any other after it. A list moves no stage."""
    kinds = [type(stage) for stage in parts.each_part(recipe.stages or ())]
    if not recipe.grayscaling or processors.MaxPool not in kinds:
        return
    is_before = any(kind in GRAYS for kind in kinds[: kinds.index(processors.MaxPool)])
    if is_before != (recipe.gray_method == "emulator"):
        place, usual = ("before", "after") if is_before else ("after", "before")
        warnings.warn(
            f"gray_method={recipe.gray_method!r} changes only the formula in the stages of {recipe.name}, which take "
            f"gray {place} the pooling. A recipe without a list takes it {usual}: for that, move the stage by name",
            stacklevel=4,
        )


def with_fields(recipe: AnyRecipe, changes: Mapping[str, Any]) -> AnyRecipe:
    """Like `overridden`, but it implies nothing, and lets a change be without effect."""
    values = {name: getattr(recipe, name) for name in own_fields(recipe)}
    for field, listing in LISTINGS.items():
        if changes.get(field) is not None:
            values = {name: value for name, value in values.items() if name not in listing.fields}
    values |= {check_name("recipe field", name): value for name, value in changes.items()}
    pipeline = values.pop("pipeline")
    extra = {f.name: getattr(recipe, f.name) for f in dataclasses.fields(recipe) if f.name not in FIELDS}
    try:
        changed = type(recipe)(**values, **extra)
    except ValueError as error:
        raise ValueError(str(error).replace("the listed stages", f"the stages of {recipe.name}")) from error.__cause__
    return changed if pipeline is None else dataclasses.replace(changed, pipeline=pipeline)


def changed_fields(base: RecipeFields, recipe: RecipeFields) -> dict[str, Any]:
    """The fewest changes with which `with_fields` makes `recipe` of `base`."""
    changes = {name: getattr(recipe, name) for name in FIELDS if getattr(recipe, name) != getattr(base, name)}
    for field, listing in LISTINGS.items():
        if field in changes and changes[field] is not None:
            edits = {name: changes.pop(name) for name in listing.fields if name in changes}
            with contextlib.suppress(ValueError):
                if getattr(base, field) is not None and listing.edit(getattr(base, field), edits) == changes[field]:
                    del changes[field]
                    changes |= edits
        elif field in changes:
            changes |= {
                name: getattr(recipe, name)
                for name in listing.fields
                if getattr(recipe, name) != getattr(RecipeFields, name)
            }
    return changes
