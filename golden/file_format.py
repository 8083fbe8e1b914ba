"""The golden file: JSON with one block of checksums for each layer, so that a diff shows where a change begins."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.metadata
import json
import platform
import re
from typing import Annotated, Any

import msgspec

from .. import processors
from .._internal import checks, files
from .._internal.files import Path
from ..environments.sources import game_label
from ..processors import synthetic
from ..processors.repeat import MAX_REPEATS
from ..recipes.catalog import from_old_differences
from .checksums import MAX_GOLDEN_FRAMES, SOURCES, Row, Trace
from .configuration import Configuration, changed_settings, configure, recipe_with
from .tracer import name_of

_FORMAT = "framestep golden"
_VERSION = 2
MAX_BYTES = 16 << 20

_PER_LINE = 10
_TIMESTEP = re.compile(r"(\d{1,9}): (first|mid|last|-) reward=(\S+) discount=(\S+) frames=(\d{1,9})")
_CHECKSUM = re.compile(r"[0-9a-fA-F]{8}")
_CORE = ("framestep", "ale-py", "dm-env", "gymnasium", "numpy", "pillow")
_COMMON_IN_PIPELINES = (
    "jax",
    "opencv-contrib-python",
    "opencv-python",
    "opencv-python-headless",
    "scikit-image",
    "scipy",
    "torch",
)


class _Played(msgspec.Struct, omit_defaults=True):
    game: str
    seed: int
    steps: int
    recipe: str | None
    overrides: dict[str, Any]
    own_pipeline: bool
    own_wrappers: list[str] = msgspec.field(default_factory=list)


class _Stored(msgspec.Struct):
    format: str
    version: Annotated[int, msgspec.Meta(ge=1)]
    configuration: _Played
    versions: dict[str, str]
    stages: list[str]
    synthetic: dict[str, list[str]]
    game: dict[str, list[str]]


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
    game, seed, steps = game_label(configuration.game), configuration.seed, configuration.steps
    played = _Played(game, seed, steps, recipe, overrides, record.own_pipeline, record.own_wrappers)
    blocks = {name: _block(name, trace, record.stages) for name, trace in record.traces.items()}
    stored = _Stored(_FORMAT, _VERSION, played, record.versions, record.stages, **blocks)
    text = json.dumps(msgspec.to_builtins(stored), indent=1, ensure_ascii=False) + "\n"
    if len(text.encode()) > MAX_BYTES:
        raise ValueError(f"steps={configuration.steps} gives a file past the limit of {MAX_BYTES >> 20} MiB: use fewer")
    return text


def _block(input_name: str, trace: Trace, stages: list[str]) -> dict[str, list[str]]:
    columns = zip(*(row.checksums for row in trace), strict=True)
    block = dict(zip(_layer_keys(input_name, stages), map(_lines, columns), strict=True))
    return block | {"timesteps": [f"{i}: {describe_row(row)} frames={row.frames}" for i, row in enumerate(trace)]}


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
        return _parse(msgspec.convert(data, _Stored))
    except (ValueError, TypeError, OverflowError, msgspec.ValidationError) as error:
        raise ValueError(f"{path} is malformed: {str(error).rstrip('.')}. Restore it, or record it again") from error


def _load(path: Path) -> Any:
    try:
        return files.read_json(path, MAX_BYTES, "a golden file", "Restore it, or record it again")
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{path} does not exist: make it with `framestep golden record {path}`") from error


def _parse(stored: _Stored) -> Record:
    played = stored.configuration
    recipe = (from_old_differences if stored.version == 1 else recipe_with)(played.recipe, played.overrides)
    configuration = configure(game=played.game, recipe=recipe, seed=played.seed, steps=played.steps)
    traces = {name: _parse_trace(name, getattr(stored, name), stored.stages) for name in SOURCES}

    frames = {name: sum(row.frames for row in trace) for name, trace in traces.items()}
    if frames["synthetic"] != synthetic.NUM_FRAMES:
        raise ValueError(f'"synthetic" covers {frames["synthetic"]} frames of {synthetic.NUM_FRAMES}')
    if frames["game"] > MAX_GOLDEN_FRAMES:
        raise ValueError(f'"game" covers {frames["game"]:,} frames, past the limit of {MAX_GOLDEN_FRAMES:,}')
    if len(traces["game"]) != configuration.steps + 1:
        raise ValueError(f'"steps" is {configuration.steps}, but "game" has {len(traces["game"]) - 1}')
    return Record(configuration, played.own_pipeline, played.own_wrappers, stored.versions, stored.stages, traces)


def _parse_trace(name: str, block: dict[str, list[str]], stages: list[str]) -> Trace:
    keys = _layer_keys(name, stages)
    if missing := [key for key in (*keys, "timesteps") if key not in block]:
        raise ValueError(f'"{missing[0]:.100}" is missing')
    lines, columns = block["timesteps"], []
    for key in keys:
        words = " ".join(block[key]).split()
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


def installed_versions(own_pipeline: bool) -> dict[str, str]:
    versions = {}
    for name in _CORE + _COMMON_IN_PIPELINES * own_pipeline:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    system = {"python": platform.python_version(), "machine": platform.machine()}
    return versions | system | {"kernels": processors.kernel_variant()}


def changed_versions(record: Record) -> list[str]:
    """The possible causes of a difference."""
    recorded, now = record.versions, installed_versions(record.own_pipeline)
    pairs = ((name, recorded.get(name, "none"), now.get(name, "none")) for name in sorted(recorded | now))
    return [f"{name} {old} -> {new}" for name, old, new in pairs if old != new]
