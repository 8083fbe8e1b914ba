"""Plays any kind of environment with the fixed random actions, and keeps what it gave in one form."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import ale_py
import dm_env
import gymnasium
import numpy as np
from dm_env import specs
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

from .. import environments, recipes
from ..environments.adapters.spaces import spec_of
from ..environments.base import ending_of, layers
from ..environments.sources import Game
from ..processors import synthetic
from ..processors.structures import map_structure
from ..recipes.making import make
from .configuration import describe_recipe

_MAX_BYTES = 1 << 30

_Choose = Callable[[], Any]


@dataclasses.dataclass
class Step:
    """A timestep of any kind of environment. A field that this kind does not report is None."""

    observation: Any
    first: bool = False
    reward: float | None = None
    discount: float | None = None
    ending: str | None = None  # "terminated" or "truncated".
    ends_game: bool = False
    # Whether the environment went on to its next episode by itself, so that its emulator is ahead.
    overtaken: bool = False
    frames_played: int | None = None


@dataclasses.dataclass
class Run:
    name: str
    actions: specs.Array
    steps: list[Step]
    emulator: Emulator
    seeded: bool
    recipe: recipes.Recipe | None = None

    def frames_per_step(self) -> int | None:
        """The frames that the first step played. None if the emulator is out of reach."""
        before, after = (step.frames_played for step in self.steps[:2])
        return None if before is None or after is None else after - before


def play(name: str, build: Callable[..., Any], game: Game, seed: int, steps: int) -> Run:
    """Builds an environment, plays `steps` after its first timestep, and closes it. `build` may take game and seed."""
    offered = {"game": game, "seed": seed}
    arguments = {key: value for key, value in offered.items() if key in inspect.signature(build).parameters}
    try:
        inspect.signature(build).bind(**arguments)
    except TypeError as error:
        raise TypeError(f"{name} may only require arguments named game and seed ({error})") from error
    env = build(**arguments)
    player = _player(name, env)
    with contextlib.closing(env):
        actions, emulator = _action_spec(name, env), Emulator(env)
        played: list[Step] = []
        for step in itertools.islice(
            player(env, seed, lambda: synthetic.action_in(actions, seed, len(played))), steps + 1
        ):
            if not played:
                _check_size(step.observation, steps)
            step.observation = map_structure(np.array, step.observation)  # The environment may reuse its arrays.
            step.frames_played = None if step.overtaken else emulator.frames_played()
            played.append(step)
    seeded = "seed" in arguments or player is not _play_dm_env or hasattr(env, "reseed")
    return Run(name, actions, played, emulator, seeded)


def play_recipe(recipe: recipes.Recipe, game: Game, seed: int, steps: int) -> Run:
    run = play(describe_recipe(recipe), lambda: make(game, recipe=recipe), game, seed, steps)
    return dataclasses.replace(run, recipe=recipe)


def _player(name: str, env: Any) -> Callable[[Any, int, _Choose], Iterator[Step]]:
    if isinstance(env, gymnasium.Env | VectorEnv):
        return _play_vector if hasattr(env, "num_envs") else _play_gymnasium  # EnvPool's pools are of both classes.
    if hasattr(env, "observation_spec") and hasattr(env, "action_spec"):
        return _play_dm_env
    if hasattr(env, "step_wait") and hasattr(env, "env_method"):  # Known by its methods, which spares importing torch.
        return _play_sb3
    raise TypeError(f"{name} must return a Gymnasium, dm_env or Stable-Baselines3 environment, got {env!r:.100}")


def _action_spec(name: str, env: Any) -> specs.Array:
    space = getattr(env, "single_action_space", getattr(env, "action_space", None))
    spec = spec_of(space, "action") if isinstance(space, gymnasium.Space) else env.action_spec()
    if not isinstance(spec, specs.Array):
        raise ValueError(f"{name} must take one number or one array as its action, got {space or spec!r:.100}")
    return spec


def _check_size(observation: Any, steps: int) -> None:
    size = sum(array.nbytes for _, array in synthetic.leaves(observation))
    if size * steps > _MAX_BYTES:
        raise ValueError(
            f"steps={steps} of {size:,} bytes are past the limit of 1 GiB: use {_MAX_BYTES // size} or fewer"
        )


def _ending(terminated: bool, truncated: bool) -> str | None:
    return "terminated" if terminated else "truncated" if truncated else None


def _member(observations: Any) -> Any:
    return map_structure(lambda batch: batch[0], observations)


def _play_dm_env(env: dm_env.Environment, seed: int, choose: _Choose) -> Iterator[Step]:
    if hasattr(env, "reseed"):
        env.reseed(seed)
    while True:
        timestep = env.reset()
        yield Step(timestep.observation, first=True)
        while not timestep.last():
            timestep = env.step(choose())
            step = Step(timestep.observation, reward=float(timestep.reward), discount=float(timestep.discount))
            if timestep.last():
                ending = ending_of(env, timestep)
                step.ending = _ending(ending.terminated, ending.truncated)
                step.ends_game = isinstance(env, environments.Wrapper) and ending.ends_game
            yield step


def _play_gymnasium(env: gymnasium.Env, seed: int, choose: _Choose) -> Iterator[Step]:
    for episode in itertools.count():
        yield Step(env.reset(seed=None if episode else seed)[0], first=True)
        ending = None
        while not ending:
            observation, reward, terminated, truncated, _ = env.step(choose())
            ending = _ending(terminated, truncated)
            yield Step(observation, reward=float(reward), ending=ending)


def _play_vector(envs: VectorEnv, seed: int, choose: _Choose) -> Iterator[Step]:
    """Follows the first member. The others take the same actions."""
    mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    yield Step(_member(envs.reset(seed=seed)[0]), first=True)
    while True:
        observations, rewards, terminated, truncated, info = envs.step(np.array([choose()] * envs.num_envs))
        ending = _ending(terminated[0], truncated[0])
        overtaken = ending is not None and mode is AutoresetMode.SAME_STEP
        last = info["final_obs"][0] if overtaken else _member(observations)
        yield Step(last, reward=float(rewards[0]), ending=ending, overtaken=overtaken)
        if mode is AutoresetMode.DISABLED and np.any(ended := terminated | truncated):
            observations = envs.reset(options={"reset_mask": ended})[0]
        elif mode is AutoresetMode.NEXT_STEP and ending:
            observations = envs.step(np.array([choose()] * envs.num_envs))[0]
        if ending:
            yield Step(_member(observations), first=True)


def _play_sb3(envs: Any, seed: int, choose: _Choose) -> Iterator[Step]:
    """Follows the first member. The others take the same actions."""
    envs.seed(seed)
    yield Step(_member(envs.reset()), first=True)
    while True:
        observations, rewards, dones, (info, *_) = envs.step(np.array([choose()] * envs.num_envs))
        if dones[0]:
            ending = _ending(not info.get("TimeLimit.truncated"), True)
            yield Step(info["terminal_observation"], reward=float(rewards[0]), ending=ending, overtaken=True)
            yield Step(_member(observations), first=True)
        else:
            yield Step(_member(observations), reward=float(rewards[0]))


# Where Gymnasium, Stable-Baselines3, framestep and most dm_env wrappers keep what they wrap.
_INNER = ("env", "venv", "envs", "environment", "_environment", "_env")


class Emulator:
    """The game's name and settings, as far as an environment reveals them. Settings have a recipe's field names."""

    def __init__(self, env: Any) -> None:
        self.game: str | None = None
        self.settings: dict[str, Any] = {}
        self.frameskip: Any = 1  # That of the innermost environment, whatever the wrappers repeat.
        self._ale: ale_py.ALEInterface | None = None
        for layer in layers(env, _INNER):
            if isinstance(layer, ale_py.AtariEnv):
                self._ale = layer.ale
            if isinstance(layer, environments.GymAtari):
                # Runs are kept, and only a console that nothing refers to serves the next game.
                self.game, self._ale = layer.game, weakref.proxy(layer.ale)
            elif spec := _spec(layer):
                self._read(spec.kwargs)
            # The wrappers of Gymnasium and Stable-Baselines3 keep max_noops as `noop_max`.
            if isinstance(noop_max := getattr(layer, "__dict__", {}).get("noop_max"), int):
                self.settings["max_noops"] = noop_max
        if self._ale is not None:
            self.settings["sticky_actions"] = round(self._ale.getFloat("repeat_action_probability"), 6)

    def _read(self, arguments: dict[str, Any]) -> None:
        with contextlib.suppress(KeyError, ValueError):  # Other emulators have a `game` too.
            self.game = environments.game_name(arguments["game"])
        self.frameskip = arguments.get("frameskip", self.frameskip)
        for theirs, ours in ("repeat_action_probability", "sticky_actions"), ("mode",) * 2, ("difficulty",) * 2:
            if self.game and arguments.get(theirs) is not None:
                self.settings[ours] = arguments[theirs]

    def frames_played(self) -> int | None:
        """The frames since the game's reset. None if the emulator is out of reach, as in another process."""
        return None if self._ale is None else self._ale.getEpisodeFrameNumber()


def _spec(layer: Any) -> Any:
    """A Gymnasium environment's spec, or that of a vector environment's first member."""
    attributes = getattr(layer, "__dict__", {})
    if attributes.get("spec") is not None and not isinstance(layer, VectorEnv):
        return attributes["spec"] if isinstance(attributes["spec"], EnvSpec) else None
    # Asking a worker for an attribute that it lacks would end it, but every Gymnasium environment has this one.
    with contextlib.suppress(AttributeError):
        return layer.get_attr("spec")[0]
    return None
