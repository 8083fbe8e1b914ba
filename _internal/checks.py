"""Argument checks whose errors show the value and the way out."""

from __future__ import annotations

import difflib
import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np


def integer(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not minimum <= int(value) <= maximum:
        allowed = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise ValueError(f"{name} must be a whole number {allowed}, got {value!r}")
    return int(value)


def fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) > 0:
        raise ValueError(f"{name} must be a number above 0, got {value!r}")
    return float(value)


def boolean(name: str, value: Any) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def integers(name: str, values: Any, length: int, minimum: int, maximum: int) -> tuple[Any, ...]:
    if not isinstance(values, tuple | list | np.ndarray) or len(values) != length:
        raise ValueError(f"{name} must be {length} whole numbers, got {values!r}")
    return tuple(integer(f"each value of {name}", value, minimum, maximum) for value in values)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    """`value` if it is one of `options`; the error names the nearest."""
    options = list(options)
    if isinstance(value, str) and value in options:
        return value
    message = f"unknown {name} {value!r:.100}."
    typed = str(value)[:100].lower()
    completions = sorted((option for option in options if typed and option.lower().startswith(typed)), key=len)
    nearest = completions or difflib.get_close_matches(typed, options, n=1, cutoff=0.5)
    if nearest:
        message += f" Did you mean {nearest[0]!r}?"
    if len(options) <= 12 or not nearest:
        message += f" Choose from: {', '.join(options)}"
    raise ValueError(message)


def seed(value: Any) -> int | None:
    return None if value is None else integer("seed", value, 0)


def store(frozen: Any, **checked: Any) -> None:
    """Replaces fields of a frozen dataclass by their checked values."""
    vars(frozen).update(checked)
