"""The recipe that is really played, where a Gymnasium id or a user's environment has settings of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import ale_py
import gymnasium
from dm_env import specs

from .. import environments
from ..environments.base import layers
from ..environments.games import settings_of

if TYPE_CHECKING:
    from .recipe import Recipe

_OUTSIDE_ATARI = {"sticky_actions": 0.0, "full_action_space": False, "mode": None, "difficulty": None}
_IN_GYMNASIUM = {"sticky_actions": "repeat_action_probability"}


def to_id(recipe: Recipe, name: str) -> Recipe:
    """`recipe` with the settings that a Gymnasium id stands for. What the user has chosen beats them."""
    of_id = {key: value for key, value in settings_of(name).items() if not recipe.is_chosen(key)}
    return recipe.with_differences(of_id) if of_id else recipe


def to_environment(recipe: Recipe, frames: Any) -> Recipe:
    """`recipe` with the settings that `frames` was built with. An override that cannot take effect is refused."""
    is_atari = isinstance(getattr(frames, "ale", None), ale_py.ALEInterface)
    own: dict[str, Any] = _ales_settings(recipe, frames) if is_atari else dict(_OUTSIDE_ATARI)
    emulators = [layer.emulator for layer in layers(frames) if isinstance(layer, environments.GymAtari)]
    own["seeding"] = emulators[0].settings.seeding if emulators else "gymnasium"
    for name, value in own.items():
        if recipe.origin_of(name) == "override" and (given := getattr(recipe, name)) != value:
            way = f", or build it with {_IN_GYMNASIUM.get(name, name)}={given}" * (is_atari and name != "seeding")
            raise ValueError(
                f"{name}={given!r} cannot take effect, since your environment has {name}={value!r}: leave it out{way}"
            )
    _require_actions(recipe, frames, is_atari)
    own |= _cap(recipe, frames, is_atari)
    return recipe.with_differences({name: value for name, value in own.items() if value != getattr(recipe, name)})


def _ales_settings(recipe: Recipe, frames: Any) -> dict[str, Any]:
    """Where two values mean the same, as None and the default mode do, the recipe's is taken."""
    ale, state = frames.ale, frames.ale.cloneState()
    sticky, mode, difficulty = ale.getFloat("repeat_action_probability"), state.getCurrentMode(), state.getDifficulty()
    actions = ale.getLegalActionSet() if recipe.full_action_space else ale.getMinimalActionSet()
    has_the_actions = not _is_discrete(frames) or list(frames.action_meanings) == [action.name for action in actions]
    return {
        # ALE holds it in single precision.
        "sticky_actions": recipe.sticky_actions if abs(sticky - recipe.sticky_actions) < 1e-6 else round(sticky, 6),
        "full_action_space": recipe.full_action_space if has_the_actions else len(frames.action_meanings) == 18,
        "mode": None if mode == ale.getAvailableModes()[0] != recipe.mode else mode,
        "difficulty": None if difficulty == 0 != recipe.difficulty else difficulty,
    }


def _cap(recipe: Recipe, frames: Any, is_atari: bool) -> dict[str, Any]:
    """The environment's own cap, if it has one, unless the user has asked for a lower one."""
    caps = [(frames.ale.getInt("max_num_frames_per_episode"), True)] if is_atari else []
    for layer in layers(frames):
        if isinstance(layer, gymnasium.wrappers.TimeLimit):
            caps.append((layer._max_episode_steps, False))  # Gymnasium has no public name for it.
        elif isinstance(layer, environments.FrameCap):
            caps.append((layer.remaining, False))
    if not (caps := [cap for cap in caps if cap[0] > 0]):
        return {}
    (own, counts_reset), asked = min(caps), recipe.max_episode_frames
    origins = {name: recipe.origin_of(name) for name in ("max_episode_frames", "cap_from", "cap_counts_reset")}
    if asked is not None and asked < own and set(origins.values()) != {"built-in"}:
        return {}
    cap = {"max_episode_frames": own, "cap_from": "reset", "cap_counts_reset": counts_reset or not is_atari}
    for name, value in cap.items():
        if origins[name] == "override" and getattr(recipe, name) != value:
            raise ValueError(
                f"{name}={getattr(recipe, name)!r} cannot take effect, since your environment ends its games {own} "
                "frames after its reset: leave it out, or build the environment with a higher limit or none"
            )
    return cap


def _require_actions(recipe: Recipe, frames: Any, is_atari: bool) -> None:
    meanings = getattr(frames, "action_meanings", ())
    if recipe.fire_reset and "FIRE" in meanings and not _is_discrete(frames):
        raise ValueError(f"{recipe.name} needs Discrete actions to press FIRE: pass fire_reset=False")
    if recipe.max_noops and recipe.origin_of("max_noops") == "built-in" and not is_atari and "NOOP" not in meanings[:1]:
        raise ValueError(
            f"{recipe.name} starts with up to {recipe.max_noops} no-ops, and your environment's first action is not "
            f"called NOOP: pass max_noops=0, or max_noops={recipe.max_noops} to play the action nearest to 0"
        )


def _is_discrete(frames: Any) -> bool:
    return isinstance(frames.action_spec(), specs.DiscreteArray)
