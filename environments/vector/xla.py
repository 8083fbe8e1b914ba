"""A vector environment as functions that JAX can trace. Importing this module imports JAX."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

Functions = tuple[np.ndarray, Callable[..., Any], Callable[..., Any], Callable[..., Any]]


def functions(send: Callable[[Any, Any], None], recv: Callable[[], Any], blank: Any) -> Functions:
    """EnvPool's handle, recv, send and step. Each result has the form of `blank`, with zeros for info that it lacks.

    The callbacks are ordered, so the handle carries nothing. It is there for code that was written for EnvPool.
    """

    blank = jax.tree.map(np.zeros_like, blank)

    def send_on_host(actions: Any, env_id: Any) -> None:
        send(*jax.tree.map(np.asarray, (actions, env_id)))

    def recv_on_host(form: Any) -> Any:
        *arrays, infos = recv()
        result = *arrays, _filled(blank[-1], infos)
        return jax.tree.map(lambda array, wanted: array.astype(wanted.dtype, copy=False), result, form)

    def step_on_host(form: Any, actions: Any, env_id: Any) -> Any:
        send_on_host(actions, env_id)
        return recv_on_host(form)

    def received(callback: Callable[..., Any], *arguments: Any) -> Any:
        form = jax.eval_shape(lambda result: result, blank)  # In 32 bits, unless JAX is set to 64.
        return io_callback(functools.partial(callback, form), form, *arguments, ordered=True)

    def traced_recv(handle: Any) -> tuple[Any, Any]:
        return handle, received(recv_on_host)

    def traced_send(handle: Any, actions: Any, env_id: Any = None) -> Any:
        io_callback(send_on_host, None, actions, env_id, ordered=True)
        return handle

    def traced_step(handle: Any, actions: Any, env_id: Any = None) -> tuple[Any, Any]:
        return handle, received(step_on_host, actions, env_id)

    return np.zeros((), np.uint8), traced_recv, traced_send, traced_step


def _filled(blank: dict[str, Any], infos: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _filled(zeros, infos.get(key, {})) if isinstance(zeros, dict) else infos.get(key, zeros)
        for key, zeros in blank.items()
    }
