"""Writing games into a folder that others may be writing to as well."""

from __future__ import annotations

import contextlib
import datetime
import os
import pathlib
import secrets
import tempfile
import warnings
import weakref
from typing import Any

from ..._internal import files
from .tape import SUFFIX, Tape


class Folder:
    """Gives each game a file of its own, under a name that no other environment uses. So nothing needs a lock.

    The names sort by environment, oldest first, and then in the order of play.
    """

    def __init__(self, path: files.Path) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ValueError(f"record must be the path of a folder, such as 'games', got {path!r:.100}")
        self._path = pathlib.Path(path).absolute()
        _prepare(self._path)
        self._unwritten: dict[str, bytes] = {}
        self._take_a_name()
        weakref.finalize(self, _try_once_more, self._path, self._unwritten)

    def _take_a_name(self) -> None:
        now = datetime.datetime.now(datetime.timezone.utc)
        self._name, self._process = f"{now:%Y%m%d-%H%M%S-%f}-{secrets.token_hex(4)}", os.getpid()
        self._count = 0
        self._unwritten.clear()

    def add(self, tape: Tape) -> None:
        """If the disk refuses the game, it stays in memory, and is tried again with the next one."""
        if self._process != os.getpid():  # This is the copy in a forked child.
            self._take_a_name()
        was_failing = bool(self._unwritten)
        self._unwritten[f"{self._name}-{self._count:07}-{tape.setup.game}{SUFFIX}"] = tape.pack()
        self._count += 1
        try:
            self.flush()
        except OSError as error:
            if not was_failing:
                warnings.warn(f"{error.strerror}. They are tried again after each game, and by close()", stacklevel=2)

    def flush(self) -> None:
        _write(self._path, self._unwritten)

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self._path,)


def _prepare(folder: pathlib.Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, f"cannot record into the folder {folder}: {error.strerror}") from error


def _write(folder: pathlib.Path, unwritten: dict[str, bytes]) -> None:
    for name in list(unwritten):
        try:
            if not folder.is_dir():  # Somebody has moved or deleted it during the run.
                _prepare(folder)
            # Waiting for the disk would take longer than a short game. A kill loses nothing without it.
            with files.atomic_write(folder / name, wait_for_disk=False) as file:
                file.write(unwritten[name])
        except OSError as error:
            held = f"Recorded games that are only in memory: {len(unwritten)}"
            raise OSError(error.errno, f"{error.strerror or error}. {held}") from error
        del unwritten[name]


def _try_once_more(folder: pathlib.Path, unwritten: dict[str, bytes]) -> None:
    """For a program that ends without `close()`. It has been warned already, and cannot catch an error here."""
    with contextlib.suppress(OSError):
        _write(folder, unwritten)
