"""The game-specific protocols as functions on a Gymnasium environment, in the style of ptan's `wrap_dqn`.

Each takes an environment that skips no frames, and gives observations of shape (stack, width, height).
"""

from __future__ import annotations

from typing import Any

import dm_env
import gymnasium

from .. import environments
from .._internal import checks
from ..environments.gym_atari import MAX_FRAMES
from ..processors import repeat, stack
from . import assembly, catalog
from .recipe import Recipe


def wrap_demon_attack_test(env: gymnasium.Env, stack_frames: int = 4) -> gymnasium.Wrapper:
    """The `demon_attack` recipe: whole games and raw rewards, as for evaluation."""
    return _wrap(env, catalog.DEMON_ATTACK, stack_frames)


def wrap_atlantis(
    env: gymnasium.Env, stack_frames: int = 4, episodic_life: bool = False, reward_reshaping: bool = True
) -> gymnasium.Wrapper:
    """The `atlantis` recipe. The reward is its sign with `reward_reshaping`, and raw without."""
    recipe = _with_rewards(catalog.ATLANTIS, "reward_reshaping", reward_reshaping)
    return _wrap(env, recipe, stack_frames, episodic_life=episodic_life)


def wrap_pacman(
    env: gymnasium.Env,
    stack_frames: int = 4,
    episodic_life: bool = True,
    reward_reshaping: bool = True,
    recolor_eatable_ghosts: bool = True,
) -> gymnasium.Wrapper:
    """The `pacman` recipe, for Ms. Pac-Man. The reward follows its table with `reward_reshaping`, or is raw."""
    recipe = _with_rewards(catalog.PACMAN, "reward_reshaping", reward_reshaping)
    return _wrap(env, recipe, stack_frames, episodic_life=episodic_life, recolor_eatable_ghosts=recolor_eatable_ghosts)


def wrap_dqn_light(
    env: gymnasium.Env,
    stack_frames: int = 2,
    skip: int = 4,
    max_episode_steps: int | None = None,
    episodic_life: bool = True,
    reward_clipping: bool = True,
) -> gymnasium.Wrapper:
    """The `dqn_light` recipe. `max_episode_steps` counts raw frames from the game's reset, across lives."""
    if max_episode_steps is not None:
        max_episode_steps = checks.integer("max_episode_steps", max_episode_steps, 1, MAX_FRAMES)
    return _wrap(
        env,
        _with_rewards(catalog.DQN_LIGHT, "reward_clipping", reward_clipping),
        stack_frames,
        num_action_repeats=checks.integer("skip", skip, 1, repeat.MAX_REPEATS),
        max_episode_frames=max_episode_steps,
        episodic_life=episodic_life,
    )


def _with_rewards(recipe: Recipe, argument: str, reshaped: bool) -> Recipe:
    return recipe if checks.boolean(argument, reshaped) else recipe.replace(reward_rule=None)


def _wrap(env: gymnasium.Env, recipe: Recipe, stack_frames: int, **overrides: Any) -> gymnasium.Wrapper:
    overrides.setdefault("max_episode_frames", None)  # The given environment keeps whatever cap it has.
    stack_frames = checks.integer("stack_frames", stack_frames, 1, stack.MAX_FRAMES)
    return RecipeWrapper(env, recipe.replace(num_stacked_frames=stack_frames, **overrides))


class RecipeWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Runs a recipe's wrappers and pipeline on `env`, which keeps its own emulator settings."""

    def __init__(self, env: gymnasium.Env, recipe: Recipe) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"expected a Gymnasium environment, such as gymnasium.make gives, got {env!r:.100}")
        if not isinstance(env.action_space, gymnasium.spaces.Discrete) or env.action_space.start:
            raise ValueError(f"{recipe.name} needs Discrete actions that start at 0, got {env.action_space}")
        gymnasium.utils.RecordConstructorArgs.__init__(self, recipe=recipe)
        gymnasium.Wrapper.__init__(self, env)
        self._with_options = _WithResetOptions(env)
        frames: dm_env.Environment = environments.FromGymnasium(self._with_options)
        if recipe.max_episode_frames is not None and recipe.cap_from == "reset":
            frames = environments.FrameCap(frames, recipe.max_episode_frames)
        processed = assembly.processed(recipe, assembly.wrap(recipe, frames))
        self._processed = environments.ToGymnasium(processed)
        self.observation_space = self._processed.observation_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._with_options.options = options
        return self._processed.reset(seed=seed)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._processed.step(action)


class _WithResetOptions(gymnasium.Wrapper):
    """Carries Gymnasium's reset options past the dm_env wrappers, whose `reset` takes no arguments."""

    options: dict[str, Any] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=self.options)
