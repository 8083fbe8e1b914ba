"""Reading JSON files that people may have edited."""

from __future__ import annotations

import collections
import json
import os
from typing import Any

from .files import Path


def read(path: Path, max_bytes: int, kind: str, advice: str) -> Any:
    """The file's content. `kind` says what it should be, and `advice` what to do about a damaged one."""
    with open(os.fspath(path), "rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError(f"{path} is past the limit of {max_bytes >> 20} MiB for {kind}: is it the right file?")
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut off or is not valid JSON ({error}). {advice}") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge that keeps both sides repeats keys, and json would silently take the last."""
    for key, count in collections.Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'"{key:.100}" appears {count} times')
    return dict(pairs)
