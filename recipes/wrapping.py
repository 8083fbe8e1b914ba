"""A recipe around a Gymnasium environment that the user has made. `framestep` exports it as `wrap`."""

from __future__ import annotations

import warnings
from typing import Any

import gymnasium
from gymnasium import wrappers

from .. import environments, processors
from ..environments import sources
from . import assembly, own_games
from .making import for_spec, steps_per_second, unseeded, with_pipeline
from .recipe import Recipe

_ADDED_BY_MAKE = (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing, wrappers.TimeLimit)


class RecipeWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Applies a recipe to `env`, so that the wrappers inside it see every frame, raw rewards and whole games.

    `env` keeps its own settings, and one warning names those that differ from the recipe's. The other arguments are
    those of `make_gymnasium`.

    Args:
        env: A Gymnasium environment that skips no frames, such as `BreakoutNoFrameskip-v4`.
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
        gymnasium.utils.RecordConstructorArgs.__init__(self, **for_spec(chosen, recipe, overrides), **options)
        gymnasium.Wrapper.__init__(self, env)
        self._source = sources.frames_of(env)
        frames = assembly.add_wrappers(chosen, own_games.fit(chosen, self._source), chosen.processor())
        self.environment = with_pipeline(frames, chosen)
        self._cap, self._warn_of_cap = chosen.max_episode_frames, _has_users_wrapper(env)
        self._adapter = environments.ToGymnasium(self.environment, **options)
        self.observation_space = self._adapter.observation_space
        if self._adapter.action_space != env.action_space:  # They start at 0 now, or a wrapper has changed them.
            self.action_space = self._adapter.action_space
        self.metadata = {**env.metadata, "render_fps": steps_per_second(chosen)}

    @property
    def processor(self) -> processors.Processor:
        """The recipe's pipeline, as this environment runs it."""
        return self._adapter.processor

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
        return self.environment.render()


# A class, and not a function, because RL Zoo takes only classes from a configuration that is written in Python.
wrap = RecipeWrapper


def _has_users_wrapper(env: gymnasium.Env) -> bool:
    while isinstance(env, _ADDED_BY_MAKE):
        env = env.env
    return isinstance(env, gymnasium.Wrapper)
