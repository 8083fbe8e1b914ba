"""A recipe on a game that the user has built. It keeps its own settings, so what the recipe cannot give is told."""

from __future__ import annotations

import inspect
import math
import warnings
from typing import Any

import ale_py
import dm_env
from dm_env import specs

from .. import environments
from ..environments import sources
from ..environments.base import closed_on_error


def build(recipe: Any, game: sources.Game, seed: int | None) -> dm_env.Environment:
    """What stands in the place of `GymAtari` if the game is a function."""
    with closed_on_error(sources.build_frames(game, seed)) as frames:
        return fit(recipe, frames)


def fit(recipe: Any, frames: Any) -> dm_env.Environment:
    """Checks that the recipe suits `frames`, and gives them the cap that `GymAtari` would have."""
    meanings = getattr(frames, "action_meanings", ())
    if recipe.fire_reset and "FIRE" in meanings and not isinstance(frames.action_spec(), specs.DiscreteArray):
        raise ValueError(f"{recipe.name} needs Discrete actions to press FIRE: pass fire_reset=False")
    is_atari = isinstance(getattr(frames, "ale", None), ale_py.ALEInterface)
    remedies = _for_atari(recipe, frames) if is_atari else _for_another_game(recipe, meanings)
    if recipe.seeding != "gymnasium":
        remedies.append(
            f"Only make_gymnasium can give its seeding={recipe.seeding!r}, to a game that it loads by name: use that, "
            "or pass seeding='gymnasium' to accept other random draws."
        )
    if remedies:
        warnings.warn(
            f"the environment keeps its own settings, so this is not quite the recipe {recipe.name}. "
            + " ".join(remedies),
            stacklevel=_depth_of_the_user(),
        )
    if recipe.max_episode_frames is not None and recipe.cap_from == "reset":
        return environments.FrameCap(frames, recipe.max_episode_frames, counts_reset=recipe.cap_counts_reset)
    return frames


def _depth_of_the_user() -> int:
    """The caller's `stacklevel` for the first line outside framestep, whichever function has led here."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("framestep."):
        frame, depth = frame.f_back, depth + 1
    return depth


def _for_atari(recipe: Any, frames: Any) -> list[str]:
    ale, state = frames.ale, frames.ale.cloneState()
    actions = ale.getLegalActionSet() if recipe.full_action_space else ale.getMinimalActionSet()
    stickiness = ale.getFloat("repeat_action_probability")
    is_continuous = not isinstance(frames.action_spec(), specs.DiscreteArray)
    agreements = {
        f"repeat_action_probability={recipe.sticky_actions}": math.isclose(
            stickiness, recipe.sticky_actions, rel_tol=1e-5
        ),
        f"full_action_space={recipe.full_action_space}": is_continuous
        or list(frames.action_meanings) == [action.name for action in actions],
        f"mode={recipe.mode}": recipe.mode in (None, state.getCurrentMode()),
        f"difficulty={recipe.difficulty}": recipe.difficulty in (None, state.getDifficulty()),
    }
    differences = [argument for argument, agrees in agreements.items() if not agrees]
    return [f"For that, pass {', '.join(differences)} to gymnasium.make."] if differences else []


def _for_another_game(recipe: Any, meanings: tuple[str, ...]) -> list[str]:
    remedies = []
    if recipe.max_noops and "NOOP" not in meanings[:1]:
        remedies.append(
            f"It plays action 0 up to {recipe.max_noops} times at each start, which in this game may be no no-op: "
            "pass max_noops=0."
        )
    unset = {"sticky_actions": 0, "full_action_space": False, "mode": None, "difficulty": None}
    if ignored := [f"{name}={value}" for name, value in unset.items() if getattr(recipe, name) != value]:
        remedies.append(f"ALE's settings do nothing in this game: pass {', '.join(ignored)}.")
    return remedies
