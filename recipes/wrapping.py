"""A recipe around a Gymnasium environment that the user has made. `framestep` exports it as `wrap`."""

from __future__ import annotations

import math
import warnings
from typing import Any

import ale_py
import gymnasium
from gymnasium import wrappers

from .. import environments
from ..environments.adapters.atari_frames import AtariFrames
from . import assembly
from .making import steps_per_second, unseeded
from .recipe import Recipe

_ADDED_BY_MAKE = (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing, wrappers.TimeLimit)


class RecipeWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Applies a recipe to `env`, so that the wrappers inside it see every frame, raw rewards and whole games.

    `env` keeps its emulator's settings. One warning names those that differ from the recipe's.

    Args:
        env: A Gymnasium environment with pictures that skips no frames, such as `BreakoutNoFrameskip-v4`.
        recipe: A recipe, or its name.
        episode_statistics: As in `make_gymnasium`.
        ram: As in `make_gymnasium`.
        **overrides: Replace the recipe's fields.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        *,
        recipe: str | Recipe = "dqn_zoo",
        episode_statistics: bool = False,
        ram: bool = False,
        **overrides: Any,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"expected a Gymnasium environment, such as gymnasium.make gives, got {env!r:.100}")
        recipe = unseeded(recipe, overrides)
        _check_actions(env.action_space, recipe)
        options: dict[str, Any] = {"episode_statistics": episode_statistics, "ram": ram}
        gymnasium.utils.RecordConstructorArgs.__init__(self, recipe=recipe, **options)
        gymnasium.Wrapper.__init__(self, env)
        self._source = (AtariFrames if isinstance(env.unwrapped, ale_py.AtariEnv) else environments.FromGymnasium)(env)
        frames: Any = self._source
        if recipe.max_episode_frames is not None and recipe.cap_from == "reset":
            frames = environments.FrameCap(frames, recipe.max_episode_frames)
        self._game = assembly.processed(recipe, assembly.add_wrappers(recipe, frames))
        self._cap, self._warn_of_cap = recipe.max_episode_frames, _has_users_wrapper(env)
        self._adapter = environments.ToGymnasium(self._game, **options)
        self.observation_space = self._adapter.observation_space
        self.metadata = {**env.metadata, "render_fps": steps_per_second(recipe)}
        remedies = []
        if differences := _differences(env, recipe):
            remedies.append(f"For that, pass {', '.join(differences)} to gymnasium.make.")
        if recipe.seeding != "gymnasium":
            remedies.append(
                f"Only make_gymnasium can give its seeding={recipe.seeding!r}: use that, or pass seeding='gymnasium' "
                "to accept other random draws."
            )
        if remedies:
            warnings.warn(
                f"the environment keeps its own emulator settings, so this is not quite the recipe {recipe.name}. "
                + " ".join(remedies),
                stacklevel=2,
            )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._adapter.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = self._adapter.step(action)
        if result[3] and self._warn_of_cap and self._source.ending is None:
            self._warn_of_cap = False
            warnings.warn(
                "the recipe's cap has ended a game, which a Monitor or another wrapper inside `wrap` cannot know and "
                f"will not log. Pass max_num_frames_per_episode={self._cap} to gymnasium.make too",
                stacklevel=2,
            )
        return result

    def render(self) -> Any:
        return self._game.render()


# A class, and not a function, because RL Zoo takes only classes from a configuration that is written in Python.
wrap = RecipeWrapper


def _check_actions(space: gymnasium.Space, recipe: Recipe) -> None:
    if not isinstance(space, gymnasium.spaces.Discrete):
        if recipe.fire_reset:
            raise ValueError(f"{recipe.name} needs Discrete actions to press FIRE, got {space}: pass fire_reset=False")
    elif space.start:
        raise ValueError(f"{recipe.name} needs Discrete actions that start at 0, got {space}")


def _has_users_wrapper(env: gymnasium.Env) -> bool:
    while isinstance(env, _ADDED_BY_MAKE):
        env = env.env
    return isinstance(env, gymnasium.Wrapper)


def _differences(env: gymnasium.Env, recipe: Recipe) -> list[str]:
    """The arguments of `gymnasium.make` that would give `env` the recipe's emulator settings."""
    game = env.unwrapped
    if not isinstance(game, ale_py.AtariEnv):
        return []
    ale, state = game.ale, game.ale.cloneState()
    actions = ale.getLegalActionSet() if recipe.full_action_space else ale.getMinimalActionSet()
    stickiness = ale.getFloat("repeat_action_probability")
    agreements = {
        f"repeat_action_probability={recipe.sticky_actions}": math.isclose(
            stickiness, recipe.sticky_actions, rel_tol=1e-5
        ),
        f"full_action_space={recipe.full_action_space}": game.continuous
        or game.get_action_meanings() == [action.name for action in actions],
        f"mode={recipe.mode}": recipe.mode in (None, state.getCurrentMode()),
        f"difficulty={recipe.difficulty}": recipe.difficulty in (None, state.getDifficulty()),
    }
    return [argument for argument, agrees in agreements.items() if not agrees]
