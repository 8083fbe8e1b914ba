"""Vector environments from games and a recipe. `framestep` exports these functions."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from gymnasium.vector import AutoresetMode

from .. import environments, processors
from .._internal import checks, extras
from ..environments.vector.environment import MAX_ENVS, VectorEnvironment
from .making import make_gymnasium, unseeded
from .recipe import Recipe

if TYPE_CHECKING:
    from ..environments.vector.sb3 import SB3VecEnv


def make_vector(
    game: str | Sequence[str],
    num_envs: int,
    *,
    recipe: str | Recipe = "dqn_zoo",
    num_workers: int | None = None,
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **overrides: Any,
) -> VectorEnvironment:
    """`num_envs` of `make_gymnasium`, in `num_workers` processes: by default one a core, and for 0 in this one.

    A list of games is dealt out in turn. Different games share the full action set.
    """
    num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
    names: Any = game if isinstance(game, list | tuple) else [game]
    games = [environments.game_name(name) for name in names]
    if not 1 <= len(games) <= num_envs:
        raise ValueError(f"num_envs={num_envs} needs from 1 to {num_envs} games, got {len(games)}")
    if len(set(games)) > 1 and not overrides.setdefault("full_action_space", True):
        raise ValueError("different games need one action set: leave out full_action_space=False")
    recipe = unseeded(recipe, overrides)
    if recipe.pipeline is not None:
        recipe = recipe.replace(pipeline=functools.partial(_unshared, recipe.pipeline))
    build = functools.partial(make_gymnasium, recipe=recipe, render_mode=render_mode)
    return VectorEnvironment(build, [games[i % len(games)] for i in range(num_envs)], num_workers, autoreset_mode)


def make_sb3(
    game: str | Sequence[str],
    num_envs: int,
    *,
    recipe: str | Recipe = "sb3",
    seed: int | None = None,
    num_workers: int | None = None,
    **overrides: Any,
) -> SB3VecEnv:
    """`make_vector` as a Stable-Baselines3 VecEnv, in place of `make_atari_env` and `VecFrameStack`."""
    extras.require("stable_baselines3", extra="sb3")
    from ..environments.vector.sb3 import SB3VecEnv

    seed = checks.seed(seed)
    options = {"render_mode": "rgb_array", **overrides}
    mode = AutoresetMode.SAME_STEP
    envs = SB3VecEnv(
        make_vector(game, num_envs, recipe=recipe, num_workers=num_workers, autoreset_mode=mode, **options)
    )
    if seed is not None:
        envs.seed(seed)
        envs.action_space.seed(seed)
    return envs


def _unshared(build: Callable[[], processors.Processor]) -> processors.Processor:
    """`build` may hand out the same stages each time, and the games of one worker would then mix their frames."""
    return copy.deepcopy(build())
