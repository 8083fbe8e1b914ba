"""The CSV of an evaluation: one row for each finished game, and all that is needed to resume."""

from __future__ import annotations

import codecs
import contextlib
import csv
import os
import pathlib
import re
from collections.abc import Iterable, Iterator

from ..._internal import files, imports
from ..csv_reader import CsvFile, Place, game_in, read_bytes
from ..labels import as_text, name_key, recipe_label
from ..loop import GameResult
from .jobs import Entry, Job, Task

Results = dict[Task, GameResult]

MAX_GAMES = 100_000
VERSION = 2
_NAMES = {1: ("agent", "recipe"), 2: ("agent", "recipe", "algorithm", "run")}
_COLUMNS = {version: (*Job._fields, *GameResult._fields, *names, "format_version") for version, names in _NAMES.items()}
_WHOLE_NUMBER = re.compile(r"(-?\d{1,15})([.,]00?)?")


class ScoreFile:
    """The file at `path`, which must hold the games of `entries` and no others."""

    def __init__(self, path: pathlib.Path, entries: Iterable[Entry]) -> None:
        self.path = path
        self._names = {
            entry: (entry.builder.label, recipe_label(entry.recipe), entry.algorithm, entry.run) for entry in entries
        }
        self._owners = {
            (entry.only_game, *map(name_key, names[: len(columns)])): entry
            for entry, names in self._names.items()
            for columns in _NAMES.values()
        }

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Two evaluations that shared a file, by whatever link, would each drop the other's games."""
        filelock = imports.require("filelock", extra="evaluate")
        real = pathlib.Path(os.path.realpath(self.path))
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(real.with_name(f".{real.name}.lock")).acquire(timeout=0)
        except filelock.Timeout:
            raise RuntimeError(
                f"another evaluation is writing {self.path}: stop it, or choose another output"
            ) from None
        except OSError as error:
            raise files.write_error(self.path, error) from error
        with lock:
            yield

    def write(self, results: Results) -> None:
        cells = {entry: tuple(map(as_text, names)) for entry, names in self._names.items()}
        rows = [
            (*job, score_text(score), frames, *cells[entry], VERSION)
            for (entry, job), (score, frames) in results.items()
        ]
        with files.atomic_write(self.path, "w") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(_COLUMNS[VERSION])
            writer.writerows(sorted(rows, key=lambda row: (row[-3:], row)))

    def read(self) -> Results:
        try:
            games = list(_games_in(self.path))
        except ValueError as error:
            raise ValueError(f"cannot resume: {error}. Put that right, or choose another output") from error
        results: Results = {}
        for number, job, result, names in games:
            try:
                if results.setdefault((self._owner(job.game, names), job), result) != result:
                    raise ValueError(f"{job} has another result further up")
            except ValueError as error:
                raise ValueError(f"cannot resume {Place(self.path, number)}: {error}. Choose another output") from error
        return results

    def _owner(self, game: str, names: dict[str, str]) -> Entry:
        keys = tuple(map(name_key, names.values()))
        if owner := self._owners.get((game, *keys)) or self._owners.get((None, *keys)):
            return owner
        candidates = [ours for entry, ours in self._names.items() if entry.only_game in (None, game)]
        for index, (column, name) in enumerate(names.items()):
            matching = [ours for ours in candidates if name_key(ours[index]) == keys[index]]
            if not matching:
                wanted = {ours[index] for ours in candidates}
                instead = f"has {wanted.pop()!r}" if len(wanted) == 1 else f"has no such {column} for {game}"
                raise ValueError(f"it was played with {column} {name!r:.300}, and this evaluation {instead}")
            candidates = matching
        raise AssertionError("an entry with all of these names is an owner")


def score_text(score: float) -> str:
    """Atari's scores are whole, and other games' need not be. Exactly three decimals would pass for thousands."""
    return re.sub(r"\.\d{3}$", r"\g<0>0", repr(float(score))).removesuffix(".0")


def _games_in(path: pathlib.Path) -> Iterator[tuple[int, Job, GameResult, dict[str, str]]]:
    """Each row's number, its game and its names. Whatever the next write would drop is refused."""
    content = read_bytes([path])[0] if path.exists() else b""
    if not content.removeprefix(codecs.BOM_UTF8).strip(b" ,\t\r\n"):
        return
    file = CsvFile(path, content, [_COLUMNS[VERSION], _COLUMNS[1]], ["score"])
    version = VERSION if set(_COLUMNS[VERSION]) <= set(file.header) else 1
    columns = _COLUMNS[version]
    if others := [name for name in file.header if name and name not in columns]:
        raise ValueError(f"{Place(path, file.header_row)}: the column {others[0]!r:.100} would be lost")
    if file.titles:
        raise ValueError(f"{Place(path, min(file.titles))}: the title above the header would be lost")
    pick = file.picker(columns)
    for number, cells in file.rows():
        row = dict(zip(columns, map(str.strip, pick(cells)), strict=True))
        try:
            if sum(bool(cell.strip()) for cell in cells) > sum(map(bool, row.values())):
                raise ValueError("a value in a column without a name would be lost")
            if _whole_number(row, "format_version") != version:
                raise ValueError(f"it has format_version {row['format_version']}, and the columns of version {version}")
            job = Job(game_in(row["game"]), _whole_number(row, "seed"), _whole_number(row, "episode"))
            result = GameResult(file.score(number, row["score"], is_whole=True), _whole_number(row, "frames"))
        except ValueError as error:
            raise ValueError(f"{Place(path, number)}: {error}") from None
        yield number, job, result, {column: row[column] for column in _NAMES[version]}


def _whole_number(row: dict[str, str], name: str) -> int:
    if match := _WHOLE_NUMBER.fullmatch(row[name]):
        return int(match[1])
    raise ValueError(f"{name} must be a whole number in plain digits, without separators, got {row[name]!r:.100}")
