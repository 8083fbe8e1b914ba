"""Vector environments from games and a recipe. `framestep` exports these functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.vector import AutoresetMode

from .. import environments
from .._internal import checks, extras
from ..environments.vector.environment import VectorEnvironment
from ..environments.vector.member_wrappers import MEANINGS, AllActions
from ..environments.vector.sizing import MAX_ENVS
from .making import make_gymnasium, unseeded
from .recipe import Recipe

if TYPE_CHECKING:
    from ..environments.vector.sb3 import SB3VecEnv

Wrappers = Sequence[Callable[[gymnasium.Env], gymnasium.Env]]


def make_vector(
    game: str | Sequence[str],
    num_envs: int,
    *,
    recipe: str | Recipe = "dqn_zoo",
    num_workers: int | None = None,
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    wrappers: Wrappers = (),
    batch_size: int | None = None,
    episode_statistics: bool = False,
    ram: bool = False,
    **overrides: Any,
) -> VectorEnvironment:
    """Many `make_gymnasium` environments as one Gymnasium vector environment.

    Args:
        game: A name, or a list that is dealt out in turn. Different games share the console's 18 actions.
        num_envs: How many environments there are.
        recipe: A recipe, or its name.
        num_workers: How many processes play. By default there is one for each core, and 0 plays in this one.
        render_mode: None or "rgb_array".
        autoreset_mode: Gymnasium's NEXT_STEP, SAME_STEP or DISABLED.
        wrappers: Gymnasium wrappers, innermost first, that go around each environment in its worker.
        batch_size: How many results `recv` waits for. Below `num_envs`, the games run out of step.
        episode_statistics: Reports each whole game's raw score as `infos["episode"]`, in Gymnasium's form.
        ram: Adds each console's 128 bytes as `infos["ram"]`.
        **overrides: Replace the recipe's fields.

    Returns:
        The vector environment. Close it to end its workers.
    """
    num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
    names: Any = game if isinstance(game, list | tuple) else [game]
    games = [environments.game_name(name) for name in names]
    if not 1 <= len(games) <= num_envs:
        raise ValueError(f"num_envs={num_envs} needs from 1 to {num_envs} games, got {len(games)}")
    if render_mode == "human":  # The games of one worker would take turns in one window.
        raise ValueError("for a window, use render_mode='rgb_array' under gymnasium.wrappers.vector.HumanRendering")
    if not isinstance(wrappers, list | tuple) or not all(map(callable, wrappers)):
        raise TypeError(f"wrappers must be a list of wrapper classes or of functions that wrap, got {wrappers!r:.200}")
    if len(set(games)) > 1 and not _share_a_smaller_action_set(games):
        wrappers = [_with_all_actions, *wrappers]
    if len(set(games)) > 1 and not overrides.setdefault("full_action_space", True):
        raise ValueError("different games need one action set: leave out full_action_space=False")
    recipe = unseeded(recipe, overrides)
    reports: dict[str, Any] = {"episode_statistics": episode_statistics, "ram": ram}
    build = functools.partial(_member, wrappers=wrappers, recipe=recipe, render_mode=render_mode, **reports)
    dealt = [games[index % len(games)] for index in range(num_envs)]
    return VectorEnvironment(build, dealt, num_workers, autoreset_mode, batch_size=batch_size, **reports)


def make_sb3(
    game: str | Sequence[str],
    num_envs: int,
    *,
    recipe: str | Recipe = "sb3",
    seed: int | None = None,
    num_workers: int | None = None,
    **overrides: Any,
) -> SB3VecEnv:
    """`make_vector` for Stable-Baselines3, in place of `make_atari_env` and `VecFrameStack`.

    Args:
        game: A name, or a list that is dealt out in turn.
        num_envs: How many environments there are.
        recipe: A recipe, or its name.
        seed: Environment i gets `seed + i` at the first reset.
        num_workers: How many processes play. By default there is one for each core, and 0 plays in this one.
        **overrides: The recipe's fields, and other arguments of `make_vector`.

    Returns:
        A `VecEnv` whose `info["episode"]` has each whole game's raw score and frames.
    """
    if (batch_size := overrides.pop("batch_size", None)) not in (None, num_envs):
        raise ValueError(f"Stable-Baselines3 plays in step: leave out batch_size={batch_size!r}")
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


def _member(game: str, wrappers: Wrappers, **settings: Any) -> gymnasium.Env:
    env: gymnasium.Env = make_gymnasium(game, **settings)
    for wrapper in wrappers:
        if not isinstance(env := wrapper(env), gymnasium.Env):
            raise TypeError(f"a wrapper must return a Gymnasium environment, but {wrapper!r:.100} gave {env!r:.100}")
    return env


def _share_a_smaller_action_set(games: Sequence[str]) -> bool:
    """Loads as few games as it can. Nearly always the first has all 18 actions, which settles it."""
    sets = (environments.GymAtari(game, full_action_space=True).action_meanings for game in dict.fromkeys(games))
    first = next(sets)
    return len(first) < len(MEANINGS) and all(other == first for other in sets)


def _with_all_actions(env: Any) -> gymnasium.Env:
    return env if env.action_space.n == len(MEANINGS) else AllActions(env)
