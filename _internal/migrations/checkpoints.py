"""Checkpoints and score logs of earlier releases.

Version 1 of a checkpoint has no `own_code`. Version 2 has no `trial` of the user's code, and no `first_version`.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Mapping
from typing import Any

_SCORE_LOG_1 = b"game,seed,step,score,frames,recipe,format_version"
_TODAYS_MEANINGS = 3  # The first version under which each name and override meant what it means today.


def header(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {"own_code": False, "trial": None, "first_version": stored["version"], **stored}


def as_meant_in_training(named: Any, overrides: Mapping[str, Any], trained: Any, base: Any, first_version: int) -> Any:
    """What a recipe meant when a run began, so that the same arguments still go on with it, or evaluate it.

    Args:
        named: The recipe that the arguments give today.
        overrides: Those among the arguments.
        trained: The run's recipe.
        base: The built-in recipe of that name, if there is one.
        first_version: The version of the run's first checkpoint.
    """
    if first_version >= _TODAYS_MEANINGS or base is None or named.name != trained.name:
        return named
    # The caps of iris and dqn_light counted the frames of ALE's reset.
    if trained.cap_counts_reset and not base.cap_counts_reset and "cap_counts_reset" not in overrides:
        named = named.with_differences({"cap_counts_reset": True})
    # In a recipe that listed its stages, gray_method left gray where it was.
    if trained.grayscaling and base.grayscaling and trained.gray_method != base.gray_method and not named.has_code():
        moved = trained.replace(gray_method=base.gray_method).replace(gray_method=trained.gray_method)
        lacks_discount = named.additional_discount == 1 and "additional_discount" not in overrides
        if moved == (named.replace(additional_discount=trained.additional_discount) if lacks_discount else named):
            return trained
    return named


def score_log(content: bytes, algorithm: Callable[[], str]) -> bytes:
    """Adds the algorithm and the run to a log of version 1. Its labels are those of a score file of version 2."""
    if not content.startswith((_SCORE_LOG_1 + b"\n", _SCORE_LOG_1 + b"\r")):
        return content
    columns, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
    text, name = io.StringIO(), algorithm()
    writer = csv.writer(text)
    writer.writerow([*columns[:-1], "algorithm", "run", "format_version"])
    writer.writerows([*row[:-1], name, *row[1:2], 2] if row else [] for row in rows)
    return text.getvalue().encode()
