"""Seeds for the stages that draw random numbers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._internal import checks
from .stage import Composite, Processor


def reseed(processor: Processor, seed: int | None) -> None:
    """Gives each stage that has `reseed(seed)` a seed of its own. A ProcessedEnvironment does this by itself.

    The stages' seeds are derived from `seed`, or are random for None.
    """
    stages = list(_with_reseed(processor))
    # The key keeps these seeds apart from those that Gymnasium derives for the game.
    seeds = np.random.SeedSequence(checks.seed(seed), spawn_key=[1]).generate_state(len(stages))
    for stage, own in zip(stages, seeds.tolist(), strict=True):
        stage.reseed(own)


def _with_reseed(processor: Processor) -> Iterator[Any]:
    if hasattr(processor, "reseed"):
        yield processor
    elif isinstance(processor, Composite):
        for stage in processor.inner_stages():
            yield from _with_reseed(stage)
