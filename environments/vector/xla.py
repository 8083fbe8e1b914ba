"""A vector environment as functions that JAX can trace. Importing this module imports JAX."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from gymnasium.vector import AutoresetMode
from jax.experimental import io_callback

from ..adapters.to_gymnasium import EPISODE_KEY, GAME_KEY
from .results import Results, Step, listed
from .shared_arrays import SharedArrays
from .spaces import refuse_text

Functions = tuple[np.ndarray, Callable[..., Any], Callable[..., Any], Callable[..., Any]]


def _blank_step(results: Results, shared: SharedArrays, num_rows: int, statistics: bool, same_step: bool) -> Step:
    """A step in which a game has just ended, which shows JAX all the keys that can come."""
    rows = np.zeros(num_rows, np.intp)
    arrays, outcomes = shared.take_rows(rows), shared.take_outcomes(rows)
    outcomes["has_columns"][:] = True
    info: dict[str, Any] = {GAME_KEY: {"score": 0.0, "frames": 0, "steps": 0}}
    if statistics:
        info[EPISODE_KEY] = {"r": 0.0, "l": 0, "t": 0.0}
    if same_step:
        info = {"final_info": listed(outcomes, {0: info})[0], "final_obs": None}
    return results.step(arrays, outcomes, {0: info}, rows)


def functions(envs: Any, shared: SharedArrays, episode_statistics: bool) -> Functions:
    """EnvPool's handle, recv, send and step. All results have one form, with zeros for info that a step lacks.

    The callbacks are ordered, so the handle carries nothing. It is there for code that was written for EnvPool.
    """
    if envs.autoreset_mode is AutoresetMode.DISABLED:
        raise ValueError("xla() has no reset, so it needs the autoreset mode NEXT_STEP or SAME_STEP, not DISABLED")
    refuse_text(envs.single_observation_space, "JAX")
    same_step = envs.autoreset_mode is AutoresetMode.SAME_STEP
    blank = _blank_step(envs.results, shared, envs.batch_size, episode_statistics, same_step)
    if "final_obs" in blank[4]:
        blank[4]["final_obs"] = blank[0]
    blank = jax.tree.map(np.zeros_like, blank)

    def as_form(step: Any, form: Any) -> Any:
        *arrays, infos = step
        if "final_obs" in infos:
            zeros = jax.tree.map(lambda rows: rows[0], blank[0])
            finals = [zeros if final is None else final for final in infos["final_obs"]]
            infos["final_obs"] = jax.tree.map(lambda *rows: np.stack(rows), *finals)
        result = *arrays, _filled(form[4], infos)
        return jax.tree.map(lambda array, wanted: array.astype(wanted.dtype, copy=False), result, form)

    def form_of(num_rows: int) -> Any:
        form = jax.eval_shape(lambda result: result, blank)  # In 32 bits, unless JAX is set to 64.
        return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((num_rows, *leaf.shape[1:]), leaf.dtype), form)

    def send_on_host(*arguments: Any) -> None:
        envs.send(*jax.tree.map(np.asarray, arguments))

    def step_on_host(form: Any, actions: Any, env_id: Any) -> Any:
        actions, env_id = jax.tree.map(np.asarray, (actions, env_id))
        if env_id is None and not envs.is_async:
            env_id = np.arange(envs.num_envs)  # With ids, the info has EnvPool's keys.
        return as_form(envs.step(actions, env_id), form)

    def recv(handle: Any) -> tuple[Any, Any]:
        form = form_of(envs.batch_size)
        return handle, io_callback(lambda: as_form(envs.recv(), form), form, ordered=True)

    def send(handle: Any, actions: Any, env_id: Any = None) -> Any:
        io_callback(send_on_host, None, actions, env_id, ordered=True)
        return handle

    def step(handle: Any, actions: Any, env_id: Any = None) -> tuple[Any, Any]:
        form = form_of(envs.batch_size if env_id is None or envs.is_async else len(env_id))
        return handle, io_callback(functools.partial(step_on_host, form), form, actions, env_id, ordered=True)

    return np.zeros((), np.uint8), recv, send, step


def _filled(form: Any, values: Any) -> Any:
    if isinstance(form, dict):
        return {key: _filled(part, values and values.get(key)) for key, part in form.items()}
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), form) if values is None else values
