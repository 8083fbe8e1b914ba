"""Environments from a game and a recipe. `framestep` exports these functions."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any

import gymnasium
from gymnasium import wrappers

from .. import environments, processors, registration
from .._internal import checks, files, imports, patches
from ..environments import sources
from ..environments.base import closed_on_error
from ..environments.sources import Game
from . import assembly, fitting
from .assembly import with_pipeline
from .catalog import get
from .recipe import Recipe
from .recorded import recorded

_FRAMES_PER_SECOND = 60
_RENDERING_WRAPPERS: dict[str, Any] = {"rgb_array_list": wrappers.RenderCollection, "human": wrappers.HumanRendering}
_RENDER_MODES = ["rgb_array", *_RENDERING_WRAPPERS]


def make(
    game: Game,
    *,
    recipe: str | Recipe = "dqn_zoo",
    seed: int | None = None,
    record: files.Path | None = None,
    **overrides: Any,
) -> Any:
    """Builds a game as a dm_env environment.

    Args:
        game: An Atari game's name, a Gymnasium id, which brings its sticky actions, or a function that builds a
            Gymnasium or dm_env environment, which keeps its own settings. A function may be `module:function`.
        recipe: A recipe, or its name.
        seed: Seeds the game and its no-op starts. None takes a random seed.
        record: A folder, which gets a small file for each whole game. `framestep.recordings.load` reads them.
        **overrides: Replace the recipe's fields.

    Returns:
        A `ProcessedEnvironment`, whose step is one repeat. With `observe=`, it is inside an `Observe`.
    """
    if "render_mode" in overrides:
        raise ValueError(f"make has no render_mode={overrides['render_mode']!r}: call render(), or use make_gymnasium")
    return _build(game, get(recipe, **overrides), seed, record)[1]


def _build(game: Game, recipe: Recipe, seed: int | None, record: files.Path | None) -> tuple[Recipe, Any]:
    played, frames = assembly.build_frames(recipe, game, seed)
    with closed_on_error(recorded(frames, played, record)) as frames:
        return played, with_pipeline(frames, played)


def as_played(game: Game, recipe: str | Recipe = "dqn_zoo", **overrides: Any) -> Recipe:
    """The recipe that `make` really plays, with the settings of a Gymnasium id or of the user's own environment.

    A function is called for that, and its environment is closed again.
    """
    chosen = get(recipe, **overrides)
    if not sources.is_function(game):
        return fitting.to_id(chosen, game)  # type: ignore[arg-type]
    with contextlib.closing(sources.build(game)) as environment:
        return fitting.to_environment(chosen, sources.frames_of(environment, allow_frameskip=True))


def make_gymnasium(
    game: Game,
    *,
    recipe: str | Recipe = "dqn_zoo",
    render_mode: str | None = None,
    episode_statistics: bool = False,
    ram: bool = False,
    record: files.Path | None = None,
    **overrides: Any,
) -> Any:
    """`make` as a Gymnasium environment. `reset(seed=s)` gives the run of `make(..., seed=s)`.

    Args:
        render_mode: None, "rgb_array", "rgb_array_list", or "human" for a window.
        episode_statistics: Adds `info["episode"]` at the end of each whole game, with its raw score.
        ram: Adds the console's 128 bytes as `info["ram"]`.

    Returns:
        A `ToGymnasium`, which for "rgb_array_list" and "human" is inside Gymnasium's own wrapper for that mode.
    """
    chosen = unseeded(recipe, overrides)
    if render_mode is not None and checks.choice("render_mode", render_mode, _RENDER_MODES) == "human":
        imports.require("pygame", extra="window")
    options: dict[str, Any] = {"episode_statistics": episode_statistics, "ram": ram}
    options["render_mode"] = render_mode and "rgb_array"
    played, environment = _build(game, chosen, None, record)
    with closed_on_error(environment):
        env = environments.ToGymnasium(environment, **options)
    env.metadata["render_fps"] = _steps_per_second(chosen)
    spec = registration.spec_of(game)  # It has the game's name alone, so what an id stands for goes into the recipe.
    env.spec = dataclasses.replace(spec, kwargs={**spec.kwargs, **_for_spec(played, recipe, overrides), **options})
    return _RENDERING_WRAPPERS[render_mode](env) if render_mode in _RENDERING_WRAPPERS else env


# `gymnasium.make` reads an entry point's modes here.
vars(make_gymnasium)["metadata"] = {**environments.ToGymnasium.metadata, "render_modes": _RENDER_MODES}


class RecipeWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Applies a recipe to `env`, so that the wrappers inside it see every frame, raw rewards and whole games.

    `env` keeps its own sticky actions, action set, mode and frame limit. The other arguments are those of
    `make_gymnasium`.

    Args:
        env: A Gymnasium environment such as `BreakoutNoFrameskip-v4`. It may skip frames only if the recipe does not.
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
        if "record" in overrides:
            raise ValueError("wrap cannot record, since it does not hold the emulator: use make_gymnasium(record=...)")
        chosen = unseeded(recipe, overrides)
        options: dict[str, Any] = {"episode_statistics": episode_statistics, "ram": ram}
        gymnasium.Wrapper.__init__(self, env)
        played, frames = assembly.around_own(chosen, env)
        gymnasium.utils.RecordConstructorArgs.__init__(self, **_for_spec(played, recipe, overrides), **options)
        self.environment = with_pipeline(frames, played)
        self._adapter = environments.ToGymnasium(self.environment, **options)
        self.observation_space = self._adapter.observation_space
        if self._adapter.action_space != env.action_space:  # They start at 0 now, or a wrapper has changed them.
            self.action_space = self._adapter.action_space
        self.metadata = {**env.metadata, "render_fps": _steps_per_second(chosen)}

    @property
    def processor(self) -> processors.Processor:
        """The recipe's pipeline, as this environment runs it."""
        return self._adapter.processor

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._adapter.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._adapter.step(action)

    def render(self) -> Any:
        return self.environment.render()


# A class, and not a function, because RL Zoo takes only classes from a configuration that is written in Python.
wrap = RecipeWrapper


def _steps_per_second(recipe: Recipe) -> int:
    """The rate at which a game's steps play at the console's speed."""
    return max(1, round(_FRAMES_PER_SECOND / assembly.repeat_of(recipe.processor())[0]))


def _for_spec(chosen: Recipe, recipe: Any, overrides: dict[str, Any]) -> dict[str, Any]:
    """The arguments that give the `chosen` recipe again, as data where possible, since a spec goes through JSON."""
    if not chosen.has_code():
        return {"recipe": chosen.to_dict()}
    if isinstance(recipe, str) and ":" in recipe:
        return {"recipe": recipe, **overrides, **chosen.differences(get(recipe, **overrides))}
    return {"recipe": chosen}


def unseeded(recipe: str | Recipe, overrides: dict[str, Any]) -> Recipe:
    if "seed" in overrides:
        raise ValueError(f"a Gymnasium environment is seeded by reset(seed={overrides['seed']!r})")
    return get(recipe, **overrides)


patches.remember(__name__)
