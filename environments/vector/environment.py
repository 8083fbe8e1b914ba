"""The calls of a vector environment, Gymnasium's and EnvPool's. The other files of this folder do their work."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from ..._internal import checks, imports
from ..adapters.to_gymnasium import WithoutRecordInSpec, refuse_options
from ..sources import Game
from . import sizing, spaces
from .members import Members, MemberStatus
from .results import Results, Step
from .saving import Saver

if TYPE_CHECKING:
    from .xla import Functions

Seeds = int | Sequence[int | None] | None


class VectorEnvironment(WithoutRecordInSpec, gymnasium.vector.VectorEnv):
    """Many games that are played in step, or out of step. Make one with `framestep.make_vector`.

    `build` makes one Gymnasium environment from one of `games`. The other arguments are those of `make_vector`.

    Attributes:
        games: The game of each environment.
        num_workers: The number of worker processes, or 0 if the games run in this one.
        batch_size: How many results `recv` and `step` return. Below `num_envs`, the members run out of step.
        is_async: Whether they do, under EnvPool's name.
        results: Arranges what the members have played, also for the adapters to JAX and Stable-Baselines3.
    """

    def __init__(
        self,
        build: Callable[[Any], gymnasium.Env],
        games: Sequence[Game],
        num_workers: int | None,
        autoreset_mode: AutoresetMode | str,
        *,
        batch_size: int | None = None,
        episode_statistics: bool = False,
        ram: bool = False,
    ) -> None:
        self.games, self.num_envs = tuple(games), len(games)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.num_workers = sizing.num_workers(num_workers, self.num_envs)
        self.batch_size = len(games) if batch_size is None else checks.integer("batch_size", batch_size, 1, len(games))
        self.is_async, self._episode_statistics = self.batch_size < self.num_envs, episode_statistics

        sample = sizing.Sample(build, self.games, sharing=self.num_envs > max(self.num_workers, 1))
        if sample.refusal_of_a_second:
            self.num_workers = sizing.workers_for_lone_games(num_workers, self.num_envs, sample.refusal_of_a_second)
        layout = sizing.layout(sample, self.num_workers, self.is_async, ram)
        self.metadata = {**sample.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode, self._reads_options = sample.render_mode, sample.reads_options
        self.single_observation_space, self.single_action_space = sample.observation_space, sample.action_space
        self.observation_space = batch_space(self.single_observation_space, self.batch_size)
        self.action_space = batch_space(self.single_action_space, self.batch_size)

        self._everyone = list(range(self.num_envs))
        self._page: int | None = None  # Where the step that `step_async` has started will be.
        self._put_actions = spaces.action_writer(sample.action_space)
        self._members = Members(sample.labels, layout, self.num_workers, self.batch_size)
        self._status = MemberStatus(self._members, self.autoreset_mode)
        self._saver = Saver(self._members, self._status, self.autoreset_mode)
        self.results = Results(self._members, sample.observation_space, episode_statistics, batch_size is not None)
        try:
            same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
            sample.check_spaces(self._members.run("build", dict(enumerate(self.games)), build, same_step))
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return self.num_envs

    def reset(
        self, env_id: Any = None, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts new episodes, and drops their results that were never collected.

        Args:
            env_id: Resets only these environments, and returns only their rows, in this order.
            seed: Environment i gets `seed + i`, or `seed[i]`.
            options: Passed to each environment. `{"reset_mask": mask}` resets only some, and returns all rows.

        Returns:
            The observations and the info. Out of step and without ids, those are of the first batch that is ready.
        """
        if isinstance(env_id, numbers.Integral):
            raise TypeError(f"write reset(seed={env_id}) for a seed, or reset([{env_id}]) for that environment alone")
        if (options or {}).get("reset_mask") is not None:
            if env_id is not None:
                raise ValueError("give either env_id or reset_mask, not both")
            if self.is_async:
                raise ValueError("out of step, give reset_mask to async_reset(), and collect the results with recv()")
        chosen = _masked(options, self.num_envs) if env_id is None else self._status.ids(env_id)
        orders = self._begin_reset(chosen, seed, options)
        if env_id is None and self.is_async:
            self._members.run("plan_resets", *orders)
            self._status.start(chosen)
            step = self.recv()
        elif env_id is None:
            step = self.results.after_reset(chosen, self._members.run("reset", *orders))
        else:
            self._members.extras |= self._members.run("reset", *orders)
            step = self.results.of_some(chosen)
        return step[0], step[4]

    def async_reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> None:
        """Starts new episodes as `reset` does, and returns at once. `recv` collects their first observations."""
        chosen = _masked(options, self.num_envs)
        orders = self._begin_reset(chosen, seed, options)
        self._members.run("plan_resets", *orders)
        self._status.start(chosen)

    def _begin_reset(self, chosen: list[int], seed: Any, options: dict[str, Any] | None) -> tuple[dict[int, Any], Any]:
        """Returns the seed of each chosen environment, and their options."""
        seeds = _seeds(seed, self.num_envs)
        options = self._member_options(options or {})
        self._check_idle()
        if isinstance(seed, numbers.Integral):
            super().reset(seed=int(seed))
        self._status.begin_again(chosen)
        return {index: seeds[index] for index in chosen}, options

    def _member_options(self, options: dict[str, Any]) -> dict[str, Any] | None:
        passed = {name: value for name, value in options.items() if name != "reset_mask"}
        if "mask" in passed and np.shape(passed["mask"]) == (self.num_envs,):
            raise ValueError('the option "mask" chooses no environments: give options={"reset_mask": mask}')
        if not self._reads_options:
            refuse_options(passed)
        return passed or None

    def step(self, actions: Any = None, env_id: Any = None, *, action: Any = None) -> Step:
        """Plays one step. Out of step, this is `send` followed by `recv`.

        Args:
            actions: One for each environment, or for each of `env_id`.
            env_id: The environments to step. In step, the result has their rows, in this order.
            action: EnvPool's name for `actions`.

        Returns:
            The observations, the rewards, the terminated and the truncated flags, and the info.
        """
        if actions is None or action is not None:
            actions = _either(actions, action)
        if env_id is None and not self.is_async:
            self.step_async(actions)
            return self.step_wait()
        self._check_idle()
        chosen = self._status.checked(env_id)
        count = self._status.num_to_collect(self.batch_size, soon=len(chosen))
        self._put_actions(self._members.shared, actions, chosen)
        self._status.start(chosen)
        collected = self._status.collect(count)
        return self.results.of_some(collected if self.is_async or count > len(chosen) else chosen)

    def step_async(self, actions: Any) -> None:
        """Starts a step of all environments and returns at once. `step_wait` collects it."""
        self._check_idle()
        if self.is_async:
            raise RuntimeError(f"with batch_size={self.batch_size}, use send() and recv() in place of step_async()")
        self._status.check_waiting(self._everyone)
        self._put_actions(self._members.shared, actions, self._everyone)
        self._page = self._members.shared.free_page()
        self._members.step_all(self._page)

    def step_wait(self) -> Step:
        """Waits for the step that `step_async` has started, and returns what `step` does."""
        self._members.check_open()
        if self._page is None:
            raise RuntimeError("step_wait() has no step to collect: call step_async(actions) first")
        self._members.wait()
        page, self._page = self._page, None
        return self.results.of_all(page)

    def send(self, actions: Any = None, env_id: Any = None, *, action: Any = None) -> None:
        """Starts a step of some environments and returns at once. `recv` collects it.

        Args:
            actions: One for each of `env_id`.
            env_id: Environments that wait for an action, usually `infos["env_id"]`. By default, all of `waiting`.
            action: EnvPool's name for `actions`.
        """
        if actions is None or action is not None:
            actions = _either(actions, action)
        self._check_idle()
        chosen = self._status.checked(env_id)
        self._put_actions(self._members.shared, actions, chosen)
        self._status.start(chosen)

    def recv(self) -> Step:
        """Waits for the first `batch_size` environments that are ready, or in step for all that were sent an action.

        Returns:
            What `step` does. `infos["env_id"]` names the environment of each row, in rising order.
        """
        self._check_idle()
        return self.results.of_some(self._status.collect(self._status.num_to_collect(self.batch_size)))

    @property
    def all_env_ids(self) -> np.ndarray:
        """The ids of all environments, under EnvPool's name."""
        return np.arange(self.num_envs, dtype=np.int32)

    @property
    def waiting(self) -> np.ndarray:
        """The ids of the environments that wait for an action, in rising order."""
        return np.array(sorted(self._status.waiting) if self._page is None else [], np.int32)

    def xla(self) -> Functions:
        """This environment as functions for `jax.jit` and `lax.scan`. It needs the `jax` extra.

        Returns:
            EnvPool's four values: a handle, `recv(handle)`, `send(handle, actions, env_id=None)` and
            `step(handle, actions, env_id=None)`. `send` returns the handle, and the others the handle and a step.
        """
        imports.require("jax", extra="jax")
        from . import xla

        self._members.check_open()
        return xla.functions(self, self._members.shared, self._episode_statistics)

    def render(self) -> tuple[Any, ...]:
        """Each environment's picture. Smaller ones are padded with black, so that all can be tiled."""
        return spaces.padded(self.call("render"))

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Calls a method, or reads an attribute, of every environment."""
        return self.call_some(self._everyone, name, *arguments, **keywords)

    def call_some(self, env_id: Any, name: str, /, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """`call` for one environment or several. The results are in the order of `env_id`."""
        return self._ask("call", dict.fromkeys(self._status.ids(env_id), arguments), name, keywords)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Reads an attribute of every environment."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of every environment: to one value, or to the items of a list or tuple."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"give one value, or {self.num_envs}; got {len(values)}")
        self._ask("call", {index: (name, value) for index, value in enumerate(values)}, "set_wrapper_attr", {})

    def is_wrapped(self, wrapper_class: type) -> tuple[bool, ...]:
        """For each environment, whether one of its Gymnasium wrappers is of that class."""
        return self._ask("is_wrapped", dict.fromkeys(self._everyone), wrapper_class)

    def explain(self) -> Any:
        """Which parts of the first environment the engine plays, as `framestep.explain` says."""
        return self._ask("explain", {0: None})[0]

    def _ask(self, command: str, each: dict[int, Any], *common: Any) -> tuple[Any, ...]:
        self._check_idle()
        return self._members.ask(command, each, *common)

    def get_state(self, env_id: Any = None) -> Any:
        """Everything needed to go on bit for bit, as plain data that JSON can hold.

        Args:
            env_id: One environment, or several. By default the whole vector, with its uncollected results.

        Returns:
            The vector's state, which fits any number of workers. For one id, the state that a single
            `make_gymnasium` environment would give, and for several a list of those.
        """
        self._check_idle()
        if env_id is None:
            return self._saver.save(self.np_random)
        saved = self._saver.save_members(self._status.collected(env_id))
        return saved if np.ndim(env_id) else saved[0]

    def set_state(self, state: Any, env_id: Any = None, *, seed: int | None = None) -> Any:
        """Goes on from what `get_state` gave. A state that is refused changes nothing.

        Args:
            state: A vector's state. For one id a single environment's state, and for several a list of those.
            env_id: One environment, or several. By default the whole vector.
            seed: Gives other random draws from the saved point on. Environment i gets `seed + i`.

        Returns:
            The latest observations at the time of saving: of all environments, of the one, or of the several.
        """
        self._check_idle()
        seed = checks.seed(seed)
        rows: Any = self._everyone if env_id is None else self._status.collected(env_id)
        if env_id is None:
            self._saver.restore(state, self.np_random, seed)
            super().reset(seed=seed)  # This only seeds `np_random`.
        elif np.ndim(env_id) == 0:
            (rows,) = rows
            self._saver.restore_members({rows: state}, seed)
        elif isinstance(state, list | tuple) and len(state) == len(rows):
            self._saver.restore_members(dict(zip(rows, state, strict=True)), seed)
        else:
            raise ValueError(f"give a list with one state for each of {len(rows)} ids, got {state!r:.100}")
        return self.results.observations(rows)

    @property
    def closed(self) -> bool:
        return not hasattr(self, "_members") or self._members.closed

    @closed.setter
    def closed(self, _: bool) -> None:
        """Does nothing. Gymnasium sets this after `close_extras`, by when the getter is already true."""

    def close_extras(self, **_: Any) -> None:
        self._members.close()

    def _check_idle(self) -> None:
        self._members.check_open()
        if self._page is not None:
            raise RuntimeError("a step is still running: collect it with step_wait() first")


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    values = [each.value for each in AutoresetMode]
    return mode if isinstance(mode, AutoresetMode) else AutoresetMode(checks.choice("autoreset_mode", mode, values))


def _seeds(seed: Any, num_envs: int) -> list[int | None]:
    """The seed of each environment, from one for all or from a list."""
    if np.ndim(seed) == 0:
        first = checks.seed(seed)
        return [None if first is None else first + index for index in range(num_envs)]
    if len(seed) != num_envs:
        raise ValueError(f"give one seed, or {num_envs}; got {len(seed)}")
    return [checks.seed(each) for each in seed]


def _masked(options: dict[str, Any] | None, num_envs: int) -> list[int]:
    """The environments that `options["reset_mask"]` chooses, or all."""
    if (given := (options or {}).get("reset_mask")) is None:
        return list(range(num_envs))
    mask = np.asarray(given)
    if mask.shape != (num_envs,) or mask.dtype != bool:
        raise ValueError(f"reset_mask must be {num_envs} booleans, got {mask!r:.100}")
    return np.flatnonzero(mask).tolist()


def _either(actions: Any, action: Any) -> Any:
    if actions is not None or action is None:
        raise TypeError("give the actions once: as the first argument, or as actions= or action=")
    return action
