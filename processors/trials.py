"""The one way to tell whether a user's code is still the same: a copy of it runs on the synthetic frames."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import hashlib
import io
import json
import queue
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from dm_env import TimeStep, restart, specs

from .._internal import memory, sandbox, states
from . import synthetic
from .handover import run_stages
from .stage import Processor, describe, is_built_in, reseed, reset
from .structures import map_structure

_SAVED_AFTER = 18  # Frames, so in the middle of a repeat and of an episode.
_OUT_OF_REACH = *memory.GAMES, io.IOBase, queue.Queue, queue.SimpleQueue  # What a copy does to these would last.
_trying = contextvars.ContextVar("trying", default=False)


class Subject(Protocol):
    """A copy of what is tried."""

    @property
    def stages(self) -> Sequence[Any]: ...
    @property
    def parts(self) -> Sequence[Any]:
        """The objects whose code the stages run."""

    def get_state(self) -> Any: ...
    def set_state(self, state: Any) -> Any: ...


class Trial:
    """Goes into each state of a user's code. It runs once for a part, and once for each other part's record.

    Args:
        noun: What errors call the code: "stage" or "wrapper".
    """

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._record: str | None = None
        self._passed: set[int] = set()
        self._surroundings = sandbox.Surroundings()

    def __reduce__(self) -> tuple[Any, ...]:
        return Trial, (self._noun,)  # A copy may get other surroundings.

    def record(self, make_copy: Callable[[], Subject], example: Callable[[], Any], shared: Sequence[Any] = ()) -> str:
        """What the code does to observations like `example()`. Refuses inexact saving.

        It is "" if the code cannot be tried, or if it reads what the program changes, such as a network in training.
        """
        if _trying.get():
            return ""
        if self._record is None:
            text, culprit = "", None
            with contextlib.suppress(Exception):  # Such as a wrapper that holds a file, and so cannot be copied.
                text, culprit = _record(subject := make_copy(), make_copy(), example())
                self._surroundings = sandbox.Surroundings(subject.parts, shared)
            if culprit is not None:
                raise TypeError(
                    f"the {self._noun} {describe(culprit)} cannot be saved, since a restored copy of it goes on "
                    "differently. It may keep state in a closure, a global, an argument or a library's object: "
                    "keep that in attributes of its own, or give it get_state() and set_state()"
                )
            self._record = text
            self._passed.add(hash(text))
        if self._record and not self._surroundings.are_unchanged():
            self._record = ""
        return self._record

    def check(self, record: str | None, make_copy: Callable[[], Subject]) -> None:
        """Refuses the record of code that does something else."""
        if not record or _trying.get() or hash(record) in self._passed:
            return
        saved, culprit = json.loads(record), None
        with contextlib.suppress(Exception):
            subject = make_copy()
            with _apart(*subject.parts):
                subject.set_state(saved["start"])
                timesteps = _timesteps(states.decode(saved["example"]))[: saved["frames"]]
                sums = [_play(subject.stages, part)[0] for part in _halves(timesteps)]
            culprit = _first_differing(subject.stages, sums, saved["sums"])
        if culprit is not None:
            raise ValueError(
                f"the state was saved when the {self._noun} {describe(culprit)} did something else to the same "
                "frames: restore it under the code and the settings that saved it"
            )
        self._passed.add(hash(record))


def _record(first: Subject, second: Subject, example: Any) -> tuple[str, Any]:
    """The record, and the first stage that does not go on alike once it has been saved and restored."""
    example = map_structure(lambda leaf: np.zeros_like(leaf) if np.ndim(leaf) else leaf, example)
    before, after = _halves(_timesteps(example))
    with _apart(*first.parts, *second.parts) as objects:
        for stage in first.stages:
            reset(stage)
        start = first.get_state()
        opening, frames = _play(first.stages, before)
        sums = [opening, _play(first.stages, [])[0]]
        if frames == len(before):
            middle = first.get_state()
            sums[1], more = _play(first.stages, after)
            frames += more
            culprit = _first_differing(first.stages, sums[1:] * 2, _played_again(second, middle, after[:more], objects))
            if culprit is not None:  # Whoever saves by hand answers for it, and what is random cannot be compared.
                is_exempt = memory.saves_by_hand(culprit) or (is_built_in(culprit) and memory.can_save(culprit))
                return "", None if is_exempt else culprit
    return json.dumps({"example": states.encode(example), "start": start, "frames": frames, "sums": sums}), None


def _played_again(subject: Subject, state: Any, timesteps: list[TimeStep], objects: list[Any]) -> list[list[int]]:
    """The checksums after two restores. A count outside the state may tell only at its period, or much later."""
    with sandbox.winding_counters_on(objects):
        subject.set_state(state)
        soon = _play(subject.stages, timesteps)[0]
        _play(subject.stages, [restart(each.observation) for each in timesteps[:1]])
    subject.set_state(state)
    later, frames = _play(subject.stages, timesteps)
    return [soon, later if frames == len(timesteps) else soon]


def _timesteps(example: Any) -> list[TimeStep]:
    """Arrays are noise, and single values are the example's. No LAST is given, since loggers write there."""

    def spec_of(leaf: Any) -> specs.Array:
        array = np.asarray(leaf)
        if isinstance(leaf, str):
            return specs.StringArray(())
        if array.ndim:
            return specs.Array(array.shape, array.dtype)
        return specs.BoundedArray(array.shape, array.dtype, array, array)

    return [timestep for timestep in synthetic.timesteps(map_structure(spec_of, example)) if not timestep.last()]


def _halves(timesteps: list[TimeStep]) -> tuple[list[TimeStep], list[TimeStep]]:
    return timesteps[:_SAVED_AFTER], timesteps[_SAVED_AFTER:]


def _play(stages: Sequence[Any], timesteps: Sequence[TimeStep]) -> tuple[list[int], int]:
    """A checksum of each stage's outputs, and how many timesteps they took before one raised an error."""
    sandbox.seed_generators()
    sums = [0] * len(stages)
    for count, timestep in enumerate(copy.deepcopy(timesteps)):
        new = sums.copy()
        for index, stage in enumerate(stages):
            try:
                timestep = run_stages([stage], timestep)
                new[index] = synthetic.checksum(timestep, sums[index])
            except (Exception, SystemExit):  # It may need more than noise, such as a real game's RAM.
                return sums, count
            if timestep is None:
                break
        sums = new
    return sums, len(timesteps)


def _first_differing(stages: Sequence[Any], sums: list[list[int]], others: list[list[int]]) -> Any:
    pairs = zip(stages, zip(*sums, strict=True), zip(*others, strict=True), strict=True)
    differing = [stage for stage, these, those in pairs if these != those]
    return next((stage for stage in differing if has_users_code(stage)), None)


def has_users_code(stage: Any) -> bool:
    if not is_built_in(stage) or hasattr(stage, "function"):
        return True
    return hasattr(stage, "inner_stages") and any(map(has_users_code, stage.inner_stages()))


@contextlib.contextmanager
def _apart(*parts: Any) -> Iterator[list[Any]]:
    """Goes around a run of copies, and gives what they can reach."""
    objects = sandbox.reached_from(*parts)
    if any(isinstance(value, _OUT_OF_REACH) for value in objects[len(parts) :]):
        raise LookupError("the code has a game, a file or a queue of its own")
    token = _trying.set(True)
    try:
        with states.unseeded(), sandbox.without_trace(objects), sandbox.without_writing():
            yield objects
    finally:
        _trying.reset(token)


def fingerprint(processor: Processor, observation_spec: Any) -> str | None:
    """16 hex digits of what a copy of the processor makes of the synthetic episodes, with every generator seeded.

    None if that differs from run to run, or the processor cannot be tried.
    """
    return repeatable(lambda: behaviour(copy.deepcopy(processor), observation_spec))


def behaviour(spare: Any, observation_spec: Any, *parts: Any) -> Any:
    """What a stage that is not in use does to the synthetic episodes. It plays through `parts`, if any are given."""
    with _apart(*parts or [spare]) as objects:
        sandbox.seed_generators(objects)
        reset(spare)
        reseed(spare, 0)
        return _play([spare], list(synthetic.timesteps(observation_spec)))


def repeatable(run: Callable[[], Any]) -> str | None:
    try:
        first, second = repr(run()), repr(run())
    except (LookupError, TypeError):
        return None
    return hashlib.sha256(first.encode()).hexdigest()[:16] if first == second else None
