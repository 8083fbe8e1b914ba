"""The one reader of CSV files that hold scores by game, as programs, spreadsheets and people write them.

Score files, other trainers' tables and reference scores all come through here. What could be misread is refused.
"""

from __future__ import annotations

import contextlib
import csv
import functools
import io
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .._internal import files
from ..environments import sources

MAX_LINES = 10_000_000
MAX_BYTES = 1_000_000_000
_MAX_TITLE_LINES = 20
_END = ""  # A line after the last, which only a quote that is never closed takes into its cell.

_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_LIKE_A_NUMBER = re.compile(r"\s*[-+\u2212]?\.?\d[\d.,eE+\-\s]*")
_NUMBER_OR_EMPTY = re.compile(rf"\s*|{_LIKE_A_NUMBER.pattern}")
# Thousands or decimals after a comma. A long, round number, such as a count of steps, is neither.
_SPLIT_SCORE = re.compile(r"[-+\u2212]?(\d+,(\d{1,3}|\d+[1-9])|\d{1,3},\d{3}\.\d+|\d{1,3}(\.\d{3})+,\d+)")
_SPLIT_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}(\.\d+)?")
_SUITE = re.compile("^atari(57|100k)?[-_ ]", re.IGNORECASE)  # DreamerV3's files put it before the game.


class Place(NamedTuple):
    path: files.Path
    row: int

    def __str__(self) -> str:
        return f"{self.path}, row {self.row}"


def read_bytes(paths: Sequence[files.Path]) -> list[bytes]:
    """All files are read before any is parsed, so that a refusal is quick."""
    contents, bytes_left, lines_left = [], MAX_BYTES, MAX_LINES
    for path in paths:
        with open(files.user_path(path), "rb") as file:
            contents.append(content := file.read(bytes_left + 1))
        bytes_left -= len(content)
        lines_left -= max(content.count(b"\n"), content.count(b"\r"))
        if bytes_left < 0 or lines_left < 0:
            raise ValueError(
                f"with {path}, the files are past the limit of {MAX_LINES:,} lines or {MAX_BYTES // 10**6} MB in all: "
                "give one row for each run, game and step, with its mean score"
            )
    return contents


class CsvFile:
    """One pass over a file whose header has all the columns of one of `layouts`.

    Each layout has the column `game`, and the columns `scores`. `header` has the file's columns in lower case.
    """

    def __init__(self, path: files.Path, content: bytes, layouts: Sequence[Sequence[str]], scores: Sequence[str]):
        self.path = path
        self._lines = _lines(path, content)
        self.titles: dict[int, str] = {}
        self.header_row, self._separator, self.header = self._find_header(layouts)
        self._game, self._scores = self.header.index("game"), [self.header.index(name) for name in scores]
        self._first_comma = self._first_point = ""

    def picker(self, columns: Sequence[str]) -> Callable[[list[str]], tuple[str, ...]]:
        """A function that takes these cells from a row. One of a column that the file lacks is empty."""
        if twice := [name for name in columns if self.header.count(name) > 1]:
            raise ValueError(f"{Place(self.path, self.header_row)}: two columns are called {twice[0]}: rename one")
        return operator.itemgetter(*(self.header.index(name) if name in self.header else -1 for name in columns))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and cells, with a cell for every column and an empty one more."""
        header, separator = self.header, self._separator
        width = max(index for index, name in enumerate(header) if name) + 1
        # If another column follows a score, even an empty extra cell may mean that a comma has split the score.
        most_cells = math.inf if self._scores == [width - 1] else len(header)
        numeric = [index for index, name in enumerate(header) if name == "step"] + self._scores
        # An empty cell may stand for a number, but that is too weak a reason to read 1,210 as 1.
        tests = [(index, _SPLIT_THOUSANDS, _LIKE_A_NUMBER) for index in numeric]
        tests += [(index, _SPLIT_SCORE, _NUMBER_OR_EMPTY) for index in self._scores]
        # Where only such columns follow, a split number makes its row too long.
        others = set(range(width)) - set(numeric) if separator == "," else set()
        split_numbers = [_SplitNumbers(self.path, *test) for test in tests if test[0] < max(others, default=0)]
        for number, cells in self._records():
            if not "".join(cells).strip():
                continue
            padded = cells + [""] * (1 + max(width - len(cells), 0))
            if padded[self._game].strip().lower() == "game":  # Files were joined, each with its header.
                if _column_names(padded[:width]) == header[:width]:
                    continue
                raise ValueError(
                    f"{Place(self.path, number)}: it is a header with other columns than row {self.header_row}. "
                    "Keep the rows below it in a file of their own"
                )
            if len(cells) > width and (len(cells) > most_cells or "".join(cells[width:]).strip()):
                raise ValueError(
                    f"{Place(self.path, number)}: it has more values than there are columns, in "
                    f"{separator.join(cells)!r:.200}. Write numbers without separators, and put quotes around a name "
                    f"that holds {separator!r}"
                )
            for column in split_numbers:
                column.check(number, cells)
            yield number, padded

    def score(self, number: int, cell: str, *, is_whole: bool = False) -> float:
        """The value of a cell in row `number`. A column that `is_whole` as a rule has no three decimals."""
        text = cell.strip().replace("\u2212", "-")
        if match := _MAYBE_THOUSANDS.fullmatch(text):
            # Where commas do not separate the cells, the file may come from a place that writes 1.234,5.
            if match[1] == "," or self._separator != "," or is_whole:
                plain = text.replace(match[1], "")
                raise ValueError(
                    f"the score {text!r} could have thousands or decimals: write {plain}, or for decimals {text}0"
                )
            self._first_point = self._first_point or f"row {number} has {text!r}"
        elif "," in text:
            self._first_comma = self._first_comma or f"row {number} has {text!r:.40}"
        if self._first_comma and self._first_point:
            raise ValueError(
                f"{self._first_comma}, with a decimal comma, and {self._first_point}, whose point could then mark "
                "thousands: write all scores with decimal points and no other separator"
            )
        try:
            score = float(text.replace(",", "."))
        except ValueError:
            score = math.nan
        if not abs(score) < 1e15:
            raise ValueError(
                f"the score must be a raw score in plain digits, such as 1234.5, got {cell!r:.100}. "
                "Leave out a row that has none"
            )
        return score

    def _find_header(self, layouts: Sequence[Sequence[str]]) -> tuple[int, str, list[str]]:
        """The header's row number, its separator and its columns. Only titles, with no scores, may stand above it."""
        nearest, lacking = "", set(layouts[0])
        filled = ((number, line) for number, line in enumerate(self._lines, 1) if line.strip(" ,;\t\r\n"))
        for number, line in itertools.islice(filled, _MAX_TITLE_LINES):
            for separator in ",;\t":
                cut = line[: csv.field_size_limit()]
                header = _column_names(next(csv.reader([cut], delimiter=separator, skipinitialspace=True)))
                if any(set(layout) <= set(header) for layout in layouts):
                    for row, title in self.titles.items():
                        if sum(map(bool, title.strip().split(separator))) >= min(map(len, layouts)):
                            place = Place(self.path, row)
                            raise ValueError(f"{place} has values, but the header is row {number}: move it up")
                    return number, separator, header
                missing = set(layouts[0]) - set(header)
                if not nearest or len(missing) < len(lacking):
                    nearest, lacking = f"Row {number} is {line.strip()!r:.200}", missing
            self.titles[number] = line
        found = f"{nearest}, which lacks {', '.join(sorted(lacking))}" if nearest else "It is empty"
        raise ValueError(f"{self.path} needs a header with the columns {','.join(layouts[0])}. {found}")

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """A quoted cell may span lines, as a long note does. But a stray quote would swallow the rows below it."""
        lines, copies = itertools.tee(itertools.chain(self._lines, [_END]))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        for number in itertools.count(self.header_row + 1):
            before = reader.line_num
            try:
                cells = next(reader, None)
            except csv.Error as error:
                raise ValueError(f"{Place(self.path, number)}: {error}. Close or remove a stray quote") from None
            if cells is None:
                return
            spanned = list(itertools.islice(copies, reader.line_num - before))
            if len(spanned) > 1:
                rows = list(filter(str.strip if spanned[-1] == _END else self._is_like_a_row, spanned))
                if len(rows) > 1:
                    raise ValueError(
                        f"{Place(self.path, number)}: a quote in it is not closed on its line, so its cell would "
                        f"swallow the row {rows[1].strip()!r:.200}. Close or remove that quote"
                    )
            yield number, cells

    def _is_like_a_row(self, line: str) -> bool:
        """Whether it has a game and a number in their columns, or to the right, where quoted separators move them."""
        cells = line.replace('"', "").split(self._separator)
        if not any(map(_LIKE_A_NUMBER.fullmatch, cells[self._scores[0] :])):
            return False
        for cell in cells[self._game :]:
            if ": " not in cell and not _LIKE_A_NUMBER.fullmatch(cell):  # `optimizer: adam` is no `module:function`.
                with contextlib.suppress(ValueError):
                    return bool(game_in(cell))
        return False


class _SplitNumbers:
    """Finds a number such as 1,210 that has spilled into the next column: more numbers follow it than in other rows."""

    def __init__(self, path: files.Path, column: int, pattern: re.Pattern[str], counted: re.Pattern[str]) -> None:
        self._path, self._column, self._pattern, self._counted = path, column, pattern, counted
        self._fewest = math.inf  # Of the cells after the column that are `counted` as numbers.
        self._suspect = 0, 0, "", ""  # The numbers that follow it, its row, and its two cells.

    def check(self, number: int, cells: list[str]) -> None:
        following = cells[self._column + 1 :]
        numbers = _leading(following, _LIKE_A_NUMBER.fullmatch)
        if numbers < self._fewest and self._column < len(cells):
            self._fewest = min(self._fewest, _leading(following, self._counted.fullmatch))
        if numbers > self._suspect[0]:
            first, second = cells[self._column].strip(), following[0].strip()
            if self._pattern.fullmatch(f"{first},{second}"):
                self._suspect = numbers, number, first, second
        if self._suspect[0] > self._fewest:
            _, number, first, second = self._suspect
            raise ValueError(
                f"{Place(self._path, number)}: '{first},{second}' could be one number or two cells, since fewer "
                f"numbers follow in other rows. Write {first}{second} for thousands, {first}.{second} for decimals, "
                f"or {first}.0,{second} for two cells"
            )


def _leading(cells: list[str], test: Callable[[str], object]) -> int:
    return len(list(itertools.takewhile(test, cells)))


@functools.lru_cache(maxsize=4096)
def step_in(cell: str) -> int | None:
    """A count of steps, also as a float or a spreadsheet writes it. None for an empty cell."""
    if not (text := cell.strip()):
        return None
    with contextlib.suppress(ValueError):
        step = float(text.replace(",", "."))
        if 0 <= step < 1e15 and step.is_integer() and not _MAYBE_THOUSANDS.fullmatch(text):
            return int(step)
    raise ValueError(f"the step must be a whole number without separators, such as 250000, got {cell!r:.100}")


@functools.lru_cache(maxsize=1024)
def game_in(cell: str) -> str:
    """ale-py's name for an Atari game, also as papers print it, or the `module:function` of another game."""
    name = " ".join(cell.split())
    if not name:
        raise ValueError("its game is missing: fill in every row")
    return sources.game_label(name if ":" in name else _SUITE.sub("", name))


def _lines(path: files.Path, content: bytes) -> Iterator[str]:
    try:
        for line in io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline=""):
            yield line.lstrip("\ufeff")  # Each of several joined files may start with a byte-order mark.
    except UnicodeError as error:
        raise ValueError(f'{path} is no CSV in UTF-8 ({error}): save it as "CSV UTF-8"') from error


def _column_names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
