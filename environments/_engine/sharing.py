"""The seam between vectors and the engine: one native call plays the usual steps of a worker's whole share.

Between two steps of a member, the other emulators push its Python code and objects out of the CPU's caches. So Python
is entered only for the members that are reset, that lose a life or end, or that have a part without a fast form.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...processors._engine import kernels, proof
from .report import Part, Report, explain

KNOWN = ("ToGymnasium", "Observe")
_LEAVES = ("observation", "action", "reward", "lives", "ram")  # `Leaf` in share.h.
# `Outcome` in share.h. The RAM may follow.
_FLAGS = [(name, "?") for name in ("needs_reset", "terminated", "truncated", "game_over", "has_columns")]
_NUMBERS = [("reward", "d"), ("game_steps", "q"), ("lives", "q"), ("discount", "d"), ("raw_reward", "d")]
_COLUMNS = [np.dtype([*_FLAGS, *_NUMBERS, *ram], align=True) for ram in ([], [("ram", np.uint8, (128,))])]


class Share:
    """Plays for a `Batch`.

    Args:
        shared: The vector's arrays.
        envs: The batch's members, by index.
        latest: Gets the observation's arrays of each member that is played.
    """

    def __init__(self, shared: Any, envs: dict[int, Any], latest: dict[int, Any]) -> None:
        self._arguments, self._envs = (shared, envs, latest), envs
        self._guards: dict[int, Any] = {}
        self._native: Any = None
        self._is_off = not kernels.native()

    def __reduce__(self) -> tuple[Any, ...]:
        return Share, self._arguments

    @property
    def current(self) -> int:
        """The member that was last played."""
        return self._native.current

    def step(self, indices: Sequence[int], page: int) -> Sequence[int]:
        """Plays those of the members whose step is a usual one, and returns the others."""
        return self._step((indices, page)) if self._native else indices

    def plan(self, index: int) -> None:
        """Takes on a member that Python has just stepped, unless nothing has changed since the last try."""
        if self._is_off or (index in self._guards and self._guards[index].holds()):
            return
        inspection = proof.Inspection()
        parts = _parts(inspection, self._envs[index])
        guard = self._guards[index] = inspection.guard()
        if parts and not self._native:
            self._start()
        if self._native:
            self._native.place(index, parts and kernels.module().Member(guard, *parts))

    def explain(self, index: int) -> Report:
        """As the function. Only here does the engine play an Observe too."""
        report = explain(self._envs[index])
        is_shared = not self._is_off and _parts(proof.Inspection(), self._envs[index])
        return Report(Part(part.name, None) for part in report) if is_shared else report

    def _start(self) -> None:
        shared, _, latest = self._arguments
        if shared.outcomes.dtype not in _COLUMNS:
            self._is_off = True
            return
        self._native = kernels.module().Share(shared.outcomes, shared.actions[0], shared.pages, latest)
        self._step = kernels.module().share_step(self._native)


def _parts(inspection: proof.Inspection, adapter: Any) -> tuple[Any, ...] | None:
    if type(adapter).__name__ not in KNOWN or inspection.objection(adapter, "environment") or adapter.forwards_info:
        return None
    processed, observe, names = adapter.environment, None, ["observation"]
    if type(processed).__name__ == "Observe" and not inspection.objection(processed, "environment", "names"):
        processed, observe, names = processed.environment, processed, list(adapter.observation_space)
        if {*names} != {"observation", *observe.names}:
            return None
    if type(processed).__name__ != "ProcessedEnvironment" or inspection.objection(processed, "engine", "inner"):
        return None
    engine = processed.engine
    engine.plan()
    inspection.parts += engine.inspection.parts
    if not engine.gives_only_arrays or engine.environment is not processed.inner:
        return None
    return engine.stepper, adapter, processed, observe, [_LEAVES.index(name) for name in names]
