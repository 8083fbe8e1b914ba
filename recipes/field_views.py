"""A recipe's fields as a view of the stages and wrappers that it lists: reading a field, and overriding it."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import processors as p
from .._internal import checks
from ..processors.stage import rewritten
from . import shorthand
from .parts import Parts, each_part
from .wrapper_declarations import Fire, Lives, Noops

_STACKS = (p.FrameStack, p.FrameStackAcrossLives)
GRAYS = (p.Grayscale, p.EmulatorGrayscale)
_REWARDS = (p.ClipReward, p.SignReward, p.MapReward)


class _View(NamedTuple):
    kinds: tuple[type, ...]  # The parts that the field is about.
    read: Callable[[Any], Any]  # The field's value, given such a part.
    # What takes that part's place for a new value. None takes it out.
    write: Callable[[Any, Any], Any]
    absent: Any = None  # The field's value while there is no such part.
    # The list with a new part in it, where its place is clear.
    add: Callable[[Sequence[Any], Any], Sequence[Any]] | None = None


def _setting(kinds: Any, name: str, absent: Any = None, add: Any = None, removable: bool = False) -> _View:
    def write(part: Any, value: Any) -> Any:
        return None if removable and value == absent else dataclasses.replace(part, **{name: value})

    return _View(kinds if isinstance(kinds, tuple) else (kinds,), lambda part: getattr(part, name), write, absent, add)


def _switch(kinds: tuple[type, ...], add: Any = None) -> _View:
    return _View(kinds, lambda _: True, lambda *_: None, False, add)


def _with_gray(stage: Any, method: str) -> Any:
    if method == "float32":
        raise ValueError("it gives floats where they expect bytes, so give stages= instead")
    return p.Grayscale(method)


def _with_layout(stack: Any, layout: str) -> Any:
    return dataclasses.replace(stack, axis=-1 if checks.choice("layout", layout, ("hwc", "chw")) == "hwc" else 0)


def _reward_rule(stage: Any) -> str:
    return next((name for name, rule in shorthand.REWARD_RULES.items() if rule == stage), "its own table")


def _rule_stage(name: str | None) -> Any:
    return None if name is None else shorthand.REWARD_RULES[checks.choice("reward_rule", name, shorthand.REWARD_RULES)]


def _add_merging(stages: Sequence[Any], _: bool) -> Sequence[Any]:
    if (stack := _find(stages, _STACKS)) is None or _find(stages, GRAYS):
        raise ValueError("it needs a stack of colour pictures")
    return [*stages, p.MergeChannels(stack.axis)]


# Switches come before the settings that depend on them.
STAGE_VIEWS = {
    "zero_discount_on_life_loss": _switch((p.ZeroDiscountOnLifeLoss,), lambda s, _: [p.ZeroDiscountOnLifeLoss(), *s]),
    "num_action_repeats": _setting(p.ActionRepeat, "num_repeats"),
    "num_pooled_frames": _setting(p.ActionRepeat, "num_kept_frames"),
    "short_repeat": _setting(p.ActionRepeat, "short_repeat"),
    "recolor_eatable_ghosts": _switch((p.Recolor,))._replace(read=shorthand.RECOLOR_EATABLE_GHOSTS.__eq__),
    "grayscaling": _switch(GRAYS),
    "gray_method": _View(GRAYS, lambda stage: getattr(stage, "method", "emulator"), _with_gray),
    "resize_shape": _setting(p.Resize, "shape", removable=True),
    "resize_method": _setting(p.Resize, "method"),
    "crop_rows": _setting(p.Crop, "rows"),
    "filled_rows": _setting(p.FillRows, "rows", (), removable=True),
    "num_stacked_frames": _setting(_STACKS, "num_frames"),
    "stack_padding": _setting(_STACKS, "padding"),
    "layout": _View(_STACKS, lambda stack: "hwc" if stack.axis else "chw", _with_layout),
    "merge_channels": _switch((p.MergeChannels,), _add_merging),
    "max_abs_reward": _setting(p.ClipReward, "bound", None, lambda s, v: [*s, p.ClipReward(v)], removable=True),
    "reward_rule": _View(
        _REWARDS[1:], _reward_rule, lambda _, v: _rule_stage(v), None, lambda s, v: [*s, _rule_stage(v)]
    ),
    "additional_discount": _setting(p.ScaleDiscount, "factor", 1.0, lambda s, v: [*s, p.ScaleDiscount(v)]),
}
_STAGE_FIELDS = {field: view.kinds for field, view in STAGE_VIEWS.items()}
_STAGE_FIELDS["max_abs_reward"] = _STAGE_FIELDS["reward_rule"] = _REWARDS  # Each replaces the whole reward rule.
_WRAPPER_FIELDS = {
    **dict.fromkeys(["min_noops", "max_noops", "noop_generator", "fire_counts_as_noop"], (Noops,)),
    **dict.fromkeys(["fire_reset", "fire_style"], (Fire,)),
    **dict.fromkeys(["episodic_life", "life_check"], (Lives,)),
}


def of_kinds(parts: Sequence[Any], kinds: tuple[type, ...]) -> list[Any]:
    return [part for part in each_part(parts) if type(part) in kinds]


def _find(parts: Sequence[Any], kinds: tuple[type, ...]) -> Any:
    return next(iter(of_kinds(parts, kinds)), None)


def _swapped(parts: Sequence[Any], old: Any, new: Any) -> Sequence[Any]:
    return list(rewritten(parts, lambda part: None if part is not old else [] if new is None else [new]))


def read_stages(stages: Sequence[Any]) -> dict[str, Any]:
    found = ((field, view, _find(stages, view.kinds)) for field, view in STAGE_VIEWS.items())
    return {field: view.absent if part is None else view.read(part) for field, view, part in found}


def edit_stages(stages: Sequence[Any], values: Mapping[str, Any]) -> Parts:
    for field, view in STAGE_VIEWS.items():
        if field not in values or values[field] == read_stages(stages)[field]:
            continue
        value, parts = values[field], of_kinds(stages, view.kinds)
        kinds = " or ".join(kind.__name__ for kind in view.kinds)
        try:
            if field in ("layout", "merge_channels") and _find(stages, (p.AddAxis,)):
                raise ValueError("their AddAxis sets the axes too, so edit them by name instead")
            if len(parts) == 1 and (value is not True or field != "recolor_eatable_ghosts"):
                stages = _swapped(stages, parts[0], view.write(parts[0], value))
            elif not parts and view.add:
                stages = view.add(stages, value)
            else:
                raise ValueError(f"they have {len(parts) or 'no'} {kinds}, so give stages= instead")
        except ValueError as error:
            raise ValueError(f"{field}={value!r} cannot apply to the listed stages: {error}") from error
    if "layout" in values and (merging := _find(stages, (p.MergeChannels,))) and (stack := _find(stages, _STACKS)):
        stages = _swapped(stages, merging, p.MergeChannels(stack.axis))
    return Parts(stages)


def read_wrappers(wrappers: Sequence[Any]) -> dict[str, Any]:
    noops, fire, lives = (_find(wrappers, (kind,)) for kind in (Noops, Fire, Lives))
    style = fire.style if fire else "two_presses"
    if style == "one_frame":
        style = "before_noops" if noops and wrappers.index(fire) < wrappers.index(noops) else "after_noops"
    noops = noops or Noops(0, 0)
    values = noops.least, noops.most, noops.generator, noops.fire_counts, bool(fire), style, bool(lives)
    return dict(zip(_WRAPPER_FIELDS, (*values, lives.summary if lives else "repeat"), strict=True))


def edit_wrappers(wrappers: Sequence[Any], values: Mapping[str, Any]) -> Parts:
    """A changed wrapper keeps its place, and a new one goes where the shorthand would put it."""
    before = read_wrappers(wrappers)
    changed = {field: value for field, value in values.items() if value != before[field]}
    usual, edited = shorthand.wrappers(types.SimpleNamespace(wrappers=None, **before | changed)), list(wrappers)
    for kind in Noops, Fire, Lives:
        if not (named := [field for field, kinds in _WRAPPER_FIELDS.items() if field in changed and kind in kinds]):
            continue
        old, new = of_kinds(edited, (kind,)), _find(usual, (kind,))
        if len(old) > 1:
            raise ValueError(f"{named[0]} cannot apply to {len(old)} listed {kind.__name__}: give wrappers= instead")
        if kind is Noops and old and new:
            new = dataclasses.replace(new, unit=old[0].unit, lost_life_restarts=old[0].lost_life_restarts)
            edited[edited.index(old[0])] = new
            continue
        edited = [wrapper for wrapper in edited if type(wrapper) is not kind]
        if new:
            outer = [type(wrapper) for wrapper in usual[usual.index(new) :]]
            edited.insert(next((i for i, wrapper in enumerate(edited) if type(wrapper) in outer), len(edited)), new)
    return Parts(edited)


class Listing(NamedTuple):
    """A field that lists parts, and the fields that are a view of it."""

    fields: Mapping[str, tuple[type, ...]]  # Each with the kinds of parts that it is about.
    read: Callable[[Sequence[Any]], dict[str, Any]]
    edit: Callable[[Sequence[Any], Mapping[str, Any]], Parts]


LISTINGS = {
    "stages": Listing(_STAGE_FIELDS, read_stages, edit_stages),
    "wrappers": Listing(_WRAPPER_FIELDS, read_wrappers, edit_wrappers),
}
