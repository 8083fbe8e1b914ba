"""Values as plain data: whatever `encode` returns, JSON can hold."""

from __future__ import annotations

import base64
import collections
import enum
import math
import zlib
from collections.abc import Iterable
from typing import Any, TypeVar

import dm_env
import numpy as np

_MAX_BYTES = 1 << 31
_NUMPY, _BYTES = (np.ndarray, np.generic), (bytes, bytearray)
_SEQUENCES, _NESTED = (list, tuple), (list, dict)
_SPELLED_AS_PRINTED = frozenset({type(None), bool, int})
_PLAIN = frozenset({type(None), bool, float, str})
_COLLECTIONS = frozenset({list, tuple, set, collections.deque})
_Class = TypeVar("_Class", bound=type)

_classes: dict[str, Any] = {"StepType": dm_env.StepType, "TimeStep": dm_env.TimeStep}


def register(kind: _Class) -> _Class:
    """Lets an enum, a dataclass or a named tuple come back as what it was. No other class is ever built."""
    _classes[kind.__name__] = kind
    return kind


def keeps_its_types(value: Any) -> bool:
    """Whether `decode(encode(value))` has the types of `value`, at every depth."""
    kind = type(value)
    if kind in _PLAIN or kind in (int, bytes):
        return True
    if kind is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind not in "OV"
    if kind is dict:
        return all(map(keeps_its_types, value.items()))
    if _classes.get(kind.__name__) is kind:
        return all(map(keeps_its_types, _arguments_of(value)))
    if kind in _COLLECTIONS:
        return all(map(keeps_its_types, value))
    return isinstance(value, np.dtype)


def encode(value: Any) -> Any:
    """Replaces whatever JSON lacks, such as arrays, tuples and huge integers, by tagged dictionaries."""
    kind = type(value)
    if kind in _PLAIN or (kind is int and abs(value) < 2**53):
        return value
    if isinstance(value, dict):
        return _encode_dictionary(value)
    if _classes.get(kind.__name__) is kind:
        return {"$object": [kind.__name__, *map(encode, _arguments_of(value))]}
    if isinstance(value, _NUMPY) and value.dtype.kind not in "OV":
        tag = "$array" if isinstance(value, np.ndarray) else "$scalar"
        return {tag: [value.dtype.str, list(value.shape), _pack(value.tobytes())]}
    if isinstance(value, tuple):
        return {"$tuple": list(map(encode, value))}
    if isinstance(value, list):
        return list(map(encode, value))
    if isinstance(value, np.dtype):
        return {"$dtype": value.str}
    if isinstance(value, collections.deque):
        return {"$deque": [list(map(encode, value)), value.maxlen]}
    if isinstance(value, set):
        return {"$set": list(map(encode, value))}
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value) if abs(value) < 2**53 else {"$integer": hex(value)}
    if isinstance(value, _BYTES):
        return {"$bytes": _pack(bytes(value))}
    if isinstance(value, bool | float | str):
        return value
    raise TypeError(f"state must be numbers, text, bytes, plain arrays, lists and dictionaries, got {value!r:.100}")


def _arguments_of(value: Any) -> Iterable[Any]:
    if isinstance(value, enum.Enum):
        return [value.value]
    return value if isinstance(value, tuple) else vars(value).values()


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
    tag = max(value)  # Up to version 3, "$length" stands beside "$tuple".
    return _DECODERS[tag](value[tag])


def _array(parts: list[Any]) -> np.ndarray:
    dtype, shape, text = parts
    items = np.frombuffer(_unpack(text), dtype)
    require(items.size == math.prod(shape), "an array does not fit its shape")
    return items.reshape(shape)


_DECODERS: dict[str, Any] = {
    "$array": lambda parts: _array(parts).copy(),
    "$bytes": lambda text: _unpack(text),
    "$deque": lambda parts: collections.deque(*decode(parts)),
    "$dict": lambda pairs: dict(decode(pairs)),
    "$dtype": np.dtype,
    "$integer": lambda text: int(text, 16),
    "$object": lambda parts: _classes[parts[0]](*map(decode, parts[1:])),
    "$plain": lambda state: state,  # Up to version 3, it marks another part's state.
    "$scalar": lambda parts: _array(parts)[()],
    "$set": lambda items: set(map(decode, items)),
    "$tuple": lambda items: tuple(map(decode, items)),
}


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
