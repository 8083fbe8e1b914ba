"""absl flags that choose a game and a recipe. Importing this module defines them.

A script that defines one of these names itself, before or after, keeps its own flag. Its value then
overrides the recipe, unless it is of another kind, as in `--mode=train`. Its default counts only without `--recipe`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from absl import flags as absl_flags

from . import environments, processors, recipes
from ._internal import checks
from .environments.wrappers.starts import MAX_NOOPS

__all__ = ["FLAGS", "RECIPE_FLAGS", "given_overrides", "preprocessor_builder", "recipe_from_flags"]

FLAGS = absl_flags.FLAGS

_OURS: dict[str, absl_flags.Flag] = {}
_DEFAULTS: dict[str, Any] = {}
_DEFAULT_RECIPE = recipes.get("dqn_zoo")
_SIDES = ("environment_height", "environment_width")


class _OrNone(absl_flags.ArgumentParser):
    """Takes the word `none` besides what `parser` takes."""

    def __new__(cls, *_: Any) -> _OrNone:
        return object.__new__(cls)

    def __init__(self, parser: absl_flags.ArgumentParser) -> None:
        self._parser = parser

    def parse(self, argument: Any) -> Any:
        return None if str(argument).strip().lower() == "none" else self._parser.parse(argument)

    def flag_type(self) -> str:
        return f"{self._parser.flag_type()} or none"


class _Flag(absl_flags.Flag):
    def serialize(self) -> str:
        """Only what was given is written to a flag file, where a default would override the recipe."""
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
        flag = _Flag(parser, absl_flags.ArgumentSerializer(), name, default, text, allow_override=True)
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


def _define_field(name: str, parser: Any, text: str, **fitting: Any) -> None:
    """A flag for a recipe's field. `fitting` are settings under which any valid value is accepted."""
    default = getattr(_DEFAULT_RECIPE, name)
    _define(name, parser, default, text, lambda value: _DEFAULT_RECIPE.replace(**fitting | {name: value}))


_TEXT: absl_flags.ArgumentParser[str] = absl_flags.ArgumentParser()
_INTEGER, _FLOAT = absl_flags.IntegerParser(), absl_flags.FloatParser()

_define("environment_name", _TEXT, "pong", "The game, such as pong or MsPacman.", environments.game_name)
_define("seed", _INTEGER, 1, "Seeds the game, the no-op starts and the agent.", checks.seed)
_define("recipe", _TEXT, _DEFAULT_RECIPE.name, f"The protocol: {', '.join(recipes.names())}.", recipes.get)
for _name, _side in zip(_SIDES, ("Height", "Width"), strict=True):
    _define(_name, _INTEGER, 84, f"{_side} of the resized picture.", lambda side: processors.Resize((side, side)))
_define_field("num_action_repeats", _INTEGER, "Frames for which each action is repeated.")
_define_field("num_pooled_frames", _INTEGER, "How many of a repeat's last frames are max-pooled.")
_define_field("num_stacked_frames", _INTEGER, "Pictures in each observation.")
_define_field("additional_discount", _FLOAT, "Factor on each step's discount, from 0 to 1.")
_define_field("max_abs_reward", _OrNone(_FLOAT), "Clips rewards to this bound; none leaves them raw.")
_define_field("zero_discount_on_life_loss", bool, "Sets the discount to 0 when a life is lost.")
_define_field("grayscaling", bool, "Converts pictures to gray.")
_define_field("layout", absl_flags.EnumParser(["hwc", "chw", "cwh"], case_sensitive=False), "Axes: hwc, chw or cwh.")
_define_field("min_noops", _INTEGER, "Fewest no-op frames at the start.", max_noops=MAX_NOOPS)
_define_field("max_noops", _INTEGER, "Most no-op frames at the start; 0 turns them off.", min_noops=0)
_define_field("sticky_actions", _FLOAT, "Probability that a frame repeats the previous action.")
_define_field("max_episode_frames", _OrNone(_INTEGER), "Truncates a game after this many frames; none for no cap.")
_define_field("full_action_space", bool, "Uses all 18 actions, not the game's minimal set.")
_define_field("mode", _OrNone(_INTEGER), "ALE's game mode; none for the game's default.")
_define_field("difficulty", _OrNone(_INTEGER), "ALE's difficulty; none for the game's default.")
_define_field("episodic_life", bool, "Ends the episode when a life is lost.")
_define_field("fire_reset", bool, "Presses FIRE at the start, in games that have it.")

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
        elif names_recipe and flag.using_default_value:
            continue
        elif value is not None or name == "max_abs_reward":
            try:
                given[name] = ours.parser.parse(value)
            except (TypeError, ValueError):
                continue  # The script means something else by this name.
    return given


def given_overrides() -> dict[str, Any]:
    """The recipe fields that flags really set. The defaults of framestep's own flags override nothing."""
    overrides = _given()
    recipe = recipes.get(overrides.pop("recipe", _DEFAULT_RECIPE))
    if overrides.keys() & set(_SIDES):
        sides = zip(_SIDES, recipe.resize_shape or (), strict=True)
        overrides["resize_shape"] = tuple(overrides.pop(name, side) for name, side in sides)
    return overrides


def recipe_from_flags() -> recipes.Recipe:
    """The recipe that `--recipe` names, with the given flags applied."""
    return recipes.get(_given().get("recipe", _DEFAULT_RECIPE), **given_overrides())


def preprocessor_builder() -> processors.Sequential:
    """A new pipeline from the flags: `atari()`, unless `--recipe` names another protocol."""
    return recipe_from_flags().processor()
