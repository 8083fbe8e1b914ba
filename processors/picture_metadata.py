"""Pictures that remember what their pixels alone cannot tell.

Some protocols take gray, or resize, before they pool, and ALE's gray does not always follow from a colour. So a
picture can carry its emulator's gray, or the frames that a wrapper pooled it from. It is an ordinary array all the
same: the origin sits on its `base`, and is ignored once anyone has changed the pixels.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .structures import map_structure


class Origin(NamedTuple):
    gray: np.ndarray | None = None
    frames: tuple[np.ndarray, ...] = ()


class _Base(np.ndarray):
    origin: Origin
    unchanged: bytes


def with_origin(picture: np.ndarray, origin: Origin) -> np.ndarray:
    base = picture.view(_Base).copy()
    base.origin, base.unchanged = origin, picture.tobytes()
    return np.asarray(base)


def origin_of(picture: np.ndarray) -> Origin:
    base = picture.base
    known = type(base) is _Base and picture.shape == base.shape and picture.tobytes() == base.unchanged
    return base.origin if known else Origin()  # type: ignore[union-attr]


def copy(picture: np.ndarray) -> np.ndarray:
    """Like `picture.copy()`, but with its origin."""
    return with_origin(picture, origin_of(picture)) if type(picture.base) is _Base else picture.copy()


def frames_of(picture: np.ndarray) -> tuple[np.ndarray, ...]:
    """The frames that `picture` was pooled from, or the picture alone."""
    return origin_of(picture).frames or (picture,)


def pool(frames: Iterable[np.ndarray]) -> np.ndarray:
    """The maximum of `frames`, which must not change afterwards."""
    frames = tuple(frames)
    return with_origin(functools.reduce(np.maximum, frames), Origin(frames=frames)) if len(frames) > 1 else frames[0]


def pictures_with_origin(observation: Any) -> list[np.ndarray]:
    if type(observation) is np.ndarray:
        return [observation] if type(observation.base) is _Base else []
    if isinstance(observation, tuple | list | dict):
        items = observation.values() if isinstance(observation, dict) else observation
        return [picture for item in items for picture in pictures_with_origin(item)]
    return []


def inherit(observation: Any, pictures: list[np.ndarray]) -> Any:
    """`observation`, in which each copy of one of `pictures` has that one's origin."""

    def restored(leaf: Any) -> Any:
        if type(leaf) is np.ndarray and type(leaf.base) is not _Base:
            for picture in pictures:
                if leaf.dtype == picture.dtype and np.array_equal(leaf, picture):
                    return copy(picture)
        return leaf

    return map_structure(restored, observation)
