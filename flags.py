"""absl flags that choose a game and a recipe. Importing this module defines them.

A script that defines one of these names itself, before or after the import, keeps its own flag, whose value
overrides the recipe all the same. Only its default yields to a `--recipe` that was given.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from absl import flags as absl_flags

from . import processors, recipes
from ._internal import checks
from .environments.sources import game_label, is_function
from .environments.wrappers.starts import MAX_NOOPS
from .recipes import fitting
from .recipes.recipe import SETTINGS

__all__ = ["FLAGS", "RECIPE_FLAGS", "given_overrides", "preprocessor_builder", "recipe_from_flags"]

FLAGS = absl_flags.FLAGS

_OURS: dict[str, absl_flags.Flag] = {}
_DEFAULT_RECIPE = recipes.get("dqn_zoo")
_SIDES = ("environment_height", "environment_width")
# A script's flag of one of these names may mean something else, as in --mode=train.
_EVERYDAY_WORDS = ("mode", "difficulty", "layout", "observe", "seeding")


class _LowerCaseParser(absl_flags.ArgumentParser):
    def parse(self, argument: Any) -> str:
        return str(argument).lower()


class _BooleanParser(absl_flags.BooleanParser):
    def parse(self, argument: Any) -> bool:
        try:
            return super().parse(argument)
        except ValueError:
            raise ValueError("write true or false") from None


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
        if not is_none and "..." not in self._kind and len(items) != 2:
            raise ValueError("write two numbers with a comma between them, as in 64,96")
        return () if is_none else tuple(map(self._one.parse, items))

    def flag_type(self) -> str:
        return self._kind


class _Serializer(absl_flags.ArgumentSerializer):
    def serialize(self, value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


class _Flag(absl_flags.Flag):
    num_defaults = 0  # The first is ours. A script's `set_default` counts even if it sets the same value.

    def _set_default(self, value: Any) -> None:
        super()._set_default(value)
        self.num_defaults += 1

    def serialize(self) -> str:
        """Writes only given flags to a flag file. A default that was read back would override the recipe."""
        if self.name == "recipe":  # absl itself leaves out the flags whose value is None.
            nones = [f"--{name}=none" for name, flag in _OURS.items() if flag.value is None and _is_given(flag)]
            return "\n".join([super().serialize(), *nones] if _is_given(self) else nones)
        return super().serialize() if self.name not in RECIPE_FLAGS or _is_given(self) else ""


def _is_given(flag: Any) -> bool:
    return not flag.using_default_value or flag.num_defaults > 1 or flag.value != flag.default


def _define(name: str, parser: Any, default: Any, text: str, check: Callable[[Any], object] | None = None) -> None:
    is_boolean = isinstance(parser, _BooleanParser)
    _OURS[name] = flag = _Flag(parser, _Serializer(), name, default, text, boolean=is_boolean, allow_override=True)
    if name in FLAGS:
        if type(FLAGS[name]).__module__ == __name__:  # This module was reloaded, as in a notebook.
            _OURS[name] = FLAGS[name]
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
    text = field.metadata["help"] + (f" One of: {', '.join(choices)}." if choices and name != "observe" else "")
    # A recipe with these settings accepts any valid value. `recipe_from_flags` checks it against the chosen recipe.
    lenient: dict[str, Any] = {"max_noops": MAX_NOOPS, "grayscaling": False}
    _define(
        name,
        _BooleanParser() if field.type == "bool" else _FieldParser(field),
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

_define("environment_name", _TEXT, "pong", "The game, such as pong or ALE/Pong-v5, or module:function.", game_label)
_define("seed", _INTEGER, 1, "Seeds the game, the no-op starts and the agent.", checks.seed)
_define(
    "recipe",
    _TEXT,
    _DEFAULT_RECIPE.name,
    "The preprocessing: a name from `framestep recipes`, a .json file or module:name.",
    _check_recipe,
)
for _name, _side in zip(_SIDES, ("Height", "Width"), strict=True):
    _define(_name, _INTEGER, 84, f"{_side} of the resized image.", lambda side: processors.Resize((side, side)))
for _field in SETTINGS.values():
    _define_field(_field)

RECIPE_FLAGS = tuple(name for name in _OURS if name not in ("environment_name", "seed"))


def _given() -> dict[str, Any]:
    if not FLAGS.is_parsed():
        raise absl_flags.UnparsedFlagAccessError(
            "the flags are not parsed yet. A script starts with absl.app.run(main). In pytest or a notebook, add "
            'framestep.flags.FLAGS(["program"]) first, with any flags behind that name'
        )
    given = {}
    names_recipe = not FLAGS["recipe"].using_default_value
    for name in RECIPE_FLAGS:
        flag: Any = FLAGS[name]
        ours = _OURS[name]
        if flag is ours:
            if _is_given(flag):
                given[name] = flag.value
        elif not (names_recipe and flag.using_default_value) and (flag.value is not None or name == "max_abs_reward"):
            try:
                given[name] = ours.parser.parse(flag.value)
            except (TypeError, ValueError) as error:
                if not flag.using_default_value and name not in _EVERYDAY_WORDS:
                    raise ValueError(
                        f"the script's own --{name}={flag.value} cannot apply to the recipe: {error}. If it means "
                        "something else, rename that flag"
                    ) from error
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
    """The recipe that `--recipe` names, with the other given flags and the sticky actions of a Gymnasium id."""
    recipe, game = _named_recipe(), FLAGS.environment_name
    is_ours = FLAGS["environment_name"] is _OURS["environment_name"]
    return fitting.to_id(recipe, game) if is_ours and not is_function(game) else recipe


def preprocessor_builder() -> processors.Sequential:
    """A new pipeline from the flags, for an agent to hold. Without any flags it equals `processors.atari()`."""
    return _named_recipe().processor()


def _named_recipe() -> recipes.Recipe:
    return recipes.get(_given().get("recipe", _DEFAULT_RECIPE), **given_overrides())
