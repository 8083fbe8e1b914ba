"""The files of one training run: what is saved, in which order, and who may go on from it."""

from __future__ import annotations

import csv
import dataclasses
import os
import pathlib
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._internal import files, imports
from ...recipes.recipe import without_code
from ..labels import as_text, recipe_label
from . import checkpoints, learning_curve
from .settings import OF_THE_MACHINE

if TYPE_CHECKING:
    from .agent import DQNAgent

RESUME_FILE = "resume.npz"
SCORES_FILE = "scores.csv"
CURVE_FILE = "learning_curve.png"
_DERIVED_FILES = (checkpoints.FILE_NAME, SCORES_FILE, CURVE_FILE)
_SCORES_VERSION = 1
# The settings that may differ when a run goes on.
_CHANGEABLE = ("steps", "evaluation_epsilon", *OF_THE_MACHINE)


class TrainingGame(NamedTuple):
    """A whole game: the agent's step count at its end, its raw score and its length."""

    step: int
    score: float
    frames: int


class RunFolder:
    """A context that holds the folder's lock. Only resume.npz is read back: the other files follow from it."""

    def __init__(self, path: str | os.PathLike[str], description: checkpoints.Description) -> None:
        self._path = pathlib.Path(path)
        self._description = description

    def __enter__(self) -> RunFolder:
        if self._path.exists() and not self._path.is_dir():
            raise NotADirectoryError(f"output_dir {self._path} is a file: name a folder")
        self._path.mkdir(parents=True, exist_ok=True)
        filelock = imports.require("filelock", extra="train")
        self._lock = filelock.FileLock(self._path / ".lock")
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise RuntimeError(
                f"another run is training in {self._path}: stop it, or choose another output_dir"
            ) from None
        # A save that was killed leaves its unfinished file, which can be large.
        for name in (RESUME_FILE, *_DERIVED_FILES):
            for partial in self._path.glob(f".{name}.*.partial"):
                partial.unlink()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._lock.release()

    def has_run(self) -> bool:
        """Whether there is a run to go on with. Results that a new run would overwrite are an error."""
        if (self._path / RESUME_FILE).exists():
            return True
        for name in _DERIVED_FILES:
            if (self._path / name).exists():
                raise FileExistsError(
                    f"{self._path} holds {name} but no {RESUME_FILE} to go on from: choose another output_dir"
                )
        return False

    def save(self, agent: DQNAgent, environment: Any, games: list[TrainingGame]) -> None:
        members = {**agent.get_state(), "environment": environment.get_state(), "games": games}
        description = dataclasses.replace(
            self._description, steps=agent.steps, weights_hash=checkpoints.hash_weights(members["network"])
        )
        checkpoints.write(self._path / RESUME_FILE, description, members)
        self._write_derived(description, members["network"], games)

    def restore(self, agent: DQNAgent, environment: Any) -> list[TrainingGame]:
        with checkpoints.read(self._path / RESUME_FILE) as (saved, members):
            self._check_same_run(saved)
            agent.set_state(members)
            environment.set_state(members["environment"])
            games = [TrainingGame(*row) for row in members["games"]]
            network = members["network"]
        # The run may have been killed after it replaced resume.npz and before the files that follow it.
        self._write_derived(
            dataclasses.replace(self._description, steps=saved.steps, weights_hash=saved.weights_hash), network, games
        )
        return games

    def _check_same_run(self, saved: checkpoints.Description) -> None:
        was, now = _identity(saved), _identity(self._description)
        changes = [
            f"{name}={was.get(name)!r:.80}, not {now.get(name)!r:.80}"
            for name in was | now
            if was.get(name) != now.get(name)
        ]
        if changes:
            shown = "; ".join(changes[:4]) + ("; and more" if len(changes) > 4 else "")
            raise ValueError(
                f"{self._path} holds a run with {shown}. Repeat its arguments to go on with it, "
                "or choose another output_dir"
            )
        if saved.steps > self._description.settings.steps:
            raise ValueError(
                f"the run in {self._path} is at step {saved.steps}, past steps="
                f"{self._description.settings.steps}: ask for more steps, or choose another output_dir"
            )

    def _write_derived(self, description: checkpoints.Description, network: Any, games: list[TrainingGame]) -> None:
        checkpoints.write(self._path / checkpoints.FILE_NAME, description, {"network": network})
        run, settings = (
            (description.game, description.seed),
            (as_text(recipe_label(description.recipe)), _SCORES_VERSION),
        )
        with files.atomic_write(self._path / SCORES_FILE, "w") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(("game", "seed", *TrainingGame._fields, "recipe", "format_version"))
            writer.writerows((*run, step, round(score), frames, *settings) for step, score, frames in games)
        learning_curve.draw(
            self._path / CURVE_FILE,
            steps=[game.step for game in games],
            scores=[game.score for game in games],
            last_step=description.steps,
            title=f"DQN on {description.game}, recipe {description.recipe.name}, seed {description.seed}",
        )


def _identity(description: checkpoints.Description) -> dict[str, Any]:
    """What makes two runs the same run, by the names that a user gives them."""
    recipe = without_code(description.recipe).to_dict()
    recipe["golden hash"] = description.golden_hash if description.own_code else None
    settings = {name: value for name, value in vars(description.settings).items() if name not in _CHANGEABLE}
    return {"game": description.game, "seed": description.seed, "recipe": recipe.pop("name"), **recipe, **settings}
