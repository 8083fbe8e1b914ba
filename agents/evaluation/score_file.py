"""The CSV of an evaluation: one row for each finished episode, and all that is needed to resume."""

from __future__ import annotations

import codecs
import contextlib
import functools
import os
import pathlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..._internal import files, imports
from ..._internal.migrations import scores as old_scores
from ..csv_reader import CsvFile, Place, game_in, read_bytes
from ..labels import argument_label, as_text, csv_line, from_text, label_of_old_settings, name_key, run_key

VERSION = 3
_WHOLE_NUMBER = re.compile(r"(-?\d{1,15})([.,]00?)?")
_CHECKSUM = re.compile(r"(\d{1,15})_([0-9a-f]{8})_([0-9a-f]{8})", re.IGNORECASE)


class Names(NamedTuple):
    agent: str
    recipe: str
    algorithm: str
    run: str

    def keys(self) -> Names:
        """Equal however a spreadsheet has respelt them."""
        return Names(name_key(self.agent), name_key(self.recipe), name_key(self.algorithm), run_key(self.run))


class Checksum(NamedTuple):
    """Of an episode's actions and rewards, and of some of its observations."""

    half_steps: int
    of_half: int
    of_all: int

    def __str__(self) -> str:
        return f"{self.half_steps}_{self.of_half:08x}_{self.of_all:08x}"  # No spreadsheet takes that for a number.


class Row(NamedTuple):
    """One episode. The last three fields tell of the file that it was read from."""

    game: str
    seed: int
    episode: int
    score: float
    frames: int
    agent: str
    recipe: str
    algorithm: str
    run: str
    step: int | None
    checksum: Checksum | None
    number: int = 0
    version: int = VERSION
    game_as_written: str = ""

    @property
    def names(self) -> Names:
        return Names(self.agent, self.recipe, self.algorithm, self.run)

    def cells(self) -> dict[str, Any]:
        """The row as its recording holds it."""
        return dict(zip(_CELLS, self, strict=False)) | {"checksum": self.checksum and str(self.checksum)}

    def is_recorded_as(self, cells: Mapping[str, Any] | None) -> bool:
        return cells is not None and key_of(cells) == key_of(self.cells())


_CELLS = Row._fields[:-3]
_COLUMNS = {VERSION: (*_CELLS, "format_version")} | old_scores.COLUMNS


def key_of(cells: Mapping[str, Any]) -> tuple[Any, ...]:
    """Equal for the cells of one row, in the file and in its recording."""
    names = Names(*(str(cells.get(column)) for column in Names._fields))
    return names.keys(), *(cells.get(column) for column in _CELLS if column not in Names._fields)


@functools.lru_cache(maxsize=4096)
def current_names(version: int, agent: str, recipe: str, algorithm: str) -> tuple[str, str, str]:
    """These cells of a row of any version, as they are written today."""
    if version == VERSION:
        return agent, recipe, algorithm
    agent, algorithm = old_scores.current_agent(version, agent, algorithm, argument_label)
    with contextlib.suppress(ValueError, TypeError):  # Someone has written it by hand.
        if settings := old_scores.recipe_settings(version, recipe):
            recipe = label_of_old_settings(*settings)
    return agent, recipe, algorithm


def read(path: files.Path) -> list[Row]:
    """The rows of a file of any version. Whatever the next write would drop is refused."""
    content = read_bytes([path := files.user_path(path)])[0]
    if not content.removeprefix(codecs.BOM_UTF8).strip(b" ,\t\r\n"):
        return []
    file = CsvFile(path, content, list(_COLUMNS.values()), ["score"])
    version = max(version for version, columns in _COLUMNS.items() if set(columns) <= set(file.header))
    columns = _COLUMNS[version]
    if others := [name for name in file.header if name and name not in columns]:
        raise ValueError(f"{Place(path, file.header_row)}: the column {others[0]!r:.100} would be lost")
    if file.titles:
        raise ValueError(f"{Place(path, min(file.titles))}: the title above the header would be lost")
    pick, rows = file.picker(columns), []
    for number, cells in file.rows():
        named = old_scores.MISSING_CELLS | dict(zip(columns, map(str.strip, pick(cells)), strict=True))
        try:
            if sum(bool(cell.strip()) for cell in cells) > sum(bool(named[column]) for column in columns):
                raise ValueError("a value in a column without a name would be lost")
            if _whole_number(named, "format_version") != version:
                raise ValueError(
                    f"it has format_version {named['format_version']}, and the columns of version {version}"
                )
            rows.append(_row(named, file.score(number, named["score"], is_whole=True), number, version))
        except ValueError as error:
            raise ValueError(f"{Place(path, number)}: {error}") from None
    return rows


def _row(cells: dict[str, str], score: float, number: int, version: int) -> Row:
    seed, episode, frames = (_whole_number(cells, name) for name in ("seed", "episode", "frames"))
    agent, recipe, algorithm, run = (from_text(cells[column]) for column in Names._fields)
    names = *current_names(version, agent, recipe, algorithm), run
    step = _whole_number(cells, "step") if cells["step"] else None
    checksum = _checksum(cells["checksum"]) if cells["checksum"] else None
    game = from_text(cells["game"])
    return Row(game_in(game), seed, episode, score, frames, *names, step, checksum, number, version, game)


def _whole_number(cells: dict[str, str], name: str) -> int:
    if match := _WHOLE_NUMBER.fullmatch(cells[name]):
        return int(match[1])
    raise ValueError(f"{name} must be a whole number in plain digits, without separators, got {cells[name]!r:.100}")


def _checksum(cell: str) -> Checksum:
    if match := _CHECKSUM.fullmatch(cell):
        return Checksum(int(match[1]), int(match[2], 16), int(match[3], 16))
    raise ValueError(f"the checksum {cell!r:.100} is damaged: empty that cell")


def write(path: pathlib.Path, rows: Iterable[Row]) -> None:
    def order(row: Row) -> tuple[Any, ...]:
        return row.algorithm, row.run, row.step or 0, row.game, row.seed, row.episode, row.recipe

    with files.atomic_write(path, "w") as file:
        file.write(csv_line(_COLUMNS[VERSION]))
        for row in sorted(rows, key=order):
            result = as_text(row.game), row.seed, row.episode, score_text(row.score), row.frames
            file.write(csv_line([*result, *map(as_text, row.names), row.step, row.checksum, VERSION]))


def score_text(score: float) -> str:
    """Atari's scores are whole, and other games' need not be. Exactly three decimals would pass for thousands."""
    return re.sub(r"\.\d{3}$", r"\g<0>0", repr(float(score))).removesuffix(".0")


@contextlib.contextmanager
def locked(path: pathlib.Path) -> Iterator[None]:
    """Two evaluations that shared a file, by whatever link, would each drop the other's episodes."""
    filelock = imports.require("filelock", extra="evaluate")
    real = pathlib.Path(os.path.realpath(path))
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(real.with_name(f".{real.name}.lock")).acquire(timeout=0)
    except filelock.Timeout:
        raise RuntimeError(f"another evaluation is writing {path}: stop it, or choose another output") from None
    except OSError as error:
        raise files.write_error(path, error) from error
    with lock:
        yield
