"""Vector environments from games and a recipe. `framestep` exports these functions."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.vector import AutoresetMode

from .. import environments
from .._internal import checks, files, imports
from ..environments.sources import Game, game_label, is_function
from ..environments.vector.environment import VectorEnvironment
from ..environments.vector.sizing import MAX_ENVS
from ..environments.vector.wrappers import MEANINGS, AllActions, StepLimit
from .making import as_played, make_gymnasium, unseeded
from .recipe import Recipe

if TYPE_CHECKING:
    from ..environments.vector.sb3 import SB3VecEnv

Wrappers = Sequence[Callable[[gymnasium.Env], gymnasium.Env]]

_KINDS_OF_WRAPPER = (
    "`wrappers` takes Gymnasium's kind, which goes around the pipeline. A dm_env wrapper sees every frame, and "
    "belongs in the recipe: recipe=recipes.get(name).with_wrappers(wrapper)"
)


def make_vector(
    game: Game | Sequence[Game],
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
    max_episode_steps: int | None = None,
    record: files.Path | None = None,
    **overrides: Any,
) -> VectorEnvironment:
    """Many `make_gymnasium` environments as one Gymnasium vector environment.

    Args:
        game: A name, an id or a function, as for `make`, or a list of them that is dealt out in turn. Different
            Atari games share the console's 18 actions.
        num_workers: How many processes play. By default there is one for each core, and 0 plays in this one.
        render_mode: None or "rgb_array".
        autoreset_mode: Gymnasium's NEXT_STEP, SAME_STEP or DISABLED.
        wrappers: Gymnasium wrappers, innermost first, that go around each environment in its worker.
        batch_size: How many results `recv` waits for. Below `num_envs`, the games run out of step.
        episode_statistics: Reports each whole game's raw score as `infos["episode"]`, in Gymnasium's form.
        ram: Adds each console's 128 bytes as `infos["ram"]`.
        max_episode_steps: Truncates each episode after that many steps, as in `gymnasium.make`.
        record: A folder in which every finished game is recorded.
        **overrides: Replace the recipe's fields.

    Returns:
        The vector environment. Close it to end its workers.
    """
    num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
    given: Any = game if isinstance(game, list | tuple) else [game]
    games = [each if callable(each) else game_label(each) for each in given]
    if not 1 <= len(games) <= num_envs:
        raise ValueError(f"num_envs={num_envs} needs from 1 to {num_envs} games, got {len(games)}")
    if render_mode == "human":  # The games of one worker would take turns in one window.
        raise ValueError("for a window, use render_mode='rgb_array' under gymnasium.wrappers.vector.HumanRendering")
    if not isinstance(wrappers, list | tuple) or not all(map(callable, wrappers)):
        raise TypeError(f"wrappers must be a list of classes or functions, got {wrappers!r:.200}. {_KINDS_OF_WRAPPER}")
    if max_episode_steps not in (None, -1):  # Both mean no limit to Gymnasium.
        limit = checks.integer("max_episode_steps", max_episode_steps, 1)
        wrappers = [functools.partial(StepLimit, max_episode_steps=limit), *wrappers]
    if not any(map(is_function, games)) and len(set(games)) > 1:
        if not overrides.setdefault("full_action_space", True):
            raise ValueError("different games need one action set: leave out full_action_space=False")
        if not _share_a_smaller_action_set(games):
            wrappers = [_with_all_actions, *wrappers]
    recipe = unseeded(recipe, overrides)
    reports: dict[str, Any] = {"episode_statistics": episode_statistics, "ram": ram}
    recording = {} if record is None else {"record": os.path.abspath(files.user_path(record))}
    build = functools.partial(
        _member, wrappers=wrappers, recipe=recipe, render_mode=render_mode, **reports, **recording
    )
    games = [
        each if is_function(each) else _AtariGame.of(name, recipe) for each, name in zip(games, given, strict=True)
    ]
    dealt = [games[index % len(games)] for index in range(num_envs)]
    return VectorEnvironment(build, dealt, num_workers, autoreset_mode, batch_size=batch_size, **reports)


def make_sb3(
    game: Game | Sequence[Game],
    num_envs: int,
    *,
    recipe: str | Recipe = "sb3",
    seed: int | None = None,
    num_workers: int | None = None,
    **overrides: Any,
) -> SB3VecEnv:
    """`make_vector` for Stable-Baselines3, in place of `make_atari_env` and `VecFrameStack`.

    Args:
        seed: Environment i gets `seed + i` at the first reset.
        **overrides: The recipe's fields, and other arguments of `make_vector`.

    Returns:
        A `VecEnv` whose `info["episode"]` has each whole game's raw score and frames.
    """
    if (batch_size := overrides.pop("batch_size", None)) not in (None, num_envs):
        raise ValueError(f"Stable-Baselines3 plays in step: leave out batch_size={batch_size!r}")
    mode = AutoresetMode.SAME_STEP
    if (asked := overrides.pop("autoreset_mode", mode)) not in (mode, mode.value):
        raise ValueError(f"Stable-Baselines3 resets in the same step: leave out autoreset_mode={asked!r}")
    imports.require("stable_baselines3", extra="sb3")
    from ..environments.vector.sb3 import SB3VecEnv

    seed = checks.seed(seed)
    options = {"render_mode": "rgb_array", **overrides}
    vector = make_vector(game, num_envs, recipe=recipe, num_workers=num_workers, autoreset_mode=mode, **options)
    try:
        envs = SB3VecEnv(vector)
    except Exception:
        vector.close()
        raise
    if seed is not None:
        envs.seed(seed)
        envs.action_space.seed(seed)
    return envs


class _AtariGame(str):
    """A game's name, with the recipe that its Gymnasium id gives. Workers do not know the ids that users register."""

    recipe: Recipe

    @classmethod
    def of(cls, name_or_id: str, recipe: Recipe) -> _AtariGame:
        game = cls(game_label(name_or_id))
        game.recipe = as_played(name_or_id, recipe)
        return game


def _member(game: Game, wrappers: Wrappers, recipe: Recipe, **settings: Any) -> gymnasium.Env:
    if isinstance(game, _AtariGame):
        recipe, game = game.recipe, str(game)
    env: gymnasium.Env = make_gymnasium(game, recipe=recipe, **settings)
    try:
        return functools.reduce(_wrapped, wrappers, env)
    except Exception:
        env.close()  # stable-retro allows one open game in a process.
        raise


def _wrapped(env: gymnasium.Env, wrapper: Callable[[gymnasium.Env], Any]) -> gymnasium.Env:
    try:
        wrapped = wrapper(env)
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"{wrapper!r:.100} cannot wrap a Gymnasium environment. {_KINDS_OF_WRAPPER}. It raised {error!r}"
        ) from error
    if not isinstance(wrapped, gymnasium.Env):
        raise TypeError(
            f"a wrapper must return a Gymnasium environment, but {wrapper!r:.100} gave {wrapped!r:.100}. "
            + _KINDS_OF_WRAPPER
        )
    return wrapped


def _share_a_smaller_action_set(games: Sequence[Any]) -> bool:
    """Loads as few games as it can. Nearly always the first has all 18 actions, which settles it."""
    sets = (environments.GymAtari(game, full_action_space=True).action_meanings for game in dict.fromkeys(games))
    first = next(sets)
    return len(first) < len(MEANINGS) and all(other == first for other in sets)


def _with_all_actions(env: Any) -> gymnasium.Env:
    return env if env.action_space.n == len(MEANINGS) else AllActions(env)
