"""The rows that a report is made from: those of `evaluate`, and those that people write by hand or export."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from ..._internal import files
from ..csv_reader import CsvFile, Place, game_in, read_bytes
from ..evaluation import score_file

_MAX_NAME_LENGTH = 1_000
_REQUIRED = ("algorithm", "run", "game", "score")
_OPTIONAL = ("recipe", "agent", "seed", "episode", "format_version")
_VERSION_1 = ("agent", "game", "score", "format_version")
_VERSIONS = {"", *(f"{version}{zeros}" for version in range(1, score_file.VERSION + 1) for zeros in ("", ".0", ".00"))}

# Algorithm, run, game, score, recipe, agent, and (seed, episode) if the row is one episode.
# A plain tuple, as there may be millions.
Row = tuple[str, str, str, float, str, str, tuple[str, str] | None]


def read_rows(paths: Sequence[files.Path]) -> Iterator[tuple[files.Path, int, Row]]:
    """Each row, after its file and its number there. A missing optional value is empty text."""
    for path, content in zip(paths, read_bytes(paths), strict=True):
        yield from _rows(CsvFile(path, content, [_REQUIRED, _VERSION_1], ["score"]))


def _rows(file: CsvFile) -> Iterator[tuple[files.Path, int, Row]]:
    has_runs, has_episodes = "algorithm" in file.header, "episode" in file.header
    # Version 1 of the score file holds one run of one agent.
    pick = file.picker(["algorithm" if has_runs else "agent", *_REQUIRED[1:], *_OPTIONAL])
    name_in = functools.cache(_name)
    for number, cells in file.rows():
        algorithm, run, game, score, recipe, agent, seed, episode, version = pick(cells)
        try:
            if version.strip() not in _VERSIONS:
                raise ValueError(f"it has format_version {version!r:.20}: upgrade framestep, or drop that column")
            row = (
                name_in("algorithm", algorithm),
                name_in("run", run) if has_runs else "1",
                game_in(game),
                file.score(number, score),
                name_in("recipe", recipe),
                name_in("agent", agent) if has_runs else "",
                (seed.strip(), episode.strip()) if has_episodes else None,
            )
        except ValueError as error:
            raise ValueError(f"{Place(file.path, number)}: {error}") from None
        yield file.path, number, row


def _name(column: str, cell: str) -> str:
    name = " ".join(cell.split())
    if name.startswith("'") and name[1:].lstrip().startswith(("=", "+", "-", "@")):
        name = name[1:].lstrip()  # The apostrophe only kept a spreadsheet from running it.
    if not name and column in _REQUIRED:
        raise ValueError(f"its {column} is missing: fill in every row")
    if len(name) > _MAX_NAME_LENGTH:
        raise ValueError(f"its {column} {name!r:.60} is past the limit of {_MAX_NAME_LENGTH:,} characters")
    return name
