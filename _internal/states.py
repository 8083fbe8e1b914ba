"""Values as plain data: whatever `encode` returns, JSON can hold."""

from __future__ import annotations

import base64
import collections
import contextlib
import contextvars
import dataclasses
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import dm_env
import numpy as np

from . import checks

_MAX_BYTES = 1 << 31
_NUMPY, _BYTES = (np.ndarray, np.generic), (bytes, bytearray)
_SEQUENCES, _NESTED = (list, tuple), (list, dict)
_SPELLED_AS_PRINTED = frozenset({type(None), bool, int})
_PLAIN = frozenset({type(None), bool, float, str})


@dataclasses.dataclass
class Plain:
    """Marks another part's state, which is plain already and need not be gone through again."""

    state: Any


def encode(value: Any) -> Any:
    """Replaces arrays, NumPy scalars, bytes, tuples and huge integers by tagged dictionaries."""
    if type(value) in _PLAIN or (type(value) is int and abs(value) < 2**53):
        return value
    if isinstance(value, dict):
        return _encode_dictionary(value)
    if isinstance(value, Plain):
        return {"$plain": value.state}
    if isinstance(value, _NUMPY) and value.dtype.kind not in "OV":
        tag = "$array" if isinstance(value, np.ndarray) else "$scalar"
        return {tag: [value.dtype.str, list(value.shape), _pack(value.tobytes())]}
    if isinstance(value, tuple):
        return {"$tuple": list(map(encode, value)), "$length": len(value)}
    if isinstance(value, list):
        return list(map(encode, value))
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value) if abs(value) < 2**53 else {"$integer": hex(value)}
    if isinstance(value, _BYTES):
        return {"$bytes": _pack(bytes(value))}
    if isinstance(value, bool | float | str):
        return value
    raise TypeError(f"state must be numbers, text, bytes, plain arrays, lists and dictionaries, got {value!r:.100}")


def _encode_dictionary(value: dict[Any, Any]) -> dict[str, Any]:
    encoded = {}
    for key, item in value.items():
        if not isinstance(key, str) or key.startswith("$"):
            return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}
        encoded[key] = item if type(item) in _PLAIN else encode(item)
    return encoded


def decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(decode, value)) if isinstance(value, list) else value
    if not next(iter(value), "").startswith("$"):
        return {key: decode(item) if isinstance(item, _NESTED) else item for key, item in value.items()}
    if "$array" in value:
        return _array(value["$array"]).copy()
    if "$tuple" in value:
        items = value["$tuple"]
        require(len(items) == value.get("$length", len(items)), "a tuple lacks an item")  # Older states lack it.
        return tuple(map(decode, items))
    if "$plain" in value:
        return value["$plain"]
    if "$integer" in value:
        return int(value["$integer"], 16)
    if "$scalar" in value:
        return _array(value["$scalar"])[()]
    if "$bytes" in value:
        return _unpack(value["$bytes"])
    require("$dict" in value, "an array or a tuple lacks a part")
    return dict(decode(value["$dict"]))


def _array(parts: list[Any]) -> np.ndarray:
    require(len(parts) == 3, "an array lacks a part")
    dtype, shape, text = parts
    items = np.frombuffer(_unpack(text), dtype)
    require(items.size == math.prod(shape), "an array does not fit its shape")
    return items.reshape(shape)


def checksum(value: Any) -> int:
    """A CRC of plain data. It stays the same if a JSON tool sorts the keys, or writes 1.0 as 1."""
    words: list[str] = []
    _spell((value,), words)
    return zlib.crc32("\0".join(words).encode(errors="surrogatepass"))


def _spell(values: Iterable[Any], words: list[str]) -> None:
    for value in values:
        if type(value) in _SPELLED_AS_PRINTED:
            words.append(f"{value}")
        elif isinstance(value, str):
            words.append('"')
            words.append(value)
        elif isinstance(value, dict):
            keys = sorted(value)
            words.append("{")
            words += keys
            # Another part's state that has a seal of its own is not gone through twice.
            if "$plain" not in value or "seal" not in value["$plain"]:
                _spell(map(value.get, keys), words)
            words.append("}")
        elif isinstance(value, _SEQUENCES):
            words.append("[")
            _spell(value, words)
            words.append("]")
        else:
            words.append(str(int(value) if isinstance(value, float) and value.is_integer() else value))


def require(condition: object, problem: str) -> None:
    if not condition:
        raise damaged(problem)


def damaged(problem: str) -> ValueError:
    return ValueError(f"the state is damaged ({problem}): use it as it was saved")


# Recent data with its packed text, newest first. A search saves the frames of a stack again at each step, and restores
# what it has just saved. Comparing frames is quicker than hashing them.
_recent: collections.deque[tuple[bytes, str]] = collections.deque(maxlen=48)
_MAX_RECENT_BYTES = 1 << 17


def _remember(data: bytes, text: str) -> None:
    if len(data) <= _MAX_RECENT_BYTES:
        _recent.appendleft((data, text))


def _pack(data: bytes) -> str:
    for known, text in _recent.copy():  # Another thread may add to it.
        if known == data:
            return text
    text = base64.b64encode(zlib.compress(data, 1)).decode()
    _remember(data, text)
    return text


def _unpack(text: str) -> bytes:
    for data, known in _recent.copy():
        if known == text:
            return data
    inflater = zlib.decompressobj()
    data = inflater.decompress(base64.b64decode(text), _MAX_BYTES)
    if not inflater.eof:
        raise zlib.error("the data is cut off, or larger than 2 GiB")
    _remember(data, text)
    return data


__all__ = ["Plain", "decode", "encode", "require"]

VERSION = 3  # Versions 1 and 2 have no seal.
_SEALED = ", sealed"  # Ends the kind, so that a state cannot pass for an older one by losing its seal and version.
_OF_OTHER_PARTS = ("inner", "envs")  # These may hold whatever users' wrappers give.
_NUMBERS, _FLAGS = (int, float, np.number), (bool, np.bool_)
_STEP_TYPES = tuple(dm_env.StepType)
_RAISED_BY_DAMAGE = LookupError, TypeError, AttributeError, OverflowError, zlib.error
_seed: contextvars.ContextVar[int | None] = contextvars.ContextVar("seed", default=None)


def stamp(kind: str, **fields: Any) -> dict[str, Any]:
    """A state with the format's version, a description of what it belongs to, and a seal. `fields` must be plain.

    The seal names the fields that it covers, since a user's wrapper may add others.
    """
    seal = _seal([name for name in fields if name not in _OF_OTHER_PARTS], fields)
    return {"version": VERSION, "kind": kind + _SEALED, **fields, "seal": seal}


def _seal(names: list[str], fields: dict[str, Any]) -> str:
    return " ".join([*names, f"{checksum({name: fields[name] for name in names}):08x}"])


def reading(kind: str, state: Any) -> _Reading:
    """Checks the stamp and the seal, and turns what a damaged state raises inside the block into a clear error."""
    if not isinstance(state, dict) or "version" not in state:
        raise ValueError(f"expected a state from get_state(), got {state!r:.100}")
    if (version := state["version"]) not in range(1, VERSION + 1):
        raise ValueError(f"the state has format version {version!r}, not 1 to {VERSION}: upgrade framestep")
    saved_from = str(state.get("kind"))
    if saved_from.removesuffix(_SEALED) != kind:
        raise ValueError(f"the state was saved from {saved_from.removesuffix(_SEALED)} and does not fit {kind}")
    require(saved_from.endswith(_SEALED) == (version == VERSION), "its version has been changed")
    with _Reading(kind) as block:
        if version == VERSION and state["seal"] != _seal(state["seal"].split()[:-1], state):
            raise damaged(f"the part of {kind:.100} fails its checksum")
    return block


class _Reading(contextlib.AbstractContextManager["_Reading"]):
    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __exit__(self, _type: Any, error: BaseException | None, _traceback: Any) -> None:
        if error is not None and isinstance(error, _RAISED_BY_DAMAGE):
            message = f"the state of {self._kind} is damaged ({error!r:.200}): use it as it was saved"
            raise ValueError(message) from error


def seeding(seed: int | None) -> contextlib.AbstractContextManager[int | None]:
    """Goes around the body of a `set_state`, and gives the seed of this call or of the one that has led to it.

    So the seed gets past users' wrappers, whose `set_state` takes the state alone.
    """
    return contextlib.nullcontext(_seed.get()) if seed is None else _handing_down(checks.seed(seed))


@contextlib.contextmanager
def _handing_down(seed: int | None) -> Iterator[int | None]:
    token = _seed.set(seed)
    try:
        yield seed
    finally:
        _seed.reset(token)


@contextlib.contextmanager
def undone_on_error(save: Callable[[], Any], restore: Callable[[Any], object]) -> Iterator[None]:
    """Restores what `save` gave if the block fails, so that a refused state changes nothing."""
    before = save()
    try:
        yield
    except BaseException:
        restore(before)
        raise


# Checks of what was read, for the versions that have no seal.


def count(value: Any, least: float = 0, most: float = math.inf) -> int:
    if not least <= number(value) <= most or value % 1:
        raise damaged(f"it has {value!r} for a count from {least} to {most}")
    return int(value)


def number(value: Any) -> Any:
    if not isinstance(value, _NUMBERS) or isinstance(value, bool):
        raise damaged(f"it has {value!r:.50} for a number")
    return value


def flag(value: Any) -> bool:
    if not isinstance(value, _FLAGS):
        raise damaged(f"it has {value!r:.50} for true or false")
    return bool(value)


def generator_state(state: Any) -> Any:
    """The state of a `bit_generator` of NumPy's default kind, which will then take it without fail."""
    require(state["bit_generator"] == "PCG64", "it has an unknown generator")
    count(state["state"]["state"], most=2**128 - 1)
    count(state["state"]["inc"], most=2**128 - 1)
    count(state["has_uint32"], most=1)
    count(state["uinteger"], most=2**32 - 1)
    return state


def require_frames(frames: Sequence[np.ndarray], *counts: int) -> None:
    """Requires that there are as many frames as one of `counts`, and that they are alike."""
    if len(frames) not in counts:
        raise damaged(f"it has {len(frames)} frames in place of {max(counts)}")
    for frame in frames:
        require(isinstance(frame, np.ndarray), "a frame is no array")
        require(frame.shape == frames[0].shape and frame.dtype == frames[0].dtype, "its frames differ in shape or type")


def timestep_fields(saved: Sequence[Any], num_fields: int) -> tuple[Any, ...]:
    if len(saved) != num_fields:
        raise damaged(f"a timestep has {len(saved)} fields in place of {num_fields}")
    step_type = _STEP_TYPES[count(saved[0], most=2)]
    if (saved[1] is None or saved[2] is None) and not step_type.first():
        raise damaged("a timestep lacks its reward or discount")
    return step_type, *saved[1:]
