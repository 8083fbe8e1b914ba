"""The golden file: JSON with one block of checksums for each layer, so that a diff shows where a change begins."""

from __future__ import annotations

import dataclasses
import json
import re
from typing import Any

from .._internal import checks, files
from .._internal.files import Path
from ..environments.sources import game_label
from ..processors.repeat import MAX_REPEATS
from . import synthetic
from .checksums import MAX_GOLDEN_FRAMES, SOURCES, Row, Trace
from .configuration import Configuration, changed_settings, configure, recipe_with
from .tracer import name_of

_FORMAT = "framestep golden"
_VERSION = 1
MAX_BYTES = 16 << 20

_PER_LINE = 10
_TIMESTEP = re.compile(r"(\d{1,9}): (first|mid|last|-) reward=(\S+) discount=(\S+) frames=(\d{1,9})")
_CHECKSUM = re.compile(r"[0-9a-fA-F]{8}")
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "a whole number"}


@dataclasses.dataclass(frozen=True)
class Record:
    """What a golden file holds. Of the user's code it knows only the names of the game, stages and wrappers."""

    configuration: Configuration
    own_pipeline: bool
    own_wrappers: list[str]
    versions: dict[str, str]
    stages: list[str]
    traces: dict[str, Trace]


def describe_row(row: Row) -> str:
    return "{} reward={} discount={}".format(*row.scalars)


def to_text(record: Record) -> str:
    configuration = record.configuration
    recipe, overrides = changed_settings(configuration.recipe)
    data: dict[str, Any] = {
        "format": _FORMAT,
        "version": _VERSION,
        "configuration": {
            "game": game_label(configuration.game),
            "seed": configuration.seed,
            "steps": configuration.steps,
            "recipe": recipe,
            "overrides": overrides,
            "own_pipeline": record.own_pipeline,
            **({"own_wrappers": record.own_wrappers} if record.own_wrappers else {}),
        },
        "versions": record.versions,
        "stages": record.stages,
    }
    for name, trace in record.traces.items():
        columns = zip(*(row.checksums for row in trace), strict=True)
        data[name] = dict(zip(_layer_keys(name, record.stages), map(_lines, columns), strict=True))
        data[name]["timesteps"] = [f"{i}: {describe_row(row)} frames={row.frames}" for i, row in enumerate(trace)]
    text = json.dumps(data, indent=1, ensure_ascii=False) + "\n"
    if len(text.encode()) > MAX_BYTES:
        raise ValueError(f"steps={configuration.steps} gives a file past the limit of {MAX_BYTES >> 20} MiB: use fewer")
    return text


def _layer_keys(input_name: str, stages: list[str]) -> list[str]:
    numbered = [f"stage {number} {name_of(stage)}" for number, stage in enumerate(stages, 1)]
    return [SOURCES[input_name], *numbered, "output"]


def _lines(checksums: tuple[int, ...]) -> list[str]:
    words = [f"{checksum:08x}" for checksum in checksums]
    return [" ".join(words[start : start + _PER_LINE]) for start in range(0, len(words), _PER_LINE)]


class OtherFormat(ValueError):
    """The file is intact, but of another kind or a newer version. An update must not replace it."""


def read(path: Path) -> Record:
    data = _load(path)
    found = data.get("format") if isinstance(data, dict) else None
    if str(found).lower() != _FORMAT:
        raise OtherFormat(
            f'{path} is not a golden file: its "format" is {found!r:.60}, '
            f"not {_FORMAT!r}. Make one with `framestep golden record`"
        )
    if type(data.get("version")) is int and data["version"] > _VERSION:
        raise OtherFormat(
            f"{path} has format version {data['version']}, and this framestep reads up to {_VERSION}: upgrade framestep"
        )
    try:
        return _parse(data)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} is malformed: {str(error).rstrip('.')}. Restore it, or record it again") from error


def _load(path: Path) -> Any:
    try:
        return files.read_json(path, MAX_BYTES, "a golden file", "Restore it, or record it again")
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{path} does not exist: make it with `framestep golden record {path}`") from error


def _parse(data: dict[str, Any]) -> Record:
    checks.integer('"version"', _field(data, "version", int), 1)
    settings = _field(data, "configuration", dict)
    name = None if settings.get("recipe", "") is None else _field(settings, "recipe", str)
    configuration = configure(
        game=_field(settings, "game", str),
        recipe=recipe_with(name, _field(settings, "overrides", dict)),
        seed=_field(settings, "seed", int),
        steps=_field(settings, "steps", int),
    )
    stages = _texts(data, "stages")
    traces = {name: _parse_trace(name, _field(data, name, dict), stages) for name in SOURCES}

    frames = {name: sum(row.frames for row in trace) for name, trace in traces.items()}
    if frames["synthetic"] != synthetic.NUM_FRAMES:
        raise ValueError(f'"synthetic" covers {frames["synthetic"]} frames of {synthetic.NUM_FRAMES}')
    if frames["game"] > MAX_GOLDEN_FRAMES:
        raise ValueError(f'"game" covers {frames["game"]:,} frames, past the limit of {MAX_GOLDEN_FRAMES:,}')
    if len(traces["game"]) != configuration.steps + 1:
        raise ValueError(f'"steps" is {configuration.steps}, but "game" has {len(traces["game"]) - 1}')
    versions = {name: str(version) for name, version in _field(data, "versions", dict).items()}
    wrappers = _texts(settings, "own_wrappers") if "own_wrappers" in settings else []
    return Record(configuration, _field(settings, "own_pipeline", bool), wrappers, versions, stages, traces)


def _parse_trace(name: str, block: dict[str, Any], stages: list[str]) -> Trace:
    lines, columns = _texts(block, "timesteps"), []
    for key in _layer_keys(name, stages):
        words = " ".join(_texts(block, key)).split()
        for word in words:
            if not _CHECKSUM.fullmatch(word):
                raise ValueError(f'"{key}" of "{name}" holds {word!r:.40} in place of 8 hexadecimal digits')
        if len(words) != len(lines):
            raise ValueError(f'"{key}" of "{name}" has {len(words)} hashes for {len(lines)} timesteps')
        columns.append([int(word, 16) for word in words])

    trace = []
    for index, (line, *checksums) in enumerate(zip(lines, *columns, strict=True)):
        match = _TIMESTEP.fullmatch(" ".join(line.lower().split()))
        if not match or int(match[1]) != index:
            raise ValueError(f'"{name}" has {line!r:.80} in place of "{index}: TYPE reward=R discount=D frames=N"')
        frames = checks.integer(f'frames in timestep {index} of "{name}"', int(match[5]), 1, MAX_REPEATS)
        trace.append(Row(frames, (match[2].upper(), match[3], match[4]), tuple(checksums)))
    return trace


def _field(block: dict[str, Any], key: str, kind: type) -> Any:
    if key not in block:
        raise ValueError(f'"{key:.100}" is missing')
    if type(block[key]) is not kind:
        raise ValueError(f'"{key:.100}" must be {_KINDS[kind]}, got {block[key]!r:.60}')
    return block[key]


def _texts(block: dict[str, Any], key: str) -> list[str]:
    for item in _field(block, key, list):
        if not isinstance(item, str):
            raise ValueError(f'"{key:.100}" must be a list of texts, but holds {item!r:.60}')
    return block[key]
