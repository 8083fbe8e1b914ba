"""Many games as one Gymnasium vector environment."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, create_empty_array

from ..._internal import checks, extras, states
from ..adapters.to_gymnasium import GAME_KEY
from . import sizing, structure
from .board import HOME, Layout
from .infos import EPISODE_KEY, Batcher
from .members import Members
from .turns import Turns

if TYPE_CHECKING:
    from .xla import Functions

Step = tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]
Seeds = int | Sequence[int | None] | None

# A training loop holds the last two observations while it asks for the next.
_PAGES_TO_LEND = 3


class VectorEnvironment(gymnasium.vector.VectorEnv):
    """Many games that are played in step, or out of step. Make one with `framestep.make_vector`.

    Args:
        build: Builds one Gymnasium environment from a game's name.
        games: The game of each environment.
        num_workers: The number of worker processes. 0 plays in this process, and None chooses by the cores.
        autoreset_mode: When an environment whose episode has ended is reset, as a Gymnasium `AutoresetMode`.
        batch_size: How many results `recv` and `step` return. The default is all of them.
        episode_statistics: Whether the environments report `info["episode"]`.
        ram: Whether the environments report `info["ram"]`.

    Attributes:
        games: The game of each environment.
        num_workers: The number of worker processes, or 0 if the games run in this one.
        batch_size: How many results `recv` and `step` return. Below `num_envs`, the members run out of step.
    """

    def __init__(
        self,
        build: Callable[[str], gymnasium.Env],
        games: Sequence[str],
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
        self._in_step, self._names_ids = self.batch_size == self.num_envs, batch_size is not None
        self._episode_statistics = episode_statistics
        with build(self.games[0]) as sample:  # Here, bad settings raise their own errors before any worker starts.
            self.metadata = {**sample.metadata, "autoreset_mode": self.autoreset_mode}
            self.render_mode = sample.render_mode
            self.single_observation_space, self.single_action_space = sample.observation_space, sample.action_space
        layout = Layout(
            self.num_envs,
            structure.forms(self.single_action_space),
            structure.forms(self.single_observation_space),
            ram,
            num_pages=1 + _PAGES_TO_LEND if self.num_workers and self._in_step else 1,
        )
        sizing.check_memory(layout, self.num_workers)
        self.observation_space = batch_space(self.single_observation_space, self.batch_size)
        self.action_space = batch_space(self.single_action_space, self.batch_size)

        self._everyone, self._all_rows = list(range(self.num_envs)), np.ones(self.batch_size, bool)
        space: Any = self.single_action_space
        self._num_actions = int(space.n) if structure.is_numbered(space) else None
        self._page: int | None = None  # Where the step that `step_async` has started will be.
        self._members = Members(self.games, layout, self.num_workers, self.batch_size)
        self._turns = Turns(self._members, self.num_envs, self.autoreset_mode)
        self._batcher = Batcher(self.batch_size, self._members.board.column_names, episode_statistics)
        try:
            same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
            self._check_spaces(self._members.run("build", dict(enumerate(self.games)), build, same_step))
        except BaseException:
            self.close()
            raise

    def _check_spaces(self, spaces: dict[int, Any]) -> None:
        for index, (observations, actions) in spaces.items():
            for own, first, hint in (
                (observations, self.single_observation_space, "set resize_shape"),
                (actions, self.single_action_space, "give all games one action space"),
            ):
                if own != first:
                    raise ValueError(f"{self.games[index]} has {own}, but {self.games[0]} has {first}: {hint}")

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts new episodes, and drops their results that were never collected.

        Args:
            seed: Environment i gets `seed + i`, or `seed[i]`.
            options: Passed to each environment. `{"reset_mask": mask}` resets only some.

        Returns:
            The observations and the info. Out of step, those are of the first batch that is ready.
        """
        if not self._in_step:
            if "reset_mask" in (options or {}):
                raise ValueError("out of step, give reset_mask to async_reset(), and collect the results with recv()")
            self.async_reset(seed, options)
            observations, *_, infos = self.recv()
            return observations, infos
        seeds, options = self._begin_reset(seed, options)
        found = self._members.run("reset", seeds, options)
        board = self._members.board
        outcomes, chosen = np.zeros_like(board.outcomes), list(seeds)
        outcomes[chosen] = board.outcomes[chosen]
        infos = self._batcher.batched(outcomes, found)
        return self._observations(board.take(HOME)), self._named(infos, self._everyone) if self._names_ids else infos

    def async_reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> None:
        """Starts new episodes and returns at once. `recv` collects their first observations.

        Args:
            seed: Environment i gets `seed + i`, or `seed[i]`.
            options: Passed to each environment. `{"reset_mask": mask}` resets only some.
        """
        seeds, options = self._begin_reset(seed, options)
        self._members.run("plan_resets", seeds, options)
        self._turns.start(list(seeds))

    def _begin_reset(self, seed: Any, options: dict[str, Any] | None) -> tuple[dict[int, int | None], Any]:
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", [True] * self.num_envs))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {mask!r:.100}")
        each = _seeds(seed, self.num_envs)
        self._check_idle()
        if isinstance(seed, numbers.Integral):
            super().reset(seed=int(seed))
        chosen = np.flatnonzero(mask).tolist()
        self._turns.begin_again(chosen)
        return {index: each[index] for index in chosen}, options or None

    def step(self, actions: Any, env_id: Any = None) -> Step:
        """Plays one step. With `env_id`, or out of step, this is `send` followed by `recv`.

        Args:
            actions: One for each environment, or for each of `env_id`.
            env_id: The environments to step. By default, all that wait for an action.

        Returns:
            The observations, the rewards, the terminated and the truncated flags, and the info.
        """
        if env_id is None and self._in_step:
            self.step_async(actions)
            return self.step_wait()
        self._check_idle()
        chosen = self._turns.checked(env_id)
        self._turns.check_batch(self.batch_size, soon=len(chosen))
        self._put_actions(actions, chosen)
        self._turns.start(chosen)
        return self.recv()

    def step_async(self, actions: Any) -> None:
        """Starts a step of all environments and returns at once. `step_wait` collects it.

        Args:
            actions: One for each environment.
        """
        self._check_idle()
        if not self._in_step:
            raise RuntimeError(f"with batch_size={self.batch_size}, use send() and recv() in place of step_async()")
        self._turns.check_waiting(self._everyone)
        self._put_actions(actions, self._everyone)
        self._page = self._members.board.free_page()
        self._members.step_all(self._page)

    def step_wait(self) -> Step:
        """Waits for the step that `step_async` has started.

        Returns:
            What `step` does.
        """
        self._check_open()
        if self._page is None:
            raise RuntimeError("step_wait() has no step to collect: call step_async(actions) first")
        members = self._members
        members.wait()
        page, found, self._page, members.ready, members.extras = self._page, members.extras, None, [], {}
        step = self._step(members.board.take(page), members.board.outcomes, found)
        if self._names_ids:
            self._named(step[4], self._everyone)
        return step

    def send(self, actions: Any, env_id: Any = None) -> None:
        """Starts a step of some environments and returns at once. `recv` collects it.

        Args:
            actions: One for each of `env_id`.
            env_id: Environments that wait for an action, usually `infos["env_id"]`. By default, all of `waiting`.
        """
        self._check_idle()
        chosen = self._turns.checked(env_id)
        self._put_actions(actions, chosen)
        self._turns.start(chosen)

    def _put_actions(self, actions: Any, chosen: list[int]) -> None:
        board = self._members.board
        if self._num_actions:
            board.put_numbers(chosen, structure.checked_numbers(actions, chosen, self._num_actions))
            return
        arrays = structure.checked_actions(self.single_action_space, actions, chosen)
        for rows, array in zip(board.actions, arrays, strict=True):
            rows[chosen] = array

    def recv(self) -> Step:
        """Waits for the first `batch_size` environments that are ready.

        Returns:
            What `step` does. `infos["env_id"]` names the environment of each row, in rising order.
        """
        self._check_idle()
        chosen, found = self._turns.collect(self.batch_size)
        board, rows = self._members.board, np.fromiter(chosen, np.intp, len(chosen))
        step = self._step([page.take(rows, 0) for page in board.pages[HOME]], board.outcomes.take(rows), found)
        self._named(step[4], chosen)
        return step

    @property
    def waiting(self) -> np.ndarray:
        """The ids of the environments that wait for an action, in rising order."""
        return np.array(sorted(self._turns.waiting) if self._page is None else [], np.int32)

    def _step(self, arrays: list[np.ndarray], outcomes: np.ndarray, found: dict[int, Any]) -> Step:
        flags = outcomes["terminated"].copy(), outcomes["truncated"].copy()
        return self._observations(arrays), outcomes["reward"].copy(), *flags, self._batcher.batched(outcomes, found)

    def _observations(self, arrays: list[Any]) -> Any:
        return structure.assembled(self.single_observation_space, arrays)

    def _named(self, infos: dict[str, Any], env_ids: list[int]) -> dict[str, Any]:
        infos["env_id"], infos["_env_id"] = np.fromiter(env_ids, np.int32, len(env_ids)), self._all_rows.copy()
        return infos

    def xla(self) -> Functions:
        """This environment as functions for `jax.jit` and `lax.scan`. It needs the `jax` extra.

        Returns:
            EnvPool's four values: a handle, `recv(handle)`, `send(handle, actions, env_id=None)` and
            `step(handle, actions, env_id=None)`. `send` returns the handle, and the others the handle and a step.
        """
        extras.require("jax", extra="jax")
        from . import xla

        self._check_open()
        if self.autoreset_mode is not AutoresetMode.NEXT_STEP:
            raise ValueError(f"xla() needs the autoreset mode NEXT_STEP, as in EnvPool, not {self.autoreset_mode.name}")
        rare = {GAME_KEY: {"score": 0.0, "frames": 0, "steps": 0}}
        if self._episode_statistics:
            rare[EPISODE_KEY] = {"r": 0.0, "l": 0, "t": 0.0}
        outcomes = np.zeros(self.batch_size, self._members.board.outcomes.dtype)
        outcomes["has_columns"] = True
        arrays = create_empty_array(self.single_observation_space, self.batch_size)
        blank = self._step(structure.leaves(self.single_observation_space, arrays), outcomes, {0: rare})
        self._named(blank[4], [0] * self.batch_size)
        return xla.functions(self.send, self.recv, blank)

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Calls a method, or reads an attribute, of every environment.

        Args:
            name: The name of the method or attribute.
            *arguments: Passed to the method.
            **keywords: Passed to the method.

        Returns:
            The result of each environment.
        """
        return self.call_some(self._everyone, name, *arguments, **keywords)

    def call_some(self, env_id: Any, name: str, /, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Calls a method, or reads an attribute, of some environments.

        Args:
            env_id: One environment, or several.
            name: The name of the method or attribute.
            *arguments: Passed to the method.
            **keywords: Passed to the method.

        Returns:
            The results, in the order of `env_id`.
        """
        return self._run("call", dict.fromkeys(self._turns.ids(env_id), arguments), name, keywords)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Reads an attribute of every environment.

        Args:
            name: The attribute's name.

        Returns:
            Its value in each environment.
        """
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of every environment.

        Args:
            name: The attribute's name.
            values: One value for all, or a list or tuple with one value for each.
        """
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"give one value, or {self.num_envs}; got {len(values)}")
        self._run("call", {index: (name, value) for index, value in enumerate(values)}, "set_wrapper_attr", {})

    def is_wrapped(self, wrapper_class: type) -> tuple[bool, ...]:
        """Looks for a wrapper around every environment.

        Args:
            wrapper_class: A class of Gymnasium wrappers.

        Returns:
            For each environment, whether one of its wrappers is of that class.
        """
        return self._run("is_wrapped", dict.fromkeys(self._everyone), wrapper_class)

    def _run(self, command: str, each: dict[int, Any], *common: Any) -> tuple[Any, ...]:
        self._check_idle()
        results = self._members.run(command, each, *common, survivable=True)
        return tuple(results[index] for index in each)

    def get_state(self, env_id: Any = None) -> Any:
        """Everything needed to go on bit for bit, as plain data that JSON can hold.

        Args:
            env_id: One environment, or several. By default the whole vector, with its uncollected results.

        Returns:
            The vector's state, which fits any number of workers. For one id, the state that a single
            `make_gymnasium` environment would give, and for several a list of those.
        """
        self._check_idle()
        if env_id is not None:
            saved = self._run("get_member_state", dict.fromkeys(self._turns.collected(env_id)))
            return list(saved) if np.ndim(env_id) else saved[0]
        envs = list(self._run("get_state", dict.fromkeys(self._everyone)))
        flags, uncollected = self._turns.save()
        own = states.encode([*flags, self.np_random.bit_generator.state])
        return states.stamp(self._kind(), envs=envs, own=own, uncollected=states.encode(uncollected))

    def set_state(self, state: Any, env_id: Any = None) -> Any:
        """Goes on from what `get_state` gave. A state that is refused changes nothing.

        Args:
            state: A vector's state. For one id a single environment's state, and for several a list of those.
            env_id: One environment, or several. By default the whole vector.

        Returns:
            The latest observations at the time of saving: of all environments, of the one, or of the several.
        """
        self._check_idle()
        if env_id is None:
            with states.undone_on_error(self.get_state, self._restore):
                self._restore(state)
            return self._observations(self._members.board.take(HOME))
        chosen, several = self._turns.collected(env_id), np.ndim(env_id) > 0
        if several and not (isinstance(state, list | tuple) and len(state) == len(chosen)):
            raise ValueError(f"give a list with one state for each of {len(chosen)} ids, got {state!r:.100}")
        self._set_members(dict(zip(chosen, state if several else [state], strict=True)))
        rows = chosen if several else chosen[0]
        return self._observations([page.take(rows, 0) for page in self._members.board.pages[HOME]])

    def _set_members(self, each: dict[int, Any]) -> None:
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        if len(each) == 1 and not same_step:  # A single environment undoes a refused state by itself.
            results = self._run("set_state", each)
        else:
            with states.undone_on_error(
                lambda: self._run("get_state", dict.fromkeys(each)),
                lambda before: self._run("set_state", dict(zip(each, before, strict=True))),
            ):
                results = self._run("set_state", each)
                finished = [index for index, (started, over) in zip(each, results, strict=True) if started and over]
                if same_step and finished:
                    raise ValueError(
                        f"the states for environments {finished!r:.200} are of finished episodes, and SAME_STEP has "
                        "no step in which to reset them: save after the reset, or use another autoreset_mode"
                    )
        for index, (started, over) in zip(each, results, strict=True):
            self._turns.restore_member(index, started, over)

    def _restore(self, state: dict[str, Any]) -> None:
        with states.reading(self._kind(), state):
            envs = {index: state["envs"][index] for index in self._everyone}
            *flags, self.np_random.bit_generator.state = states.decode(state["own"])
            self._turns.restore(flags, states.decode(state.get("uncollected", [])))
        over = [over for _, over in self._run("set_state", envs)]
        self._members.board.outcomes["needs_reset"] |= over

    def _kind(self) -> str:
        return f"{self.num_envs} environments with autoreset mode {self.autoreset_mode.name}"

    @property
    def closed(self) -> bool:
        return not hasattr(self, "_members") or self._members.closed

    @closed.setter
    def closed(self, _: bool) -> None:
        """Does nothing. Gymnasium sets this after `close_extras`, by when the getter is already true."""

    def close_extras(self, **_: Any) -> None:
        self._members.close()

    def _check_open(self) -> None:
        if self._members.closed:
            raise gymnasium.error.ClosedEnvironmentError("this vector environment is closed: make a new one")
        if self._members.disowned:
            raise RuntimeError("this vector environment belongs to the process that made it: make one after the fork")

    def _check_idle(self) -> None:
        self._check_open()
        if self._page is not None:
            raise RuntimeError("a step is still running: collect it with step_wait() first")


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    values = [each.value for each in AutoresetMode]
    return mode if isinstance(mode, AutoresetMode) else AutoresetMode(checks.choice("autoreset_mode", mode, values))


def _seeds(seed: Any, num_envs: int) -> list[int | None]:
    if np.ndim(seed) == 0:
        first = checks.seed(seed)
        return [None if first is None else first + index for index in range(num_envs)]
    if len(seed) != num_envs:
        raise ValueError(f"give one seed, or {num_envs}; got {len(seed)}")
    return [checks.seed(each) for each in seed]
