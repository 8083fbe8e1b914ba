"""Markdown tables made from the recipes' declarations: what each gives an agent, and how some differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from .. import processors
from ..processors.stage import stage_name, walk
from .catalog import BUILT_IN, get
from .declarations import Noops
from .parts import is_declared
from .recipe import SETTINGS, Recipe

_FRAME = specs.Array((210, 160, 3), np.uint8), specs.Array((), np.int32)
_PICTURE_WORDS = {
    "MaxPool": "pool",
    "EmulatorGrayscale": "gray",
    "Grayscale": "gray",
    "Resize": "resize",
    "ScaleToFloat": "floats",
    "Rescale": "floats",
    "AddAxis": "new axis",
}


def _noop_unit(recipe: Recipe) -> str | None:
    units = (wrapper.unit for wrapper in recipe.wrappers if isinstance(wrapper, Noops))
    return next(units, None)


def _picture(recipe: Recipe) -> tuple[str, ...]:
    names = map(stage_name, walk(recipe.processor()))
    return tuple(filter(None, map(_PICTURE_WORDS.get, names)))


def _is_newest_first(recipe: Recipe) -> bool:
    return any(getattr(stage, "newest_first", False) for stage in recipe.stages)


def _own_parts(recipe: Recipe) -> tuple[str, ...]:
    listed = walk(*recipe.stages, *recipe.wrappers)
    return tuple(stage_name(part) for part in listed if not is_declared(part))


_OTHER_ROWS = {"noop unit": _noop_unit, "image": _picture, "newest first": _is_newest_first, "your own": _own_parts}


def differences(recipes: Sequence[Recipe]) -> dict[str, list[Any]]:
    """Each recipe's value, for each field in which they differ. None for a setting that is not in use."""
    values = {name: [None if each.disabled_by(name) else getattr(each, name) for each in recipes] for name in SETTINGS}
    values["pipeline"] = [recipe.pipeline for recipe in recipes]
    # The settings say nothing of the stages' order, nor of stages and arguments that no setting stands for.
    lists = {name for recipe in recipes for name in recipe.differences(recipes[0])} & {"stages", "wrappers"}
    if lists:
        values |= {title: list(map(read, recipes)) for title, read in _OTHER_ROWS.items()}
    differing = {name: row for name, row in values.items() if any(value != row[0] for value in row)}
    return differing or {name: [getattr(recipe, name) for recipe in recipes] for name in sorted(lists)}


def table(recipes: Sequence[str | Recipe]) -> str:
    """The settings in which `recipes` differ."""
    chosen = [get(recipe) for recipe in recipes]
    rows = [[name, *map(_cell, values)] for name, values in differences(chosen).items()]
    return _markdown(["", *(recipe.name for recipe in chosen)], rows)


def overview() -> str:
    """What each built-in recipe gives an agent."""
    rows = [_summary(recipe) for recipe in BUILT_IN.values()]
    return _markdown(list(rows[0]), [list(row.values()) for row in rows])


def _summary(recipe: Recipe) -> dict[str, str]:
    observation = processors.output_spec(recipe.processor(), _FRAME)
    bounds = f" {observation.minimum:.2g} to {observation.maximum:.2g}" if observation.dtype.kind == "f" else ""
    rewards = {None: "clipped" if recipe.max_abs_reward else "raw", "sign": "sign"}.get(recipe.reward_rule, "shaped")
    lost_life = (
        "ends the episode" if recipe.episodic_life else "discount 0" if recipe.zero_discount_on_life_loss else "-"
    )
    noops = f"{recipe.min_noops}-{recipe.max_noops}{' steps' * (_noop_unit(recipe) == 'repeat')}"
    return {
        "Recipe": recipe.name,
        "Shape": str(observation.shape),
        "Type": f"{observation.dtype}{bounds}",
        "Rewards": rewards,
        "Sticky actions": _cell(recipe.sticky_actions),
        "Lost life": lost_life,
        "No-ops": noops if recipe.max_noops else "-",
        "FIRE": _cell(recipe.fire_reset),
    }


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    """It is padded, to read well as text too."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if callable(value):
        return "your own"
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or "-"
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
