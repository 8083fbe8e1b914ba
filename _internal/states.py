"""Saved state as plain data: whatever `encode` returns, JSON can hold."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dm_env
import numpy as np

# Each part stamps its own state. Environments write version 2, whose emulator has a recent snapshot in place of the
# whole game's buttons. Parts whose format has never changed write version 1.
VERSION, NEWEST_VERSION = 1, 2
_MAX_BYTES = 1 << 31
_PLAIN = frozenset({type(None), bool, float, str})


@dataclasses.dataclass
class Plain:
    """Marks another part's state, which is plain already and need not be gone through again."""

    state: Any


def encode(value: Any) -> Any:
    """Replaces arrays, NumPy scalars, bytes, tuples and huge integers by tagged dictionaries."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OV":
        tag = "$array" if isinstance(value, np.ndarray) else "$scalar"
        return {tag: [value.dtype.str, list(value.shape), _pack(value.tobytes())]}
    if isinstance(value, bytes | bytearray):
        return {"$bytes": _pack(bytes(value))}
    if isinstance(value, tuple):
        return {"$tuple": [encode(item) for item in value], "$length": len(value)}
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value) if abs(value) < 2**53 else {"$integer": hex(value)}
    if isinstance(value, Plain):
        return {"$plain": value.state}
    if value is None or isinstance(value, bool | float | str):
        return value
    raise TypeError(f"state must be numbers, text, bytes, plain arrays, lists and dictionaries, got {value!r:.100}")


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if not next(iter(value), "").startswith("$"):
        return {key: decode(item) for key, item in value.items()}
    match value:
        case {"$array": [dtype, shape, text]}:
            items = np.frombuffer(_unpack(text), dtype)
            require(items.size == math.prod(shape), "an array does not fit its shape")
            return items.reshape(shape).copy()
        case {"$scalar": [dtype, _, text]}:
            return np.frombuffer(_unpack(text), dtype)[0]
        case {"$bytes": text}:
            return _unpack(text)
        case {"$tuple": items}:
            require(len(items) == value.get("$length", len(items)), "a tuple lacks an item")  # Older states lack it.
            return tuple(decode(items))
        case {"$plain": state}:
            return state
        case {"$dict": pairs}:
            return dict(decode(pairs))
        case {"$integer": text}:
            return int(text, 16)
    raise _damaged("an array or a tuple lacks a part")


def stamp(kind: str, version: int = VERSION, **fields: Any) -> dict[str, Any]:
    """A state with the format version and a description of what it belongs to. `fields` must be plain."""
    return {"version": version, "kind": kind, **fields}


@contextlib.contextmanager
def reading(kind: str, state: Any) -> Iterator[None]:
    """Checks the stamp, and turns what a damaged state raises inside the block into a clear error."""
    if not isinstance(state, dict) or "version" not in state:
        raise ValueError(f"expected a state from get_state(), got {state!r:.100}")
    if (version := state["version"]) not in range(1, NEWEST_VERSION + 1):
        raise ValueError(f"the state has format version {version!r}, not 1 to {NEWEST_VERSION}: upgrade framestep")
    if state.get("kind") != kind:
        raise ValueError(f"the state was saved from {state.get('kind')} and does not fit {kind}")
    try:
        yield
    except (LookupError, TypeError, zlib.error) as error:
        raise ValueError(f"the state of {kind} is damaged ({error!r:.200}): use it as it was saved") from error


def require(condition: object, problem: str) -> None:
    if not condition:
        raise _damaged(problem)


def _damaged(problem: str) -> ValueError:
    return ValueError(f"the state is damaged ({problem}): use it as it was saved")


def require_frames(frames: Sequence[np.ndarray], *counts: int) -> None:
    """Requires that there are as many frames as one of `counts`, and that they are alike."""
    require(len(frames) in counts, f"it has {len(frames)} frames in place of {max(counts)}")
    require(all(isinstance(frame, np.ndarray) for frame in frames), "a frame is no array")
    require(len({(frame.shape, frame.dtype) for frame in frames}) <= 1, "its frames differ in shape or type")


def timestep_fields(saved: Sequence[Any], num_fields: int) -> tuple[Any, ...]:
    require(len(saved) == num_fields, f"a timestep has {len(saved)} fields in place of {num_fields}")
    return dm_env.StepType(saved[0]), *saved[1:]


@contextlib.contextmanager
def undone_on_error(save: Callable[[], Any], restore: Callable[[Any], object]) -> Iterator[None]:
    """Restores what `save` gave if the block fails, so that a refused state changes nothing."""
    before = save()
    try:
        yield
    except BaseException:
        restore(before)
        raise


# Recent data and its packed text, each under the other. A search saves the frames of a stack again at each step, and
# restores what it has just saved.
_recent: dict[Any, Any] = {}
_MAX_RECENT_ITEMS, _MAX_RECENT_BYTES = 128, 1 << 17


def _remember(data: bytes, text: str) -> None:
    if len(_recent) >= _MAX_RECENT_ITEMS:
        _recent.clear()
    if len(data) <= _MAX_RECENT_BYTES:
        _recent[data], _recent[text] = text, data


def _pack(data: bytes) -> str:
    if (text := _recent.get(data)) is None:
        text = base64.b64encode(zlib.compress(data, 1)).decode()
        _remember(data, text)
    return text


def _unpack(text: str) -> bytes:
    if (data := _recent.get(text)) is None:
        inflater = zlib.decompressobj()
        data = inflater.decompress(base64.b64decode(text), _MAX_BYTES)
        if not inflater.eof:
            raise zlib.error("the data is cut off, or larger than 2 GiB")
        _remember(data, text)
    return data
