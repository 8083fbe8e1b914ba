"""absl flags that choose a game and a recipe. Importing this module defines them.

A script that defines one of these names itself, before or after the import, keeps its own flag. docs/flags.md says
when the value of that flag overrides the recipe.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from absl import flags as absl_flags

from . import processors, recipes
from ._internal import checks
from .environments.sources import game_label
from .environments.wrappers.starts import MAX_NOOPS
from .recipes.recipe import SETTINGS

__all__ = ["FLAGS", "RECIPE_FLAGS", "given_overrides", "preprocessor_builder", "recipe_from_flags"]

FLAGS = absl_flags.FLAGS

_OURS: dict[str, absl_flags.Flag] = {}
_DEFAULTS: dict[str, Any] = {}
_DEFAULT_RECIPE = recipes.get("dqn_zoo")
_SIDES = ("environment_height", "environment_width")
# A script's own flag of one of these names overrides the recipe. With any other name it may mean something else.
_TAKEN_FROM_SCRIPTS = {
    *("recipe", *_SIDES, "num_action_repeats", "num_pooled_frames", "num_stacked_frames", "additional_discount"),
    *("max_abs_reward", "zero_discount_on_life_loss", "grayscaling", "layout", "min_noops", "max_noops"),
    *("sticky_actions", "max_episode_frames", "full_action_space", "mode", "difficulty", "episodic_life", "fire_reset"),
}


class _LowerCaseParser(absl_flags.ArgumentParser):
    def parse(self, argument: Any) -> str:
        return str(argument).lower()


class _FieldParser(absl_flags.ArgumentParser):
    """Reads a recipe's field by its annotation: `none` for None, and a tuple's values between commas."""

    def __new__(cls, *_: Any) -> _FieldParser:
        return object.__new__(cls)

    def __init__(self, field: dataclasses.Field[Any]) -> None:
        self._kind, choices = str(field.type), field.metadata["choices"]
        free = _FLOAT if "float" in self._kind else _INTEGER if "int" in self._kind else _LowerCaseParser()
        self._one: Any = absl_flags.EnumParser(choices, case_sensitive=False) if choices else free

    def parse(self, argument: Any) -> Any:
        is_none = str(argument).strip().lower() == "none"
        if is_none and self._kind.endswith("None"):
            return None
        if not self._kind.startswith("tuple"):
            return self._one.parse(argument)
        items = argument if isinstance(argument, tuple | list) else str(argument).replace(",", " ").split()
        return () if is_none else tuple(map(self._one.parse, items))

    def flag_type(self) -> str:
        return self._kind


class _Serializer(absl_flags.ArgumentSerializer):
    def serialize(self, value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


class _Flag(absl_flags.Flag):
    def serialize(self) -> str:
        """Writes only given flags to a flag file. A default that was read back would override the recipe."""
        if self.name == "recipe":  # absl itself leaves out the flags whose value is None.
            nones = [f"--{name}=none" for name, flag in _OURS.items() if flag.value is None and _is_given(flag)]
            return "\n".join([super().serialize(), *nones] if _is_given(self) else nones)
        return super().serialize() if self.name not in RECIPE_FLAGS or _is_given(self) else ""


class _BooleanFlag(_Flag, absl_flags.BooleanFlag):
    pass


def _is_given(flag: absl_flags.Flag) -> bool:
    return not flag.using_default_value or flag.value != _DEFAULTS.get(flag.name, flag.value)


def _define(name: str, parser: Any, default: Any, text: str, check: Callable[[Any], object] | None = None) -> None:
    flag: absl_flags.Flag
    if parser is bool:
        flag = _BooleanFlag(name, default, text, allow_override=True)
    else:
        flag = _Flag(parser, _Serializer(), name, default, text, allow_override=True)
    _OURS[name], _DEFAULTS[name] = flag, default
    if name in FLAGS:
        return
    absl_flags.DEFINE_flag(flag, module_name=__name__)

    def validate(value: Any) -> bool:
        try:
            if check and value is not None:
                check(value)
        except ValueError as error:
            raise absl_flags.ValidationError(str(error)) from error
        return True

    absl_flags.register_validator(name, validate)


def _define_field(field: dataclasses.Field[Any]) -> None:
    name, choices = field.name, field.metadata["choices"]
    text = field.metadata["help"] + (f" Choose from: {', '.join(choices)}." if choices else "")
    # A recipe with these settings accepts any valid value. `recipe_from_flags` checks it against the chosen recipe.
    lenient: dict[str, Any] = {"max_noops": MAX_NOOPS, "grayscaling": False}
    _define(
        name,
        bool if field.type == "bool" else _FieldParser(field),
        getattr(_DEFAULT_RECIPE, name),
        text,
        lambda value: recipes.Recipe(**lenient | {name: value}),
    )


def _check_recipe(recipe: str) -> None:
    # A user's module is not imported while flags are parsed, since it may define flags of its own.
    if ":" not in recipe and not recipe.lower().endswith(".json"):
        recipes.get(recipe)


_TEXT: absl_flags.ArgumentParser[str] = absl_flags.ArgumentParser()
_INTEGER, _FLOAT = absl_flags.IntegerParser(), absl_flags.FloatParser()

_define("environment_name", _TEXT, "pong", "The game, such as pong or MsPacman, or module:function.", game_label)
_define("seed", _INTEGER, 1, "Seeds the game, the no-op starts and the agent.", checks.seed)
_define(
    "recipe",
    _TEXT,
    _DEFAULT_RECIPE.name,
    f"The protocol: module:name, a .json file, or one of {', '.join(recipes.names())}.",
    _check_recipe,
)
for _name, _side in zip(_SIDES, ("Height", "Width"), strict=True):
    _define(_name, _INTEGER, 84, f"{_side} of the resized picture.", lambda side: processors.Resize((side, side)))
for _field in SETTINGS.values():
    _define_field(_field)

RECIPE_FLAGS = tuple(name for name in _OURS if name not in ("environment_name", "seed"))


def _given() -> dict[str, Any]:
    given = {}
    names_recipe = not FLAGS["recipe"].using_default_value
    for name in RECIPE_FLAGS:
        flag, ours = FLAGS[name], _OURS[name]
        value = getattr(FLAGS, name)  # Raises absl's own error before the flags are parsed.
        if flag is ours:
            if _is_given(flag):
                given[name] = value
        elif name not in _TAKEN_FROM_SCRIPTS or (names_recipe and flag.using_default_value):
            continue
        elif value is not None or name == "max_abs_reward":
            try:
                given[name] = ours.parser.parse(value)
            except (TypeError, ValueError):
                continue  # The script means something else by this name.
    return given


def given_overrides() -> dict[str, Any]:
    """The recipe fields that were set by flags, by name. The defaults of framestep's own flags override nothing."""
    overrides = _given()
    recipe = recipes.get(overrides.pop("recipe", _DEFAULT_RECIPE))
    if overrides.keys() & set(_SIDES):
        if "resize_shape" in overrides or recipe.resize_shape is None:
            raise ValueError(
                "--environment_height and --environment_width change a recipe's size: give only --resize_shape"
            )
        sides = zip(_SIDES, recipe.resize_shape, strict=True)
        overrides["resize_shape"] = tuple(overrides.pop(name, side) for name, side in sides)
    return overrides


def recipe_from_flags() -> recipes.Recipe:
    """The recipe that `--recipe` names, with the other given flags applied."""
    return recipes.get(_given().get("recipe", _DEFAULT_RECIPE), **given_overrides())


def preprocessor_builder() -> processors.Sequential:
    """A new pipeline from the flags, for an agent to hold. Without any flags it equals `processors.atari()`."""
    return recipe_from_flags().processor()
