"""The published protocols. What a declaration leaves out is `Recipe`'s default."""

from __future__ import annotations

from typing import Any

from .._internal import checks
from .recipe import Recipe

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
    life_check="frame", cap_from="first", stack_padding="repeat_first", layout="chw",
)
ALE_VECTOR = Recipe(
    "ale_vector", max_noops=29, fire_reset=True, fire_style="before_noops", fire_counts_as_noop=True,
    life_check="frame", cap_from="first", layout="chw", max_abs_reward=1.0,
)

# What ptan did in 2018, and the game-specific protocols built on it.
_PTAN = Recipe(
    min_noops=1, max_noops=30, fire_reset=True, life_check="frame", gray_method="float32",
    resize_shape=(110, 84), stack_padding="repeat_first", layout="cwh",
)
DEMON_ATTACK = _PTAN.replace(name="demon_attack", crop_rows=(18, 102))
ATLANTIS = _PTAN.replace(name="atlantis", crop_rows=(3, 95), reward_rule="sign")
PACMAN = _PTAN.replace(
    name="pacman", max_noops=90, episodic_life=True, recolor_eatable_ghosts=True, crop_rows=(0, 92),
    filled_rows=(0, 90, 91), reward_rule="pacman",
)
DQN_LIGHT = _PTAN.replace(
    name="dqn_light", max_noops=0, episodic_life=True, num_pooled_frames=1, gray_method="fixed_point",
    resize_shape=(84, 84), num_stacked_frames=2, reward_rule="sign",
)

_BY_NAME = {recipe.name: recipe for recipe in (
    DQN_ZOO, GYMNASIUM, SB3, DOPAMINE, ENVPOOL, ALE_VECTOR, DEMON_ATTACK, ATLANTIS, PACMAN, DQN_LIGHT,
)}
# fmt: on


def names() -> tuple[str, ...]:
    """The names of the built-in recipes."""
    return tuple(_BY_NAME)


def get(recipe: str | Recipe, /, **overrides: Any) -> Recipe:
    """The recipe of that name, or the recipe itself, with `overrides` applied."""
    if isinstance(recipe, dict):  # As `to_dict` gives, and Gymnasium's `EnvSpec.from_json`.
        recipe = Recipe.from_dict(recipe)
    elif not isinstance(recipe, Recipe):
        name = recipe.strip().lower().replace("-", "_") if isinstance(recipe, str) else recipe
        recipe = _BY_NAME[checks.choice("recipe", name, _BY_NAME)]
    return recipe.replace(**overrides) if overrides else recipe
