"""The published protocols, and finding a recipe: by name, in a module or in a file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from .._internal import checks, files, imports
from .._internal.migrations import recipes as migrations
from ..processors import (
    ActionRepeat,
    AddAxis,
    ChannelsFirst,
    ClipReward,
    EachFrame,
    EmulatorGrayscale,
    FrameStack,
    FrameStackAcrossLives,
    Grayscale,
    MaxPool,
    Rescale,
    Resize,
    ScaleToFloat,
    SelectPicture,
    SignReward,
)
from .declarations import Fire, Lives, Noops
from .recipe import Recipe

MAX_FILE_BYTES = 1 << 20

# What a declaration leaves out is `Recipe`'s default.
# fmt: off
DQN_ZOO = Recipe(
    "dqn_zoo", min_noops=1, max_noops=30, noop_generator="random_state", cap_from="first",
    zero_discount_on_life_loss=True, short_repeat="black", gray_method="float64", resize_method="bilinear",
    stack_padding="zeros_after", max_abs_reward=1.0, additional_discount=0.99,
)
GYMNASIUM = Recipe(
    "gymnasium", sticky_actions=0.25, min_noops=1, max_noops=30, stack_padding="repeat_first", layout="chw",
)
SB3 = Recipe(
    "sb3", min_noops=1, max_noops=30, fire_reset=True, episodic_life=True, gray_method="fixed_point",
    reward_rule="sign",
)
DOPAMINE = Recipe("dopamine", sticky_actions=0.25, max_episode_frames=100_000, max_abs_reward=1.0)
ENVPOOL = Recipe(
    "envpool", min_noops=1, max_noops=30, fire_reset=True, fire_style="after_noops", fire_counts_as_noop=True,
    rule_for_lives="frame", cap_from="first", stack_padding="repeat_first", layout="chw",
)
ALE_VECTOR = Recipe(
    "ale_vector", max_noops=29, fire_reset=True, fire_style="before_noops", fire_counts_as_noop=True,
    rule_for_lives="frame", cap_from="first", layout="chw", max_abs_reward=1.0,
)

# What ptan did in 2018, and the game-specific protocols built on it.
_PTAN: dict[str, Any] = {
    "fire_reset": True, "rule_for_lives": "frame", "stack_padding": "repeat_first", "layout": "cwh",
}
DEMON_ATTACK = Recipe(
    "demon_attack", **_PTAN, min_noops=1, max_noops=30, gray_method="float32", resize_shape=(110, 84),
    crop_rows=(18, 102),
)
ATLANTIS = Recipe(
    "atlantis", **_PTAN, min_noops=1, max_noops=30, gray_method="float32", resize_shape=(110, 84), crop_rows=(3, 95),
    reward_rule="sign",
)
PACMAN = Recipe(
    "pacman", **_PTAN, min_noops=1, max_noops=90, episodic_life=True, recolor_eatable_ghosts=True,
    gray_method="float32", resize_shape=(110, 84), crop_rows=(0, 92), filled_rows=(0, 90, 91), reward_rule="pacman",
)
DQN_LIGHT = Recipe(
    "dqn_light", **_PTAN, cap_counts_reset=False, episodic_life=True, num_pooled_frames=1, gray_method="fixed_point",
    num_stacked_frames=2, reward_rule="sign",
)

# More model-free agents.
CLEANRL = Recipe(
    "cleanrl",
    wrappers=(Noops(1, 30), Lives("repeat"), Fire("two_presses")),
    stages=(
        SelectPicture(), ActionRepeat(4, 2), MaxPool(), Resize((84, 84), "area"), Grayscale("fixed_point"),
        FrameStack(4, "repeat_first", axis=0), SignReward(),
    ),
)
TIANSHOU = Recipe(
    "tianshou",
    wrappers=(Noops(1, 30), Fire("one_press"), Lives("repeat_then_press")),
    stages=(
        SelectPicture(), ActionRepeat(4, 2), MaxPool(), Grayscale("fixed_point"), Resize((84, 84), "area"),
        FrameStack(4, "repeat_first", axis=0), SignReward(),
    ),
)
RLLIB = Recipe(
    "rllib",
    wrappers=(Noops(1, 30, unit="repeat"), Lives("repeat"), Fire("two_presses")),
    stages=(
        SelectPicture(), ActionRepeat(4, 2), EachFrame([Grayscale("fixed_point"), Resize((64, 64), "area")]), MaxPool(),
        Rescale(128, offset=-1), FrameStack(4, "repeat_first"),
    ),
)
ACME = Recipe(
    "acme", sticky_actions=0.25, full_action_space=True, cap_from="first",
    stages=(
        SelectPicture(), ActionRepeat(4, 2), MaxPool(), Grayscale("float64"), Resize((84, 84), "bilinear"),
        ScaleToFloat(), FrameStack(4, "zeros_before"),
    ),
)
BBF = Recipe(
    "bbf", cap_from="first",
    wrappers=(Noops(0, 29, unit="repeat", lost_life_restarts=True), Lives("stale")),
    stages=(
        SelectPicture(), EmulatorGrayscale(), ActionRepeat(4, 2), MaxPool(), Resize((84, 84), "area"),
        FrameStack(4, "zeros_before"), ClipReward(1),
    ),
)
ENVPOOL_LIVES = Recipe(
    "envpool_lives", cap_from="first",
    wrappers=(Noops(1, 30, fire_counts=True), Fire("one_frame"), Lives("repeat_then_opening")),
    stages=(
        SelectPicture(), EmulatorGrayscale(), ActionRepeat(4, 2), MaxPool(), Resize((84, 84), "area"),
        FrameStackAcrossLives(4, "repeat_first", axis=0), SignReward(),
    ),
)

# With OpenCV's linear resize.
RAINBOW = Recipe(
    "rainbow",
    wrappers=(Noops(0, 29), Lives(checked="repeat", compared_with="previous", then="noop_frame")),
    stages=(
        SelectPicture(), EmulatorGrayscale(), ActionRepeat(4, 2), EachFrame([Resize((84, 84), "linear")]), MaxPool(),
        ScaleToFloat(), FrameStackAcrossLives(4, "zeros_before", axis=0), ClipReward(1),
    ),
)
SPR = Recipe(
    "spr", max_episode_frames=108_004, cap_from="first",
    wrappers=(Noops(2, 31), Lives(checked="repeat", compared_with="first", then="noop_frame")),
    stages=(
        SelectPicture(), EmulatorGrayscale(), ActionRepeat(4, 2), MaxPool(), Resize((84, 84), "linear"), AddAxis(0),
        FrameStack(4, "zeros_before", axis=0), SignReward(),
    ),
)
SEED_RL = Recipe(
    "seed_rl", full_action_space=True, cap_counts_reset=False,
    wrappers=(Noops(1, 30),),
    stages=(
        SelectPicture(), EmulatorGrayscale(), ActionRepeat(4, 2), MaxPool(), Resize((84, 84), "linear"),
        FrameStack(4, "zeros_before", newest_first=True),
    ),
)

# World models.
DREAMERV3 = Recipe(
    "dreamerv3", sticky_actions=0.25, full_action_space=True, cap_from="first", seeding="default_rng",
    wrappers=(Noops(0, 30),),
    stages=(
        SelectPicture(), ActionRepeat(4, 2), MaxPool(), Resize((96, 96), "bilinear"), Grayscale("float64"),
        FrameStack(1),
    ),
)
DREAMERV3_100K = Recipe(
    "dreamerv3_100k", sticky_actions=0.25, cap_from="first", seeding="default_rng",
    wrappers=(Noops(0, 30),),
    stages=(SelectPicture(), ActionRepeat(4, 2), MaxPool(), Resize((64, 64), "bilinear")),
)
DIAMOND = Recipe(
    "diamond",
    wrappers=(Noops(1, 30), Lives("lowest")),
    stages=(
        SelectPicture(), ActionRepeat(4, 2), MaxPool(), Resize((64, 64), "area"), Rescale(255, 2, -1), ChannelsFirst(),
    ),
)
IRIS = Recipe(
    "iris", max_episode_frames=20_000, cap_counts_reset=False,
    wrappers=(Noops(1, 30), Lives("repeat")),
    stages=(SelectPicture(), ActionRepeat(4, 2), EachFrame([Resize((64, 64), "bilinear")]), MaxPool()),
)

# The better known come first, since `compare` names the first of several that match.
_IN_ORDER = (
    DQN_ZOO, GYMNASIUM, SB3, DOPAMINE, ENVPOOL, ALE_VECTOR,
    DEMON_ATTACK, ATLANTIS, PACMAN, DQN_LIGHT,
    CLEANRL, ENVPOOL_LIVES, TIANSHOU, RLLIB, ACME, BBF,
    DREAMERV3, DREAMERV3_100K, DIAMOND, IRIS,
    RAINBOW, SPR, SEED_RL,
)
# fmt: on
BUILT_IN = {recipe.name: recipe.as_built_in() for recipe in _IN_ORDER}
_REGISTERED: dict[str, Recipe] = {}


def names() -> tuple[str, ...]:
    """What `get` takes by name: the built-in recipes, and then those that were registered."""
    return tuple(BUILT_IN | _REGISTERED)


def register(recipe: Recipe) -> None:
    """Makes a recipe known by its name, in this process. A later one of the same name replaces it."""
    if not isinstance(recipe, Recipe):
        raise TypeError(f"register takes a Recipe, got {recipe!r:.100}")
    name = _spelling(recipe.name)
    is_taken = name in BUILT_IN
    if is_taken or not re.fullmatch(r"\w+", name):
        problem = "is the name of a built-in recipe" if is_taken else "is not letters, digits and underscores"
        raise ValueError(f'{recipe.name!r:.100} {problem}: register recipe.replace(name="mine")')
    _REGISTERED[name] = recipe


def get(recipe: str | os.PathLike[str] | Recipe, /, **overrides: Any) -> Recipe:
    """Finds a recipe.

    Args:
        recipe: A name, the path of a `.json` file, `module:name` for a recipe in your own code, or a recipe.
        **overrides: New values of its fields, as in `Recipe.replace`.
    """
    if isinstance(recipe, Mapping):  # As `to_dict` gives, and Gymnasium's `EnvSpec.from_json`.
        recipe = Recipe.from_dict(recipe)
    elif isinstance(recipe, os.PathLike) or (isinstance(recipe, str) and recipe.lower().endswith(".json")):
        recipe = _read(recipe)
    elif isinstance(recipe, str) and ":" in recipe:
        recipe = _import(recipe)
    elif isinstance(recipe, str) and not re.search(r"[./\\]", recipe):
        known = BUILT_IN | _REGISTERED
        recipe = known[checks.choice("recipe", _spelling(recipe), known)]
    elif not isinstance(recipe, Recipe):
        raise ValueError(
            f"unknown recipe {recipe!r:.100}. Give a name, a file that ends in .json, module:name as in mine:RECIPE, "
            "or a Recipe. For a pipeline of your own, give recipes.Recipe(stages=pipeline)"
        )
    return recipe.replace(**overrides) if overrides else recipe


def built_in_base(recipe: Recipe) -> Recipe | None:
    """The built-in recipe that `recipe` derives from. Stored files name it, so it is never a registered one."""
    return BUILT_IN.get(recipe.name)


def from_old_differences(base: str | None, differences: Mapping[str, Any]) -> Recipe:
    """The recipe that a golden file or a label from before 0.2.0 means by a built-in name and changed settings."""
    recipe = Recipe() if base is None else BUILT_IN[checks.choice("recipe", base, BUILT_IN)]
    return recipe.with_differences(migrations.upgraded_differences(recipe.to_dict(), differences))


def _spelling(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _import(reference: str) -> Recipe:
    found = imports.load(reference)
    if not isinstance(found, Recipe):
        raise TypeError(f"{reference} must be a recipes.Recipe, got a {type(found).__name__}")
    return found


def _read(path: str | os.PathLike[str]) -> Recipe:
    settings = files.read_json(path, MAX_FILE_BYTES, "a recipe", "`Recipe.save` writes an example")
    try:
        return Recipe.from_dict(settings)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is not a valid recipe: {error}") from error
