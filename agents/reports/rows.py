"""Reads rows of scores from CSV files: those of `evaluate`, and those that people write by hand or export."""

from __future__ import annotations

import csv
import functools
import io
import itertools
import math
import operator
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ... import environments
from ..._internal import files
from ..evaluation import score_file

MAX_LINES = 2_000_000
MAX_BYTES = 300_000_000
_MAX_NAME_LENGTH = 1_000
_MAX_TITLE_LINES = 20

_REQUIRED = ("algorithm", "run", "game", "score")
_COLUMNS = (*_REQUIRED, "recipe", "agent", "seed", "episode", "format_version")
_VERSION_1 = {"agent", "game", "score", "format_version"}
_VERSIONS = {"", *(f"{version}{zeros}" for version in range(1, score_file.VERSION + 1) for zeros in ("", ".0", ".00"))}
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
# Titles as the cartridges spell them, where ale-py's name is not just their letters.
_TITLES = {"montezumasrevenge": "montezuma_revenge", "upanddown": "up_n_down", "jamesbond007": "jamesbond"}


class Place(NamedTuple):
    path: files.Path
    row: int

    def __str__(self) -> str:
        return f"{self.path}, row {self.row}"


# Algorithm, run, game, score, recipe, agent, and (seed, episode) if the row is one episode.
# A plain tuple, as there may be millions.
Row = tuple[str, str, str, float, str, str, tuple[str, str] | None]


def read_rows(paths: Sequence[files.Path]) -> Iterator[tuple[files.Path, int, Row]]:
    """Each row, after its file and its number there. A missing optional value is empty text."""
    for path, content in zip(paths, _contents(paths), strict=True):
        try:
            yield from _rows(path, io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline=""))
        except (UnicodeError, csv.Error) as error:
            raise ValueError(f'{path} is no CSV in UTF-8 ({error}): save it as "CSV UTF-8"') from error


def _contents(paths: Sequence[files.Path]) -> list[bytes]:
    """All are read before any is parsed, so that a refusal is quick."""
    contents, bytes_left, lines_left = [], MAX_BYTES, MAX_LINES
    for path in paths:
        with open(path, "rb") as file:
            contents.append(content := file.read(bytes_left + 1))
        bytes_left -= len(content)
        lines_left -= max(content.count(b"\n"), content.count(b"\r"))
        if bytes_left < 0 or lines_left < 0:
            raise ValueError(
                f"with {path}, the files are past the limit of {MAX_LINES:,} lines or {MAX_BYTES // 10**6} MB in all: "
                "give one row for each run and game, with its mean score"
            )
    return contents


def _rows(path: files.Path, lines: Iterator[str]) -> Iterator[tuple[files.Path, int, Row]]:
    header_row, separator, header = _find_header(path, lines)
    has_runs, has_episodes = "algorithm" in header and "run" in header, "episode" in header
    if not has_runs:  # Version 1 of the score file holds one run of one agent.
        header = ["algorithm" if name == "agent" else name for name in header]
    width = max(index for index, name in enumerate(header) if name) + 1
    # A missing column is read from the empty cell that each row gets at its end.
    pick = operator.itemgetter(*(header.index(name) if name in header else -1 for name in _COLUMNS))
    # If another column follows the score, even an empty extra cell may mean that a comma has split the score.
    most_cells = math.inf if header[width - 1] == "score" else len(header)
    name_in, game_in = functools.cache(_name), functools.cache(_game)
    comma = point = ""  # The first score with a decimal comma, and the first whose point may mark thousands.

    for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), header_row + 1):
        if not "".join(cells).strip():
            continue
        try:
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif len(cells) > width and (len(cells) > most_cells or "".join(cells[width:]).strip()):
                raise ValueError(
                    f"it has more values than there are columns, in {separator.join(cells)!r:.200}. Write numbers "
                    f"without separators, and put quotes around a name that holds {separator!r}"
                )
            cells.append("")
            algorithm, run, game, score, recipe, agent, seed, episode, version = pick(cells)
            if version.strip() not in _VERSIONS:
                raise ValueError(f"it has format_version {version!r:.20}: upgrade framestep, or drop that column")
            row = (
                name_in("algorithm", algorithm),
                name_in("run", run) if has_runs else "1",
                game_in(game),
                _score(score, separator),
                recipe and name_in("recipe", recipe),
                agent and name_in("agent", agent),
                (seed.strip(), episode.strip()) if has_episodes else None,
            )
        except ValueError as error:
            if _column_names(cells)[:width] == header[:width]:  # Files were joined, each with its header.
                continue
            raise ValueError(f"{Place(path, number)}: {error}") from None
        if "," in score:
            comma = comma or f"row {number} has {score.strip()!r:.40}"
        elif not point and _MAYBE_THOUSANDS.fullmatch(score.strip().replace("\u2212", "-")):
            point = f"row {number} has {score.strip()!r}"
        if comma and point:
            raise ValueError(
                f"{path}: {comma}, with a decimal comma, and {point}, whose point could then mark thousands: "
                "write all scores with decimal points and no other separator"
            )
        yield path, number, row


def _find_header(path: files.Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The header's row number, its separator and its columns. Only titles, with no scores, may stand above it."""
    nearest, lacking = "", set(_REQUIRED)
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(" ,;\t\r\n"))
    titles: dict[int, str] = {}
    for number, line in itertools.islice(filled, _MAX_TITLE_LINES):
        for separator in ",;\t":
            header = _column_names(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            missing = set() if set(header) >= _VERSION_1 and "algorithm" not in header else set(_REQUIRED) - set(header)
            if not missing:
                if twice := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise ValueError(f"{Place(path, number)}: two columns are called {twice[0]}: rename one")
                for row, title in titles.items():
                    if sum(map(bool, title.strip().split(separator))) >= len(_REQUIRED):
                        raise ValueError(f"{Place(path, row)} has values, but the header is row {number}: move it up")
                return number, separator, header
            if not nearest or len(missing) < len(lacking):
                nearest, lacking = f"Row {number} is {line.strip()!r:.200}", missing
        titles[number] = line
    found = f"{nearest}, which lacks {', '.join(sorted(lacking))}" if nearest else "It is empty"
    raise ValueError(f"{path} needs a header with the columns {','.join(_REQUIRED)}. {found}")


def _column_names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _name(column: str, cell: str) -> str:
    name = " ".join(cell.split())
    if name.startswith("'") and name[1:].lstrip().startswith(("=", "+", "-", "@")):
        name = name[1:].lstrip()  # The apostrophe only kept a spreadsheet from running it.
    if not name and column in _REQUIRED:
        raise ValueError(f"its {column} is missing: fill in every row")
    if len(name) > _MAX_NAME_LENGTH:
        raise ValueError(f"its {column} {name!r:.60} is past the limit of {_MAX_NAME_LENGTH:,} characters")
    return name


def _game(cell: str) -> str:
    """Also as papers print them: Ms. Pac-Man, Q*bert, H.E.R.O., Montezuma's Revenge."""
    name = re.sub("[.*!'\u2019]", "", _name("game", cell))
    return environments.game_name(_TITLES.get(re.sub("[-_ ]", "", name.lower()), name))


def _score(cell: str, separator: str) -> float:
    text = cell
    # Where commas do not separate the cells, the file may come from a place that writes 1.234,5.
    if "," in cell or separator == ";" or not cell.isascii():
        text = cell.strip().replace("\u2212", "-")
        if (match := _MAYBE_THOUSANDS.fullmatch(text)) and (match[1] == "," or separator == ";"):
            raise ValueError(
                f"the score {text!r} could have thousands or decimals: write {text.replace(match[1], '')} or {text}0"
            )
        text = text.replace(",", ".")
    try:
        score = float(text)
    except ValueError:
        score = math.nan
    if not abs(score) < 1e15:
        raise ValueError(
            f"the score must be a raw score in plain digits, such as 1234.5, got {cell!r:.100}. "
            "Leave out the row of a run that has none"
        )
    return score
