"""A recipe's fields: their defaults, the help of their flags, and their checks."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import processors
from .._internal import checks
from ..environments.emulator.emulator import MAX_EPISODE_FRAMES, SEEDINGS
from ..environments.wrappers.observe import NAMES, checked_names
from ..processors import arithmetic, pictures, repeat, stack
from . import parts, shorthand
from .field_views import LISTINGS
from .wrapper_declarations import GENERATORS, LIFE_RULES, Lives, check_order

PIPELINE_FIELDS = ("stages", *LISTINGS["stages"].fields)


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
class RecipeFields:
    """The data of a `Recipe`. Beside a list of stages or wrappers, the fields about that list read and edit it."""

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
    life_check: str = _field(
        "repeat", f"The rule for lives: {', '.join(LIFE_RULES)}, or CHECKED,COMPARED_WITH,THEN.", needs="episodic_life"
    )

    pipeline: Callable[[], processors.Processor] | None = None

    zero_discount_on_life_loss: bool = _field(False, "Sets the discount to 0 when a life is lost.")
    num_action_repeats: int = _field(4, "Frames for which each action is repeated.")
    num_pooled_frames: int = _field(2, "How many of a repeat's last frames are max-pooled.")
    short_repeat: str = _field("last_frames", "What an ending inside a repeat shows.", repeat.SHORT_REPEATS)
    recolor_eatable_ghosts: bool = _field(False, "Turns Ms. Pac-Man's blue ghosts black.")
    grayscaling: bool = _field(True, "Converts pictures to gray.")
    gray_method: str = _field("emulator", "The formula for gray.", tuple(arithmetic.GRAY), "grayscaling")
    resize_shape: tuple[int, int] | None = _field((84, 84), "HEIGHT,WIDTH of the picture; none keeps the frame's.")
    resize_method: str = _field("area", "The resize filter.", pictures.RESIZE_METHODS, "resize_shape")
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
    cap_counts_reset: bool = _field(
        True, "Counts the frames of ALE's own reset towards the cap.", needs="max_episode_frames", new=True
    )
    observe: tuple[str, ...] = _field((), "What stands beside each observation, between commas.", NAMES, new=True)
    stages: Sequence[Any] | None = dataclasses.field(default=None, kw_only=True)
    wrappers: Sequence[Any] | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        given = vars(self).pop("_given", set(FIELDS))
        # `dataclasses.replace` and `to_dict` pass every field on, whether or not it is meant as an override.
        copied = given.issuperset(FIELDS[: FIELDS.index("merge_channels")])
        if not copied:
            refuse_beside_pipeline(self, given)
        self._check_each_field()
        for name, listing in LISTINGS.items():
            if (value := getattr(self, name)) is not None:
                edited = () if copied and type(value) is not parts.Parts else given.intersection(listing.fields)
                value = listing.edit(parts.listed(name, value), {field: getattr(self, field) for field in edited})
                checks.store(self, **{name: value}, **listing.read(value))
        self._check_game()
        self._check_pipeline()

    def _check_each_field(self) -> None:
        # A listed part may have a setting that no choice names, so it checks the field itself.
        checked_by_parts = set(PIPELINE_FIELDS).difference(own_fields(self))
        for field in SETTINGS:
            value, choices = parts.plain(getattr(self, field.name)), field.metadata["choices"]
            if isinstance(field.default, bool):
                value = checks.boolean(field.name, value)
            elif field.name == "observe":
                value = checked_names(() if value is None else value)
            elif field.name == "life_check":
                value = Lives.from_summary(value).summary
            elif choices and value != field.default and field.name not in checked_by_parts:
                checks.choice(field.name, value, choices)
            checks.store(self, **{field.name: value})

    def _check_game(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError(f"name must be text, got {self.name!r:.100}")
        checks.fraction("sticky_actions", self.sticky_actions)
        for name, least in ("mode", 0), ("difficulty", 0), ("max_episode_frames", 1):
            if getattr(self, name) is not None:
                checks.integer(name, getattr(self, name), least, MAX_EPISODE_FRAMES)
        check_order(shorthand.wrappers(self))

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


FIELDS: tuple[str, ...] = tuple(field.name for field in dataclasses.fields(RecipeFields))
# The fields that hold plain values. Each has a flag.
SETTINGS = tuple(field for field in dataclasses.fields(RecipeFields) if field.metadata)
_NEEDS = {field.name: field.metadata["needs"] for field in SETTINGS}


def own_fields(recipe: RecipeFields) -> list[str]:
    """The fields that declare `recipe`: all but those that are a view of its lists."""
    lists = [listing for field, listing in LISTINGS.items() if getattr(recipe, field) is not None]
    return [name for name in FIELDS if not any(name in listing.fields for listing in lists)]


def disabled_by(recipe: RecipeFields, field: str) -> str | None:
    """The setting that leaves `field` without effect, if there is one."""
    if field == "cap_counts_reset" and recipe.cap_from == "first":
        return "cap_from='first'"
    needed = _NEEDS.get(field)
    return f"{needed}={getattr(recipe, needed)}" if needed and not getattr(recipe, needed) else None


def refuse_beside_pipeline(recipe: RecipeFields, names: Iterable[str]) -> None:
    for name in names if recipe.pipeline is not None else ():
        if name in PIPELINE_FIELDS:
            raise ValueError(f"{name} does nothing in {recipe.name}, which has its own pipeline: set it there")
