"""Messages between a vector environment and a worker, at one system call for each write and read."""

from __future__ import annotations

import os
import struct

_HEADER = struct.Struct("<cxxxQ")
_READ_SIZE = 1 << 16

Message = tuple[bytes, bytes]


def packed(kind: bytes, payload: bytes = b"") -> bytes:
    """A message of a `kind`, which is one byte."""
    return _HEADER.pack(kind, len(payload)) + payload


class Reader:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unread = bytearray()

    def read(self) -> list[Message]:
        """Reads once, and returns the messages that are now complete. Raises EOFError if the other side is gone."""
        data = os.read(self._descriptor, _READ_SIZE)
        if len(data) >= _HEADER.size and not self._unread:
            kind, length = _HEADER.unpack_from(data)
            if len(data) == _HEADER.size + length:  # The usual case.
                return [(kind, data[_HEADER.size :])]
        if not data:
            raise EOFError
        unread, messages = self._unread, []
        unread += data
        while len(unread) >= _HEADER.size:
            kind, length = _HEADER.unpack_from(unread)
            if len(unread) < (end := _HEADER.size + length):
                break
            messages.append((kind, bytes(unread[_HEADER.size : end])))
            del unread[:end]
        return messages
