"""Users' files: finding them, writing them so that a crash leaves no half of one, and reading edited JSON."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import pathlib
import secrets
from collections.abc import Iterator
from typing import IO, Any

Path = str | os.PathLike[str]


def user_path(path: Path) -> pathlib.Path:
    """A shell leaves the `~` of `--output=~/x` as it is."""
    return pathlib.Path(os.path.expanduser(path))


@contextlib.contextmanager
def atomic_write(path: Path, mode: str = "wb", *, wait_for_disk: bool = True) -> Iterator[IO[Any]]:
    """Opens a file that replaces `path` when the block ends well. Text is UTF-8, with line ends as written.

    Without `wait_for_disk`, the file survives a kill, but a power cut may leave it incomplete.
    """
    path = pathlib.Path(os.path.realpath(user_path(path)))  # A link stays, and its target is replaced.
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


def read_json(path: Path, max_bytes: int, kind: str, advice: str) -> Any:
    """The file's content. `kind` says what it should be, and `advice` what to do about a damaged one."""
    with open(user_path(path), "rb") as file:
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
