"""A recipe: the settings of one protocol, and how overrides change them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import dm_env

from .. import environments, processors
from .._internal import checks
from ..environments.gym_atari import MAX_FRAMES
from ..environments.wrappers.starts import MAX_NOOPS
from ..processors import arithmetic, stack
from . import assembly, shorthand

_CHOICES = {
    "noop_generator": ("np_random", "random_state"),
    "fire_style": ("two_presses", "before_noops", "after_noops"),
    "life_check": ("repeat", "frame"),
    "cap_from": ("reset", "first"),
    "short_repeat": ("last_frames", "black"),
    "gray_method": tuple(arithmetic.GRAY),
    "resize_method": ("area", "bilinear"),
    "stack_padding": stack.PADDINGS,
    "layout": ("hwc", "chw", "cwh"),
}
# A setting on the left does nothing while the one on the right is off.
_NEEDS = {
    "noop_generator": "max_noops",
    "fire_style": "fire_reset",
    "fire_counts_as_noop": "fire_reset",
    "life_check": "episodic_life",
    "cap_from": "max_episode_frames",
    "gray_method": "grayscaling",
    "resize_method": "resize_shape",
}


@dataclasses.dataclass(frozen=True, repr=False)
class Recipe:
    """A protocol, declared. Derive your own with `replace`; docs/recipes.md explains each field."""

    name: str = "custom"

    # The game, and the wrappers that act on it.
    sticky_actions: float = 0.0
    full_action_space: bool = False
    mode: int | None = None
    difficulty: int | None = None
    max_episode_frames: int | None = 108_000
    cap_from: str = "reset"
    min_noops: int = 0
    max_noops: int = 0
    noop_generator: str = "np_random"
    fire_reset: bool = False
    fire_style: str = "two_presses"
    fire_counts_as_noop: bool = False
    episodic_life: bool = False
    life_check: str = "repeat"

    # Builds the user's own processor, in place of the one that the fields below declare.
    pipeline: Callable[[], processors.Processor] | None = None

    zero_discount_on_life_loss: bool = False
    num_action_repeats: int = 4
    num_pooled_frames: int = 2
    short_repeat: str = "last_frames"
    recolor_eatable_ghosts: bool = False
    grayscaling: bool = True
    gray_method: str = "emulator"
    resize_shape: tuple[int, int] | None = (84, 84)
    resize_method: str = "area"
    crop_rows: tuple[int, int] | None = None
    filled_rows: tuple[int, ...] = ()
    num_stacked_frames: int = 4
    stack_padding: str = "zeros_before"
    layout: str = "hwc"
    max_abs_reward: float | None = None
    reward_rule: str | None = None
    additional_discount: float = 1.0

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _plain(getattr(self, field.name))
            if isinstance(field.default, bool):
                value = checks.boolean(field.name, value)
            elif field.name in _CHOICES:
                checks.choice(field.name, value, _CHOICES[field.name])
            object.__setattr__(self, field.name, value)
        self._check_game()
        self._check_pipeline()

    def _check_game(self) -> None:
        checks.fraction("sticky_actions", self.sticky_actions)
        for name, least in ("mode", 0), ("difficulty", 0), ("max_episode_frames", 1):
            if getattr(self, name) is not None:
                checks.integer(name, getattr(self, name), least, MAX_FRAMES)
        most = checks.integer("max_noops", self.max_noops, 0, MAX_NOOPS)
        if checks.integer("min_noops", self.min_noops, 0) > most:
            raise ValueError(f"min_noops={self.min_noops} is above max_noops={most} in {self.name}: set both")

    def _check_pipeline(self) -> None:
        if not isinstance(self.name, str):
            raise ValueError(f"name must be text, got {self.name!r}")
        is_processor = hasattr(self.pipeline, "reset") and not isinstance(self.pipeline, type)
        if self.pipeline is not None and (is_processor or not callable(self.pipeline)):
            raise TypeError(
                "pipeline must be a function that builds a new processor, such as `lambda: Sequential(...)`, "
                f"got a {type(self.pipeline).__name__}"
            )
        if not isinstance(self.filled_rows, tuple):
            raise ValueError(f"filled_rows must be a tuple of row numbers, got {self.filled_rows!r}")
        if self.reward_rule is not None:
            checks.choice("reward_rule", self.reward_rule, shorthand.REWARD_RULES)
            if self.max_abs_reward is not None:
                raise ValueError(f"give max_abs_reward or reward_rule={self.reward_rule!r}, not both")
        if self.grayscaling and self.gray_method == "float32" and self.resize_shape and self.resize_method != "area":
            raise ValueError("gray_method='float32' can be resized by area only: change resize_method too")
        shorthand.stages(self)  # Each stage checks its own arguments.

    def replace(self, **overrides: Any) -> Recipe:
        """A copy with other settings. One that would have no effect, or break another, is refused."""
        for name in overrides:
            checks.choice("override", name, FIELDS)
        implied: dict[str, Any] = {}
        if overrides.get("max_noops") == 0:
            implied["min_noops"] = 0
        if overrides.keys() & {"min_noops", "max_noops"}:
            implied["fire_counts_as_noop"] = False  # Explicit counts are frames really played.
        if overrides.keys() & {"max_abs_reward", "reward_rule"}:
            implied |= {"max_abs_reward": None, "reward_rule": None}
        recipe = dataclasses.replace(self, **implied | overrides)

        for name in overrides:
            if name in _NEEDS and not getattr(recipe, _NEEDS[name]):
                off = f"{_NEEDS[name]}={getattr(recipe, _NEEDS[name])}"
                raise ValueError(f"{name} does nothing in {recipe.name} with {off}: change that too")
            if recipe.pipeline is not None and name in PIPELINE_FIELDS:
                raise ValueError(f"{name} does nothing in {recipe.name}, which has its own pipeline: set it there")
        for name in "crop_rows", "filled_rows":
            if recipe.resize_shape != self.resize_shape and getattr(recipe, name) and name not in overrides:
                raise ValueError(
                    f"resize_shape={recipe.resize_shape} does not fit {self.name}, whose {name} count rows of a "
                    f"{self.resize_shape} picture: use another recipe, or give {name} too, from Python"
                )
        return recipe

    def processor(self) -> processors.Sequential:
        """A new pipeline, for timesteps whose observation is (rgb, lives)."""
        if self.pipeline is None:
            return processors.Sequential(*shorthand.stages(self))
        built = self.pipeline()
        if not callable(built):
            raise TypeError(f"the pipeline function of {self.name} must return a processor, got {built!r:.100}")
        return built if isinstance(built, processors.Sequential) else processors.Sequential(built)

    def environment(self, game: str, seed: int | None = None) -> dm_env.Environment:
        """The game with this recipe's wrappers, frame by frame: for an agent that holds its own `processor()`."""
        emulator = environments.GymAtari(
            game,
            seed,
            sticky_actions=self.sticky_actions,
            full_action_space=self.full_action_space,
            max_episode_frames=self.max_episode_frames if self.cap_from == "reset" else None,
            mode=self.mode,
            difficulty=self.difficulty,
        )
        return assembly.wrap(self, emulator, seed)

    def to_dict(self) -> dict[str, Any]:
        """The settings, as data that JSON can hold. `from_dict` reverses it."""
        if self.pipeline is not None:
            raise ValueError(f"{self.name} has its own pipeline, which is code and cannot be stored as data")
        settings = {name: getattr(self, name) for name in FIELDS if name != "pipeline"}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Recipe:
        if not isinstance(settings, Mapping):
            raise ValueError(f"a recipe's settings must be a mapping, got {settings!r:.100}")
        return cls(**{checks.choice("recipe field", name, FIELDS): value for name, value in settings.items()})

    def __repr__(self) -> str:
        return f"Recipe({', '.join(f'{name}={value!r}' for name, value in changed_fields(Recipe(), self).items())})"


FIELDS = tuple(field.name for field in dataclasses.fields(Recipe))
PIPELINE_FIELDS = FIELDS[FIELDS.index("pipeline") + 1 :]


def in_effect(recipe: Recipe, field: str) -> Any:
    """The field's value, or None while the setting that it depends on is off."""
    return None if field in _NEEDS and not getattr(recipe, _NEEDS[field]) else getattr(recipe, field)


def changed_fields(base: Recipe, recipe: Recipe) -> dict[str, Any]:
    """The values of `recipe` that differ from those of `base`."""
    return {name: getattr(recipe, name) for name in FIELDS if getattr(recipe, name) != getattr(base, name)}


def _plain(value: Any) -> Any:
    """NumPy values as Python's, and lists as tuples, so that recipes compare, hash and store alike."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value
