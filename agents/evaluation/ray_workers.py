"""Runs jobs as tasks on a Ray cluster."""

from __future__ import annotations

import collections
import contextlib
import logging
import signal
import socket
import threading
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any

from ..._internal import imports, patches
from ..._internal.processes import MAX_ATTEMPTS
from ...environments import sources
from . import builders, episodes
from .episodes import Batches, Entry, Job, Outcome, Task

_CONNECT_SECONDS = 10
_STEPS_ON_EACH_NODE = 400


def run(tasks: Sequence[Task], address: str) -> Batches:
    """Yields outcomes as they come. A task whose worker or node is lost is played again."""
    ray = imports.require("ray", extra="ray")
    with _connected(ray, address):
        patched = patches.current()
        # With any retries of its own, Ray tries a task that it killed for memory again without end.
        # A worker that has been patched serves no other task.
        remote = ray.remote(num_cpus=1, max_retries=0, max_calls=1 if patched else 0)(_play_as_task)
        shared = {entry: ray.put(entry) for entry in {entry for entry, _ in tasks}}
        if (task := next(filter(_has_users_code, tasks), None)) is not None:
            _require_nodes_alike(ray, remote, shared[task[0]], task[1], patched)
        running = {remote.remote(shared[entry], job, patched): index for index, (entry, job) in enumerate(tasks)}
        deaths = collections.Counter[int]()
        try:
            while running:
                ray.wait(list(running))
                ready, _ = ray.wait(list(running), num_returns=len(running), timeout=0)
                outcomes, failure = {}, None
                for reference in ready:
                    entry, job = tasks[index := running.pop(reference)]
                    try:
                        outcomes[index] = ray.get(reference)
                    except (ray.exceptions.RayTaskError, ray.exceptions.TaskCancelledError) as error:
                        failure = job, error
                    except ray.exceptions.RayError as error:
                        deaths[index] += 1
                        if deaths[index] < MAX_ATTEMPTS:
                            running[remote.remote(shared[entry], job, patched)] = index
                        else:
                            failure = job, error
                if outcomes:
                    yield outcomes
                if failure:
                    job, cause = failure
                    raise RuntimeError(f"on Ray, in {job.game}: {getattr(cause, 'cause', cause)}") from cause
        finally:
            for reference in running:
                ray.cancel(reference, force=True)


def _has_users_code(task: Task) -> bool:
    entry = task[0]
    is_function = isinstance(entry.builder, builders.FromFunction)
    return is_function or sources.is_function(entry.source) or entry.recipe.has_code()


def _require_nodes_alike(ray: Any, remote: Any, entry: Any, job: Job, patched: list[patches.Patch]) -> None:
    """Each node has its own copy of a user's modules and files. So all play the start of one episode."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if len(nodes) < 2:
        return
    job = job._replace(is_recorded=False, stop_after=_STEPS_ON_EACH_NODE)
    on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    options = [{"num_cpus": 0, "scheduling_strategy": on_node(node["NodeID"], soft=False)} for node in nodes]
    references = [remote.options(**each).remote(entry, job, patched) for each in [options[0], *options]]
    with contextlib.suppress(ray.exceptions.RayError):  # A real fault shows again in play.
        once, *outcomes = ray.get(references)
        if once != outcomes[0]:
            return  # It does not even repeat itself on one node.
        for node, outcome in zip(nodes, outcomes, strict=True):
            if outcome != once:
                raise RuntimeError(
                    f"{job} went otherwise on {node['NodeManagerAddress']} than on {nodes[0]['NodeManagerAddress']}: "
                    "give every machine the same code, weights and packages"
                )


def _play_as_task(entry: Entry, job: Job, patched: list[patches.Patch]) -> Outcome:
    patches.apply(patched)
    return episodes.play((entry, job))


@contextlib.contextmanager
def _connected(ray: Any, address: str) -> Iterator[None]:
    """A connection that the caller has made with `ray.init` is used, and kept."""
    with contextlib.ExitStack() as cleanup:
        if not ray.is_initialized():
            _check_reachable(address)
            callers_handler = signal.getsignal(signal.SIGTERM)
            try:
                ray.init(address, logging_level=logging.ERROR)
                cleanup.callback(ray.shutdown)
            finally:  # ray.init puts its own handler there for good.
                if callers_handler is not None and threading.current_thread() is threading.main_thread():
                    signal.signal(signal.SIGTERM, callers_handler)
        yield


def _check_reachable(address: str) -> None:
    """Ray itself keeps trying a wrong address for minutes."""
    if address == "auto":
        return
    try:
        parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("it must be HOST:PORT or auto")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"found no Ray cluster at {address!r} ({error}): give the address that `ray start --head` printed"
        ) from error
