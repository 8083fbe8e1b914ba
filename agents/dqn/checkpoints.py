"""Checkpoint files: zip archives of JSON and .npy members, so that loading one runs no code."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import pathlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import dm_env
import numpy as np

from ... import golden, recipes
from ..._internal import files, imports, states
from ..._internal.migrations import checkpoints as migrations
from ...environments import trials
from ...recipes.catalog import built_in_base
from ...recipes.making import make
from ..labels import recipe_label
from .settings import DQNSettings

if TYPE_CHECKING:
    from ..loop import Agent

FILE_NAME = "checkpoint.npz"
_FORMAT = "framestep checkpoint"
_VERSION = 3
_MAX_MEMBER_BYTES = 1 << 31
_FOREIGN_MODELS = (
    "To evaluate another trainer's model, write a function that loads it and returns an object with step(timestep) and "
    "reset(). Then give --agent=module:function --agent_argument=path=FILE"
)


@dataclasses.dataclass(frozen=True)
class Description:
    """What a checkpoint was trained on.

    Attributes:
        game: ale-py's name for it.
        recipe: A file holds it without the user's code.
        golden_hash: Of the recipe's pipeline.
        seed: The run's.
        settings: The agent's.
        steps: How far the run has come.
        weights_hash: Tells one trained network from another.
        own_code: Whether the recipe has a pipeline, a stage or a wrapper of the user's.
        trial: What that code did in a trial. None where there is nothing to compare with.
        first_version: The format's version when the run began.
    """

    game: str
    recipe: recipes.Recipe
    golden_hash: str
    seed: int
    settings: DQNSettings
    steps: int = 0
    weights_hash: str = ""
    own_code: bool = False
    trial: str | None = None
    first_version: int = _VERSION

    def recipe_to_play(
        self, named: str | recipes.Recipe | None, overrides: Mapping[str, Any] | None = None, allow_other: bool = False
    ) -> recipes.Recipe:
        """The recipe of training, or the named one. Unless `allow_other`, it must play as that of training did."""
        if named is None and self.own_code:
            raise ValueError(
                f"the checkpoint's recipe {self.recipe.name!r} has code of your own, and a file holds no code: "
                "name it again, with --recipe=module:name or recipe=..."
            )
        overrides = overrides or {}
        chosen = self.as_meant(recipes.get(self.recipe if named is None else named, **overrides), overrides)
        # Training gives any recipe a discount, which changes no action.
        discounted = chosen.without_code().with_differences({"additional_discount": self.recipe.additional_discount})
        differs = discounted.differences(self.recipe) or chosen.has_code() != self.own_code
        if not differs and not self.own_code:
            return self.recipe
        if allow_other:
            return chosen
        if differs:
            raise ValueError(
                f"the checkpoint was trained under recipe {recipe_label(self.recipe)!r}"
                f"{' with code of your own' * self.own_code}, not {recipe_label(chosen)!r}: "
                "leave the recipe's settings out or name it as it was, or give --allow_other_recipe"
            )
        if change := self.change_in_code(of_new_run(self.game, chosen, self.seed, self.settings)):
            raise ValueError(
                f"the checkpoint was trained on other timesteps than recipe {chosen.name!r} gives ({change}): "
                "name the recipe as it was, or give --allow_other_recipe"
            )
        return chosen

    def as_meant(self, named: recipes.Recipe, overrides: Mapping[str, Any]) -> recipes.Recipe:
        """`named`, as the release that began this run would have understood it."""
        base = built_in_base(self.recipe)
        return migrations.as_meant_in_training(named, overrides, self.recipe, base, self.first_version)

    def change_in_code(self, now: Description) -> str | None:
        """How the user's code plays otherwise `now`, if it does."""
        if now.golden_hash != self.golden_hash:
            return f"its pipeline had the golden hash {self.golden_hash[:12]}, and now has {now.golden_hash[:12]}"
        if self.trial not in (None, now.trial):
            return "a wrapper or a stage of your own now does something else"
        return None


def of_new_run(game: str, recipe: recipes.Recipe, seed: int, settings: DQNSettings) -> Description:
    """It runs the recipe, since nothing else tells whether a user's code is still the same."""
    trial = trials.fingerprint(lambda: make(game, recipe=recipe, seed=0)) if recipe.has_code() else None
    return Description(game, recipe, _pipeline_hash(recipe), seed, settings, own_code=recipe.has_code(), trial=trial)


def _pipeline_hash(recipe: recipes.Recipe) -> str:
    """The golden hash of the pipeline. One that takes other frames is hashed by its names, and left to the trial."""
    try:
        return golden.fingerprint(recipe)
    except Exception:  # A user's stage may refuse those frames in any way. A real fault shows again in play.
        return hashlib.sha256(re.sub(" at 0x[0-9a-fA-F]+", "", str(recipe.processor())).encode()).hexdigest()


def describe(path: str | os.PathLike[str]) -> Description:
    """Reads the header of a checkpoint, or of the one in a run's folder. It needs no torch.

    A checkpoint is refused if its recipe no longer gives the timesteps that it was trained on.
    """
    with read(path) as (description, _):
        return description


def load_agent(
    path: str | os.PathLike[str], *, recipe: str | recipes.Recipe | None = None, seed: int | None = None
) -> Agent:
    """Loads a trained agent, which no longer learns.

    It runs on the CPU, and sets PyTorch to one thread, so that a seed gives the same game on any number of cores.

    Args:
        path: A checkpoint, or its run's folder.
        recipe: The recipe to see the game through. By default it is the checkpoint's, unless that had your own stage.
        seed: Seeds the agent's random actions.

    Returns:
        An agent for the raw frames of `recipe.environment(game, seed)`.
    """
    with read(path) as (description, members):
        weights = states.decode(members["network"])
    chosen = description.recipe_to_play(recipe, allow_other=True)
    with chosen.environment(description.game, 0) as environment:
        return build_agent(description.settings, weights, chosen, environment, seed)


def build_agent(
    settings: DQNSettings,
    weights: dict[str, np.ndarray],
    recipe: recipes.Recipe,
    environment: dm_env.Environment,
    seed: int | None,
) -> Agent:
    """An agent that plays by `weights` on the raw frames of `environment`."""
    imports.require("torch", extra="train").set_num_threads(1)
    from .agent import QPlayer

    num_actions = environment.action_spec().num_values
    player = QPlayer(recipe.processor(), environment.observation_spec(), num_actions, settings, seed)
    for name, needed in player.network.get_weights().items():
        if weights[name].shape != needed.shape:
            raise ValueError(
                f"the checkpoint's network does not fit the pictures or the {num_actions} actions of recipe "
                f"{recipe.name!r} ({name} has shape {weights[name].shape}, not {needed.shape}): keep the "
                "picture size, the stack and the action set that it was trained with"
            )
    player.network.set_weights(weights)
    return player


def hash_weights(encoded_weights: Any) -> str:
    arrays = states.decode(encoded_weights).values()
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def write(path: pathlib.Path, description: Description, members: Mapping[str, Any]) -> None:
    """Replaces `path` atomically. Each member is an array or plain data."""
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        **vars(description),
        "recipe": description.recipe.without_code().to_dict(),
        "settings": vars(description.settings),
    }
    # np.savez_compressed has no choice of level, and its own is several times slower on a replay.
    with (
        files.atomic_write(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, value in {"header": header, **members}.items():
            if isinstance(value, np.ndarray):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, value, allow_pickle=False)
            else:
                archive.writestr(f"{name}.json", json.dumps(value))


@contextlib.contextmanager
def read(path: str | os.PathLike[str]) -> Iterator[tuple[Description, Mapping[str, Any]]]:
    """The checked header, and the members, which are read only as the block asks for them."""
    path = files.user_path(path)
    if path.is_dir():
        path /= FILE_NAME
    if not path.is_file():
        raise FileNotFoundError(f"there is no checkpoint at {path}: name the output_dir of `framestep train`")
    try:
        with path.open("rb") as file, _as_damage(zipfile.ZipFile, file) as archive:
            members = _Members(archive)
            if "header" not in list(members):
                raise ValueError(f"{path} is no framestep checkpoint. {_FOREIGN_MODELS}")
            yield _check_header(path, members["header"]), members
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, json.JSONDecodeError) as error:
        if path.suffix.lower() != ".npz":
            raise ValueError(f"{path} is no framestep checkpoint ({error!s:.200}). {_FOREIGN_MODELS}") from error
        raise ValueError(
            f"{path} is damaged or is no framestep checkpoint ({type(error).__name__}: {error!s:.200}): "
            f"restore it from a copy. Otherwise train in a new folder; a sound {FILE_NAME} can still be evaluated"
        ) from error


def _as_damage(open_: Callable[[Any], Any], source: Any) -> Any:
    """zipfile takes a damaged header for a wrong offset, a password or a method that it lacks."""
    try:
        return open_(source)
    except (OSError, RuntimeError, ValueError) as error:
        raise zipfile.BadZipFile(error) from error


def _check_header(path: pathlib.Path, header: dict[str, Any]) -> Description:
    if header["format"] != _FORMAT or header["version"] not in range(1, _VERSION + 1):
        raise ValueError(
            f"{path} has format {header['format']!r} version {header['version']!r}, and this framestep reads "
            f"{_FORMAT!r} up to version {_VERSION}: use the framestep that wrote it"
        )
    header = migrations.header(header)
    fields = {field.name: header[field.name] for field in dataclasses.fields(Description)}
    fields.update(recipe=recipes.Recipe.from_dict(header["recipe"]), settings=DQNSettings(**header["settings"]))
    description = Description(**fields)
    if description.own_code:
        return description
    golden_hash = _pipeline_hash(description.recipe)
    if golden_hash != description.golden_hash:
        raise ValueError(
            f"{path} was trained on other timesteps than recipe {description.recipe.name!r} gives here "
            f"(golden hash {description.golden_hash}, now {golden_hash}): use the framestep that wrote it"
        )
    return description


class _Members(Mapping[str, Any]):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {os.path.splitext(entry.filename)[0]: entry for entry in archive.infolist()}

    def __getitem__(self, name: str) -> Any:
        entry = self._entries[name]
        if entry.file_size > _MAX_MEMBER_BYTES:
            raise zipfile.BadZipFile(f"{entry.filename} is past the limit of 2 GiB")
        with _as_damage(self._archive.open, entry) as member:
            if entry.filename.endswith(".npy"):
                return np.lib.format.read_array(member, allow_pickle=False)
            return json.load(member)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
