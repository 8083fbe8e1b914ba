"""A recipe: a game's settings, a list of wrappers and a list of stages."""

from __future__ import annotations

import copy
import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dm_env

from .. import processors
from .._internal import checks, files
from .._internal.migrations import recipes as migrations
from ..environments.emulator.emulator import MAX_EPISODE_FRAMES, SEEDINGS
from ..environments.sources import Game
from ..environments.wrappers.observe import NAMES, checked_names
from ..processors.stage import Name, copied, find, rewritten, stage_name, walk
from . import assembly, hints, parts
from .declarations import Fire, Lives, Noops, check_order
from .settings import (
    STAGE_SETTINGS,
    USUAL,
    WRAPPER_SETTINGS,
    StageSettings,
    WrapperSettings,
    setting,
    stages_with,
    wrappers_with,
)

FILE_VERSION = 2
# The edits that a file may ask for, and what each takes.
_EDITS = {
    **dict.fromkeys(["insert_before", "insert_after", "replace_stage"], ("name", "stages")),
    "without": ("name",),
    "with_wrappers": ("wrappers",),
}


@dataclasses.dataclass(frozen=True, init=False, repr=False, eq=False)
class Recipe:
    """A protocol, declared. It is an immutable value that prints, compares, hashes and goes through JSON.

    Beside the game's settings it takes these, and settings such as `resize_shape`, which read and change the two lists:

    - `name` names it in messages and results.
    - `stages` is the pipeline. By default it takes gray, skips 4 frames, pools, resizes to 84 by 84 and stacks 4.
    - `wrappers` is what happens to the game, innermost first: `Noops`, `Fire`, `Lives`, `Observe` and any callable from
      a dm_env environment to another. By default there are none.
    - `pipeline` is a function that builds your own processor, in place of `stages`.
    """

    name: str = "custom"
    sticky_actions: float = setting(0.0, "Probability that a frame repeats the previous action.")
    full_action_space: bool = setting(False, "Uses all 18 actions, not the game's minimal set.")
    mode: int | None = setting(None, "ALE's game mode; none for the default.")
    difficulty: int | None = setting(None, "ALE's difficulty; none for the default.")
    max_episode_frames: int | None = setting(108_000, "Frame limit of a game; none for no limit.")
    cap_from: str = setting("reset", "Where the frame limit counts from.", ("reset", "first"), ["max_episode_frames"])
    seeding: str = setting("gymnasium", "How the seed reaches the game and the no-ops.", SEEDINGS)
    cap_counts_reset: bool = setting(True, "Counts ALE's own reset towards the limit.", needs=["max_episode_frames"])
    observe: tuple[str, ...] = setting((), f"Adds entries beside the image: any of {','.join(NAMES)}.", NAMES)
    rule_for_lives: str = "repeat"  # The `life_check` that `episodic_life=True` takes.
    wrappers: tuple[Any, ...] = ()
    stages: tuple[Any, ...] = tuple(filter(None, USUAL.places()))
    pipeline: Callable[[], processors.Processor] | None = None

    def __init__(self, name: str = "custom", **settings: Any) -> None:
        vars(self).update({field.name: field.default for field in dataclasses.fields(Recipe)}, _origins={})
        self._apply({"name": name} | settings)

    def replace(self, **overrides: Any) -> Recipe:
        """A copy with other settings. One that would have no effect, or break another, is refused by name."""
        implied: dict[str, Any] = {}
        if overrides.get("max_noops") == 0:
            implied["min_noops"] = 0
        if overrides.keys() & {"min_noops", "max_noops"}:
            implied["fire_counts_as_noop"] = False  # Explicit counts are no-ops really played.
        if self.pipeline is None and "max_abs_reward" in overrides:
            implied["reward_rule"] = None
        if self.pipeline is None and overrides.get("reward_rule") is not None:
            implied["max_abs_reward"] = None
        implied = {name: value for name, value in implied.items() if name not in overrides}
        recipe = self.with_differences(overrides | implied)
        _require_effect(recipe, overrides)
        _require_nothing_broken(self, recipe, overrides)
        named = [*overrides, *(WRAPPER_SETTINGS if overrides.get("wrappers") else ())]
        vars(recipe)["_origins"] = recipe._origins | dict.fromkeys(named, "override")
        return recipe

    def with_differences(self, differences: Mapping[str, Any]) -> Recipe:
        """Reverses `differences`. Unlike `replace`, it implies nothing, and lets a setting be without effect."""
        recipe = copy.copy(self)
        recipe._apply(differences)
        return recipe

    def _apply(self, settings: Mapping[str, Any]) -> None:
        given = {name: _checked(name, value) for name, value in settings.items() if not _is_left_out(name, value)}
        own = vars(self)
        own.update({name: value for name, value in given.items() if name in own})
        own["_origins"] = {name: origin for name, origin in self._origins.items() if name not in given}
        of_wrappers = {name: value for name, value in given.items() if name in WRAPPER_SETTINGS}
        of_stages = {name: value for name, value in given.items() if name in STAGE_SETTINGS}
        if self.pipeline is not None and (name := next(iter(of_stages or given.keys() & {"stages"}), None)):
            raise ValueError(f"{name} does nothing in {self.name}, which has its own pipeline: set it there")
        if None not in (given.get("max_abs_reward"), given.get("reward_rule")):
            raise ValueError(f"give max_abs_reward or reward_rule={given['reward_rule']!r}, not both")
        if not WrapperSettings.of(self.wrappers).episodic_life:
            own["rule_for_lives"] = of_wrappers.setdefault("life_check", self.rule_for_lives)
        own["wrappers"] = tuple(wrappers_with(self.wrappers, of_wrappers))
        own["stages"] = tuple(stages_with(self.stages, of_stages))
        check_order(self.wrappers)
        own["_read"] = vars(WrapperSettings.of(self.wrappers)) | vars(StageSettings.of(self.stages))
        if not self.episodic_life:
            self._read["life_check"] = self.rule_for_lives

    def origin_of(self, name: str) -> str:
        """Whether a setting is "built-in", "declared" or an "override". It decides against a game's own settings."""
        return self._origins.get(name, "declared")

    def is_chosen(self, name: str) -> bool:
        """Whether the user has overridden one of the game's settings, or declared it other than the default."""
        origin = self.origin_of(name)
        return origin == "override" or (origin == "declared" and getattr(self, name) != getattr(Recipe, name))

    def as_built_in(self) -> Recipe:
        """A copy of which the user has named no setting."""
        recipe = copy.copy(self)
        vars(recipe)["_origins"] = dict.fromkeys(SETTINGS, "built-in")
        return recipe

    def __getattr__(self, name: str) -> Any:
        """Gives a setting, such as `resize_shape`, as it was read from the lists."""
        if name in WRAPPER_SETTINGS or name in STAGE_SETTINGS:
            return self._read[name]
        raise AttributeError(f"a recipe has no {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *WRAPPER_SETTINGS, *STAGE_SETTINGS]

    def insert_before(self, name: Name, *stages: processors.Processor) -> Recipe:
        """A copy with `stages` in front of the stage of this name or class."""
        return self._edited(name, lambda found: (*parts.listed("stages", stages), found))

    def insert_after(self, name: Name, *stages: processors.Processor) -> Recipe:
        """A copy with `stages` behind the stage of this name or class."""
        return self._edited(name, lambda found: (found, *parts.listed("stages", stages)))

    def replace_stage(self, name: Name, stage: processors.Processor) -> Recipe:
        """A copy with `stage` in place of the stage of this name or class."""
        return self._edited(name, lambda _: parts.listed("stages", [stage]))

    def without(self, name: Name) -> Recipe:
        """A copy without the stage of this name or class."""
        return self._edited(name, lambda _: ())

    def with_wrappers(self, *wrappers: Any) -> Recipe:
        """A copy with `wrappers`, innermost first, around its own. They see every frame, as (frame, lives)."""
        return self.with_differences({"wrappers": (*self.wrappers, *wrappers)})

    def _edited(self, name: Name, change: Callable[[Any], Sequence[Any]]) -> Recipe:
        if self.pipeline is not None:
            raise ValueError(f"{self.name} has its own pipeline: edit the pipeline that its function builds")
        found = find(self.stages, name)
        stages = rewritten(self.stages, lambda stage: change(found) if stage is found else None)
        return self.with_differences({"stages": tuple(stages)})

    def processor(self) -> processors.Sequential:
        """Builds a new pipeline, for timesteps whose observation is (rgb, lives)."""
        if self.pipeline is None:
            return processors.Sequential(*map(copied, self.stages))
        built = self.pipeline()
        if not callable(built):
            raise TypeError(f"the pipeline function of {self.name} must return a processor, got {built!r:.100}")
        return built if isinstance(built, processors.Sequential) else processors.Sequential(built)

    def environment(self, game: Game, seed: int | None = None) -> dm_env.Environment:
        """Builds the game with this recipe's wrappers, for an agent that holds its own `processor()`.

        Args:
            game: An Atari game's name, or a function that builds a Gymnasium or dm_env environment.
            seed: Seeds the game and its no-ops.

        Returns:
            An environment that gives every frame, as (frame, lives).
        """
        return assembly.build_frames(self, game, seed)[1]

    def has_code(self) -> bool:
        """Whether the pipeline, a stage or a wrapper is the user's own."""
        return self.pipeline is not None or not all(map(parts.is_data, (*self.stages, *self.wrappers)))

    def without_code(self) -> Recipe:
        """What a file can hold of this recipe."""
        lists = {"stages": parts.only_data(self.stages), "wrappers": parts.only_data(self.wrappers)}
        return self.with_differences({"pipeline": None, **lists})

    def disabled_by(self, name: str) -> str | None:
        """The setting, with its value, that leaves the named one without effect, if there is one."""
        if name == "cap_counts_reset" and self.cap_from == "first":
            return "cap_from='first'"
        needs = SETTINGS[name].metadata["needs"] if name in SETTINGS else ()
        return next((f"{need}={getattr(self, need)}" for need in needs if not getattr(self, need)), None)

    def differences(self, base: Recipe) -> dict[str, Any]:
        """The settings, and where they do not suffice the lists, that make this recipe of `base`, but for its name."""
        changes = {name: getattr(self, name) for name in SETTINGS if getattr(self, name) != getattr(base, name)}
        changes = {name: value for name, value in changes.items() if not self.disabled_by(name)}
        lists = ("stages", STAGE_SETTINGS, stages_with), ("wrappers", WRAPPER_SETTINGS, wrappers_with)
        for field, names, changed in lists:
            values = {name: changes[name] for name in names if name in changes}
            if field == "wrappers" and not base.episodic_life:
                values.setdefault("life_check", base.rule_for_lives)
            try:
                suffice = _are_alike(changed(getattr(base, field), values), getattr(self, field))
            except ValueError:
                suffice = False
            if not suffice:
                changes = {name: value for name, value in changes.items() if name not in names}
                changes[field] = getattr(self, field)
        return changes if self.pipeline == base.pipeline else changes | {"pipeline": self.pipeline}

    def to_dict(self) -> dict[str, Any]:
        """The recipe as JSON can hold it. `from_dict` reverses it."""
        if self.has_code():
            raise ValueError(
                f"{self.name} has its own pipeline, stage or wrapper, which is code and cannot be stored as data"
            )
        return {name: parts.to_data(value) for name, value in self._declaration().items() if name != "pipeline"}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Recipe:
        """Builds a recipe from what `to_dict` gave in any release. It runs no code, and what is left out is default."""
        if not isinstance(settings, Mapping):
            raise ValueError(f"a recipe's settings must be a mapping, got {settings!r:.100}")
        given = migrations.upgraded(settings, FILE_VERSION)
        edits = given.pop("edits", ())
        recipe = cls(**given)
        _require_effect(recipe, given)
        return _with_edits(recipe, edits)

    def save(self, path: files.Path) -> None:
        """Writes the recipe to a `.json` file that `recipes.get` and `--recipe` take."""
        text = json.dumps({"version": FILE_VERSION} | self.to_dict(), indent=1)
        with files.atomic_write(path, "w") as file:
            file.write(text + "\n")

    def _declaration(self) -> dict[str, Any]:
        unused = {"rule_for_lives"} if self.episodic_life or self.rule_for_lives == Recipe.rule_for_lives else set()
        names = [field.name for field in dataclasses.fields(Recipe) if field.name not in unused]
        return {name: getattr(self, name) for name in names if not self.disabled_by(name)}

    def _compared(self) -> tuple[str, Any]:
        """Recipes of one name are equal if they play alike."""
        values = self._declaration()
        return _key([values[name] for name in values if name not in ("rule_for_lives", "pipeline")]), self.pipeline

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared()[0])

    def __repr__(self) -> str:
        own = {name: value for name, value in self._declaration().items() if name != "stages" or not self.pipeline}
        shown = [f"{name}={value!r}" for name, value in own.items() if _key(value) != _key(getattr(Recipe, name))]
        return f"Recipe({', '.join(shown)})"


_OF_THE_GAME = [(field.name, field) for field in dataclasses.fields(Recipe) if field.metadata]
# Each has a flag. Score files are labelled in this order.
SETTINGS = dict([*_OF_THE_GAME[:6], *WRAPPER_SETTINGS.items(), *STAGE_SETTINGS.items(), *_OF_THE_GAME[6:]])
FIELDS = ("name", *SETTINGS, "rule_for_lives", "wrappers", "stages", "pipeline")


def _key(value: Any) -> str:
    """Built-in parts compare by their settings, and a user's own by identity."""
    return json.dumps(parts.to_data(value), default=id)


def _are_alike(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return len(one) == len(other) and all(a is b or _key(a) == _key(b) for a, b in zip(one, other, strict=True))


def _is_left_out(name: str, value: Any) -> bool:
    return value is None and name in ("stages", "wrappers")


def _checked(name: str, value: Any) -> Any:
    """The numbers that go into a stage or a wrapper are checked there."""
    if name in ("stages", "wrappers"):
        return parts.listed(name, value)
    value = parts.plain(value)
    match hints.checked_name(name, FIELDS):
        case "name" if not isinstance(value, str):
            raise ValueError(f"name must be text, got {value!r:.100}")
        case "pipeline" if value is not None and (not callable(value) or _is_processor(value)):
            raise TypeError(
                "pipeline must be a function that builds a new processor, such as `lambda: Sequential(...)`, "
                f"got a {type(value).__name__}"
            )
        case "name" | "pipeline":
            return value
        case "filled_rows" if not isinstance(value, tuple):
            raise ValueError(f"filled_rows must be a tuple of row numbers, got {value!r:.100}")
        case "sticky_actions":
            return checks.fraction(name, value)
        case "mode" | "difficulty" | "max_episode_frames" if value is not None:
            return checks.integer(name, value, int(name == "max_episode_frames"), MAX_EPISODE_FRAMES)
        case "life_check" | "rule_for_lives":
            return Lives.from_summary(value).summary
        case "observe":
            return checked_names(() if value is None else value)
    field = SETTINGS[name]
    if isinstance(field.default, bool):
        return checks.boolean(name, value)
    if field.metadata["choices"] and value != field.default:
        return checks.choice(name, value, field.metadata["choices"])
    return value


def _is_processor(value: Any) -> bool:
    return hasattr(value, "reset") and not isinstance(value, type)


def _require_effect(recipe: Recipe, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        is_true_anyway = name == "fire_counts_as_noop" and not value
        if (cause := recipe.disabled_by(name)) and not is_true_anyway:
            raise ValueError(f"{name} does nothing in {recipe.name} with {cause}: change that too")


def _require_nothing_broken(base: Recipe, recipe: Recipe, overrides: Mapping[str, Any]) -> None:
    if "resize_shape" in overrides and recipe.resize_shape != base.resize_shape:
        kinds = [type(stage) for stage in walk(*(recipe if recipe.resize_shape else base).stages)]
        after_resize = kinds[kinds.index(processors.Resize) :]
        for name, kind in ("crop_rows", processors.Crop), ("filled_rows", processors.FillRows):
            if kind in after_resize and getattr(recipe, name) and name not in overrides:
                raise ValueError(
                    f"resize_shape={recipe.resize_shape} does not fit {base.name}, whose {name} count rows of a "
                    f"{base.resize_shape} image: use another recipe, or give {name} too"
                )
    only_adds = overrides.get("wrappers") and not any(
        isinstance(each, Noops | Fire | Lives) for each in recipe.wrappers
    )
    present = {"no-ops": base.max_noops, "presses": base.fire_reset, "rule for lives": base.episodic_life}
    if only_adds and (dropped := ", ".join(name for name in present if present[name])):
        raise ValueError(
            f"wrappers= replaces the whole list, so {base.name} would lose its {dropped}. To keep them, use "
            f"recipes.get({base.name!r}).with_wrappers({stage_name(recipe.wrappers[0])})"
        )


def _with_edits(recipe: Recipe, edits: Any) -> Recipe:
    """Makes the edits that a file lists."""
    if not isinstance(edits, list | tuple) or not all(isinstance(edit, Mapping) for edit in edits):
        raise ValueError(f'edits must be a list such as [{{"type": "without", "name": "Resize"}}], got {edits!r:.100}')
    if len(edits) > parts.MAX_PARTS:
        raise ValueError(f"edits has {len(edits):,} entries, past the limit of {parts.MAX_PARTS}")
    for edit in edits:
        method = checks.choice("type of edit", edit.get("type"), _EDITS)
        if edit.keys() != {"type", *_EDITS[method]} or not isinstance(edit.get("name", ""), str):
            raise ValueError(f"the edit {method} takes {' and '.join(_EDITS[method])}, got {edit!r:.100}")
        field = "wrappers" if method == "with_wrappers" else "stages"
        place = [edit["name"]] if "name" in edit else []
        recipe = getattr(recipe, method)(*place, *parts.listed(field, edit.get(field, ())))
    return recipe
