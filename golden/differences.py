"""The first difference between two runs, and its kind."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from dm_env import specs

from ..processors import synthetic
from . import pixels
from .playing import Run, Step

# Another filter or gray formula moves a pixel by less than this. A sprite in another place moves it by more.
_OTHER_SCENE = 64
_MOST_SPELT_OUT = 6


@dataclasses.dataclass(frozen=True)
class Difference:
    timestep: int
    kind: str
    detail: str


def first_difference(one: Run, other: Run) -> Difference | None:
    """Compares up to the end of the shorter run. The detail names the value of `one` first."""
    if (ours := _actions(one.actions)) != (theirs := _actions(other.actions)):
        return Difference(0, "actions", f"{ours} actions against {theirs}")
    start = None
    for timestep, (a, b) in enumerate(zip(one.steps, other.steps, strict=False)):
        if a.first and b.first:
            start = _other_frames(a, b) and f"the episode began after {_other_frames(a, b)}"
        for kind, detail in _differences(a, b):
            # A game that started some frames ahead may look the same for a while, so blame the start.
            if start and kind not in ("shape", "axis order"):
                return Difference(timestep, "start", start)
            return Difference(timestep, kind, detail)
    return None


def _actions(spec: specs.Array) -> str:
    if isinstance(spec, specs.DiscreteArray):
        return str(spec.num_values)
    bounds = (np.broadcast_to(getattr(spec, bound, np.nan), spec.shape) for bound in ("minimum", "maximum"))
    return "{}-to-{}".format(*bounds)


def same_events(a: Step, b: Step) -> bool:
    """Whether two timesteps agree in all that is not a picture: the frames played, the reward and the ending."""
    same_reward = a.reward is None or b.reward is None or np.float32(a.reward) == np.float32(b.reward)
    return bool(same_reward) and bool(a.ending) == bool(b.ending) and not _other_frames(a, b)


def excused_pictures(one: Run, other: Run) -> int:
    """Counts the games' last pictures that differ, in two runs that are otherwise equal."""
    return sum(bool(_differing(a, b)) for a, b in zip(one.steps, other.steps, strict=True))


def _differences(a: Step, b: Step) -> Iterator[tuple[str, str]]:
    forms = [[(path, _type(array), array.shape) for path, array in _arrays(step).items()] for step in (a, b)]
    if forms[0] != forms[1]:
        unordered = [[(path, dtype, sorted(shape)) for path, dtype, shape in form] for form in forms]
        yield "axis order" if unordered[0] == unordered[1] else "shape", f"{_form(a)} against {_form(b)}"
        return
    # Where both sides have a discount, comparing it below already tells terminated from truncated.
    discounted = a.discount is not None and b.discount is not None
    if bool(a.ending) != bool(b.ending) or (a.ending != b.ending and not discounted):
        yield "ending", f"{a.ending or 'still running'} against {b.ending or 'still running'}"
    if _differing(a, b) and not _only_the_final_picture_differs(a, b):
        yield _picture_difference(a, b)
    for kind, x, y in ("reward", a.reward, b.reward), ("discount", a.discount, b.discount):
        # Vector environments round rewards to float32.
        if x is not None and y is not None and np.float32(x) != np.float32(y):
            yield kind, f"{x:.7g} against {y:.7g}"


def _picture_difference(a: Step, b: Step) -> tuple[str, str]:
    """Of a dict, it tells the first entry that differs."""
    path, x, y = _differing(a, b)[0]
    place = f"in {path}, " * bool(path)
    if x.ndim < 2:
        return "entry", f"{place}{x} against {y}" if x.size <= _MOST_SPELT_OUT else place + _amount(x, y)
    ours, theirs = pixels.split(x), pixels.split(y)
    pairs, amount = list(zip(ours, theirs, strict=False)), place + _amount(x, y)
    if pairs and _distance([(x.swapaxes(0, 1), y) for x, y in pairs]) < _distance(pairs) / 4:
        return "axis order", "height and width are swapped"
    if a.first and any(x.any() != y.any() for x, y in pairs):
        filled = (" ".join("frame" if picture.any() else "zeros" for picture in stack) for stack in (ours, theirs))
        return "start", "the first stack holds [{}] against [{}]".format(*filled)
    if frames := _other_frames(a, b):
        return "pixels", f"{amount}, after {frames}"
    unknown = a.frames_played is None or b.frames_played is None
    if a.first and unknown and any(pixels.gap(x, y).max() > _OTHER_SCENE for x, y in pairs):
        return "start", f"the episodes begin on other scenes: {amount}"
    return "pixels", amount


def _amount(x: np.ndarray, y: np.ndarray) -> str:
    gap = np.abs(x.astype(float) - y.astype(float))
    return f"{np.count_nonzero(gap):,} of {gap.size:,} values differ, by up to {gap.max():.4g}"


def _distance(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    return sum(pixels.gap(x, y).mean() if x.shape == y.shape else math.inf for x, y in pairs)


def _only_the_final_picture_differs(a: Step, b: Step) -> bool:
    """Most libraries show an old picture when a game ends inside a repeat, and framestep the frames last played."""
    if not (a.ending and b.ending and (a.ends_game or b.ends_game)):
        return False
    return all(x.ndim > 1 and _only_one_end_differs(x, y) for _, x, y in _differing(a, b))


def _only_one_end_differs(*stacks: np.ndarray) -> bool:
    """A stack has its newest picture last or first."""
    ours, theirs = (pixels.split(stack, color=stack.ndim > 3) for stack in stacks)
    return any(np.array_equal(ours[older], theirs[older]) for older in (slice(-1), slice(1, None)))


def _other_frames(a: Step, b: Step) -> str | None:
    if None in (a.frames_played, b.frames_played) or a.frames_played == b.frames_played:
        return None
    return f"{a.frames_played} frames of the game against {b.frames_played}"


def _differing(a: Step, b: Step) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The path and both values of each array that differs, in two observations of one form."""
    pairs = zip(_arrays(a).items(), _arrays(b).values(), strict=True)
    return [(path, x, y) for (path, x), y in pairs if not np.array_equal(x, y, x.dtype.kind == "f")]


def _arrays(step: Step) -> dict[str, np.ndarray]:
    return dict(synthetic.leaves(step.observation))


def _type(array: np.ndarray) -> str:
    """A whole number's width is left out, since Gymnasium's discrete entries are wider than dm_env's."""
    return (
        "text" if array.dtype.kind == "U" else "int" if array.dtype.kind == "i" and not array.ndim else str(array.dtype)
    )


def _form(step: Step) -> str:
    return ", ".join(f"{path} {_type(array)} {array.shape}".strip() for path, array in _arrays(step).items())
