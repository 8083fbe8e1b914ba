"""Writing files so that a crash leaves the old one or the new one, never a part."""

from __future__ import annotations

import contextlib
import os
import pathlib
import secrets
from collections.abc import Iterator
from typing import IO, Any

Path = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_write(path: Path, mode: str = "wb", *, wait_for_disk: bool = True) -> Iterator[IO[Any]]:
    """Opens a file that replaces `path` when the block ends well. Text is UTF-8, with line ends as written.

    Without `wait_for_disk`, the file survives a kill, but a power cut may leave it incomplete.
    """
    path = pathlib.Path(os.path.realpath(path))  # A link stays, and its target is replaced.
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: create the folder {path.parent} first")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    try:
        with open(partial, mode, **text) as file:
            yield file
            file.flush()
            if wait_for_disk:
                os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise  # The block's own error, which is about something else.
        raise write_error(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_error(path: Path, error: OSError) -> OSError:
    """The same kind of error, naming the user's file. A full disk names none, and other causes name a hidden one."""
    return OSError(error.errno, f"cannot write {path}: {error.strerror or error}")
