"""Reading flag files, in absl's format. absl's own reader has no limits, and names no file that it cannot decode."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator, Sequence

MAX_FILES = 200
MAX_CHARACTERS = 1 << 20


def expanded(arguments: Sequence[str]) -> list[str]:
    """`arguments`, with the lines of its file in the place of each --flagfile. A file may name others."""
    opened: list[str] = []

    def expand(remaining: Iterator[str], parents: tuple[str, ...]) -> Iterator[str]:
        for argument in remaining:
            if argument == "--":
                yield from (argument, *remaining)
            elif not (directive := re.fullmatch(r"--?flagfile(?:=(.*))?", argument)):
                yield argument
            elif not (path := os.path.expanduser((directive[1] or next(remaining, "")).strip())):
                raise ValueError("--flagfile needs a file, as in --flagfile=my.flags")
            elif path in parents:
                warnings.warn(f"the flag file {path} names itself through {parents[-1]}: it is read once", stacklevel=1)
            elif len(opened) == MAX_FILES:
                raise ValueError(
                    f"the flag file {path} is past the limit of {MAX_FILES} files, counted from {opened[0]}: "
                    "put their flags into fewer files"
                )
            else:
                opened.append(path)
                yield from expand(iter(_lines(path)), (*parents, path))

    return list(expand(iter(arguments), ()))


def _lines(path: str) -> list[str]:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"the flag file {path} is past the limit of {MAX_CHARACTERS >> 20} MiB: is it the right file?")
    if "\0" in text:
        raise ValueError(f"the flag file {path} has zero bytes, as UTF-16 does: save it as UTF-8")
    return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith(("#", "//"))]
