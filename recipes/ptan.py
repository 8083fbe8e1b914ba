"""The game-specific protocols as functions on a Gymnasium environment, in the style of ptan's `wrap_dqn`.

Each gives observations of the shape (stack_frames, width, height).
"""

from __future__ import annotations

from typing import Any

import gymnasium

from .._internal import checks
from ..environments.emulator.emulator import MAX_EPISODE_FRAMES
from ..processors import repeat, stack
from .catalog import get
from .making import wrap
from .recipe import Recipe


def wrap_demon_attack_test(env: gymnasium.Env, stack_frames: int = 4) -> gymnasium.Wrapper:
    """Applies the `demon_attack` recipe, with whole games and raw rewards, to a game that skips no frames."""
    return _wrap(env, get("demon_attack"), stack_frames)


def wrap_atlantis(
    env: gymnasium.Env, stack_frames: int = 4, episodic_life: bool = False, reward_reshaping: bool = True
) -> gymnasium.Wrapper:
    """Applies the `atlantis` recipe to a game that skips no frames.

    Args:
        episodic_life: Whether a lost life ends the episode.
        reward_reshaping: Whether each reward is replaced by its sign.
    """
    recipe = _with_rewards(get("atlantis"), "reward_reshaping", reward_reshaping)
    return _wrap(env, recipe, stack_frames, episodic_life=episodic_life)


def wrap_pacman(
    env: gymnasium.Env,
    stack_frames: int = 4,
    episodic_life: bool = True,
    reward_reshaping: bool = True,
    recolor_eatable_ghosts: bool = True,
) -> gymnasium.Wrapper:
    """Applies the `pacman` recipe to a Ms. Pac-Man that skips no frames.

    Args:
        episodic_life: Whether a lost life ends the episode.
        reward_reshaping: Whether rewards follow the recipe's table. Otherwise they are raw.
        recolor_eatable_ghosts: Whether the blue ghosts are turned black.
    """
    recipe = _with_rewards(get("pacman"), "reward_reshaping", reward_reshaping)
    return _wrap(env, recipe, stack_frames, episodic_life=episodic_life, recolor_eatable_ghosts=recolor_eatable_ghosts)


def wrap_dqn_light(
    env: gymnasium.Env,
    stack_frames: int = 2,
    skip: int = 4,
    max_episode_steps: int | None = None,
    episodic_life: bool = True,
    reward_clipping: bool = True,
) -> gymnasium.Wrapper:
    """Applies the `dqn_light` recipe to a game that skips no frames.

    Args:
        skip: For how many frames each action is repeated.
        max_episode_steps: A cap on the raw frames after the game's reset, across lives. None is no cap.
        episodic_life: Whether a lost life ends the episode.
        reward_clipping: Whether each reward is replaced by its sign.
    """
    if max_episode_steps is not None:
        max_episode_steps = checks.integer("max_episode_steps", max_episode_steps, 1, MAX_EPISODE_FRAMES)
    return _wrap(
        env,
        _with_rewards(get("dqn_light"), "reward_clipping", reward_clipping),
        stack_frames,
        num_action_repeats=checks.integer("skip", skip, 1, repeat.MAX_REPEATS),
        cap=max_episode_steps,
        episodic_life=episodic_life,
    )


def _with_rewards(recipe: Recipe, argument: str, reshaped: bool) -> Recipe:
    return recipe if checks.boolean(argument, reshaped) else recipe.replace(reward_rule=None)


def _wrap(
    env: gymnasium.Env, recipe: Recipe, stack_frames: int, cap: int | None = None, **overrides: Any
) -> gymnasium.Wrapper:
    recipe = recipe.with_differences({"max_episode_frames": cap})  # The environment keeps a lower cap of its own.
    stack_frames = checks.integer("stack_frames", stack_frames, 1, stack.MAX_STACKED_FRAMES)
    return wrap(env, recipe=recipe, num_stacked_frames=stack_frames, **overrides)
