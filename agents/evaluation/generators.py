"""The global generators of `random`, NumPy and PyTorch, which an episode seeds and its caller gets back."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def saved() -> Callable[[], None]:
    """A function that puts the CPU's generators back to where they are now."""
    states: list[Any] = [(random.setstate, random.getstate()), (np.random.set_state, np.random.get_state(legacy=False))]  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        states.append((torch.set_rng_state, torch.get_rng_state()))

    def restore() -> None:
        for set_state, state in states:
            set_state(state)

    return restore


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the generators of every device for the block, and then puts them back."""
    with contextlib.ExitStack() as restore:
        restore.callback(saved())
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            if torch.backends.mps.is_available():
                restore.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            for kind in filter(None, [torch.cuda, getattr(torch, "xpu", None)]):
                restore.enter_context(_keeping(kind))
            torch.manual_seed(seed)
        yield


@contextlib.contextmanager
def _keeping(kind: Any) -> Iterator[None]:
    """Keeps the generators of one kind of GPU. Reading them would start it, after which the caller cannot fork."""
    if kind.is_initialized():
        states = kind.get_rng_state_all()
        try:
            yield
        finally:
            kind.set_rng_state_all(states)
        return
    # Until then its seed waits here, and PyTorch has no public way to read it.
    tracker = getattr(kind, "_lazy_seed_tracker", None)
    waiting = dict(vars(tracker)) if tracker else {}
    try:
        yield
    finally:
        if tracker:
            vars(tracker).update(waiting)
        if tracker and kind.is_initialized():  # The block has started it, with our seed.
            kind.seed_all()
            for set_seed, _ in filter(None, tracker.get_calls()):
                set_seed()
