"""The seam between pipelines and the engine: runs of built-in stages, known by exact type, become faster ones."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..life_loss import ZeroDiscountOnLifeLoss
from ..mapping import EachFrame
from ..pictures import EmulatorGrayscale, MaxPool
from ..repeat import ActionRepeat
from ..rewards import ClipReward, MapReward, ScaleDiscount, SignReward
from ..selecting import SelectPicture
from ..stack import FrameStack, FrameStackAcrossLives
from ..stage import Processor
from . import kernels
from .passes import Each, EmulatorGray, Pass
from .runs import Repeat, Scalars, Stack, native_tail
from .table import KERNELS

_SCALAR = (ClipReward, SignReward, MapReward, ScaleDiscount)
_READING_FRAMES = (MaxPool, EachFrame)


class Fused(NamedTuple):
    head: Sequence[Processor]
    tail: Sequence[Processor]
    # The same tail in two parts, for a caller that is native itself.
    native_tail: Any = None
    after_native: Sequence[Processor] = ()


def fuse(head: Sequence[Processor], tail: Sequence[Processor]) -> Fused:
    """Processors that give the same bytes as the stages of `head` followed by those of `tail`."""
    if not kernels.native():
        return Fused(head, tail)
    rest = tuple(_fuse([*tail], ()))
    # A user's stage stays out of native code, which would hide its references from the garbage collector.
    leading = tuple(itertools.takewhile(lambda processor: type(processor) in (Pass, Each, Stack, Scalars), rest))
    native, after = native_tail(leading), rest[len(leading) :]
    return Fused(tuple(_fuse([*head], tail[:1])), (native.call, *after) if leading else after, native, after)


def leading_repeat(stages: Sequence[Any]) -> tuple[Any, bool, ActionRepeat] | None:
    """If whole repeats can go past the head of `stages`: its ZeroDiscountOnLifeLoss, whether it is gray, its repeat."""
    kinds = [*map(type, stages), None]
    watches, grays = kinds[0] is ZeroDiscountOnLifeLoss, EmulatorGrayscale in kinds[1:3]
    head = [*[ZeroDiscountOnLifeLoss] * watches, SelectPicture, *[EmulatorGrayscale] * grays, ActionRepeat]
    if kinds[: len(head)] == head and kinds[len(head)] in _READING_FRAMES:
        return stages[0] if watches else None, grays, stages[len(head) - 1]
    return None


def _fuse(stages: list[Any], following: Sequence[Processor]) -> Iterator[Processor]:
    processor = None
    while stages:
        count, processor = _leading_run(stages, following, after_pass=type(processor) is Pass)
        yield processor
        del stages[:count]


def _leading_run(stages: list[Any], following: Sequence[Processor], after_pass: bool) -> tuple[int, Processor]:
    """How many stages the first run has, and what stands for them."""
    first, kinds = stages[0], [*map(type, [*stages, *following]), None]
    for lead in (ZeroDiscountOnLifeLoss, SelectPicture), (SelectPicture,), ():
        count = len(lead) + 1
        if count <= len(stages) and kinds[:count] == [*lead, ActionRepeat] and kinds[count] in _READING_FRAMES:
            return count, Repeat(*[None] * (3 - count), *stages[:count])
    if type(first) in KERNELS:
        run = [first]
        for stage in itertools.takewhile(lambda stage: type(stage) in KERNELS, stages[1:]):
            if KERNELS[type(stage)][0] <= KERNELS[type(run[-1])][0]:
                break
            run.append(stage)
        return len(run), Pass(run)
    if run := list(itertools.takewhile(lambda stage: type(stage) in _SCALAR, stages)):
        return len(run), Scalars(run)
    if type(first) is EachFrame:
        return 1, Each(first, [*_fuse([*first.stages], ())])
    if type(first) in (FrameStack, FrameStackAcrossLives):
        return 1, Stack(first, adopts=after_pass)
    return 1, EmulatorGray(first) if type(first) is EmulatorGrayscale else first
