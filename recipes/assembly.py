"""Loads a recipe's game, and puts its wrappers and its pipeline around it."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import dm_env
from dm_env import specs

from .. import environments, processors
from .._internal import states
from ..environments import sources
from ..environments.base import closed_on_error, layers
from ..environments.wrappers.base import state_of
from ..environments.wrappers.lives import MarkResumed
from ..processors.specs import map_structure
from ..processors.stage import copied, is_built_in, stage_name, walk
from . import fitting, parts
from .declarations import Context, Fire, Lives, Noops

if TYPE_CHECKING:
    from .recipe import Recipe

# The environment that runs each stage, by the stage's id. A user's function may hand out the same stages again, and
# two games would then mix their frames.
_IN_USE: weakref.WeakValueDictionary[int, dm_env.Environment] = weakref.WeakValueDictionary()


def build_frames(recipe: Recipe, game: sources.Game, seed: int | None) -> tuple[Recipe, dm_env.Environment]:
    """The recipe as it is really played, and the game inside that recipe's wrappers."""
    if sources.is_function(game):
        with closed_on_error(sources.build(game)) as environment:
            return around_own(recipe, environment, seed)
    recipe = fitting.to_id(recipe, game)  # type: ignore[arg-type]
    return recipe, add_wrappers(recipe, _load_game(recipe, sources.game_label(game), seed), recipe.processor(), seed)


def around_own(recipe: Recipe, environment: Any, seed: int | None = None) -> tuple[Recipe, dm_env.Environment]:
    """`build_frames` for a Gymnasium or dm_env environment that the user has built."""
    pipeline = recipe.processor()
    frames = sources.frames_of(environment, allow_frameskip=repeat_of(pipeline)[0] == 1)
    recipe = fitting.to_environment(recipe, frames)
    if seed is not None:
        frames.reseed(seed)
    if recipe.max_episode_frames is not None and recipe.cap_from == "reset":
        frames = environments.FrameCap(frames, recipe.max_episode_frames, counts_reset=recipe.cap_counts_reset)
    return recipe, add_wrappers(recipe, frames, pipeline, seed)


def _load_game(recipe: Recipe, game: str, seed: int | None) -> dm_env.Environment:
    """The game, with the cap if that counts from its reset."""
    cap = recipe.max_episode_frames if recipe.cap_from == "reset" else None
    emulator = environments.GymAtari(
        game,
        seed,
        sticky_actions=recipe.sticky_actions,
        full_action_space=recipe.full_action_space,
        max_episode_frames=cap if recipe.cap_counts_reset else None,
        mode=recipe.mode,
        difficulty=recipe.difficulty,
        seeding=recipe.seeding,
    )
    return emulator if cap is None or recipe.cap_counts_reset else environments.FrameCap(emulator, cap)


def add_wrappers(
    recipe: Recipe, environment: dm_env.Environment, pipeline: processors.Sequential, seed: int | None = None
) -> dm_env.Environment:
    """Puts the recipe's wrappers, innermost first, around a game that gives every frame. `pipeline` is only read."""
    repeat = repeat_of(pipeline)
    for wrapper in recipe.wrappers:
        meanings = getattr(environment, "action_meanings", ())
        fire = meanings.index("FIRE") if recipe.fire_reset and "FIRE" in meanings else None
        if parts.is_data(wrapper):
            environment = wrapper.wrap(environment, Context(repeat, fire, seed))
        else:
            environment = _with_own_wrapper(wrapper, environment)
    if _count_repeats(recipe.wrappers) or any(getattr(layer, "_frameskip", 1) != 1 for layer in layers(environment)):
        _refuse_unstated_repeat(pipeline, environment.observation_spec())
    if recipe.max_episode_frames is not None and recipe.cap_from == "first":
        environment = environments.FrameCap(environment, recipe.max_episode_frames)
    if any(isinstance(stage, processors.FrameStackAcrossLives) for stage in walk(pipeline)):
        environment = MarkResumed(environment)
    return environment


def with_pipeline(frames: Any, recipe: Recipe) -> Any:
    """Puts the recipe's pipeline around `frames`, which has its wrappers already, and `observe` around that."""
    pipeline = recipe.processor()
    if any(id(stage) in _IN_USE for stage in walk(pipeline)):
        pipeline = copied(pipeline)
    try:
        environment = environments.ProcessedEnvironment(frames, pipeline)
    except ValueError as error:
        match frames.observation_spec():
            case (specs.Array(shape=() | (_,)), _):
                raise ValueError(
                    f"{error}. This game gives no images: put gymnasium.wrappers.AddRenderObservation around it, "
                    "or list stages that take what it gives"
                ) from error
        raise
    stateful = (stage for stage in walk(pipeline) if hasattr(stage, "reset") or not is_built_in(stage))
    _IN_USE.update({id(stage): environment for stage in stateful if not inspect.isfunction(stage)})
    return environments.Observe(environment, recipe.observe) if recipe.observe else environment


def repeat_of(pipeline: processors.Processor) -> tuple[int, int]:
    """How many frames a pipeline repeats and pools, as `ActionRepeat` or a user's own stage states it."""
    stage: Any = next(filter(_states_a_repeat, walk(pipeline)), None)
    return (1, 1) if stage is None else (stage.num_repeats, stage.num_kept_frames)


def _states_a_repeat(stage: processors.Processor) -> bool:
    return hasattr(stage, "num_repeats") and hasattr(stage, "num_kept_frames")


def _count_repeats(wrappers: Sequence[Any]) -> bool:
    """Whether any of `wrappers` plays or counts whole repeats, and so must know how long one is."""
    return any(
        (isinstance(wrapper, Noops) and wrapper.unit == "repeat")
        or (isinstance(wrapper, Fire) and wrapper.style != "one_frame")
        or (isinstance(wrapper, Lives) and wrapper.summary != "frame")
        for wrapper in wrappers
    )


def _refuse_unstated_repeat(pipeline: processors.Sequential, observation_spec: Any) -> None:
    """Only a trial can tell that a user's stage repeats: it gives None for the frame after FIRST."""
    own = [stage for stage in walk(pipeline) if not is_built_in(stage)]
    if not own or any(map(_states_a_repeat, walk(pipeline))):
        return
    blank, trial = map_structure(lambda spec: spec.generate_value(), observation_spec), copied(pipeline)
    processors.reseed(trial, 0)
    if trial(dm_env.restart(blank)) is not None and trial(dm_env.transition(0.0, blank)) is None:
        raise ValueError(
            f"the stage {' or '.join(map(stage_name, own))} repeats actions, and the recipe must know for "
            "how long: give it the attributes num_repeats and num_kept_frames, as ActionRepeat has them"
        )


def _with_own_wrapper(wrapper: Callable[..., Any], environment: dm_env.Environment) -> dm_env.Environment:
    try:
        wrapped = wrapper(environment)
    except (AssertionError, AttributeError, TypeError) as error:  # Gymnasium's wrappers fail in each of these ways.
        raise TypeError(
            f"the wrapper {stage_name(wrapper)} failed ({error}). It gets the environment alone, so bind any other "
            f"argument with functools.partial. {parts.GYMNASIUMS_PLACE}"
        ) from error
    if not all(hasattr(wrapped, name) for name in ("reset", "step", "observation_spec")):
        raise TypeError(f"the wrapper {stage_name(wrapper)} gave {wrapped!r:.100}. {parts.GYMNASIUMS_PLACE}")
    is_whole = wrapped is environment or isinstance(wrapped, environments.Wrapper)
    return wrapped if is_whole else _Completed(wrapped, environment)


class _Completed(environments.Wrapper):
    """Plays through a wrapper that knows dm_env's interface alone, and asks the game inside it for the rest.

    Otherwise seeds would not reach the game, and its score, its lives and why an episode ended would be unknown.
    """

    def __init__(self, wrapper: Any, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.wrapper = wrapper
        for name in "reseed", "render", "close", "observation_spec", "action_spec", "reward_spec", "discount_spec":
            if getattr(type(wrapper), name, None) is not getattr(dm_env.Environment, name, None):
                setattr(self, name, getattr(wrapper, name, getattr(self, name)))

    def reset(self) -> dm_env.TimeStep:
        return self.wrapper.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.wrapper.step(action)

    def get_state(self) -> dict[str, Any]:
        return state_of(self.wrapper)

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        with states.seeding(seed):
            return self.wrapper.set_state(state)
