"""Settings: short names, such as `resize_shape`, that read and change the stages and wrappers of any recipe.

Settings are read from a list, and stand for the usual parts in the usual order. To apply an override, the usual parts
before and after it are compared, and the list is changed wherever they differ.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from .. import processors as p
from ..processors import arithmetic, pictures, repeat, stack
from ..processors.stage import rewritten, stage_name, walk
from .declarations import GENERATORS, LIFE_RULES, Fire, Lives, Noops
from .parts import is_declared

_REWARD_RULES = {
    "sign": p.SignReward(),
    "pacman": p.MapReward({10.0: 0.5, 50.0: 0, 200.0: 1.5, 100.0: 0.5}, at_end=-2, above=(200, 4)),
}
_FIRE_STYLES = ("two_presses", "one_press", "before_noops", "after_noops")
_EATABLE_GHOSTS = p.Recolor((66, 114, 194), tolerance=10)
_FILL_GRAY = 145
# No setting stands for the second kind. A new stage of the first kind goes in front of them.
_ON_BYTES = (p.Recolor, p.Grayscale, p.Resize, p.Crop, p.TruncateToBytes, p.FillRows)
_FORMATTING = (p.ScaleToFloat, p.Rescale, p.AddAxis, p.ChannelsFirst)


def setting(default: Any, text: str, choices: Sequence[str] = (), needs: Sequence[str] = ()) -> Any:
    """`text` is the help of its flag. It does nothing while a setting that it `needs` is off."""
    return dataclasses.field(default=default, metadata={"help": text, "choices": choices, "needs": needs})


@dataclasses.dataclass(frozen=True)
class WrapperSettings:
    """The defaults are those of an empty list."""

    min_noops: int = setting(0, "Fewest no-ops at reset.")
    max_noops: int = setting(0, "Most no-ops at reset; 0 turns them off.")
    noop_generator: str = setting("np_random", "What draws the number of no-ops.", GENERATORS, ["max_noops"])
    fire_reset: bool = setting(False, "Presses FIRE at reset.")
    fire_style: str = setting("two_presses", "How FIRE is pressed.", _FIRE_STYLES, ["fire_reset"])
    fire_counts_as_noop: bool = setting(False, "Plays one no-op fewer with FIRE.", needs=["fire_reset", "max_noops"])
    episodic_life: bool = setting(False, "Ends the episode when a life is lost.")
    life_check: str = setting(
        "repeat",
        f"The rule for lives: {', '.join(LIFE_RULES)}, or CHECKED,COMPARED_WITH,THEN.",
        needs=["episodic_life"],
    )

    @classmethod
    def of(cls, wrappers: Sequence[Any]) -> WrapperSettings:
        values: dict[str, Any] = {}
        for wrapper in wrappers:
            if isinstance(wrapper, Noops) and values.get("fire_style") == "after_noops":
                values["fire_style"] = "before_noops"
            values |= _settings_of(wrapper)
        return cls(**values)

    def places(self) -> list[Any]:
        """The usual wrappers, innermost first, with None in the place of each that is off."""
        fire = self.fire_style if self.fire_reset else None
        lives = self.life_check if self.episodic_life else None
        noops = Noops(self.min_noops, self.max_noops, "frame", self.noop_generator, self.fire_counts_as_noop)
        return [
            Lives(lives) if lives == "frame" else None,
            Fire("one_frame") if fire == "before_noops" else None,
            noops if noops.most else None,
            Fire("one_frame") if fire == "after_noops" else None,
            Fire(fire) if fire == "one_press" else None,
            Lives.from_summary(lives) if lives and lives != "frame" else None,
            Fire(fire) if fire == "two_presses" else None,
        ]


@dataclasses.dataclass(frozen=True)
class StageSettings:
    """The defaults are those of an empty list."""

    zero_discount_on_life_loss: bool = setting(False, "Sets the discount to 0 when a life is lost.")
    num_action_repeats: int | None = setting(None, "Frame skip: frames for each action.")
    num_pooled_frames: int = setting(2, "How many of a step's last frames are max-pooled.", (), ["num_action_repeats"])
    short_repeat: str = setting(
        "last_frames", "What a step that ends early shows.", repeat.SHORT_REPEATS, ["num_action_repeats"]
    )
    recolor_eatable_ghosts: bool = setting(False, "Turns Ms. Pac-Man's blue ghosts black.")
    grayscaling: bool = setting(False, "Converts images to grayscale.")
    gray_method: str = setting("emulator", "The grayscale formula.", tuple(arithmetic.GRAY), ["grayscaling"])
    resize_shape: tuple[int, int] | None = setting(None, "HEIGHT,WIDTH of the image; none keeps the screen's.")
    resize_method: str = setting("area", "The resize filter.", pictures.RESIZE_METHODS, ["resize_shape"])
    crop_rows: tuple[int, int] | None = setting(None, "START,STOP of the rows kept after the resize; none for all.")
    filled_rows: tuple[int, ...] = setting((), "Rows to paint over, such as 0,90,91.")
    num_stacked_frames: int | None = setting(None, "Frame stack: images in an observation; none for no stack.")
    stack_padding: str = setting(
        "zeros_before", "What fills the stack at reset.", stack.PADDINGS, ["num_stacked_frames"]
    )
    layout: str = setting("hwc", "The order of the axes.", ("hwc", "chw", "cwh"), ["num_stacked_frames"])
    max_abs_reward: float | None = setting(None, "Clips rewards to this bound; none leaves them raw.")
    reward_rule: str | None = setting(None, "Maps rewards; none for no rule.", tuple(_REWARD_RULES))
    additional_discount: float = setting(1.0, "Factor on each step's discount, from 0 to 1.")
    merge_channels: bool = setting(False, "Joins the stack and the colours into one axis.")

    gray_before_pooling: bool = False

    @classmethod
    def of(cls, stages: Sequence[Any]) -> StageSettings:
        values: dict[str, Any] = {}
        is_swapped = False
        for stage in walk(*stages):
            values |= _settings_of(stage)
            is_swapped = is_swapped or (type(stage) is p.SwapAxes and stage == p.SwapAxes())
            if isinstance(stage, p.FrameStack) and stage.axis == 0 and is_swapped:
                values["layout"] = "cwh"
            if isinstance(stage, p.EmulatorGrayscale | p.MaxPool) and "grayscaling" in values:
                values["gray_before_pooling"] = True
        return cls(**values)

    def places(self) -> list[Any]:
        """The usual stages, with None in the place of each that is off."""
        gray = p.Grayscale(self.gray_method) if self.grayscaling else None
        early_gray = p.EmulatorGrayscale() if gray and gray.method == "emulator" else gray
        repeats, depth, axis = self.num_action_repeats, self.num_stacked_frames, -1 if self.layout == "hwc" else 0
        return [
            p.ZeroDiscountOnLifeLoss() if self.zero_discount_on_life_loss else None,
            p.SelectPicture(),
            early_gray if self.gray_before_pooling else None,
            p.ActionRepeat(repeats, self.num_pooled_frames, self.short_repeat) if repeats is not None else None,
            p.MaxPool(),
            _EATABLE_GHOSTS if self.recolor_eatable_ghosts else None,
            None if self.gray_before_pooling else gray,
            p.Resize(self.resize_shape, self.resize_method) if self.resize_shape is not None else None,
            p.Crop(self.crop_rows) if self.crop_rows is not None else None,
            p.TruncateToBytes() if gray and gray.method == "float32" else None,
            p.FillRows(self.filled_rows, _FILL_GRAY) if self.filled_rows else None,
            p.SwapAxes() if self.layout == "cwh" else None,
            p.FrameStack(depth, self.stack_padding, axis) if depth is not None else None,
            p.MergeChannels(axis) if self.merge_channels else None,
            p.ClipReward(self.max_abs_reward) if self.max_abs_reward is not None else None,
            _REWARD_RULES.get(self.reward_rule, p.MapReward({})) if self.reward_rule else None,
            p.ScaleDiscount(self.additional_discount),
        ]


WRAPPER_SETTINGS = {field.name: field for field in dataclasses.fields(WrapperSettings)}
STAGE_SETTINGS = {field.name: field for field in dataclasses.fields(StageSettings) if field.metadata}
USUAL = StageSettings(
    num_action_repeats=4, grayscaling=True, gray_before_pooling=True, resize_shape=(84, 84), num_stacked_frames=4
)


def _settings_of(part: Any) -> dict[str, Any]:
    match part:
        case Noops(least, most, _, generator, counts):
            return {"min_noops": least, "max_noops": most, "noop_generator": generator, "fire_counts_as_noop": counts}
        case Fire(style):
            return {"fire_reset": True, "fire_style": "after_noops" if style == "one_frame" else style}
        case Lives():
            return {"episodic_life": True, "life_check": part.summary}
        case p.ZeroDiscountOnLifeLoss():
            return {"zero_discount_on_life_loss": True}
        case p.ActionRepeat(repeats, pooled, short_repeat):
            return {"num_action_repeats": repeats, "num_pooled_frames": pooled, "short_repeat": short_repeat}
        case p.Recolor() if part == _EATABLE_GHOSTS:
            return {"recolor_eatable_ghosts": True}
        case p.Grayscale() | p.EmulatorGrayscale():
            return {"grayscaling": True, "gray_method": getattr(part, "method", "emulator")}
        case p.Resize(shape, method):
            return {"resize_shape": shape, "resize_method": method}
        case p.Crop(rows) if rows:
            return {"crop_rows": rows}
        case p.FillRows(rows):
            return {"filled_rows": rows}
        case p.FrameStack(depth, padding, axis):
            return {"num_stacked_frames": depth, "stack_padding": padding, "layout": "hwc" if axis else "chw"}
        case p.MergeChannels():
            return {"merge_channels": True}
        case p.ClipReward(bound):
            return {"max_abs_reward": bound}
        case p.SignReward() | p.MapReward():
            return {"reward_rule": next((name for name, rule in _REWARD_RULES.items() if rule == part), "own table")}
        case p.ScaleDiscount(factor):
            return {"additional_discount": factor}
    return {}


def wrappers_with(wrappers: Sequence[Any], values: Mapping[str, Any]) -> list[Any]:
    """`wrappers`, changed so that their settings have these values."""
    before = WrapperSettings.of(wrappers)
    after = dataclasses.replace(before, **values)
    _require_one_part(wrappers, values)
    return _changed(wrappers, before.places(), after.places())


def stages_with(stages: Sequence[Any], values: Mapping[str, Any]) -> list[Any]:
    """`stages`, changed so that their settings have these values."""
    if not values:
        return list(stages)
    before = StageSettings.of(stages)
    after = dataclasses.replace(before, **values)
    if _wants_gray_first(before) != _wants_gray_first(after):
        after = dataclasses.replace(after, gray_before_pooling=_wants_gray_first(after))
    _require_one_part(stages, values)
    _require_sense(stages, after, {name for name in values if getattr(before, name) != getattr(after, name)})
    return _changed(stages, before.places(), after.places())


def _wants_gray_first(settings: StageSettings) -> bool:
    """ALE's table is looked up frame by frame, unless a stage after the pooling needs the colours."""
    return settings.grayscaling and settings.gray_method == "emulator" and not settings.recolor_eatable_ghosts


def _require_one_part(parts: Sequence[Any], values: Mapping[str, Any]) -> None:
    read = [(part, _settings_of(part)) for part in walk(*parts)]
    for name in values:
        found = [part for part, settings in read if name in settings]
        if len(found) > 1 or (found and not is_declared(found[0]) and _settings_of(found[0])[name] != values[name]):
            raise ValueError(
                f"{name}={values[name]!r} cannot apply to {' and '.join(map(stage_name, found))}, since it changes "
                "one built-in part: edit the recipe by name instead, or override first and then edit"
            )


def _require_sense(stages: Sequence[Any], after: StageSettings, changed: set[str]) -> None:
    kinds = {type(stage) for stage in walk(*stages)}
    if "num_action_repeats" in changed and (p.ActionRepeat not in kinds or after.num_action_repeats is None):
        raise ValueError(
            f"num_action_repeats={after.num_action_repeats} cannot add or remove an ActionRepeat: edit the recipe by "
            "name, or pass num_action_repeats=1 for no frame skip"
        )
    if changed & {"layout", "merge_channels"} and p.AddAxis in kinds:
        raise ValueError("layout and merge_channels cannot apply beside AddAxis: edit the recipe by name instead")
    for name, is_wrong in ("grayscaling", after.grayscaling), ("num_stacked_frames", not after.num_stacked_frames):
        if changed & {"merge_channels", name} and after.merge_channels and is_wrong:
            raise ValueError(f"merge_channels does nothing with {name}={getattr(after, name)}: change that too")
    resizes_floats = after.grayscaling and after.gray_method == "float32" and after.resize_shape
    if changed & {"gray_method", "resize_method"} and resizes_floats and after.resize_method != "area":
        raise ValueError("gray_method='float32' can be resized by area only: change resize_method too")


def _changed(parts: Sequence[Any], before: list[Any], after: list[Any]) -> list[Any]:
    """`parts`, changed in each place where the usual parts `before` and `after` differ."""
    places = [place for place in range(len(after)) if repr(before[place]) != repr(after[place])]
    for place in sorted(places, key=lambda place: after[place] is not None):  # A part that moves is removed first.
        old, new = before[place], after[place]
        if old and (found := next((part for part in walk(*parts) if _is_like(part, old)), None)):
            parts = _replaced(parts, found, _updated(found, old, new))
        elif new:
            parts = _inserted(parts, new, after[:place], after[place + 1 :])
    return list(parts)


def _is_like(part: Any, usual: Any) -> bool:
    names = _settings_of(usual).keys()
    return names == _settings_of(part).keys() if names else type(part) is type(usual) and part == usual


def _updated(part: Any, old: Any, new: Any) -> list[Any]:
    """A part keeps what no setting stands for, such as a stack's `newest_first` or a crop's columns."""
    if new is None:
        return [p.Crop(columns=part.columns)] if isinstance(part, p.Crop) and part.columns else []
    if isinstance(new, p.EmulatorGrayscale):  # It stays in its place, where it may not get the emulator's own frames.
        return [p.Grayscale("emulator")]
    if not isinstance(part, type(new)) or isinstance(new, Lives | p.MapReward):
        return [new]
    was, now = dataclasses.asdict(old), dataclasses.asdict(new)
    return [dataclasses.replace(part, **{name: now[name] for name in now if now[name] != was[name]})]


def _inserted(parts: Sequence[Any], new: Any, earlier: list[Any], later: list[Any]) -> list[Any]:
    """A wrapper goes right around those that are usually inside it, and so inside the user's own.

    A stage goes in front of the first that usually follows it, and so behind the user's own.
    """
    every = list(walk(*parts))
    if isinstance(new, p.MergeChannels) and not any(isinstance(part, p.ScaleDiscount) for part in every):
        return [*parts, new]  # The observations are the same in either place, but saved states are keyed on this one.
    comes_first = [any(usual and _is_like(part, usual) for usual in earlier) for part in every]
    start = max((index + 1 for index in range(len(every)) if comes_first[index]), default=0)
    if isinstance(new, Noops | Fire | Lives):
        return [*parts[:start], new, *parts[start:]]
    followers = (*map(type, later), *(_FORMATTING if isinstance(new, _ON_BYTES) else ()))
    follower = next((part for part in every[start:] if isinstance(part, followers)), None)
    return [*parts, new] if follower is None else _replaced(parts, follower, [new, follower])


def _replaced(parts: Sequence[Any], old: Any, new: list[Any]) -> list[Any]:
    return list(rewritten(parts, lambda part: new if part is old else None))
