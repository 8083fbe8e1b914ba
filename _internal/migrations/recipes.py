"""Recipes as releases before 0.2.0 stored them: in files of version 1, and as differences from a built-in one.

Such a recipe had either settings or a list. `gray_method` beside a list changed the formula and moved no stage.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Any

_LISTED_THEIR_STAGES = (
    *("cleanrl", "envpool_lives", "tianshou", "rllib", "acme", "bbf", "dreamerv3", "dreamerv3_100k", "diamond"),
    *("iris", "rainbow", "spr", "seed_rl"),
)
_ALWAYS_SAVED = {"name", "sticky_actions", "full_action_space", "mode", "difficulty", "max_episode_frames", "cap_from"}
# Settings that were stored even while they were not in use, with those that they needed.
_NEEDS = {
    "cap_from": ["max_episode_frames"],
    "cap_counts_reset": ["max_episode_frames"],
    "noop_generator": ["max_noops"],
    "fire_style": ["fire_reset"],
    "fire_counts_as_noop": ["fire_reset", "max_noops"],
    "life_check": ["episodic_life"],
    "gray_method": ["grayscaling"],
    "resize_method": ["resize_shape"],
}


def upgraded(stored: Mapping[str, Any], current: int) -> dict[str, Any]:
    """A recipe's settings in today's form, without their version. Today's `to_dict` passes unchanged."""
    settings = dict(stored)
    version = settings.pop("version", 1)
    if type(version) is not int or not 1 <= version <= current:
        raise ValueError(f'its "version" is {version!r:.40}, and this framestep reads 1 to {current}')
    if version > 1:
        return settings
    if settings.keys() >= _ALWAYS_SAVED:
        settings = _without_unused(settings)
    return _with_gray_in_place(settings, settings["stages"]) if settings.get("stages") else settings


def _without_unused(settings: dict[str, Any]) -> dict[str, Any]:
    unused = {name for name in _NEEDS if not all(settings.get(need, True) for need in _NEEDS[name])}
    if settings["cap_from"] == "first":
        unused.add("cap_counts_reset")
    kept = {name: value for name, value in settings.items() if name not in unused}
    return kept | {"rule_for_lives": settings["life_check"]} if "life_check" in unused & settings.keys() else kept


def _with_gray_in_place(settings: dict[str, Any], stages: Any) -> dict[str, Any]:
    def changed(data: Any) -> Any:
        if isinstance(data, list | tuple):
            return [changed(item) for item in data]
        if not isinstance(data, Mapping):
            return data
        kind = data.get("type")
        if kind == "Grayscale" or (kind == "EmulatorGrayscale" and settings["gray_method"] != "emulator"):
            return {"type": "Grayscale", "method": settings["gray_method"]}
        return {name: changed(value) for name, value in data.items()}

    # The setting stays beside the list, where it changes nothing more, or is refused if there is no gray.
    return settings | {"stages": changed(stages)} if "gray_method" in settings else settings


def upgraded_differences(base: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Today's differences from the built-in recipe whose `to_dict()` is `base`."""
    of_absent_stages = ("gray_method", "resize_method", "stack_padding", "layout")
    changes = {name: value for name, value in stored.items() if value is not None or name not in of_absent_stages}
    if changes.get("wrappers", ()) is None:
        changes["wrappers"] = []
    is_listed = base["name"] in _LISTED_THEIR_STAGES and "stages" not in changes
    return _with_gray_in_place(changes, base["stages"]) if is_listed else changes


def read_label(label: str) -> tuple[str, dict[str, Any], dict[str, str]]:
    """A score file's label as a name, the changed settings, and the texts that stand for lists or a pipeline."""
    name, *changes = re.split(r" (?=[a-z_]+=\S*(?: |$))", label)
    texts = dict(change.split("=", 1) for change in changes)
    is_opaque = {key for key in ("stages", "wrappers", "pipeline") if texts.get(key, "None") != "None"}
    settings = {key: _value(text) for key, text in texts.items() if key not in is_opaque}
    return name, settings, {key: text for key, text in texts.items() if key in is_opaque}


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text[:1000])
    except (ValueError, SyntaxError, TypeError):
        return text
