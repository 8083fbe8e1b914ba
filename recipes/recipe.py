"""A recipe: one protocol as a value, and how overrides change it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dm_env

from .. import environments, processors
from .._internal import checks, files
from ..environments.emulator import MAX_EPISODE_FRAMES, SEEDINGS
from ..processors import arithmetic, repeat, stack
from . import assembly, parts, shorthand
from .editing import LISTINGS, crops_resized_rows
from .wrapper_declarations import GENERATORS, LIFE_RULES, check_order

FILE_VERSION = 1
# What other libraries call our fields.
_OTHER_NAMES = {
    **dict.fromkeys(["repeat_action_probability", "action_repeat_probability"], "sticky_actions"),
    **dict.fromkeys(["reward_clip", "clip_reward", "clip_rewards", "reward_clipping"], "max_abs_reward"),
    **dict.fromkeys(["frameskip", "frame_skip", "skip"], "num_action_repeats"),
    **dict.fromkeys(["stack_num", "stack_size", "n_stack", "frame_stack", "framestack"], "num_stacked_frames"),
    **dict.fromkeys(["screen_size", "img_height", "img_width"], "resize_shape"),
    **dict.fromkeys(["gray_scale", "grayscale", "grayscale_obs"], "grayscaling"),
    **dict.fromkeys(["max_num_frames_per_episode", "max_episode_steps"], "max_episode_frames"),
    **dict.fromkeys(["terminal_on_life_loss", "episode_life"], "episodic_life"),
    "noop_max": "max_noops",
    "use_fire_reset": "fire_reset",
}


def _field(default: Any, text: str, choices: Sequence[str] = (), needs: str = "", new: bool = False) -> Any:
    """`text` is the help of the field's flag. The field does nothing while the one that it `needs` is off."""
    return dataclasses.field(default=default, kw_only=new, metadata={"help": text, "choices": choices, "needs": needs})


def _noting_what_is_given(cls: Any) -> Any:
    """Lets `__post_init__` tell an argument that was given from a default."""
    init = cls.__init__

    @functools.wraps(init)
    def noting(self: Any, *arguments: Any, **keywords: Any) -> None:
        vars(self)["_given"] = {*FIELDS[: len(arguments)], *keywords}
        init(self, *arguments, **keywords)

    cls.__init__ = noting
    return cls


@_noting_what_is_given
@dataclasses.dataclass(frozen=True, repr=False)
class Recipe:
    """A protocol, declared. It is an immutable value that prints, compares, hashes and goes through JSON.

    Args:
        name: Names the recipe in messages and results.
        stages: The pipeline, as a list of stages in any order. Without it, the fields from
            `zero_discount_on_life_loss` on are shorthand for the usual order. With it, they read and edit the list.
        wrappers: What happens to the game, as a list of `Noops`, `Fire` and `Lives`, innermost first. The fields from
            `min_noops` to `life_check` stand for it in the same way.
        pipeline: A function that builds your own processor, in place of `stages` and its fields.

    docs/recipes.md explains each of the other fields.
    """

    name: str = "custom"

    sticky_actions: float = _field(0.0, "Probability that a frame repeats the previous action.")
    full_action_space: bool = _field(False, "Uses all 18 actions, not the game's minimal set.")
    mode: int | None = _field(None, "ALE's game mode; none for the game's default.")
    difficulty: int | None = _field(None, "ALE's difficulty; none for the game's default.")
    max_episode_frames: int | None = _field(108_000, "Truncates a game after this many frames; none for no cap.")
    cap_from: str = _field("reset", "Where the cap starts to count.", ("reset", "first"), "max_episode_frames")
    min_noops: int = _field(0, "Fewest no-ops at the start.")
    max_noops: int = _field(0, "Most no-ops at the start; 0 turns them off.")
    noop_generator: str = _field("np_random", "What draws the number of no-ops.", GENERATORS, "max_noops")
    fire_reset: bool = _field(False, "Presses FIRE at the start, in games that have it.")
    fire_style: str = _field(
        "two_presses", "How FIRE is pressed.", ("two_presses", "one_press", "before_noops", "after_noops"), "fire_reset"
    )
    fire_counts_as_noop: bool = _field(False, "Plays one no-op fewer where FIRE is pressed.", needs="fire_reset")
    episodic_life: bool = _field(False, "Ends the episode when a life is lost.")
    life_check: str = _field("repeat", "The rule for lost lives.", LIFE_RULES, "episodic_life")

    pipeline: Callable[[], processors.Processor] | None = None

    zero_discount_on_life_loss: bool = _field(False, "Sets the discount to 0 when a life is lost.")
    num_action_repeats: int = _field(4, "Frames for which each action is repeated.")
    num_pooled_frames: int = _field(2, "How many of a repeat's last frames are max-pooled.")
    short_repeat: str = _field("last_frames", "What an ending inside a repeat shows.", repeat.SHORT_REPEATS)
    recolor_eatable_ghosts: bool = _field(False, "Turns Ms. Pac-Man's blue ghosts black.")
    grayscaling: bool = _field(True, "Converts pictures to gray.")
    gray_method: str = _field("emulator", "The formula for gray.", tuple(arithmetic.GRAY), "grayscaling")
    resize_shape: tuple[int, int] | None = _field((84, 84), "HEIGHT,WIDTH of the picture; none keeps the frame's.")
    resize_method: str = _field("area", "The resize filter.", ("area", "bilinear", "linear", "nearest"), "resize_shape")
    crop_rows: tuple[int, int] | None = _field(None, "START,STOP of the rows to keep after the resize; none for all.")
    filled_rows: tuple[int, ...] = _field((), "Rows to paint over, such as 0,90,91.")
    num_stacked_frames: int = _field(4, "Pictures in each observation.")
    stack_padding: str = _field("zeros_before", "What fills the stack at the start.", stack.PADDINGS)
    layout: str = _field("hwc", "The order of the axes.", ("hwc", "chw", "cwh"))
    max_abs_reward: float | None = _field(None, "Clips rewards to this bound; none leaves them raw.")
    reward_rule: str | None = _field(None, "Replaces rewards; none leaves them raw.", tuple(shorthand.REWARD_RULES))
    additional_discount: float = _field(1.0, "Factor on each step's discount, from 0 to 1.")

    merge_channels: bool = _field(False, "Joins the stack and the colours into one axis.", new=True)
    seeding: str = _field("gymnasium", "How the seed reaches the game and the no-ops.", SEEDINGS, new=True)
    stages: Sequence[Any] | None = dataclasses.field(default=None, kw_only=True)
    wrappers: Sequence[Any] | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        given = vars(self).pop("_given", set(FIELDS))
        # `dataclasses.replace` and `to_dict` pass every field on, whether or not it is meant as an override.
        copied = given.issuperset(name for name in FIELDS[: FIELDS.index("merge_channels")])
        if self.pipeline is not None and not copied:
            _refuse_beside_pipeline(self, given)
        viewed = {
            name for field, listing in LISTINGS.items() if getattr(self, field) is not None for name in listing.fields
        }
        for field in dataclasses.fields(Recipe):
            if field.metadata:
                self._check_field(field, lenient=field.name in viewed)
        for name, listing in LISTINGS.items():
            if (value := getattr(self, name)) is not None:
                edited = () if copied and type(value) is not parts.Parts else given.intersection(listing.fields)
                value = listing.edit(parts.listed(name, value), {field: getattr(self, field) for field in edited})
                checks.store(self, **{name: value}, **listing.read(value))
        self._check_game()
        self._check_pipeline()

    def _check_field(self, field: dataclasses.Field[Any], lenient: bool) -> None:
        """A field that is a view of a list is checked by the part that it edits."""
        value, choices = parts.plain(getattr(self, field.name)), field.metadata["choices"]
        if isinstance(field.default, bool):
            value = checks.boolean(field.name, value)
        elif choices and value != field.default and not (lenient and field.name in LISTINGS["stages"].fields):
            checks.choice(field.name, value, choices)
        checks.store(self, **{field.name: value})

    def _check_game(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError(f"name must be text, got {self.name!r:.100}")
        checks.fraction("sticky_actions", self.sticky_actions)
        for name, least in ("mode", 0), ("difficulty", 0), ("max_episode_frames", 1):
            if getattr(self, name) is not None:
                checks.integer(name, getattr(self, name), least, MAX_EPISODE_FRAMES)
        shorthand.wrappers(self)  # Each declaration checks its own arguments.
        check_order(self.wrappers or ())

    def _check_pipeline(self) -> None:
        is_processor = hasattr(self.pipeline, "reset") and not isinstance(self.pipeline, type)
        if self.pipeline is not None and (is_processor or not callable(self.pipeline)):
            raise TypeError(
                "pipeline must be a function that builds a new processor, such as `lambda: Sequential(...)`, "
                f"got a {type(self.pipeline).__name__}"
            )
        if self.stages is not None:
            return
        if self.grayscaling and self.gray_method == "float32" and self.resize_shape and self.resize_method != "area":
            raise ValueError("gray_method='float32' can be resized by area only: change resize_method too")
        if self.reward_rule is not None and self.max_abs_reward is not None:
            raise ValueError(f"give max_abs_reward or reward_rule={self.reward_rule!r}, not both")
        if not isinstance(self.filled_rows, tuple):
            raise ValueError(f"filled_rows must be a tuple of row numbers, got {self.filled_rows!r:.100}")
        if self.merge_channels and self.grayscaling:
            raise ValueError(f"merge_channels does nothing in {self.name} with grayscaling=True: change that too")
        shorthand.stages(self)  # Each stage checks its own arguments.

    def replace(self, **overrides: Any) -> Recipe:
        """Derives another recipe.

        Args:
            **overrides: New values of fields. One that would have no effect, or break another, is refused by name.

        Returns:
            A copy with those values.
        """
        for name in overrides:
            _check_name("override", name)
        if None not in (overrides.get("max_abs_reward"), overrides.get("reward_rule")):
            raise ValueError(f"give max_abs_reward or reward_rule={overrides['reward_rule']!r}, not both")
        implied: dict[str, Any] = {}
        if overrides.get("max_noops") == 0:
            implied["min_noops"] = 0
        if overrides.keys() & {"min_noops", "max_noops"}:
            implied["fire_counts_as_noop"] = False  # Explicit counts are no-ops really played.
        if overrides.keys() & {"max_abs_reward", "reward_rule"}:
            implied |= {"max_abs_reward": None, "reward_rule": None}
        recipe = with_fields(self, implied | overrides)

        if recipe.pipeline is not None:
            _refuse_beside_pipeline(recipe, overrides)
        for name in overrides:
            if (needed := _NEEDS.get(name)) and not getattr(recipe, needed):
                off = f"{needed}={getattr(recipe, needed)}"
                raise ValueError(f"{name} does nothing in {recipe.name} with {off}: change that too")
        for name in (
            ("crop_rows", "filled_rows") if "resize_shape" in overrides and crops_resized_rows(recipe.stages) else ()
        ):
            if recipe.resize_shape != self.resize_shape and getattr(recipe, name) and name not in overrides:
                raise ValueError(
                    f"resize_shape={recipe.resize_shape} does not fit {self.name}, whose {name} count rows of a "
                    f"{self.resize_shape} picture: use another recipe, or give {name} too"
                )
        return recipe

    def processor(self) -> processors.Sequential:
        """Builds the recipe's pipeline.

        Returns:
            A new pipeline, for timesteps whose observation is (rgb, lives).
        """
        if self.pipeline is None:
            return processors.Sequential(
                *(shorthand.stages(self) if self.stages is None else parts.new_stages(self.stages))
            )
        built = self.pipeline()
        if not callable(built):
            raise TypeError(f"the pipeline function of {self.name} must return a processor, got {built!r:.100}")
        return built if isinstance(built, processors.Sequential) else processors.Sequential(built)

    def environment(self, game: str, seed: int | None = None) -> dm_env.Environment:
        """Builds the game with this recipe's wrappers, for an agent that holds its own `processor()`.

        Args:
            game: The game's name.
            seed: Seeds the game and its no-ops.

        Returns:
            An environment that gives every frame, as (rgb, lives).
        """
        emulator = environments.GymAtari(
            game,
            seed,
            sticky_actions=self.sticky_actions,
            full_action_space=self.full_action_space,
            max_episode_frames=self.max_episode_frames if self.cap_from == "reset" else None,
            mode=self.mode,
            difficulty=self.difficulty,
            seeding=self.seeding,
        )
        return assembly.add_wrappers(self, emulator, seed)

    def to_dict(self) -> dict[str, Any]:
        """Turns the recipe into data. `from_dict` reverses it.

        Returns:
            The settings, as JSON can hold them.
        """
        if has_code(self):
            raise ValueError(f"{self.name} has its own pipeline or stage, which is code and cannot be stored as data")
        unused = [f.name for f in dataclasses.fields(Recipe) if f.kw_only and getattr(self, f.name) == f.default]
        names = [name for name in own_fields(self) if name != "pipeline" and name not in unused]
        return {name: parts.to_data(getattr(self, name)) for name in names}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Recipe:
        """Builds a recipe from data, and runs no code.

        Args:
            settings: What `to_dict` gave. A field that is left out has its default.

        Returns:
            The recipe.
        """
        if not isinstance(settings, Mapping):
            raise ValueError(f"a recipe's settings must be a mapping, got {settings!r:.100}")
        return cls(**{_check_name("recipe field", name): value for name, value in settings.items()})

    def save(self, path: files.Path) -> None:
        """Writes the recipe to a file that `recipes.get` and `--recipe` take.

        Args:
            path: The file, whose name should end in `.json`.
        """
        text = json.dumps({"version": FILE_VERSION} | self.to_dict(), indent=1)
        with files.atomic_write(path, "w") as file:
            file.write(text + "\n")

    def __repr__(self) -> str:
        changed = [name for name in own_fields(self) if getattr(self, name) != getattr(Recipe, name)]
        return f"Recipe({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


FIELDS: tuple[str, ...] = tuple(field.name for field in dataclasses.fields(Recipe))
PIPELINE_FIELDS = ("stages", *LISTINGS["stages"].fields)
_NEEDS = {field.name: field.metadata["needs"] for field in dataclasses.fields(Recipe) if field.metadata.get("needs")}


def _check_name(kind: str, name: Any) -> str:
    if name in _OTHER_NAMES:
        raise ValueError(f"unknown {kind} {name!r}. In framestep it is called {_OTHER_NAMES[name]!r}")
    return checks.choice(kind, name, FIELDS)


def _refuse_beside_pipeline(recipe: Recipe, names: Any) -> None:
    for name in PIPELINE_FIELDS:
        if name in names:
            raise ValueError(f"{name} does nothing in {recipe.name}, which has its own pipeline: set it there")


def own_fields(recipe: Recipe) -> list[str]:
    """The fields that declare `recipe`: all but those that are a view of its lists."""
    viewed = [
        name for field, listing in LISTINGS.items() if getattr(recipe, field) is not None for name in listing.fields
    ]
    return [name for name in FIELDS if name not in viewed]


def with_fields(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """Like `Recipe.replace`, but it implies nothing, and lets a change be without effect."""
    values = {name: getattr(recipe, name) for name in own_fields(recipe)}
    for field, listing in LISTINGS.items():
        if changes.get(field) is not None:
            values = {name: value for name, value in values.items() if name not in listing.fields}
    values |= {_check_name("recipe field", name): value for name, value in changes.items()}
    pipeline = values.pop("pipeline")
    extra = {f.name: getattr(recipe, f.name) for f in dataclasses.fields(recipe) if f.name not in FIELDS}
    try:
        changed = type(recipe)(**values, **extra)
    except ValueError as error:
        raise ValueError(str(error).replace("the listed stages", f"the stages of {recipe.name}")) from error.__cause__
    return changed if pipeline is None else dataclasses.replace(changed, pipeline=pipeline)


def has_code(recipe: Recipe) -> bool:
    return recipe.pipeline is not None or not all(map(parts.is_data, recipe.stages or ()))


def without_code(recipe: Recipe) -> Recipe:
    """What can be stored of `recipe`. A user's own stages are left out of its list."""
    stages = {"stages": tuple(filter(parts.is_data, recipe.stages))} if recipe.stages else {}
    return with_fields(recipe, {"pipeline": None, **stages})


def in_effect(recipe: Recipe, field: str) -> Any:
    """The field's value, or None while the setting that it depends on is off."""
    return None if field in _NEEDS and not getattr(recipe, _NEEDS[field]) else getattr(recipe, field)


def changed_fields(base: Recipe, recipe: Recipe) -> dict[str, Any]:
    """The fewest changes with which `with_fields` makes `recipe` of `base`."""
    changes = {name: getattr(recipe, name) for name in FIELDS if getattr(recipe, name) != getattr(base, name)}
    for field, listing in LISTINGS.items():
        if field in changes and changes[field] is not None:
            edits = {name: changes.pop(name) for name in listing.fields if name in changes}
            with contextlib.suppress(ValueError):
                if getattr(base, field) is not None and listing.edit(getattr(base, field), edits) == changes[field]:
                    del changes[field]
                    changes |= edits
        elif field in changes:
            changes |= {
                name: getattr(recipe, name) for name in listing.fields if getattr(recipe, name) != getattr(Recipe, name)
            }
    return changes
