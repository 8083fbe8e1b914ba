"""Wrappers as data. Each declares what happens to a game, and builds the wrapper that does it."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import dm_env

from .. import environments
from .._internal import checks
from ..environments.wrappers import observe
from ..environments.wrappers.lives import NAMED_RULES, LifeRule
from ..environments.wrappers.starts import MAX_NOOPS
from ..processors.stage import added_later, settings, settings_repr

GENERATORS = ("np_random", "random_state")
LIFE_RULES = tuple(NAMED_RULES)


class Context(NamedTuple):
    """What a declaration leaves to the rest of its recipe, and to the game."""

    repeat: tuple[int, int]  # How many frames the pipeline repeats and pools.
    fire: int | None  # FIRE's action, if the game has one and the recipe presses it.
    seed: int | None


@dataclasses.dataclass(frozen=True)
class Noops:
    """Declares a random number of no-ops at the start.

    Args:
        least: The fewest no-ops.
        most: The most, inclusive.
        unit: Whether one no-op lasts a "frame" or a "repeat".
        generator: The number is drawn from the game's "np_random", or from a "random_state" of the seed.
        fire_counts: Whether a game in which FIRE is pressed plays one no-op fewer.
        lost_life_restarts: Whether a life that is lost among the no-ops starts a new game.
    """

    least: int = 1
    most: int = 30
    unit: str = "frame"
    generator: str = "np_random"
    fire_counts: bool = False
    lost_life_restarts: bool = False

    def __post_init__(self) -> None:
        most = checks.integer("max_noops", self.most, 0, MAX_NOOPS)
        if checks.integer("min_noops", self.least, 0) > most:
            raise ValueError(f"min_noops={self.least} is above max_noops={most}: set both")
        checks.choice("unit", self.unit, ("frame", "repeat"))
        checks.choice("noop_generator", self.generator, GENERATORS)
        checks.boolean("fire_counts_as_noop", self.fire_counts)
        checks.boolean("lost_life_restarts", self.lost_life_restarts)

    def wrap(self, environment: dm_env.Environment, context: Context) -> dm_env.Environment:
        """Builds the wrapper that this declares. A recipe calls it."""
        return environments.RandomNoopsEnvironmentWrapper(
            environment,
            self.most,
            self.least,
            seed=None if self.generator == "np_random" else context.seed,
            use_np_random=self.generator == "np_random",
            already_played=int(self.fire_counts and context.fire is not None),
            repeat=context.repeat if self.unit == "repeat" else None,
            lost_life_restarts=self.lost_life_restarts,
        )


@dataclasses.dataclass(frozen=True)
class Fire:
    """Declares presses at the start, in the games whose action set has FIRE.

    Args:
        style: "two_presses" holds action 1 and then action 2 for a repeat each, "one_press" holds only the first,
            and "one_frame" presses FIRE for one frame.
    """

    style: str = "two_presses"

    def __post_init__(self) -> None:
        checks.choice("fire_style", self.style, ("two_presses", "one_press", "one_frame"))

    def wrap(self, environment: dm_env.Environment, context: Context) -> dm_env.Environment:
        """Builds the wrapper that this declares. A recipe calls it."""
        if context.fire is None:
            return environment
        if self.style == "one_frame":
            return environments.PressOnReset(environment, [context.fire])
        return environments.PressOnReset(environment, [1, 2] if self.style == "two_presses" else [1], *context.repeat)


@dataclasses.dataclass(frozen=True)
class Lives:
    """Declares that a lost life ends the episode, and that the next episode goes on in the same game.

    Args:
        rule: The name of a combination of the settings below: "repeat", "frame", "repeat_then_press",
            "repeat_then_opening", "lowest" or "stale". Each setting that is given replaces the rule's own.
        checked: When lives are checked. `environments.EpisodicLife` has the values of this and the next three.
        compared_with: What they are compared with.
        then: What is played before the next episode. "noop_and_press" presses only if the recipe presses FIRE.
        zero_counts: Whether a fall to 0 lives ends an episode.
    """

    rule: str = "repeat"
    _: dataclasses.KW_ONLY
    checked: str | None = added_later(None)
    compared_with: str | None = added_later(None)
    then: str | None = added_later(None)
    zero_counts: bool | None = added_later(None)

    __repr__ = settings_repr

    def __post_init__(self) -> None:
        checks.choice("life_check", self.rule, LIFE_RULES)
        _combination(self)  # It checks itself.

    @classmethod
    def from_summary(cls, text: Any) -> Lives:
        """Reverses `summary`, which is the value of a recipe's field `life_check`."""
        if not isinstance(text, str) or "," not in text:
            return cls(text)
        values = text.replace(",", " ").split()
        if len(values) < 3 or values[3:] not in ([], ["zero_counts"]):
            raise ValueError(
                "life_check is a rule's name, or the values of checked, compared_with and then, perhaps followed by "
                f"zero_counts, as in 'repeat, first, noop_frame'. Got {text!r:.100}"
            )
        return cls(checked=values[0], compared_with=values[1], then=values[2], zero_counts=bool(values[3:]) or None)

    @property
    def summary(self) -> str:
        """The name of this combination of settings, or their values if it has none."""
        rule = _combination(self)
        values = [rule.checked, rule.compared_with, rule.then, *(["zero_counts"] if rule.zero_counts else [])]
        return next((name for name, named in NAMED_RULES.items() if named == rule), ", ".join(values))

    def wrap(self, environment: dm_env.Environment, context: Context) -> dm_env.Environment:
        """Builds the wrapper that this declares. A recipe calls it."""
        chosen = dataclasses.asdict(_combination(self))
        if chosen["then"] == "noop_and_press" and context.fire is None:
            chosen["then"] = "noop_repeat"
        return environments.EpisodicLife(environment, *context.repeat, **chosen)


def _combination(lives: Lives) -> LifeRule:
    given = settings(lives)
    return dataclasses.replace(NAMED_RULES[given.pop("rule")], **given)


@dataclasses.dataclass(frozen=True, init=False)
class Observe:
    """Declares entries beside every frame: any of "action", "reward", "ram" and "lives".

    With `Observe("action")` among its wrappers, a recipe's pipeline starts from
    `({"observation": frame, "action": action}, lives)`.
    """

    names: tuple[str, ...]

    def __init__(self, names: str | Sequence[str], *more: str) -> None:
        checks.store(self, names=observe.checked_names([*observe.checked_names(names), *more]))
        if not self.names:
            raise ValueError(f"Observe needs at least one of {', '.join(observe.NAMES)}, got none")

    def wrap(self, environment: dm_env.Environment, context: Context) -> dm_env.Environment:
        """Builds the wrapper that this declares. A recipe calls it."""
        return observe.ObserveFrames(environment, self.names)


def check_order(wrappers: Sequence[Any]) -> None:
    """Single frames that are played outside a rule that counts repeats would put it out of step with the agent."""
    for inner, outer in itertools.combinations(wrappers, 2):
        single_frames = outer == Fire("one_frame") or (isinstance(outer, Noops) and outer.unit == "frame")
        if isinstance(inner, Lives) and _combination(inner).counts_repeats and single_frames:
            raise ValueError(
                f"wrappers has {outer} after {inner}, which would then check lives in mid-repeat. "
                'List it first: with the rule "repeat_then_opening", it still opens every life'
            )


WRAPPERS = {kind.__name__: kind for kind in (Noops, Fire, Lives, Observe)}
