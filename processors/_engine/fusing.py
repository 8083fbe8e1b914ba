"""The seam between pipelines and the engine: runs of built-in stages become native operations with the same bytes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from dm_env import TimeStep

from .. import picture_metadata
from ..handover import call, is_trusted, run_stages
from ..stage import Composite, Processor
from . import kernels, proof
from .passes import ALONE, KERNELS, EmulatorGrayPass, Pass

# Stages are known by the names of their classes, once `proof` has vouched for them.
SCALARS = ("ClipReward", "SignReward", "MapReward", "ScaleDiscount")
STACKS = ("FrameStack", "FrameStackAcrossLives")
KNOWN = (*KERNELS, *SCALARS, *STACKS, "ZeroDiscountOnLifeLoss", "SelectPicture", "ActionRepeat", "EachFrame", "Undoing")


class Run(NamedTuple):
    """Neighbouring stages, and the operation that runs them."""

    stages: Sequence[Any]
    operation: Any
    objection: str | None = None  # Why they run as they are written.
    inner: Sequence[Run] = ()

    @property
    def kind(self) -> str:
        """The first stage's name, or nothing if the engine does not stand in for it."""
        return "" if self.objection else type(self.stages[0]).__name__


class Plan(NamedTuple):
    runs: list[Run]
    inspection: proof.Inspection
    guard: Any


class Fused:
    """Runs stages in order, by the engine wherever it can.

    Attributes:
        run: The processor. It is replaced whenever the plan is.
        native: The kernels, or None if all stages run as they are written.
    """

    def __init__(self, stages: Sequence[Processor]) -> None:
        self.stages, self.native = stages, kernels.native()
        self._plan: Plan | None = None
        # Planning waits for the first timestep, since the stages of a copy may still be empty when it is made.
        self._replan = functools.partial(Fused._run_by_new_plan, weakref.proxy(self))
        self.run: Processor = self._replan if self.native else functools.partial(run_stages, stages)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fused, (self.stages,)

    def plan(self) -> Plan:
        if self._plan is None or not self._plan.guard.holds():
            inspection = proof.Inspection()
            runs = list(_Planner(self.native, inspection).runs(self.stages))
            guard = inspection.guard()
            self.run = kernels.module().pipeline(operations(runs), guard, self._replan)
            self._plan = Plan(runs, inspection, guard)  # Last, so that a plan that Ctrl-C has cut short is made again.
        return self._plan

    def _run_by_new_plan(self, timestep: TimeStep) -> TimeStep | None:
        self.plan()
        return self.run(timestep)


def operations(runs: Sequence[Run]) -> tuple[Any, ...]:
    return tuple(run.operation for run in runs)


class _Planner:
    def __init__(self, native: Any, inspection: proof.Inspection) -> None:
        self._native, self._inspection = native, inspection

    def runs(self, stages: Sequence[Any]) -> Iterator[Run]:
        if objection := self._inspection.objection(run_stages):
            yield self._as_written(stages, objection)
            return
        objections = [self._objection(stage) for stage in stages]
        kinds = ["" if objection else type(stage).__name__ for stage, objection in zip(stages, objections, strict=True)]
        start = 0
        while start < len(stages):
            run = stages[start : start + _length_of_run(kinds[start:])]
            if objection := objections[start]:
                caller = run[0] if is_trusted(run[0]) else functools.partial(call, run[0])
                yield Run(run, kernels.module().as_written(caller), objection)
            else:
                yield self._engine(kinds[start], run)
            start += len(run)

    def _objection(self, stage: Any) -> str | None:
        if type(stage).__name__ not in KNOWN:
            return proof.NO_FAST_FORM
        settings = [field.name for field in dataclasses.fields(stage)] if dataclasses.is_dataclass(stage) else []
        objection = self._inspection.objection(stage, *settings)
        if not objection and settings and not isinstance(stage, Composite) and not _has_checked_settings(stage):
            return "a setting is a list, or has been changed to a value that its class has not checked"
        return objection

    def _as_written(self, stages: Sequence[Any], objection: str | None, inner: Sequence[Run] = ()) -> Run:
        return Run(stages, kernels.module().as_written(functools.partial(run_stages, stages)), objection, inner)

    def _engine(self, kind: str, stages: Sequence[Any]) -> Run:
        module, stage, definitions = kernels.module(), stages[0], functools.partial(run_stages, stages)
        if kind in KERNELS:
            gray = kind == "EmulatorGrayscale"
            owner = (EmulatorGrayPass if gray else Pass)(self._native, stages)
            return Run(stages, module.picture_pass(owner, owner.pools, gray))
        if kind in SCALARS:
            return Run(stages, module.scalars(definitions))
        if kind in STACKS:
            return Run(stages, self._native.stack(definitions, stage))
        if kind == "ZeroDiscountOnLifeLoss":
            return Run(stages, module.same_lives(definitions, stage))
        if kind == "SelectPicture":
            return Run(stages, module.select_picture(definitions))
        if kind == "ActionRepeat":
            return Run(stages, module.repeat(definitions, stage))
        return self._each_frame(stage) if kind == "EachFrame" else self._undoing(stage)

    def _each_frame(self, stage: Any) -> Run:
        inner = list(self.runs(stage.stages))
        if not all(run.kind in KERNELS for run in inner):
            return self._as_written([stage], "not all of its stages have kernels", inner)
        return Run([stage], kernels.module().each_frame(stage, operations(inner), _separate), inner=inner)

    def _undoing(self, stage: Any) -> Run:
        inner = stage.fused.plan()
        self._inspection.parts += inner.inspection.parts
        if any(run.objection for run in inner.runs):
            return self._as_written([stage], None, inner.runs)
        return Run([stage], kernels.module().all_or_nothing(stage, operations(inner.runs)), inner=inner.runs)


def _has_checked_settings(stage: Any) -> bool:
    """Whether the stage could have been built so, and no setting can change unseen."""
    try:
        hash(dataclasses.astuple(stage))
        return repr(dataclasses.replace(stage)) == repr(stage)
    except (TypeError, ValueError):
        return False


def _length_of_run(kinds: list[str]) -> int:
    if kinds[0] in SCALARS:
        return len(list(itertools.takewhile(SCALARS.__contains__, kinds)))
    places = [KERNELS[kind][0] for kind in itertools.takewhile(KERNELS.__contains__, kinds)]
    return 1 + len(list(itertools.takewhile(lambda pair: ALONE < pair[0] < pair[1], itertools.pairwise(places))))


def _separate(pictures: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...] | None:
    frames = tuple(frame for picture in pictures for frame in picture_metadata.frames_of(picture))
    return None if picture_metadata.pictures_with_origin(frames) else frames


def opened(runs: Sequence[Run]) -> list[Run]:
    """The runs, with each Undoing replaced by those inside it."""
    return [each for run in runs for each in (run.inner if run.kind == "Undoing" else [run])]
