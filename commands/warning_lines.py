"""Warnings for someone at a terminal, who has no use for the line of source that Python shows with them."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import tqdm


@contextlib.contextmanager
def warnings_as_lines() -> Iterator[None]:
    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        tqdm.tqdm.write(f"framestep: warning: {message}", file=sys.stderr)  # Above a progress bar, if there is one.

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
